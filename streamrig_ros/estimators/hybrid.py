"""Geometry for precision and the cameras' full rate; the network for scale, and wherever tracking fails."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from streamrig_ros.estimators.base import Estimator, Scene
from streamrig_ros.estimators.fusion.estimator import FusedEstimator
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.rig import RigFrame

# A result that is this many spacings late is no longer waited for.
_HOPELESS_SPACINGS = 4


class NetworkPrior:
    """Runs a network on a thread, on a rig every `spacing_s` or `hop_m`. Its answer is due one rig later."""

    name, slips = "the network", False

    def __init__(self, network: Estimator, spacing_s: float, hop_m: float, *, realtime: bool) -> None:
        self.problem, self.late_results = "", 0
        self._network, self._spacing_ns, self._hop_m, self._realtime = network, round(1e9 * spacing_s), hop_m, realtime
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="network")
        self._running: Future[list[Motion]] | None = None
        self._given_ns: int | None = None
        self._last_ns, self._moved_m = 0, 0.0

    @property
    def busy(self) -> bool:
        return self._running is not None and not self._running.done()

    @property
    def awaited(self) -> bool:
        return not self.problem

    def collect(self, frame: RigFrame) -> list[Motion]:
        if self._running is None or self._given_ns is None:
            return []
        if self._realtime and self.busy:
            self.late_results += self._last_ns == self._given_ns
            if frame.stamp_ns - self._given_ns > _HOPELESS_SPACINGS * self._spacing_ns:
                self.problem = "this computer is too slow for the network"
            return []
        running, self._running = self._running, None
        motions = running.result()
        if not all(motion.is_pose for motion in motions):
            self.restart()
            self.problem = "the network's output is no pose"
            return []
        self.problem = self._network.problem
        return motions

    def offer(self, frame: RigFrame, moved_m: float, *, urgent: bool) -> None:
        # With half a frame added, the rig nearest to the spacing is the one that passes it.
        soon_ns, self._last_ns = frame.stamp_ns + (frame.stamp_ns - self._last_ns) // 2, frame.stamp_ns
        self._moved_m += moved_m
        due = self._given_ns is None or soon_ns - self._given_ns >= self._spacing_ns or self._moved_m >= self._hop_m
        # One lost image would cost the network a whole spacing, so it takes the next whole rig instead.
        wanting = not all(frame.images) and soon_ns - (self._given_ns or 0) < 2 * self._spacing_ns
        if self._running is None and (due or urgent) and not wanting:
            self._running = self._worker.submit(self._network.step, frame)
            self._given_ns, self._moved_m = frame.stamp_ns, 0.0

    def restart(self) -> None:
        self._worker.submit(self._network.restart)
        self._running, self._given_ns, self.problem = None, None, ""

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        self._network.close()


class HybridEstimator(FusedEstimator):
    """Its unit is the metre, whatever the maps' are. Where it has to fall back on a map's own, tracking starts anew."""

    _scaled = True

    def step(self, frame: RigFrame) -> list[Motion]:
        motions = []
        for motion in super().step(frame):
            if motion.seconds and motion.scaled != self._scaled:
                motions.append(Motion.beginning(motion.start_ns))
                self._scaled = motion.scaled
            motions.append(replace(motion, metres_per_unit=1.0))
        return motions

    def scene(self) -> Scene:
        scene = super().scene()
        return replace(scene, metres_per_unit=scene.metres_per_unit and 1.0)
