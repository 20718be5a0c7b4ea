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
from streamrig_ros.ros.worker import Worker

_log = logging.getLogger(__name__)

_GRACE_S = 4.0  # for discovery, and for drivers that start beside us
_SILENCE_S = 1.0
_FORGET_S = 10.0  # A problem is logged again only after it has been gone for this long.
_TOO_SLOW = "rigs are being dropped, since they come faster than they are tracked. Lower the cameras' rate or size"
_LOSS = "Check that the cameras fire together (sync_tolerance_ms), and see 'Large images' in docs/node.md"


class Monitor:
    """`after_rig` and `complain` run on the worker's thread, and the rest on the executor's."""

    def __init__(
        self, node: Node, status: Publisher, inputs: Inputs, worker: Worker, odometry: Odometry, config: Config
    ) -> None:
        self._node, self._status, self._inputs, self._worker, self._odometry = node, status, inputs, worker, odometry
        self._config = config
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._started_s = time.monotonic()
        self._lock = threading.Lock()
        self._raised: dict[str, float] = {}  # when each problem was last seen
        self._cameras: list[CameraStatus] = []
        self._offsets_ms: dict[int, float] = {}
        self._heard: dict[str, tuple[int, float]] = {}  # each topic's count of images, and when it last grew
        self._counted: dict[str, tuple[int, int]] = {}  # each topic's images and misses, as of the last check
        self._dropped, self._problem = worker.dropped, ""

    def after_rig(self) -> None:
        progress = self._worker.progress
        for camera, stamp_ns in enumerate(progress.stamps_ns):
            if stamp_ns is not None:
                self._offsets_ms[camera] = (stamp_ns - progress.stamp_ns) / 1e6
        if progress.state and progress.state.problem:
            self.complain(progress.state.problem)
        self._publish_status()

    def complain(self, problem: str) -> None:
        now_s = time.monotonic()
        with self._lock:
            self._raised = {text: seen_s for text, seen_s in self._raised.items() if now_s - seen_s < _FORGET_S}
            if problem not in self._raised and len(self._raised) < 20:
                _log.warning("%s.", problem.rstrip("."))
            self._raised[problem] = now_s

    def check(self) -> None:
        """Call several times a second."""
        self._cameras = list(self._camera_statuses())
        problems = list(self._input_problems(time.monotonic()))
        for problem in problems:
            self.complain(problem)
        self._problem = problems[0] if problems else ""
        self._publish_status()

    def publish_diagnostics(self) -> None:
        status = self._status_message()
        level = DiagnosticStatus.WARN if status.problem else DiagnosticStatus.OK
        if status.problem and status.state != Status.TRACKING:
            level = DiagnosticStatus.ERROR
        state = self._worker.progress.state
        summary = status.problem or (state.health.name.lower() if state else "waiting for the first rig")
        entries = [self._entry("odometry", level, summary, status)]
        for camera in status.cameras:
            alive = time.monotonic() - self._heard[camera.topic][1] < _SILENCE_S and camera.received
            verdict = (DiagnosticStatus.OK, "receiving") if alive else (DiagnosticStatus.ERROR, "silent")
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
        return Status(
            header=header(progress.stamp_ns, self._config.base_frame),
            state=progress.state.health.value if progress.state else Status.WAITING,
            problem=self._problem or (progress.state.problem if progress.state else ""),
            estimator="streamrig" if self._config.uses_network else "geometric",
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
        subscriptions = self._inputs.image_subscriptions
        for camera, (feed, channel) in enumerate(
            zip(self._inputs.feeds, self._inputs.synchroniser.channels, strict=True)
        ):
            yield CameraStatus(
                topic=feed.name,
                connected=subscriptions[camera % len(subscriptions)].connected,
                rate_hz=1e9 / statistics.mean(channel.intervals_ns) if channel.intervals_ns else 0.0,
                stamp_offset_ms=self._offsets_ms.get(camera, 0.0),
                received=channel.received,
                missed=channel.missed,
                late=channel.late,
            )

    def _input_problems(self, now_s: float) -> Iterator[str]:
        for camera in self._cameras:
            if self._heard.get(camera.topic, (None,))[0] != camera.received:
                self._heard[camera.topic] = camera.received, now_s
        if (missing := self._worker.missing) and now_s - missing[0] > _GRACE_S / 2:
            yield missing[1]
        if now_s - self._started_s > _GRACE_S and not any(camera.received for camera in self._cameras):
            yield self._nothing_yet()
            return
        # While the worker is busy, a replayer may be holding every camera back.
        latest_s = max((heard_s for _, heard_s in self._heard.values()), default=now_s) if self._worker.busy else now_s
        expected = [camera.topic for camera in self._cameras if camera.received or now_s - self._started_s > _GRACE_S]
        if silent := [topic for topic in expected if latest_s - self._heard[topic][1] > _SILENCE_S]:
            yield f"no images are coming on {', '.join(silent)}. Check the driver and the topic's name"
        for camera in self._cameras:
            received, missed = self._counted.get(camera.topic, (0, 0))
            if camera.received - received >= 30:
                self._counted[camera.topic] = camera.received, camera.missed
                if camera.missed - missed > 0.2 * (camera.received - received):
                    yield f"{camera.topic} is missing from many rigs. {_LOSS}"
        if self._worker.dropped > self._dropped and not missing:
            yield _TOO_SLOW
        self._dropped = self._worker.dropped

    def _nothing_yet(self) -> str:
        subscriptions = self._inputs.image_subscriptions
        if wrong := next((s for s in subscriptions if s.wrong_type), None):
            return f"{wrong.topic} carries {wrong.wrong_type}, which holds no image. Correct image_topics"
        if unpublished := [s.topic for s in subscriptions if not s.connected]:
            return f"nobody publishes {', '.join(unpublished)}. Start the cameras, or correct image_topics"
        topics = ", ".join(s.topic for s in subscriptions)
        return f"no image has come on {topics}. If they are being sent, see 'Large images' in docs/node.md"

    def _entry(self, name: str, level: bytes, summary: str, source: Status | CameraStatus) -> DiagnosticStatus:
        numbers = {key: getattr(source, key) for key in source.get_fields_and_field_types()}
        values = [KeyValue(key=key, value=str(round(n, 2))) for key, n in numbers.items() if type(n) in (int, float)]
        node = self._node.get_fully_qualified_name().lstrip("/")
        return DiagnosticStatus(level=level, name=f"{node}: {name}", message=summary, hardware_id=node, values=values)
