"""What both protocols do: make the views, and turn poses in the anchor into motions of cam0."""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.base import Motion, Scene
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.network.models import Model
from streamrig_ros.network.preprocessing import Preprocessing, check_count, fit_rig
from streamrig_ros.network.stream import Stream

# The network gives no confidence. Each step is assumed to be off by a floor, plus about twice the published drift.
FLOOR_SIGMA = np.array([0.01] * 3 + [np.radians(0.1)] * 3)
_RELATIVE_SIGMA = 0.05


class NetworkEstimator:
    busy = False

    def __init__(self, stream: Stream, model: Model, *, exact: bool) -> None:
        self.problem, self.late_results = "", 0
        self._stream, self._model, self._exact = stream, model, exact
        self._fitted: tuple[Rig, Preprocessing] | None = None
        self._stamp_ns: int | None = None  # where the last motion ended
        self._T_anchor_view = Pose()

    def restart(self) -> None:
        self._stamp_ns = None

    def scene(self) -> Scene:
        return Scene()

    def close(self) -> None:
        pass

    def _views(self, frame: RigFrame) -> list[Array]:
        """Of the cameras that gave an image."""
        if self._fitted is None or self._fitted[0] is not frame.rig:
            check_count(len(frame.rig), self._stream.cameras, self._model)
            self._fitted = frame.rig, fit_rig(frame.rig, self._model, exact=self._exact)
            self._stream.calibrate(self._fitted[1].rig)
            self._stamp_ns = None
        return [
            view.render(image.pixels) for view, image in zip(self._fitted[1].views, frame.images, strict=True) if image
        ]

    def _begin(self, stamp_ns: int) -> Motion:
        """Start afresh from the rig that the network saw last."""
        self._anchor()
        self._stamp_ns = stamp_ns
        return self._motion(stamp_ns, Pose())

    def _motion(self, stamp_ns: int, T_anchor_view: Pose) -> Motion:
        assert self._fitted and self._stamp_ns is not None
        T_cam0_view = self._fitted[1].views[0].T_cam_view
        step = T_cam0_view @ self._T_anchor_view.inverse() @ T_anchor_view @ T_cam0_view.inverse()
        sigma = FLOOR_SIGMA + _RELATIVE_SIGMA * np.repeat([step.distance_m, np.radians(step.angle_deg)], 3)
        start_ns, self._stamp_ns, self._T_anchor_view = self._stamp_ns, stamp_ns, T_anchor_view
        return Motion(start_ns, stamp_ns, step, np.diag(sigma**2))

    def _admit(self, *, early: bool = False) -> None:
        """Keep the rig that the network saw last, or make it the anchor if it ends the block."""
        if early or self._stream.kept == self._stream.block_rigs - 1:
            self._anchor()
        else:
            self._stream.keep()

    def _anchor(self) -> None:
        self._stream.anchor()
        self._T_anchor_view = Pose()


def absent_cameras(frame: RigFrame) -> str:
    return ", ".join(camera.name for camera, image in zip(frame.rig.cameras, frame.images, strict=True) if not image)
