"""Who listens to a replay, and how far they have got."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from functools import partial

from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.publisher import Publisher

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.msg import Status
from streamrig_ros.ros.topics import STATUS_QOS
from streamrig_ros.sensors.robot import stamp_ns

_log = logging.getLogger(__name__)

_DISCOVERY_S = 3.5  # Fast DDS can miss a process until its next announcement, which comes every 3 s.
_EMPTY_HOUSE_S = 5.0
_IDLE_S = 15.0


class Audience:
    """Finds every streamrig node by the type of its status, whatever its name."""

    def __init__(self, node: Node, executor: Executor, images: list[Publisher], watch: Callable[[], None]) -> None:
        self._node, self._executor, self._images, self._watch = node, executor, images, watch
        self._topics = [publisher.topic_name for publisher in images]
        self._statuses: dict[str, Status | None] = {}

    @property
    def needs_every_rig(self) -> bool:
        return any(status.needs_every_rig for status in self._readers().values())

    def gather(self, *, need_node: bool) -> None:
        """Waits for nodes that are still loading. With none, and none needed, it goes on for any subscriber or none."""
        start_s, told = time.monotonic(), False
        while True:
            self._discover()
            waited_s, readers = time.monotonic() - start_s, self._readers()
            loading = [t for t, status in self._statuses.items() if not status and self._node.count_publishers(t)]
            subscribed = [publisher.topic_name for publisher in self._images if publisher.get_subscription_count()]
            cameras = [c for status in readers.values() for c in status.cameras if c.topic in self._topics]
            if readers and not loading and all(c.connected and c.topic in subscribed for c in cameras):
                return
            if not (need_node or readers or loading) and waited_s > (_DISCOVERY_S if subscribed else _EMPTY_HOUSE_S):
                return
            if waited_s > _EMPTY_HOUSE_S and not told:
                reading = f"a streamrig node whose image_topics are among {', '.join(self._topics)}"
                _log.warning(
                    "Waiting for %s.", f"{loading[0].removesuffix('/status')} to be active" if loading else reading
                )
                told = True
            self.wait(0.05)

    def await_rig(self, frame: RigFrame) -> None:
        stamps_ns = {topic: image.stamp_ns for topic, image in zip(self._topics, frame.images, strict=True) if image}
        for topic, reader in self._readers().items():
            expected = [stamps_ns[camera.topic] for camera in reader.cameras if camera.topic in stamps_ns]
            busy_s = time.monotonic()
            while expected and (status := self._statuses[topic]) and stamp_ns(status.header.stamp) not in expected:
                busy_s = time.monotonic() if status.busy else busy_s
                if not self._node.count_publishers(topic) or time.monotonic() - busy_s > _IDLE_S:
                    node, cause = topic.removesuffix("/status"), status.problem.rstrip(".") or "see its log"
                    raise InputError(f"{node} stopped before the rig at {frame.stamp_ns / 1e9:.3f} s: {cause}.")
                self._spin(0.1)

    def wait(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        self._spin(0)
        while (left_s := end_s - time.monotonic()) > 0:
            self._spin(min(left_s, 0.1))

    def _spin(self, seconds: float) -> None:
        self._watch()
        self._executor.spin_once(timeout_sec=seconds)

    def _discover(self) -> None:
        for topic, kinds in self._node.get_topic_names_and_types():
            if "streamrig_ros/msg/Status" in kinds and topic not in self._statuses:
                self._statuses[topic] = None
                self._node.create_subscription(Status, topic, partial(self._statuses.__setitem__, topic), STATUS_QOS)

    def _readers(self) -> dict[str, Status]:
        """The nodes that read at least one of our cameras."""
        heard = ((topic, status) for topic, status in self._statuses.items() if status)
        return {topic: status for topic, status in heard if any(c.topic in self._topics for c in status.cameras)}
