"""Odometry, TF and the path."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator

from geometry_msgs.msg import PoseStamped, TransformStamped
from nav_msgs.msg import Odometry, Path
from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from streamrig_ros.config import Config
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.ros import messages
from streamrig_ros.ros.topics import resolved
from streamrig_ros.sensors.robot import stamp_ns
from streamrig_ros.state import State

PATH_POSES = 1000
_PATH_STEP = 0.05, 5.0  # metres, degrees
_RIVAL_S = 2.0


class Outputs:
    def __init__(self, node: Node, config: Config, base_parent: Callable[[], str]) -> None:
        self._node, self._frames = node, (config.odom_frame, config.base_frame)
        self._odom = node.create_publisher(Odometry, resolved(node, config.odom_topic), 100)
        self._tf = node.create_publisher(TFMessage, "/tf", 100) if config.publish_tf else None
        self._path = node.create_publisher(Path, "~/path", 1)
        self._trail: deque[PoseStamped] = deque(maxlen=PATH_POSES)
        self._trail_end, self._base_parent = Pose(), base_parent
        self._sent = deque[tuple[int, float]](maxlen=1000)  # stamps and x, to tell our transforms from a rival's
        self._rival_s = -_RIVAL_S

    def publish(self, state: State) -> None:
        message = messages.odometry(state, *self._frames)
        if self._tf:  # First, so that whoever acts on the odometry can look its transform up.
            self._sent.appendleft((state.stamp_ns, float(state.T_odom_base.t[0])))
            self._tf.publish(
                TFMessage(transforms=[messages.transform(state.stamp_ns, *self._frames, state.T_odom_base)])
            )
        self._odom.publish(message)
        if not self._trail or not state.T_odom_base.near(self._trail_end, *_PATH_STEP):
            self._trail.append(PoseStamped(header=message.header, pose=message.pose.pose))
            self._trail_end = state.T_odom_base

    def publish_path(self) -> None:
        if self._path.get_subscription_count() and (poses := list(self._trail)):
            self._path.publish(Path(header=poses[-1].header, poses=poses))

    def on_own_link(self, transform: TransformStamped) -> None:
        if (stamp_ns(transform.header.stamp), transform.transform.translation.x) not in tuple(self._sent):
            self._rival_s = time.monotonic()

    def problems(self) -> Iterator[str]:
        odom, base = self._frames
        if self._tf and time.monotonic() - self._rival_s < _RIVAL_S:
            yield (
                f"another node also broadcasts '{odom}' to '{base}', so the pose will flicker. "
                "Turn off its broadcast, or set publish_tf to false"
            )
        if self._tf and (parent := self._base_parent()) not in ("", odom):
            yield (
                f"'{base}' already has the parent '{parent}', and in TF a frame can have only one. "
                "Set base_frame to the robot's root frame, or publish_tf to false"
            )

    def clear_path(self) -> None:
        self._trail.clear()

    def destroy(self) -> None:
        for publisher in filter(None, (self._odom, self._tf, self._path)):
            self._node.destroy_publisher(publisher)
