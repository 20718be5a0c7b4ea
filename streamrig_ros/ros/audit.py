"""Tests the calibration against the first images, as `streamrig check` does, on a thread of its own."""

from __future__ import annotations

import logging
from concurrent.futures import Future, ThreadPoolExecutor

from streamrig_ros.config import Config
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.inspection.epipolar import misfits
from streamrig_ros.ros.inputs import Inputs
from streamrig_ros.sensors.extrinsics import looks_up

_log = logging.getLogger(__name__)

# Few enough that tracking does not suffer on a small computer.
_RIGS = 2
_APART_NS = 1_000_000_000


class Audit:
    def __init__(self, inputs: Inputs, config: Config) -> None:
        self._inputs, self._config, self._axes = inputs, config, ""
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="audit")
        self._rig: Rig | None = None
        self._frames: list[RigFrame] = []
        self._faults: Future[list[str]] | None = None

    def observe(self, frame: RigFrame) -> None:
        if frame.rig is not self._rig:
            self._rig, self._frames, self._faults, self._axes = frame.rig, [], None, self._doubt_axes(frame)
        if self._faults or (self._frames and 0 <= frame.stamp_ns - self._frames[-1].stamp_ns < _APART_NS):
            return
        self._frames.append(frame)
        if len(self._frames) == _RIGS:
            self._faults, self._frames = self._thread.submit(misfits, self._frames), []

    def problems(self) -> list[str]:
        faults = self._faults
        found = faults.result() if faults and faults.done() and not faults.exception() else []
        return [self._axes, *found] if self._axes else found

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _doubt_axes(self, frame: RigFrame) -> str:
        """The doubt stays in the status, unless the user has named the frames: a camera may well face the ceiling."""
        if not looks_up(frame.T_base_cam0) or (name := self._inputs.anchor(frame)[0]) == self._config.base_frame:
            return ""
        doubt = (
            f"{frame.rig.cameras[0].name} would look upwards, so its frame '{name}' may be no optical frame. If that "
            "has x forward and z up, set optical_frames=false, or name the optical frames in camera_frames"
        )
        if self._config.camera_frames:
            _log.warning("%s.", doubt)
            return ""
        return doubt
