"""Clouds, images and frames for RViz, made with the packages of a full ROS distribution."""

from __future__ import annotations

import numpy as np
from cv_bridge import CvBridge
from geometry_msgs.msg import Point, TransformStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import Image, PointCloud2, PointField
from sensor_msgs_py.point_cloud2 import create_cloud
from std_msgs.msg import ColorRGBA, Header
from tf2_ros import StaticTransformBroadcaster
from visualization_msgs.msg import Marker, MarkerArray

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.base import Scene
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.report.mosaic import mosaic

_BRIDGE = CvBridge()
_FRUSTUM_M = 0.15


def broadcast_static(node: Node, transforms: list[TransformStamped]) -> Publisher:
    """The transforms last for as long as the publisher does."""
    broadcaster = StaticTransformBroadcaster(node)
    broadcaster.sendTransform(transforms)
    return broadcaster.pub_tf


def frusta(rig: Rig, frames: list[str]) -> MarkerArray:
    markers = []
    for index, (camera, frame) in enumerate(zip(rig.cameras, frames, strict=True)):
        # A fisheye has no rays at its corners, and so is drawn as a camera of at most 90 degrees.
        x, y = min(camera.lens.width / camera.lens.fx / 2, 1), min(camera.lens.height / camera.lens.fy / 2, 1)
        corners = _FRUSTUM_M * np.array([(-x, -y, 1), (x, -y, 1), (x, y, 1), (-x, y, 1)])
        ends = np.stack([0 * corners, corners, corners, np.roll(corners, 1, axis=0)], axis=1).reshape(-1, 3)
        marker = Marker(header=Header(frame_id=frame), ns="cameras", id=index, type=Marker.LINE_LIST, frame_locked=True)
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in ends.tolist()]
        marker.scale.x, marker.color = 0.005, ColorRGBA(r=1.0, g=0.6, b=0.1, a=1.0)
        markers.append(marker)
    return MarkerArray(markers=markers)


def track_image(header: Header, frame: RigFrame, scene: Scene) -> Image:
    # Named afterwards: cv_bridge checks a name against OpenCV 4's type codes, which OpenCV 5 has changed.
    message = _BRIDGE.cv2_to_imgmsg(mosaic(frame, scene.tracks))
    message.header, message.encoding = header, "bgr8"
    return message


def cloud(header: Header, points: Array, colours: Array | None = None) -> PointCloud2:
    """`colours` is RGB uint8 [N, 3]. They are packed into a float, as PCL and RViz have it."""
    columns = dict(zip("xyz", points.astype(np.float32).T, strict=True))
    if colours is not None:
        columns["rgb"] = (colours @ np.array([1 << 16, 1 << 8, 1], np.uint32)).view(np.float32)
    fields = [
        PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, name in enumerate(columns)
    ]
    return create_cloud(header, fields, np.stack(list(columns.values()), axis=1) if len(points) else [])
