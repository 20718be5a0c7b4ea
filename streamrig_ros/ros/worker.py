"""The thread that runs the pipeline, so that callbacks never wait for it."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError, MissingError
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.odometry import Odometry
from streamrig_ros.ros.inputs import Inputs
from streamrig_ros.sensors.robot import JOINT_HOLD_NS
from streamrig_ros.sensors.synchroniser import Instant
from streamrig_ros.state import State

# The next sample of a moving joint, or of other odometry, is awaited this long. A joint's last one then stands in.
_SAMPLE_WAIT_S = 0.1
# The paper's protocol may not drop a rig, so its queue is long.
_PAPER_QUEUE_RIGS = 64


@dataclass(frozen=True)
class Progress:
    """How far the worker is. `stamps_ns` are those of each camera's image in the last rig."""

    rigs: int = 0
    stamp_ns: int = 0
    stamps_ns: tuple[int | None, ...] = ()
    state: State | None = None
    tracked_s: float = 0.0
    estimator_ms: float = 0.0
    latency_ms: float = 0.0


class Worker:
    """Takes instants from a bounded queue, which drops the oldest. An exception ends it, and is its `failure`."""

    def __init__(self, inputs: Inputs, odometry: Odometry, config: Config) -> None:
        self.progress, self.dropped, self.overflows = Progress(), 0, 0
        self.failure: Exception | None = None
        self.missing: tuple[float, str] | None = None
        """Since when no rig could be calibrated, and why."""
        self._inputs, self._odometry, self._lossless = inputs, odometry, config.verbatim
        self._capacity = max(config.queue_rigs, _PAPER_QUEUE_RIGS if config.verbatim else 0)
        self._queue: deque[tuple[float, Instant[Any]]] = deque()
        self._commands: deque[Callable[[], None]] = deque()
        self._changed, self._running, self._working = threading.Condition(), False, False

    @property
    def busy(self) -> bool:
        return (self._working or bool(self._queue)) and not self.missing

    def start(
        self, publish: Callable[[State], None], report: Callable[[], None], complain: Callable[[str], None]
    ) -> None:
        """The callbacks run on the worker's thread: for each state, after each rig, and for each bad input."""
        self._publish, self._report, self._complain, self._running = publish, report, complain, True
        self._thread = threading.Thread(target=self._run, name="streamrig worker")
        self._thread.start()

    def stop(self) -> None:
        with self._changed:
            self._running = False
            self._queue.clear()
            self._changed.notify()
        self._thread.join()

    def submit(self, instant: Instant[Any]) -> None:
        with self._changed:
            if len(self._queue) >= self._capacity:
                self._queue.popleft()
                self.overflows += not self.missing
                self._drop("they come faster than the network runs")
            self._queue.append((time.monotonic(), instant))
            self._changed.notify()

    def before_next_rig(self, command: Callable[[], None]) -> None:
        self._commands.append(command)

    def _run(self) -> None:
        try:
            while job := self._take():
                self._process(*job)
                self._working = False
                self._report()
        except Exception as error:
            self.failure = error

    def _take(self) -> tuple[float, Instant[Any]] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or not self._running)
            self._working = self._running
            return self._queue.popleft() if self._running else None

    def _process(self, queued_s: float, instant: Instant[Any]) -> None:
        decoded = self._inputs.decode(instant, self._complain)
        progress = self.progress
        if not any(decoded.members):
            self._drop("no image could be read")
        elif frame := self._calibrated(decoded, queued_s):
            while self._commands:
                self._commands.popleft()()
            start_s = time.monotonic()
            state = self._odometry.track(frame)
            estimator_ms = 1e3 * (time.monotonic() - start_s)
            if state and self._odometry.publishable(state):
                self._publish(state)
            progress = replace(
                progress, rigs=progress.rigs + 1, state=state or progress.state, tracked_s=time.monotonic()
            )
            progress = replace(progress, estimator_ms=estimator_ms, latency_ms=1e3 * (time.monotonic() - queued_s))
        # The new stamp tells a replayer to send the next rig, which slow work that is still running would miss.
        self.progress = progress
        self._wait(lambda: self._odometry.estimator.busy and not self._queue)
        stamps_ns = tuple(member[0] if member else None for member in instant.members)
        self.progress = replace(progress, stamp_ns=instant.stamp_ns, stamps_ns=stamps_ns)

    def _calibrated(self, instant: Instant[Array], queued_s: float) -> RigFrame | None:
        """Waits for what has yet to come, until newer rigs fill the queue."""

        def patient() -> bool:
            return time.monotonic() < queued_s + _SAMPLE_WAIT_S and len(self._queue) < self._capacity

        self._wait(lambda: self._inputs.prior_is_due(instant.stamp_ns) and patient())
        while self._running:
            try:
                frame = self._inputs.assemble(instant, JOINT_HOLD_NS * (not patient()))
            except InputError as error:
                self.missing = self.missing[0] if self.missing else time.monotonic(), str(error)
                if not isinstance(error, MissingError) and self._inputs.camchain and not self.progress.rigs:
                    raise  # No message will mend a file.
                if not isinstance(error, MissingError) or len(self._queue) >= self._capacity:
                    self._drop(str(error).rstrip("."))
                    return None
                time.sleep(0.005)
            else:
                self.missing = None
                return frame
        return None

    def _wait(self, waiting: Callable[[], bool]) -> None:
        with self._changed:
            while self._running and waiting():
                self._changed.wait(0.002)

    def _drop(self, reason: str) -> None:
        with self._changed:
            self.dropped += 1
        if self._lossless:
            raise InputError(
                f"protocol=paper needs every rig, and one was dropped: {reason}. "
                "Publish with `streamrig replay`, which waits, or use protocol=live."
            )
