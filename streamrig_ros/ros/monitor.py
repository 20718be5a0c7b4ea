"""Tells the user how the node is doing: `~/status`, `/diagnostics` and warnings."""

from __future__ import annotations

import logging
import statistics
import threading
import time
from collections.abc import Iterator

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.publisher import Publisher

from streamrig_ros.config import Config
from streamrig_ros.msg import CameraStatus, Status
from streamrig_ros.odometry import Odometry
from streamrig_ros.ros.inputs import Inputs
from streamrig_ros.ros.messages import header
from streamrig_ros.ros.problems import SILENCE_S, Problems
from streamrig_ros.ros.worker import Worker

_log = logging.getLogger(__name__)

_FORGET_S = 10.0  # A problem is logged again only after it has been gone for this long.


class Monitor:
    """`after_rig` and `complain` run on the worker's thread, and the rest on the executor's."""

    def __init__(
        self, node: Node, status: Publisher, inputs: Inputs, worker: Worker, odometry: Odometry, config: Config
    ) -> None:
        self._node, self._status, self._inputs, self._worker, self._odometry = node, status, inputs, worker, odometry
        self._config = config
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = threading.Lock()
        self._raised: dict[str, float] = {}  # when each problem was last seen
        self._cameras: list[CameraStatus] = []
        self._problems, self._problem = Problems(inputs, worker, config), ""
        self._complaint = 0.0, ""  # the worker's last, and when it came

    def after_rig(self) -> None:
        progress = self._worker.progress
        if progress.state and progress.state.problem:
            self._warn(progress.state.problem)
        self._publish_status()

    def complain(self, problem: str) -> None:
        self._complaint = time.monotonic(), problem
        self._warn(problem)

    def _warn(self, problem: str) -> None:
        now_s = time.monotonic()
        with self._lock:
            self._raised = {text: seen_s for text, seen_s in self._raised.items() if now_s - seen_s < _FORGET_S}
            if problem not in self._raised and len(self._raised) < 20:
                _log.warning("%s.", problem.rstrip("."))
            self._raised[problem] = now_s

    def check(self) -> None:
        """Call several times a second."""
        cameras = list(self._camera_statuses())
        problems, self._cameras = list(self._problems.find(cameras)), cameras
        for problem in problems:
            self._warn(problem)
        if time.monotonic() - self._complaint[0] < SILENCE_S:
            problems.append(self._complaint[1])
        self._problem = problems[0] if problems else ""
        self._publish_status()

    def publish_diagnostics(self) -> None:
        status = self._status_message()
        level = DiagnosticStatus.WARN if status.problem else DiagnosticStatus.OK
        if status.problem and status.state != Status.TRACKING:
            level = DiagnosticStatus.ERROR
        summary = status.problem or ("tracking" if status.state == Status.TRACKING else "waiting for a rig")
        entries = [self._entry("odometry", level, summary, status)]
        for camera in status.cameras:
            silent = self._problems.silent(camera)
            verdict = (DiagnosticStatus.ERROR, "silent") if silent else (DiagnosticStatus.OK, "receiving")
            entries.append(self._entry(camera.topic, *verdict, camera))
        self._diagnostics.publish(
            DiagnosticArray(header=header(self._node.get_clock().now().nanoseconds), status=entries)
        )

    def destroy(self) -> None:
        self._node.destroy_publisher(self._diagnostics)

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
            problem=self._problem or (progress.state.problem if progress.state else ""),
            estimator=self._config.chosen_estimator,
            needs_every_rig=self._config.verbatim,
            busy=self._worker.busy,
            rigs=progress.rigs,
            dropped_rigs=self._worker.dropped,
            breaks=self._odometry.breaks,
            late_results=self._odometry.estimator.late_results,
            estimator_ms=progress.estimator_ms,
            latency_ms=progress.latency_ms,
            cameras=self._cameras,
        )

    def _camera_statuses(self) -> Iterator[CameraStatus]:
        subscriptions, progress = self._inputs.image_subscriptions, self._worker.progress
        for camera, (feed, channel) in enumerate(
            zip(self._inputs.feeds, self._inputs.synchroniser.channels, strict=True)
        ):
            stamp_ns = dict(enumerate(progress.stamps_ns)).get(camera) or (channel.latest and channel.latest.stamp_ns)
            yield CameraStatus(
                topic=feed.name,
                connected=subscriptions[camera % len(subscriptions)].connected,
                rate_hz=1e9 / statistics.median(channel.intervals_ns) if channel.intervals_ns else 0.0,
                stamp_offset_ms=(stamp_ns - progress.stamp_ns) / 1e6 if stamp_ns and progress.stamp_ns else 0.0,
                received=channel.received,
                missed=channel.missed,
                late=channel.late,
            )

    def _entry(self, name: str, level: bytes, summary: str, source: Status | CameraStatus) -> DiagnosticStatus:
        numbers = {key: getattr(source, key) for key in source.get_fields_and_field_types()}
        values = [KeyValue(key=key, value=str(round(n, 2))) for key, n in numbers.items() if type(n) in (int, float)]
        node = self._node.get_fully_qualified_name().lstrip("/")
        return DiagnosticStatus(level=level, name=f"{node}: {name}", message=summary, hardware_id=node, values=values)
