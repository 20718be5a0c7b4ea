"""Publishes a recording as a robot's cameras would, with /clock."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo as CameraInfoMessage
from sensor_msgs.msg import Image
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from tqdm import tqdm

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.pose import T_BODY_OPTICAL
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.ros import messages
from streamrig_ros.ros.audience import Audience
from streamrig_ros.ros.parameters import BASE_FRAME
from streamrig_ros.ros.topics import camera_topics
from streamrig_ros.sensors.camera_info import CameraInfo

_log = logging.getLogger(__name__)

_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Replayer:
    """Camera N is on `/camN/image_raw` and in the frame `camN`, unless the settings name others."""

    def __init__(self, node: Node, recording: Folder, config: Config) -> None:
        self._node, self._recording = node, recording
        if len(config.image_topics) not in (0, len(recording.names)):
            raise InputError(
                f"image_topics has {len(config.image_topics)} names, and {recording.path} has "
                f"{len(recording.names)} cameras. Give one for each, or choose cameras with --cameras."
            )
        image_topics = config.image_topics or [f"/{name}/image_raw" for name in recording.names]
        topics = camera_topics(node, image_topics, config.camera_info_topics)
        self._frames = config.camera_frames or recording.names
        self._images = [node.create_publisher(Image, image_topic, 32) for image_topic, _ in topics]
        self._infos = {}
        for index, (camera, (_, info_topic)) in enumerate(zip(recording.rig.cameras, topics, strict=True)):
            try:
                info = CameraInfo.from_lens(camera.lens, self._frames[index])
                self._infos[index] = info, node.create_publisher(CameraInfoMessage, info_topic, _LATCHED)
            except ValueError as error:
                _log.warning("%s: %s. Give the node the camchain as its `calibration`.", camera.name, error)
        self._clock = node.create_publisher(Clock, "/clock", 10)
        self._static = node.create_publisher(TFMessage, "/tf_static", _LATCHED)
        if recording.urdf:
            description = String(data=recording.urdf.read_text(encoding="utf-8-sig", errors="replace"))
            node.create_publisher(String, "/robot_description", _LATCHED).publish(description)

    def play(self, *, lockstep: bool, rate: float = 1.0, watch: Callable[[], None] = lambda: None) -> None:
        """In lockstep each rig goes out when the nodes have finished the last. `watch` may raise to end a wait."""
        first = next(self._recording.frames())
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        audience = Audience(self._node, executor, self._images, watch)
        audience.gather(need_node=lockstep)
        self._publish_frames(first)
        self._publish_infos(first)
        audience.wait(0.3)  # for those to land, and for late matches
        lockstep, start_s = lockstep or audience.needs_every_rig, time.monotonic()
        for frame in tqdm(self._recording.frames(), total=len(self._recording), unit="rig", leave=False, disable=None):
            if not lockstep:
                audience.wait(start_s + (frame.stamp_ns - first.stamp_ns) / 1e9 / rate - time.monotonic())
            self._publish(frame)
            if lockstep:
                audience.await_rig(frame)
        audience.wait(0.5)  # A publisher that ends takes its unsent messages with it.

    def _publish(self, frame: RigFrame) -> None:
        self._clock.publish(Clock(clock=messages.header(frame.stamp_ns).stamp))
        self._publish_infos(frame)
        for publisher, image, frame_id in zip(self._images, frame.images, self._frames, strict=True):
            if image and publisher.get_subscription_count():
                publisher.publish(messages.image(image, frame_id))

    def _publish_infos(self, frame: RigFrame) -> None:
        for index, (info, publisher) in self._infos.items():
            publisher.publish(messages.camera_info(info, (frame.images[index] or frame).stamp_ns))

    def _publish_frames(self, first: RigFrame) -> None:
        """The extrinsics that no URDF gives. With no URDF at all, a base at cam0 that faces as cam0 does."""
        cam0, tree = self._frames[0], self._recording.robot.tree
        links = [
            (cam0, frame_id, camera.T_cam0_cam)
            for frame_id, camera in zip(self._frames, first.rig.cameras, strict=True)
            if not tree.connected(cam0, frame_id)
        ]
        if not self._node.count_publishers("/robot_description"):
            links.append((BASE_FRAME, cam0, T_BODY_OPTICAL))
        self._static.publish(TFMessage(transforms=[messages.transform(first.stamp_ns, *link) for link in links]))
