"""Tells the user how the node is doing: `~/status`, `/diagnostics` and warnings."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.publisher import Publisher

from streamrig_ros.config import Config
from streamrig_ros.msg import CameraStatus, Status
from streamrig_ros.odometry import Odometry
from streamrig_ros.ros.camera_health import SILENCE_S, CameraHealth
from streamrig_ros.ros.inputs import Inputs
from streamrig_ros.ros.messages import header
from streamrig_ros.ros.warner import Warner
from streamrig_ros.ros.worker import Worker

_STATES = {getattr(Status, name): name for name in ("TRACKING", "LOST", "UNSCALED", "WAITING")}
_MISSING_S = 2.0  # A calibration may well come a little after the first images.
_SLOW_S = 4.0


class Monitor:
    """`after_rig` and `complain` run on the worker's thread, and the rest on the executor's.

    `advisers` give problems that need not stop tracking, and so rank last.
    """

    def __init__(
        self,
        node: Node,
        status: Publisher,
        parts: tuple[Inputs, Worker, Odometry],
        advisers: Sequence[Callable[[], Iterable[str]]],
        config: Config,
    ) -> None:
        self._node, self._status, self._advisers, self._config = node, status, advisers, config
        self._inputs, self._worker, self._odometry = parts
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock, self._warn, self._cameras = threading.Lock(), Warner(), CameraHealth(self._inputs.cameras)
        self._problem = self._advice = ""
        self._complaint, self._overflows = (0.0, ""), self._worker.overflows  # the worker's last, and when it came

    def after_rig(self) -> None:
        progress = self._worker.progress
        if progress.state and progress.state.problem:
            self._warn(progress.state.problem)
        self._publish_status()

    def complain(self, problem: str) -> None:
        self._complaint = time.monotonic(), problem
        self._warn(problem)

    def check(self) -> None:
        """Call several times a second."""
        self._cameras.update(held_back=self._worker.busy)
        of_cameras, of_worker = list(self._cameras.problems()), list(self._worker_problems())
        advice = [problem for adviser in self._advisers for problem in adviser()]
        advice += self._inputs.problems() if self._cameras.overdue else []
        for problem in of_cameras:
            self._warn(problem, self._cameras.figures())
        for problem in of_worker + advice:
            self._warn(problem)
        problems = of_worker + of_cameras if self._worker.missing else of_cameras + of_worker
        self._problem, self._advice = next(iter(problems), ""), next(iter(advice), "")
        self._publish_status()

    def publish_diagnostics(self) -> None:
        status = self._status_message()
        level = DiagnosticStatus.WARN if status.problem else DiagnosticStatus.OK
        if status.problem and status.state != Status.TRACKING:
            level = DiagnosticStatus.ERROR
        summary = status.problem or ("tracking" if status.state == Status.TRACKING else "waiting for a rig")
        entries = [self._entry("odometry", level, summary, status)]
        for camera in status.cameras:
            silent = camera.topic in self._cameras.silent
            verdict = (DiagnosticStatus.ERROR, "silent") if silent else (DiagnosticStatus.OK, "receiving")
            entries.append(self._entry(camera.topic, *verdict, camera))
        simulated = self._node.get_parameter("use_sim_time").value
        stamp_ns = self._worker.progress.stamp_ns if simulated else self._node.get_clock().now().nanoseconds
        self._diagnostics.publish(DiagnosticArray(header=header(stamp_ns), status=entries))

    def destroy(self) -> None:
        """The status is latched, so its last word must not be that all is well."""
        status = self._status_message()
        status.state, status.problem = Status.LOST, "the node is not active"
        self._status.publish(status)
        self._node.destroy_publisher(self._diagnostics)

    def _worker_problems(self) -> Iterator[str]:
        now_s, worker = time.monotonic(), self._worker
        if (missing := worker.missing) and now_s - missing[0] > _MISSING_S:
            yield missing[1]
        if worker.stalled_s > _SLOW_S:
            yield (
                f"the estimator has been on one rig for over {_SLOW_S:g} s. `streamrig prepare` compiles it "
                "beforehand, and says whether this computer is fast enough"
            )
        if worker.overflows > self._overflows:
            self._overflows = worker.overflows
            self.complain(
                "rigs are being dropped, as they come faster than they are tracked. Lower the cameras' rate or size"
            )
        if now_s - self._complaint[0] < SILENCE_S:
            yield self._complaint[1]

    def _publish_status(self) -> None:
        with self._lock:  # or an older status could overtake a newer one
            self._status.publish(self._status_message())

    def _status_message(self) -> Status:
        progress = self._worker.progress
        state = progress.state.health.value if progress.state else Status.WAITING
        if state == Status.TRACKING and time.monotonic() - progress.tracked_s > SILENCE_S and not self._worker.busy:
            state = Status.LOST
        return Status(
            header=header(progress.stamp_ns, self._config.base_frame),
            state=state,
            scale_measured=bool(progress.state and progress.state.metres_per_unit),
            problem=self._problem or (progress.state and progress.state.problem) or self._advice,
            estimator=self._config.chosen_estimator,
            needs_every_rig=self._config.verbatim,
            busy=self._worker.busy,
            rigs=progress.rigs,
            dropped_rigs=self._worker.dropped,
            breaks=self._odometry.breaks,
            late_results=self._odometry.estimator.late_results,
            estimator_ms=progress.estimator_ms,
            latency_ms=progress.latency_ms,
            cameras=self._cameras.statuses,
        )

    def _entry(self, name: str, level: bytes, summary: str, source: Status | CameraStatus) -> DiagnosticStatus:
        fields = {key: getattr(source, key) for key in source.get_fields_and_field_types()}
        texts = {
            k: str(round(v, 2) if type(v) is float else v) for k, v in fields.items() if isinstance(v, int | float)
        }
        texts |= {"state": _STATES[fields["state"]]} if "state" in fields else {}
        node, values = self._node.get_fully_qualified_name()[1:], [KeyValue(key=k, value=v) for k, v in texts.items()]
        return DiagnosticStatus(level=level, name=f"{node}: {name}", message=summary, hardware_id=node, values=values)
