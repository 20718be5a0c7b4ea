"""What both protocols do: make the views, and turn poses in the anchor into motions of cam0."""

from __future__ import annotations

import math

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.base import Estimator
from streamrig_ros.estimators.streamrig.batches import Batches
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.network.models import Model
from streamrig_ros.network.preprocessing import Preprocessing, check_count, fit_rig
from streamrig_ros.network.stream import Stream


class NetworkEstimator(Estimator):
    def __init__(self, stream: Stream, model: Model, *, exact: bool) -> None:
        self._batches = Batches(stream, self._rendered)
        self._stream, self.model, self._exact = stream, model, exact
        self._fitted: tuple[Rig, Preprocessing] | None = None
        self._stamp_ns: int | None = None  # where the last motion ended
        self._T_anchor_view = Pose()

    def expect(self, frame: RigFrame) -> None:
        self._batches.expect(frame, self.lookahead)

    def windows(self, rig: Rig) -> list[tuple[slice, slice]]:
        check_count(len(rig), self._stream.cameras, self.model)
        return [view.window for view in fit_rig(rig, self.model, exact=self._exact).views]

    def restart(self) -> None:
        self._stamp_ns = None

    def _views(self, frame: RigFrame) -> list[Array]:
        """Of the cameras that gave an image."""
        if self._fitted is None or self._fitted[0] is not frame.rig:
            check_count(len(frame.rig), self._stream.cameras, self.model)
            self._fitted = frame.rig, fit_rig(frame.rig, self.model, exact=self._exact)
            self._stream.calibrate(self._fitted[1].rig)
            self._stamp_ns = None
            self._batches.forget()
        return self._batches.views(frame)

    def _rendered(self, frame: RigFrame) -> list[Array]:
        assert self._fitted
        pairs = zip(self._fitted[1].views, frame.images, strict=True)
        return [view.render(image.pixels) for view, image in pairs if image]

    def _ask(self, frame: RigFrame, views: list[Array], stride: int = 1) -> tuple[Pose, list[Pose]]:
        """The network's step. It will be asked about every `stride`-th rig."""
        latents = self._batches.latents(frame, stride)
        return self._stream.step(views) if latents is None else self._stream.step_from(latents)

    def _begin(self, stamp_ns: int) -> Motion:
        """Start afresh from the rig that the network saw last."""
        self._anchor()
        self._stamp_ns = stamp_ns
        return self._motion(stamp_ns, Pose())

    def _motion(self, stamp_ns: int, T_anchor_view: Pose, contrast: float = math.inf) -> Motion:
        assert self._fitted and self._stamp_ns is not None
        T_cam0_view = self._fitted[1].views[0].T_cam_view
        step, noise, axes = self._T_anchor_view.inverse() @ T_anchor_view, self.model.noise, T_cam0_view.adjoint()
        covariance = axes @ np.diag(noise.variances(step, contrast)) @ axes.T
        start_ns, self._stamp_ns, self._T_anchor_view = self._stamp_ns, stamp_ns, T_anchor_view
        step = T_cam0_view @ step @ T_cam0_view.inverse()
        return Motion(start_ns, stamp_ns, step, covariance, scale_sigma=noise.scale_sigma)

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
