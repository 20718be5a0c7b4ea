"""The StreamRig network as an estimator, under the paper's protocol and under the live one."""

from __future__ import annotations

import logging
import time
from dataclasses import replace

import numpy as np
import torch

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.base import Estimator, Motion
from streamrig_ros.estimators.stillness import Glimpse
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig, RigFrame
from streamrig_ros.network.device import choose_device, choose_precision
from streamrig_ros.network.hub import find_backend, find_frontend
from streamrig_ros.network.models import Model
from streamrig_ros.network.preprocessing import Preprocessing, check_count, fit_rig
from streamrig_ros.network.stream import Stream
from streamrig_ros.network.views import RIGHT_ANGLE_LENS
from streamrig_ros.network.weights import load_backend, load_frontend

_log = logging.getLogger(__name__)

# The network gives no confidence. Each step is assumed to be off by a floor, plus about twice the published drift.
_FLOOR_SIGMA = np.array([0.01] * 3 + [np.radians(0.1)] * 3)
_RELATIVE_SIGMA = 0.05
# A turn that counts as much as the shortest trained hop.
_SHORTEST_HOP_DEG = 5.0


def create_streamrig(config: Config, cameras: int) -> Estimator:
    device = choose_device(config.device)
    dtype = choose_precision(config.precision, device, paper=config.verbatim)
    if config.threads:
        torch.set_num_threads(config.threads)
    path, model = find_backend(config.model)
    model = replace(
        model,
        block_rigs=config.block_rigs or model.block_rigs,
        rig_stride=config.rig_stride or model.rig_stride,
        spacing_s=config.spacing_s or model.spacing_s,
        max_gap_s=max(model.max_gap_s, 1.5 * config.spacing_s),
    )
    backend = load_backend(path, device, dtype)
    if cameras:
        check_count(cameras, backend.cameras, model)
    stream = Stream(load_frontend(find_frontend(config.frontend), device, dtype), backend, model.block_rigs)
    # Kernels are chosen and compiled on first use.
    stream.calibrate(model.rig or Rig((Camera("", RIGHT_ANGLE_LENS),) * stream.cameras))
    start_s = time.perf_counter()
    stream.step([np.zeros((RIGHT_ANGLE_LENS.height, RIGHT_ANGLE_LENS.width, 3), np.uint8)] * stream.cameras)
    _log.info(
        "%s on %s in %s: the first rig took %.0f ms", path.name, device, dtype, 1e3 * (time.perf_counter() - start_s)
    )
    return (PaperProtocol if config.verbatim else LiveProtocol)(stream, model)


class _Network:
    """What both protocols do: make the views, and turn poses in the anchor into motions of cam0."""

    def __init__(self, stream: Stream, model: Model, *, exact: bool) -> None:
        self.problem, self.late_results = "", 0
        self._stream, self._model, self._exact = stream, model, exact
        self._fitted: tuple[Rig, Preprocessing] | None = None
        self._stamp_ns: int | None = None  # where the last motion ended
        self._T_anchor_view = Pose()

    def restart(self) -> None:
        self._stamp_ns = None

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
        sigma = _FLOOR_SIGMA + _RELATIVE_SIGMA * np.repeat([step.distance_m, np.radians(step.angle_deg)], 3)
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


class PaperProtocol(_Network):
    """Every `rig_stride`-th rig goes to the network, which re-anchors every `block_rigs`."""

    def __init__(self, stream: Stream, model: Model) -> None:
        super().__init__(stream, model, exact=True)
        self._rigs = self._last_ns = 0

    def restart(self) -> None:
        super().restart()
        self._rigs = 0

    def step(self, frame: RigFrame) -> list[Motion]:
        if absent := _absent(frame):
            raise InputError(
                f"{absent} has no image at {frame.stamp_ns / 1e9:.3f} s, and protocol=paper needs them all. "
                "Remove that rig, or use protocol=live."
            )
        if (frame.stamp_ns - self._last_ns) / 1e9 > self._model.run_gap_s:
            self.restart()
        skipped, self._rigs, self._last_ns = self._rigs % self._model.rig_stride, self._rigs + 1, frame.stamp_ns
        if skipped:
            return []
        T_anchor_view, _ = self._stream.step(self._views(frame))
        if self._stamp_ns is None:
            return [self._begin(frame.stamp_ns)]
        motion = self._motion(frame.stamp_ns, T_anchor_view)
        self._admit()
        return [motion]


class LiveProtocol(_Network):
    """Gives a pose for every rig, but shows the network a history like those that it was trained on."""

    def __init__(self, stream: Stream, model: Model) -> None:
        super().__init__(stream, model, exact=False)
        self._changed: tuple[int, Glimpse] | None = None  # the last rig whose images differed from those before
        self._resting = True
        self._admitted = 0, Pose()  # the stamp and the pose in the anchor of the last rig in the block

    def step(self, frame: RigFrame) -> list[Motion]:
        views, now_ns, self.problem = self._views(frame), frame.stamp_ns, ""
        # The network has no way to ignore a camera, or to say that it sees nothing.
        if absent := _absent(frame):
            self.problem = f"the network needs every camera, and {absent} gave no image"
            return []
        glimpse = Glimpse.of(views)
        if glimpse.blank:
            self.problem = "every image is blank"
            return []
        still = self._stamp_ns is not None and self._changed is not None and self._changed[1].matches(glimpse)
        still_s = (now_ns - self._changed[0]) / 1e9 if self._changed else 0.0
        # A slow rig in a wide scene looks still from one frame to the next, so rest has to last before it counts.
        if still and (self._resting or still_s >= self._model.spacing_s):
            self._resting = True
            return [self._rest(now_ns, still_s)]
        T_anchor_view, intra = self._stream.step(views)
        crept_s, self._resting = min(still_s, self._model.spacing_s) * self._resting, False
        self._changed = self._changed if still else (now_ns, glimpse)
        if self._stamp_ns is not None:
            self.problem = self._gap((now_ns - self._stamp_ns) / 1e9) or self._misfit(intra)
        if self._stamp_ns is None or self.problem:
            self._admitted, self._changed, self._resting = (now_ns, Pose()), (now_ns, glimpse), True
            return [self._begin(now_ns)]
        motion = self._motion(now_ns, T_anchor_view)
        if not still and self._due(motion, T_anchor_view):
            # Predictions saturate near the longest distance seen in training, so stop a hop short of it.
            self._admit(early=T_anchor_view.distance_m + self._model.hop_m[1] > 0.75 * self._model.reach_m)
            self._admitted = now_ns, self._T_anchor_view
        return [_spread(motion, crept_s)]

    def _rest(self, now_ns: int, still_s: float) -> Motion:
        """No motion. What the images could hide is spread over all the time for which they have not changed."""
        assert self._stamp_ns is not None
        start_ns, self._stamp_ns = self._stamp_ns, now_ns
        sigma = 2 * _FLOOR_SIGMA * (now_ns - start_ns) / 1e9 / still_s
        return Motion(start_ns, now_ns, Pose(), np.diag(sigma**2))

    def _due(self, motion: Motion, T_anchor_view: Pose) -> bool:
        """By the clock at the trained speeds; sooner on a faster platform, later on a slower one, never at rest."""
        since_ns, T_anchor_admitted = self._admitted
        hop, (shortest_m, longest_m) = T_anchor_admitted.inverse() @ T_anchor_view, self._model.hop_m
        # With half a frame added, the rig nearest to the spacing is the one that passes it.
        elapsed_s = (motion.end_ns - since_ns + (motion.end_ns - motion.start_ns) / 2) / 1e9
        moved = hop.distance_m >= shortest_m or hop.angle_deg >= _SHORTEST_HOP_DEG
        return hop.distance_m >= longest_m or (moved and elapsed_s >= self._model.spacing_s)

    def _gap(self, seconds: float) -> str:
        if seconds <= 1.05 * self._model.max_gap_s:
            return ""
        return (
            f"rigs reached the network more than {self._model.max_gap_s:g} s apart, so it starts afresh. "
            "If the cameras did not pause, this computer is too slow for it"
        )

    def _misfit(self, intra: list[Pose]) -> str:
        """Nothing says which rig a bare file knows, but at a block's first step the network estimates it."""
        assert self._fitted
        if self._model.rig or self._stream.kept > 1:
            return ""
        for estimate, camera in zip(intra, self._fitted[1].rig.cameras[1:], strict=True):
            if not camera.T_cam0_cam.near(estimate, 0.05 + 0.25 * camera.T_cam0_cam.distance_m, 10):
                return (
                    f"the network places {camera.name} far from where the calibration does, so its poses are not used. "
                    "Check the order of the cameras, and that these weights were trained for this rig and front-end"
                )
        return ""


def _spread(motion: Motion, seconds: float) -> Motion:
    """For a motion that built up unseen over this long. Only this step's share of it is twist."""
    share = (motion.end_ns - motion.start_ns) / 1e9 / max(seconds, 1e-9)
    if share >= 1 or not np.isfinite(motion.T_start_end.matrix).all():
        return motion
    step = Pose.exp(share * motion.T_start_end.normalised().log())
    return replace(motion, T_start_end=step, correction=motion.T_start_end @ step.inverse())


def _absent(frame: RigFrame) -> str:
    return ", ".join(camera.name for camera, image in zip(frame.rig.cameras, frame.images, strict=True) if not image)
