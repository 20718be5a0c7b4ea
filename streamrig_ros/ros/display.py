"""What RViz and mappers read. Nothing is computed, or even imported, for a topic that nobody subscribes to."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import cached_property
from types import ModuleType
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from visualization_msgs.msg import MarkerArray

from streamrig_ros.config import Config
from streamrig_ros.estimators.base import Scene
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.mapping.cloud import unproject
from streamrig_ros.odometry import Odometry
from streamrig_ros.ros import messages
from streamrig_ros.ros.inputs import Inputs
from streamrig_ros.ros.topics import QUIET_PUBLISHER

_TOPICS = {
    "cameras": MarkerArray,
    "landmarks": PointCloud2,
    "tracks": Image,
    "cloud": PointCloud2,
    "depth/image": Image,
    "depth/camera_info": CameraInfo,
}
_DEPTH = {"depth/image", "depth/camera_info"}
_PERIODS_S = {"cameras": 1.0, "landmarks": 0.1, "tracks": 0.1}


class Display:
    """`show` runs on the worker's thread, after the rig's odometry has gone out."""

    def __init__(self, node: Node, inputs: Inputs, odometry: Odometry, config: Config) -> None:
        self._node, self._inputs, self._odometry, self._config = node, inputs, odometry, config
        self._publishers = {
            name: node.create_publisher(kind, f"~/{name}", 10, **QUIET_PUBLISHER) for name, kind in _TOPICS.items()
        }
        self._sent_s = dict.fromkeys(_TOPICS, 0.0)
        self._framed: tuple[Rig, Any] | None = None  # the rig whose cameras are in TF, and their publisher
        self._problem = ""

    def show(self, frame: RigFrame) -> None:
        now_s = time.monotonic()
        due = (name for name in _TOPICS if now_s - self._sent_s[name] >= _PERIODS_S.get(name, 0))
        if wanted := {name for name in due if self._publishers[name].get_subscription_count()}:
            for name, message in self._messages(frame, wanted):
                if name in wanted:
                    self._publishers[name].publish(message)
                    self._sent_s[name] = now_s

    def problems(self) -> list[str]:
        watched = any(publisher.get_subscription_count() for publisher in self._publishers.values())
        return [self._problem] if self._problem and watched else []

    def destroy(self) -> None:
        for publisher in [*self._publishers.values(), *(self._framed[1:] if self._framed else ())]:
            self._node.destroy_publisher(publisher)

    def _messages(self, frame: RigFrame, wanted: set[str]) -> Iterator[tuple[str, Any]]:
        scene = self._odometry.estimator.scene() if wanted != {"cameras"} else Scene()
        pictures = self._pictures if wanted - _DEPTH else None
        if pictures and "cameras" in wanted:
            yield "cameras", pictures.frusta(frame.rig, self._own_frames(frame))
        if pictures and "tracks" in wanted:
            header = messages.header(frame.stamp_ns, self._config.base_frame)
            yield "tracks", pictures.track_image(header, frame, scene)
        if not (self._odometry.settled and (scene.metres_per_unit or self._config.allow_unscaled)):
            return
        state = self._odometry.settled[-1]
        T_odom_cam0 = state.T_odom_base @ state.T_base_cam0
        in_odom = messages.header(state.stamp_ns, self._config.odom_frame)
        if pictures and "landmarks" in wanted:
            yield "landmarks", pictures.cloud(in_odom, T_odom_cam0.apply(scene.landmarks))
        if pictures and "cloud" in wanted and scene.depths:
            yield "cloud", pictures.cloud(in_odom, *unproject(scene.depths, T_odom_cam0))
        for depth in scene.depths if wanted & _DEPTH else ():
            header = messages.header(depth.stamp_ns, self._image_frame(frame, depth.camera))
            yield "depth/camera_info", messages.camera_info(header, depth.lens)
            yield "depth/image", messages.depth_image(header, depth.z)

    def _image_frame(self, frame: RigFrame, camera: int) -> str:
        """The driver's, if that has the image's axes. Rectifying turns them, and a file may place the cameras."""
        name, T_named_cam0 = self._inputs.anchor(frame)
        same = (T_named_cam0 @ frame.rig.cameras[camera].T_cam0_cam).near(Pose(), 1e-6, 1e-4)
        return name if same else self._own_frames(frame)[camera]

    def _own_frames(self, frame: RigFrame) -> list[str]:
        """They hang on the base if they can, since TF does not have the links of a URDF that only we read."""
        names = [f"{self._node.get_fully_qualified_name()[1:]}/cam{index}" for index in range(len(frame.rig))]
        if self._pictures and not (self._framed and self._framed[0] is frame.rig):
            if self._framed:
                self._node.destroy_publisher(self._framed[1])
            parent, T_parent_cam0 = self._inputs.anchor(frame)
            if self._inputs.fixed_to_base(parent):
                parent, T_parent_cam0 = self._config.base_frame, frame.T_base_cam0
            transforms = [
                messages.transform(frame.stamp_ns, parent, name, T_parent_cam0 @ camera.T_cam0_cam)
                for name, camera in zip(names, frame.rig.cameras, strict=True)
            ]
            self._framed = frame.rig, self._pictures.broadcast_static(self._node, transforms)
        return names

    @cached_property
    def _pictures(self) -> ModuleType | None:
        try:
            from streamrig_ros.ros import pictures
        except ImportError as error:
            self._problem = (
                f"the topics for RViz need cv_bridge, sensor_msgs_py and tf2_ros, and stay empty ({error}). "
                "Install them with rosdep"
            )
            return None
        return pictures
