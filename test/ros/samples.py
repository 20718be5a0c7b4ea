"""Messages and frames, as tests send and read them."""

from dataclasses import replace

import cv2
import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from support import STEREO, mounted
from tf2_msgs.msg import TFMessage

from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame, StampedImage
from streamrig_ros.ros import messages
from streamrig_ros.state import State as OdometryState

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MOUNT = Pose.from_rpy((-1.85, 0.12, -1.25), (0.45, -0.2, 1.1))
URDF = mounted(STEREO, MOUNT, ["optical0", "optical1"])


def stamp_ns(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def stamped(message, stamp, frame=""):
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
    message.header.frame_id = frame
    return message


def pose_of(position, q):
    return Pose.from_quaternion((q.x, q.y, q.z, q.w), (position.x, position.y, position.z))


def shifted(frame, by_ns):
    images = tuple(image and StampedImage(image.stamp_ns + by_ns, image.pixels) for image in frame.images)
    return RigFrame(frame.stamp_ns + by_ns, images, frame.rig)


def without(frame, *cameras):
    return replace(frame, images=tuple(None if i in cameras else image for i, image in enumerate(frame.images)))


def filtered(frame, change):
    return replace(frame, images=tuple(i and StampedImage(i.stamp_ns, change(i.pixels)) for i in frame.images))


def twist_of(odometry):
    return np.array([getattr(v, a) for v in (odometry.twist.twist.linear, odometry.twist.twist.angular) for a in "xyz"])


def odometry_message(stamp, child, pose):
    return messages.odometry(OdometryState(stamp, Pose(), pose), "wheels", child)


def tf_message(stamp, links):
    return TFMessage(transforms=[messages.transform(stamp, *link) for link in links])


def info_message(lens):
    k = [float(x) for x in (lens.fx, 0, lens.cx, 0, lens.fy, lens.cy, 0, 0, 1)]
    d = [float(x) for x in (*lens.distortion, 0, 0, 0, 0, 0)[:5]]
    return CameraInfo(width=lens.width, height=lens.height, distortion_model="plumb_bob", k=k, d=d)


def image_message(pixels, compressed=False):
    pixels = pixels if pixels.ndim == 2 else pixels[..., ::-1]
    if compressed:
        message, data = CompressedImage(format="png"), cv2.imencode(".png", pixels)[1]
    else:
        encoding = "mono8" if pixels.ndim == 2 else "bgr8"
        message, data = Image(height=len(pixels), width=pixels.shape[1], encoding=encoding, step=pixels[0].size), pixels
    message.data.frombytes(data.tobytes())
    return message


def assert_positive_definite(covariance):
    matrix = np.reshape(covariance, (6, 6))
    assert np.isfinite(matrix).all() and (matrix == matrix.T).all() and np.linalg.eigvalsh(matrix).min() > 0
