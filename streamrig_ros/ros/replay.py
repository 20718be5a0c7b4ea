"""Publishes a recording as a robot's cameras would, with /clock."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext

from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.recordings.ahead import Ahead
from streamrig_ros.recordings.bags.storage import ODOMETRY, TF
from streamrig_ros.recordings.base import Recording
from streamrig_ros.recordings.broadcast import IMAGE, INFO, Broadcast, Outgoing
from streamrig_ros.ros.audience import Audience
from streamrig_ros.ros.messages import header
from streamrig_ros.ros.topics import QUIET_PUBLISHER

_TYPES = {IMAGE: Image, INFO: CameraInfo, TF: TFMessage, ODOMETRY: Odometry}
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Replayer:
    def __init__(self, node: Node, recording: Recording, broadcast: Broadcast) -> None:
        self._node, self._recording, self._broadcast = node, recording, broadcast
        self._clock = node.create_publisher(Clock, "/clock", 10)
        self._publishers = {
            topic: node.create_publisher(_TYPES[kind], topic, _qos(topic, kind), **QUIET_PUBLISHER)
            for topic, kind in broadcast.kinds.items()
        }

    def play(
        self,
        frames: Iterable[RigFrame] | None = None,
        *,
        lockstep: bool,
        need_node: bool = False,
        rate: float = 1.0,
        watch: Callable[[], None] = lambda: None,
    ) -> None:
        """The recording's frames, or others of its rig. `watch` may raise to end a wait.

        In lockstep each rig goes out when the nodes have finished the last.
        """
        broadcast, last_ns = self._broadcast, self._recording.first.stamp_ns
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        audience = Audience(self._node, executor, [self._publishers[topic] for topic in broadcast.image_topics], watch)
        audience.gather(need_node=lockstep or need_node)
        static = broadcast.static(invent_base=not self._node.count_publishers("/robot_description"))
        self._publish([static, *broadcast.calibration(self._recording.first)])
        audience.wait(0.3)  # for those to land, and for late matches
        lockstep, due_s = lockstep or audience.needs_every_rig, time.monotonic()
        with Ahead(self._recording) if frames is None else nullcontext(frames) as coming:
            for frame in coming:
                due_s, last_ns = due_s + max(0, frame.stamp_ns - last_ns) / 1e9 / rate, frame.stamp_ns
                if not lockstep:
                    audience.wait(due_s - time.monotonic())
                self._clock.publish(Clock(clock=header(frame.stamp_ns).stamp))
                self._publish(broadcast.rig(frame))
                if lockstep:
                    audience.await_rig(frame)
        audience.wait(0.5)  # A publisher that ends takes its unsent messages with it.

    def _publish(self, messages: Iterable[Outgoing]) -> None:
        for message in messages:
            self._publishers[message.topic].publish(message.data)


def _qos(topic: str, kind: str) -> QoSProfile:
    return _LATCHED if kind == INFO or topic == "/tf_static" else QoSProfile(depth=32)
