"""The authors' evaluation protocol."""

from __future__ import annotations

from streamrig_ros.errors import InputError
from streamrig_ros.estimators.streamrig.shared import NetworkEstimator, absent_cameras
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.network.models import Model
from streamrig_ros.network.stream import Stream


class Sampler:
    """Given each rig's stamp in turn, it says which go to the network. `rigs` have passed since the run's first."""

    def __init__(self, model: Model) -> None:
        self.rigs, self._model = 0, model
        self._last_ns: int | None = None

    def __call__(self, stamp_ns: int) -> bool:
        goes_on = self._last_ns is not None and 0 < (stamp_ns - self._last_ns) / 1e9 <= self._model.run_gap_s
        self.rigs, self._last_ns = self.rigs + 1 if goes_on else 0, stamp_ns
        return self.rigs % self._model.rig_stride == 0


class PaperProtocol(NetworkEstimator):
    """Every `rig_stride`-th rig goes to the network, which re-anchors every `block_rigs`."""

    def __init__(self, stream: Stream, model: Model) -> None:
        super().__init__(stream, model, exact=True)
        self._takes = self.sampler()

    def sampler(self) -> Sampler:
        return Sampler(self.model)

    def step(self, frame: RigFrame) -> list[Motion]:
        taken = self._takes(frame.stamp_ns)
        if (absent := absent_cameras(frame)) and (taken or any(frame.images)):
            raise InputError(
                f"{absent} has no image at {frame.stamp_ns / 1e9:.3f} s, and protocol=paper needs them all. "
                "Remove that rig, or use protocol=live."
            )
        if not taken:
            return []
        T_anchor_view, _ = self._ask(frame, self._views(frame), self.model.rig_stride)
        if self._stamp_ns is None or not self._takes.rigs:
            return [self._begin(frame.stamp_ns)]
        motion = self._motion(frame.stamp_ns, T_anchor_view)
        self._admit()
        return [motion]
