"""The authors' evaluation protocol."""

from __future__ import annotations

from streamrig_ros.errors import InputError
from streamrig_ros.estimators.base import Motion
from streamrig_ros.estimators.streamrig.shared import NetworkEstimator, absent_cameras
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.network.models import Model
from streamrig_ros.network.stream import Stream


class PaperProtocol(NetworkEstimator):
    """Every `rig_stride`-th rig goes to the network, which re-anchors every `block_rigs`."""

    def __init__(self, stream: Stream, model: Model) -> None:
        super().__init__(stream, model, exact=True)
        self._rigs = self._last_ns = 0

    def restart(self) -> None:
        super().restart()
        self._rigs = 0

    def step(self, frame: RigFrame) -> list[Motion]:
        if absent := absent_cameras(frame):
            raise InputError(
                f"{absent} has no image at {frame.stamp_ns / 1e9:.3f} s, and protocol=paper needs them all. "
                "Remove that rig, or use protocol=live."
            )
        if (frame.stamp_ns - self._last_ns) / 1e9 > self.model.run_gap_s:
            self.restart()
        skipped, self._rigs, self._last_ns = self._rigs % self.model.rig_stride, self._rigs + 1, frame.stamp_ns
        if skipped:
            return []
        T_anchor_view, _ = self._ask(frame, self._views(frame), self.model.rig_stride)
        if self._stamp_ns is None:
            return [self._begin(frame.stamp_ns)]
        motion = self._motion(frame.stamp_ns, T_anchor_view)
        self._admit()
        return [motion]
