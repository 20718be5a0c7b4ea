"""The subscriptions to the cameras, whose images come out as instants."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo as CameraInfoMessage
from sensor_msgs.msg import CompressedImage, Image

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.msg import Rig
from streamrig_ros.ros.subscriptions import MatchedSubscription, Subscriptions
from streamrig_ros.ros.topics import camera_topics
from streamrig_ros.sensors.calibration import CalibrationFiles
from streamrig_ros.sensors.camera_info import CameraInfo
from streamrig_ros.sensors.encodings import decode_message
from streamrig_ros.sensors.feed import Feed
from streamrig_ros.sensors.robot import stamp_ns
from streamrig_ros.sensors.synchroniser import PATIENCE_S, Instant, Synchroniser

# Under the paper's protocol an incomplete rig is an error, so a slow camera is given much longer.
_PAPER_PATIENCE_S = 10.0


class Cameras:
    """Reads `image_topics`, or else `rig`, whose first message says which `feeds` there are."""

    def __init__(self, node: Node, config: Config, files: CalibrationFiles) -> None:
        self._config, self._files, self._subscriptions = config, files, Subscriptions(node)
        self.image_subscriptions: list[MatchedSubscription] = []
        self.infos: dict[int, CameraInfoMessage] = {}
        feeds = [Feed(*topics) for topics in camera_topics(node, config.image_topics, config.camera_info_topics)]
        if not files.has_lenses and len({feed.info_name for feed in feeds}) < len(feeds):
            raise InputError("two image_topics share a camera_info topic. Set camera_info_topics, with one for each.")
        self._set_feeds(feeds)

    def open(self, submit: Callable[[list[Instant[Any]]], None]) -> None:
        self._submit, add = submit, self._subscriptions.add
        self._set_feeds(self.feeds)
        depth = max(self._config.queue_rigs, 32)
        if not self._config.image_topics:
            self.image_subscriptions = [add([Rig], "rig", self._on_rig, depth)]
            return
        for camera, feed in enumerate(() if self._files.has_lenses else self.feeds):
            add([CameraInfoMessage], feed.info_name, partial(self._on_info, camera), 1, latched=True)
        for camera, feed in enumerate(self.feeds):
            on_image = partial(self._on_image, camera)
            self.image_subscriptions.append(add([Image, CompressedImage], feed.name, on_image, depth))

    def close(self) -> None:
        self._subscriptions.close()
        self.image_subscriptions = []

    def poll(self) -> None:
        self._subscriptions.match()
        self._submit(self.synchroniser.poll(time.monotonic()))

    def decode(self, instant: Instant[Any], complain: Callable[[str], None]) -> Instant[Array]:
        """An image that cannot be read counts as missed."""
        members: list[tuple[int, Array] | None] = []
        for feed, member in zip(self.feeds, instant.members, strict=True):
            try:
                members.append(member and (member[0], decode_message(member[1], feed.name)))
            except InputError as error:
                complain(str(error))
                members.append(None)
        return Instant(tuple(members))

    def _set_feeds(self, feeds: list[Feed]) -> None:
        if feeds:
            self._files.describe(feeds)
        patience_s = _PAPER_PATIENCE_S if self._config.verbatim else PATIENCE_S
        self.synchroniser = Synchroniser[Any](len(feeds), self._config.sync_tolerance_ms, patience_s)
        self.feeds = feeds

    def _on_info(self, camera: int, message: CameraInfoMessage) -> None:
        self.infos[camera], self.feeds[camera].info = message, CameraInfo.from_message(message)

    def _on_image(self, camera: int, message: Any) -> None:
        self.feeds[camera].frame_id = message.header.frame_id
        self._submit(self.synchroniser.add(camera, stamp_ns(message.header.stamp), message, time.monotonic()))

    def _on_rig(self, message: Rig) -> None:
        topic, count = self.image_subscriptions[0].topic, len(message.images)
        if not self.feeds:
            names = message.topics if len(set(message.topics)) == count else [f"{topic}[{i}]" for i in range(count)]
            self._set_feeds([Feed(name, f"{topic}'s camera_infos") for name in names[:count]])
        if count != len(self.feeds):
            raise InputError(
                f"{topic}: a message has {count} images, after {len(self.feeds)}. Send one for each camera."
            )
        for feed, width, height in zip(self.feeds, message.full_widths, message.full_heights, strict=False):
            feed.full_size = (width, height) if width and height else feed.full_size
        for camera, info in enumerate(() if self._files.has_lenses else message.camera_infos[:count]):
            if info.width:
                self._on_info(camera, info)
        for camera, image in enumerate(message.images):
            if image.data:
                self._on_image(camera, image)
        self._submit(self.synchroniser.flush())
