"""What both protocols do: make cam0's view, wait until the anchors are all there, and tell motions and depths."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.base import DepthImage, Estimator, Scene
from streamrig_ros.estimators.gct.sighting import Sighting
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.network.gct.model import Habits
from streamrig_ros.network.gct.preprocessing import GctView
from streamrig_ros.network.gct.stream import GctStream

Opener = Callable[[int, int], GctStream]
"""Allocates a stream for images of this height and width."""

# The network gives no confidence for poses. A step is taken to be off by the model's usual error, plus this share.
_RELATIVE_SIGMA = 0.05


class GctEstimator(Estimator):
    def __init__(self, opener: Opener, habits: Habits, *, exact: bool) -> None:
        self._opener, self._habits, self._exact = opener, habits, exact
        self._fitted: tuple[Lens, GctView, GctStream] | None = None
        self._waiting: list[tuple[RigFrame, Array]] = []  # the anchors so far
        self._last: tuple[int, Sighting] | None = None  # where the last motion ended
        self._fresh: list[tuple[int, Sighting]] = []  # what this step gave

    def restart(self) -> None:
        self._waiting, self._last, self._fresh = [], None, []

    def finish(self) -> list[Motion]:
        """A clip that is shorter than the anchors is all anchors."""
        self.problem, self._fresh = "", []
        waiting, self._waiting = self._waiting, []
        return self._observe(waiting) if waiting else []

    def scene(self) -> Scene:
        depths, metres = [], self._metres_per_unit
        for stamp_ns, sighting in self._fresh:
            T_last_cam = self._fresh[-1][1].T_world_cam.inverse() @ sighting.T_world_cam
            z = np.where(sighting.trusted, metres * sighting.z, np.nan).astype(np.float32)
            depths.append(DepthImage(stamp_ns, 0, sighting.lens, z, sighting.image, scaled(T_last_cam, metres)))
        return Scene(depths=depths, metres_per_unit=metres if self._metric else None)

    def close(self) -> None:
        self._fitted = None

    @property
    def _metres_per_unit(self) -> float:
        return 1.0

    @property
    def _metric(self) -> bool:
        return False

    @abstractmethod
    def _observe(self, frames: list[tuple[RigFrame, Array]]) -> list[Motion]:
        """The anchors if no motion has been told yet, and otherwise one frame; each with its view."""

    def _view(self, lens: Lens, pixels: Array) -> Array:
        if self._fitted is None or self._fitted[0] != lens:
            self.restart()
            self.close()  # There may be no room for two caches.
            view = GctView(lens, self._habits.image_width, exact=self._exact)
            self._fitted = lens, view, self._opener(view.lens.height, view.lens.width)
        return self._fitted[1].render(pixels)

    def _take(self, frame: RigFrame, image: Array) -> list[Motion]:
        self._waiting.append((frame, image))
        if self._last is None and len(self._waiting) < self._habits.anchors:
            self.problem = f"the network answers once it has {self._habits.anchors} frames"
            return []
        return self.finish()

    def _told(self, stamp_ns: int, sighting: Sighting) -> tuple[int, Pose, Array]:
        """The start, the pose and the covariance of the step to this sighting, which becomes the last."""
        (start_ns, start), metres = self._last or (stamp_ns, sighting), self._metres_per_unit
        self._last = stamp_ns, sighting
        self._fresh.append(self._last)
        step = scaled(start.T_world_cam.inverse() @ sighting.T_world_cam, metres)
        unit, habits = metres * sighting.usual_z, self._habits  # A segment's unit is about the depth of its scene.
        floor = np.array([unit * habits.step_sigma_units, np.radians(habits.step_sigma_deg)])
        sigma = floor + _RELATIVE_SIGMA * np.array([step.distance_m, np.radians(step.angle_deg)])
        return start_ns, step, np.diag(np.repeat(sigma, 3) ** 2)


def scaled(pose: Pose, factor: float) -> Pose:
    return Pose(pose.R, factor * pose.t)
