"""Our values as ROS messages."""

from __future__ import annotations

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Quaternion, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from std_msgs.msg import Header

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.state import State


def header(stamp_ns: int, frame_id: str = "") -> Header:
    seconds, nanoseconds = divmod(stamp_ns, 1_000_000_000)
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=frame_id)


def transform(stamp_ns: int, parent: str, child: str, T_parent_child: Pose) -> TransformStamped:
    message = TransformStamped(header=header(stamp_ns, parent), child_frame_id=child)
    message.transform.translation = Vector3(**_axes(T_parent_child.t))
    message.transform.rotation = Quaternion(**_axes(T_parent_child.quaternion))
    return message


def odometry(state: State, odom_frame: str, base_frame: str) -> Odometry:
    message = Odometry(header=header(state.stamp_ns, odom_frame), child_frame_id=base_frame)
    message.pose.pose.position = Point(**_axes(state.T_odom_base.t))
    message.pose.pose.orientation = Quaternion(**_axes(state.T_odom_base.quaternion))
    message.pose.covariance = state.odom_covariance.ravel()
    message.twist.twist.linear = Vector3(**_axes(state.twist[:3]))
    message.twist.twist.angular = Vector3(**_axes(state.twist[3:]))
    message.twist.covariance = state.twist_covariance.ravel()
    return message


def _axes(values: Array) -> dict[str, float]:
    return dict(zip("xyzw", values.tolist(), strict=False))
