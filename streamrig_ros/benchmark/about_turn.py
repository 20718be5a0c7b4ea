"""The hardest walk for one camera: out, round on the spot until nothing that had a range is in view, and back."""

from __future__ import annotations

import numpy as np

from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.simulation.simulation import START_NS, Simulation

_CAMERA = Rig((Camera("cam0", Lens(320, 240, 200, 200, 159.5, 119.5)),))
# As shares of the whole time: the way out ends, and the way back begins, at this moment of the ordinary walk.
_TURN_STARTS, _TURN_ENDS, _FARTHEST = 0.4, 0.6, 0.3


class AboutTurn(Simulation):
    """Its wheels are exact, so that every error is the fusion's or the tracker's."""

    def __init__(self, world: int, seconds: float = 20) -> None:
        seed = Simulation.moving(_CAMERA, world=world, seconds=1).settings.seed
        super().__init__(_CAMERA, world=world, seed=seed, seconds=seconds)

    def T_world_cam(self, stamp_ns: int, camera: int = 0) -> Pose:
        whole_ns = self.settings.seconds * 1e9
        times = 0, _TURN_STARTS, _TURN_ENDS, 1
        out, turned = (np.interp((stamp_ns - START_NS) / whole_ns, times, y) for y in ((0, 1, 1, 0), (0, 0, 1, 1)))
        there = super().T_world_cam(START_NS + round(whole_ns * _FARTHEST * np.sin(out * np.pi / 2)), camera)
        return there @ Pose.from_rpy((0, np.pi * np.sin(turned * np.pi / 2) ** 2, 0))

    def T_prior_cam0(self, stamp_ns: int) -> Pose:
        return self.T_world_cam(stamp_ns)
