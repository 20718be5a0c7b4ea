"""The authors' protocol: every frame is stored, and poses are the network's own, in its world and its unit."""

from __future__ import annotations

import logging

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.gct.shared import GctEstimator, Opener
from streamrig_ros.estimators.gct.sighting import NoPoseError, Sighting
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.network.gct.model import Habits

_log = logging.getLogger(__name__)


class PaperGct(GctEstimator):
    def __init__(self, opener: Opener, habits: Habits, stride: int) -> None:
        super().__init__(opener, habits, exact=True)
        self._stride, self._rigs = stride, 0

    def step(self, frame: RigFrame) -> list[Motion]:
        self._fresh, camera = [], frame.rig.cameras[0]
        if not (image := frame.images[0]):
            raise InputError(
                f"{camera.name} has no image at {frame.stamp_ns / 1e9:.3f} s, and protocol=paper needs every one. "
                "Use that camera alone with --cameras, or use protocol=live."
            )
        skipped, self._rigs = self._rigs % self._stride, self._rigs + 1
        return [] if skipped else self._take(frame, self._view(camera.lens, image.pixels))

    def _observe(self, frames: list[tuple[RigFrame, Array]]) -> list[Motion]:
        assert self._fitted
        (_, view, stream), images, motions = self._fitted, [image for _, image in frames], []
        outputs = [stream.step(images[0], keyframe=True)] if self._last else stream.start(images)
        if stream.stored == self._habits.frames + 1:
            _log.warning("gct was trained on %d frames, and gets worse beyond. Use protocol=live.", self._habits.frames)
        for (frame, image), output in zip(frames, outputs, strict=True):
            try:
                sighting = Sighting.of(output, image, view.lens, self._habits.min_confidence)
            except NoPoseError:
                raise InputError("gct: the output is no pose. Check the weights, or set precision=float32.") from None
            origin = Pose() if self._last else sighting.T_world_cam
            start_ns, step, covariance = self._told(frame.stamp_ns, sighting)
            motions.append(Motion(start_ns, frame.stamp_ns, step, covariance, scaled=False, correction=origin))
        return motions
