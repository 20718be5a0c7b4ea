"""`gather_node`: joins the cameras' topics into one small `Rig` message, for an estimator on another computer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cv2
from cv_bridge import CvBridge
from message_filters import SimpleFilter
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.msg import Rig
from streamrig_ros.ros.camera_health import CameraHealth
from streamrig_ros.ros.cameras import Cameras
from streamrig_ros.ros.parameters import declare_settings, read_config
from streamrig_ros.ros.runtime import spinning
from streamrig_ros.ros.warner import Warner
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.sensors.encodings import BitDepth
from streamrig_ros.sensors.synchroniser import Instant


class RigFilter(SimpleFilter):
    """A source for `message_filters`. Its callbacks get each camera's message, or None for one that missed the rig.

    Unlike `ApproximateTimeSynchronizer`, it outlives a dead camera and a reset clock, and matches the publishers' QoS.
    """

    def __init__(self, node: Node, config: Config) -> None:
        super().__init__()
        self.cameras, self.warn = Cameras(node, config, read_calibration(Config())), Warner()
        self._health = CameraHealth(self.cameras)
        self.cameras.open(self._on_instants)
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        node.create_timer(0.05, self.cameras.poll, clock=clock)
        node.create_timer(0.25, self._check, clock=clock)

    def _on_instants(self, instants: list[Instant[Any]]) -> None:
        for instant in instants:
            self.signalMessage(*(member and member[1] for member in instant.members))

    def _check(self) -> None:
        self._health.update()
        for problem in self._health.problems():
            self.warn(problem, self._health.figures())


class GatherNode(Node):
    """It takes the odometry node's settings, so that one file serves both, and uses those about the cameras' topics."""

    def __init__(self) -> None:
        super().__init__("streamrig_gather")
        declare_settings(self)
        self._config = config = read_config(self)
        if not config.image_topics:
            raise InputError("image_topics is empty, so there is nothing to gather. Name the cameras' topics.")
        self._bridge, self._depth = CvBridge(), BitDepth()
        self._publisher = self.create_publisher(Rig, "rig", config.queue_rigs)
        self._rigs = RigFilter(self, replace(config, protocol="live"))
        self._rigs.registerCallback(self._on_rig)
        self.get_logger().info(f"Gathering {', '.join(config.image_topics)} into {self._publisher.topic_name}")

    def _on_rig(self, *messages: Any) -> None:
        if not self._publisher.get_subscription_count():
            return
        cameras = self._rigs.cameras
        decoded = cameras.decode(Instant(tuple(message and (0, message) for message in messages)), self._rigs.warn)
        images = self._depth.to_8_bits([member[1] if member else None for member in decoded.members])
        rig = Rig(header=next(filter(None, messages)).header, topics=[feed.name for feed in cameras.feeds])
        for camera, (message, pixels) in enumerate(zip(messages, images, strict=True)):
            height, width = (0, 0) if pixels is None else pixels.shape[:2]
            rig.images.append(CompressedImage() if pixels is None else self._packed(message, pixels))
            rig.camera_infos.append(cameras.infos.get(camera) or CameraInfo())
            rig.full_widths.append(width)
            rig.full_heights.append(height)
        self._publisher.publish(rig)

    def _packed(self, message: Any, pixels: Array) -> CompressedImage:
        height, width = pixels.shape[:2]
        if 0 < (most := self._config.gather_width) < width:
            pixels = cv2.resize(pixels, (most, max(1, round(height * most / width))), interpolation=cv2.INTER_AREA)
        elif isinstance(message, CompressedImage):
            return message
        bgr = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        packed = self._bridge.cv2_to_compressed_imgmsg(bgr, self._config.gather_format)
        packed.header = message.header
        return packed


def spin(args: list[str], running: Callable[[], bool]) -> None:
    with spinning(args, GatherNode) as (_, executor):
        while running():
            executor.spin_once(timeout_sec=0.2)
