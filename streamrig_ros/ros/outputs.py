"""Odometry, TF and the path."""

from __future__ import annotations

from collections import deque

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from streamrig_ros.config import Config
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.ros import messages
from streamrig_ros.state import State

PATH_POSES = 1000
_PATH_STEP = 0.05, 5.0  # metres, degrees


class Outputs:
    def __init__(self, node: Node, config: Config) -> None:
        self._node, self._frames = node, (config.odom_frame, config.base_frame)
        self._odom = node.create_publisher(Odometry, "odom", 100)
        self._tf = node.create_publisher(TFMessage, "/tf", 100) if config.publish_tf else None
        self._path = node.create_publisher(Path, "~/path", 1)
        self._trail: deque[PoseStamped] = deque(maxlen=PATH_POSES)
        self._trail_end = Pose()

    def publish(self, state: State) -> None:
        message = messages.odometry(state, *self._frames)
        if self._tf:  # First, so that whoever acts on the odometry can look its transform up.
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

    def clear_path(self) -> None:
        self._trail.clear()

    def destroy(self) -> None:
        for publisher in filter(None, (self._odom, self._tf, self._path)):
            self._node.destroy_publisher(publisher)
