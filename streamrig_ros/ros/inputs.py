"""The node's subscriptions. Callbacks store and queue; `assemble` does the work, on the worker's thread."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo as CameraInfoMessage
from sensor_msgs.msg import CompressedImage, Image, JointState
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.msg import Rig
from streamrig_ros.ros.subscriptions import MatchedSubscription
from streamrig_ros.ros.topics import camera_topics, resolved
from streamrig_ros.sensors.assembler import Assembler, Feed
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.sensors.camera_info import CameraInfo
from streamrig_ros.sensors.encodings import decode_message
from streamrig_ros.sensors.prior import MAX_GAP_NS, Prior
from streamrig_ros.sensors.robot import Robot, stamp_ns
from streamrig_ros.sensors.synchroniser import PATIENCE_S, Instant, Synchroniser

_log = logging.getLogger(__name__)

# Under the paper's protocol an incomplete rig is an error, so a slow camera is given much longer.
_PAPER_PATIENCE_S = 10.0
_START_UP_S = 2.0


class Inputs:
    """Reads the calibration files at once, and the topics between `open` and `close`."""

    def __init__(self, node: Node, config: Config) -> None:
        self._node, self._config = node, config
        files = read_calibration(config)
        self._files, self.camchain, self._robot = files, files.camchain, Robot(files.urdf)
        self._lock = threading.Lock()  # over the robot and the feeds, which the worker reads
        self._subscriptions: list[MatchedSubscription] = []
        self.image_subscriptions: list[MatchedSubscription] = []
        self.feeds: list[Feed] = []
        self._first_rig_s = 0.0
        feeds = [Feed(*topics) for topics in camera_topics(node, config.image_topics, config.camera_info_topics)]
        if not files.has_lenses and len({feed.info_name for feed in feeds}) < len(feeds):
            raise InputError("two image_topics share a camera_info topic. Set camera_info_topics, with one for each.")
        self._set_feeds(feeds)
        self.prior = Prior(resolved(node, config.prior_topic)) if config.prior_topic else None
        if self.prior and self.prior.name == resolved(node, "odom"):
            raise InputError(
                f"prior_topic is {self.prior.name}, which this node publishes itself. "
                "Move its output, with `odom_topic:=visual_odom` for a launch file or `-r odom:=visual_odom`."
            )

    def open(self, submit: Callable[[Instant[Any]], None]) -> None:
        self._submit = submit
        self._set_feeds(self.feeds)
        # The calibration first: a publisher that waits for its image subscribers can then count on the rest.
        self._subscribe([String], "/robot_description", self._on_description, 1, latched=True)
        self._subscribe([TFMessage], "/tf_static", partial(self._on_tf, True), 100, latched=True)
        self._subscribe([TFMessage], "/tf", partial(self._on_tf, False), 100)
        self._subscribe([JointState], "joint_states", self._on_joints, 100)
        if self.prior:
            self._subscribe([Odometry], self.prior.name, partial(self._on_prior, self.prior), 100)
        depth = max(self._config.queue_rigs, 32)
        if not self._config.image_topics:
            self.image_subscriptions = [self._subscribe([Rig], "rig", self._on_rig, depth)]
            return
        for feed in () if self._files.has_lenses else self.feeds:
            self._subscribe([CameraInfoMessage], feed.info_name, partial(self._on_info, feed), 1, latched=True)
        for camera, feed in enumerate(self.feeds):
            on_image = partial(self._on_image, camera)
            self.image_subscriptions.append(self._subscribe([Image, CompressedImage], feed.name, on_image, depth))

    def close(self) -> None:
        for subscription in self._subscriptions:
            subscription.destroy()
        self._subscriptions, self.image_subscriptions = [], []

    def poll(self) -> None:
        for subscription in self._subscriptions:
            subscription.match()
        for instant in self.synchroniser.poll(time.monotonic()):
            self._submit(instant)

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

    def assemble(self, instant: Instant[Array], hold_ns: int) -> RigFrame:
        """The tracker goes on without a camera that has never come up, once that camera has had its time."""
        self._first_rig_s = self._first_rig_s or time.monotonic()
        patient = self._config.uses_network or time.monotonic() < self._first_rig_s + _START_UP_S
        with self._lock:
            frame = self._assembler.assemble(instant, hold_ns, without_unknown=not patient)
            return self.prior.joined(frame, self._assembler) if self.prior else frame

    def prior_is_due(self, stamp_ns: int) -> bool:
        """Whether the other odometry is running, and has yet to reach this stamp."""
        with self._lock:
            if self.prior is None or self.prior.reaches(stamp_ns):
                return False
            return not self.prior.problem or self.prior.reaches(stamp_ns, MAX_GAP_NS)

    def base_parent(self) -> str:
        """The parent that the URDF or another broadcaster gives the base frame, if any."""
        with self._lock:
            link = self._robot.tree.link(self._config.base_frame)
        return link.parent if link else ""

    def _set_feeds(self, feeds: list[Feed]) -> None:
        if feeds:
            self._files.describe(feeds)
            self._assembler = Assembler(feeds, self.camchain, self._robot.tree, self._config.base_frame, self._config)
        patience_s = _PAPER_PATIENCE_S if self._config.verbatim else PATIENCE_S
        self.synchroniser = Synchroniser[Any](len(feeds), self._config.sync_tolerance_ms, patience_s)
        self.feeds = feeds

    def _subscribe(self, kinds: list[type], topic: str, *args: Any, latched: bool = False) -> MatchedSubscription:
        topic = resolved(self._node, topic)
        self._subscriptions.append(MatchedSubscription(self._node, kinds, topic, *args, latched=latched))
        return self._subscriptions[-1]

    def _on_image(self, camera: int, message: Any) -> None:
        self.feeds[camera].frame_id = message.header.frame_id
        for instant in self.synchroniser.add(camera, stamp_ns(message.header.stamp), message, time.monotonic()):
            self._submit(instant)

    def _on_rig(self, message: Rig) -> None:
        topic, count = self.image_subscriptions[0].topic, len(message.images)
        if not self.feeds:
            self._set_feeds([Feed(f"{topic}[{camera}]", f"{topic}'s camera_infos") for camera in range(count)])
        if count != len(self.feeds):
            raise InputError(
                f"{topic}: a message has {count} images, after {len(self.feeds)}. Send one for each camera."
            )
        for feed, info in zip(self.feeds, () if self._files.has_lenses else message.camera_infos, strict=False):
            self._on_info(feed, info)
        for camera, image in enumerate(message.images):
            if image.data:
                self._on_image(camera, image)
        for instant in self.synchroniser.flush():
            self._submit(instant)

    def _on_info(self, feed: Feed, message: CameraInfoMessage) -> None:
        info = CameraInfo.from_message(message)
        with self._lock:
            feed.info = info

    def _on_description(self, message: String) -> None:
        try:
            with self._lock:
                self._robot.set_description(message.data, "/robot_description")
        except InputError as error:
            _log.error("%s", error)

    def _on_joints(self, message: JointState) -> None:
        with self._lock:
            self._robot.add_joint_positions(
                stamp_ns(message.header.stamp), zip(message.name, message.position, strict=False)
            )

    def _on_prior(self, prior: Prior, message: Odometry) -> None:
        with self._lock:
            prior.add(stamp_ns(message.header.stamp), message)

    def _on_tf(self, static: bool, message: TFMessage) -> None:
        own = self._config.odom_frame, self._config.base_frame
        with self._lock:
            for transform in message.transforms:
                # Our own output would take the place of the link that joins the base to the robot.
                if (transform.header.frame_id, transform.child_frame_id) != own:
                    self._robot.add_transform(transform, static=static)
