"""Our values as ROS messages."""

from __future__ import annotations

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Quaternion, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo as CameraInfoMessage
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.sensors.camera_info import CameraInfo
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


def camera_info(header: Header, lens: Lens) -> CameraInfoMessage:
    info = CameraInfo.from_lens(lens, header.frame_id)
    matrices = {name: list(map(float, getattr(info, name))) for name in "dkrp"}
    size = {"width": info.width, "height": info.height}
    return CameraInfoMessage(header=header, distortion_model=info.distortion_model, **size, **matrices)


def depth_image(header: Header, z: Array) -> Image:
    """Metres, and NaN where there is none (REP 118)."""
    message = Image(header=header, height=z.shape[0], width=z.shape[1], encoding="32FC1", step=4 * z.shape[1])
    message.data.frombytes(z.astype("<f4").tobytes())
    return message


def _axes(values: Array) -> dict[str, float]:
    return dict(zip("xyzw", values.tolist(), strict=False))
