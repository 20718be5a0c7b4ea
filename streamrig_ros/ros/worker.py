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
from streamrig_ros.ros.supervisor import Supervisor
from streamrig_ros.sensors.robot import JOINT_HOLD_NS
from streamrig_ros.sensors.synchroniser import Instant
from streamrig_ros.state import State

# The next sample of other odometry, or of a joint that is at rest, is awaited this long.
_SAMPLE_WAIT_S = 0.1
# The paper's protocol may not drop a rig, so its queue is long.
_PAPER_QUEUE_RIGS = 64


@dataclass(frozen=True)
class Progress:
    """How far the worker is. `stamp_ns` is that of the last rig that it has finished with."""

    rigs: int = 0
    stamp_ns: int = 0
    state: State | None = None
    tracked_s: float = 0.0
    estimator_ms: float = 0.0
    latency_ms: float = 0.0


@dataclass(frozen=True)
class Listeners:
    """What the worker calls, on its thread: with each state to send, each tracked rig, after any rig, on bad input."""

    publish: Callable[[State], None]
    show: Callable[[RigFrame], None]
    report: Callable[[], None]
    complain: Callable[[str], None]


class Worker:
    """Takes instants from a bounded queue, which drops the oldest. An exception that ends it is its `failure`."""

    def __init__(self, inputs: Inputs, odometry: Odometry, config: Config) -> None:
        self.progress, self.dropped, self.overflows = Progress(), 0, 0
        self.failure: Exception | None = None
        self.missing: tuple[float, str] | None = None
        """Since when no rig could be calibrated, and why."""
        self._inputs, self._odometry, self._lossless = inputs, odometry, config.verbatim
        self._supervisor = Supervisor(odometry, config)
        self._capacity = max(config.queue_rigs, _PAPER_QUEUE_RIGS if config.verbatim else 0)
        self._queue: deque[tuple[float, Instant[Any]]] = deque()
        self._commands: deque[Callable[[], None]] = deque()
        self._changed, self._running, self._room = threading.Condition(), False, 0
        self._began_s = 0.0  # the rig in hand, if there is one

    @property
    def busy(self) -> bool:
        return bool(self._began_s or self._queue) and not self.missing

    @property
    def stalled_s(self) -> float:
        """How long the rig in hand has taken, unless it waits for an input."""
        return time.monotonic() - began_s if (began_s := self._began_s) and not self.missing else 0.0

    def start(self, listeners: Listeners) -> None:
        self._listeners, self._running = listeners, True
        self._thread = threading.Thread(target=self._run, name="streamrig worker")
        self._thread.start()

    def stop(self) -> None:
        with self._changed:
            self._running = False
            self._queue.clear()
            self._changed.notify()
        self._thread.join()

    def submit(self, instants: list[Instant[Any]]) -> None:
        """Those that had waited together for a camera get room of their own, until the worker has caught up."""
        with self._changed:
            self._room = max(self._room * bool(self._queue), len(instants) - 1, 0)
            self._queue.extend((time.monotonic(), instant) for instant in instants)
            while len(self._queue) > self._capacity + self._room:
                self._queue.popleft()
                self._room, self.overflows = 0, self.overflows + (not self.missing)
                self._drop("they come faster than the network runs")
            if instants:
                self._changed.notify()

    def before_next_rig(self, command: Callable[[], None]) -> None:
        self._commands.append(command)

    def _run(self) -> None:
        try:
            while job := self._take():
                self._process(*job)
                self._began_s = 0.0
                self._listeners.report()
        except Exception as error:
            self.failure = error

    def _take(self) -> tuple[float, Instant[Any]] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or not self._running)
            self._began_s = time.monotonic() * self._running
            return self._queue.popleft() if self._running else None

    def _process(self, queued_s: float, instant: Instant[Any]) -> None:
        decoded = self._inputs.cameras.decode(instant, self._listeners.complain)
        if not any(decoded.members):
            self._drop("no image could be read")
        elif frame := self._calibrated(decoded, queued_s):
            self._track(frame, queued_s)
        # The new stamp tells a replayer to send the next rig, which slow work that is still running would miss.
        self._wait(lambda: self._odometry.estimator.busy and not self._queue)
        self.progress = replace(self.progress, stamp_ns=instant.stamp_ns)

    def _track(self, frame: RigFrame, queued_s: float) -> None:
        while self._commands:
            self._commands.popleft()()
        start_s = time.monotonic()
        state = self._supervisor.track(frame, self._listeners.complain)
        estimator_ms = 1e3 * (time.monotonic() - start_s)
        if state and self._odometry.publishable(state):
            self._listeners.publish(state)
        last, now_s = self.progress, time.monotonic()
        times = now_s, estimator_ms, 1e3 * (now_s - queued_s)
        self.progress = Progress(last.rigs + 1, last.stamp_ns, state or last.state, *times)
        self._listeners.show(frame)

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
                wrong = not isinstance(error, MissingError)
                if wrong and self._inputs.camchain and not self.progress.rigs:
                    raise  # No message will mend a file.
                if wrong or len(self._queue) >= self._capacity:
                    if wrong or self.progress.rigs:  # At the start, inputs come up in any order.
                        self._listeners.complain(str(error))
                    self._drop(str(error).rstrip("."))
                    return None
                time.sleep(0.002 if patient() else 0.02)
            else:
                self._began_s, self.missing = time.monotonic(), None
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
