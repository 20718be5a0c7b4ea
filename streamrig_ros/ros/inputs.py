"""The node's inputs. Callbacks store and queue; `assemble` does the work, on the worker's thread."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.ros.cameras import Cameras
from streamrig_ros.ros.subscriptions import Subscriptions
from streamrig_ros.ros.topics import resolved
from streamrig_ros.sensors.assembler import Assembler
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.sensors.prior import MAX_GAP_NS, Prior
from streamrig_ros.sensors.robot import JOINT_HOLD_NS, Robot, stamp_ns
from streamrig_ros.sensors.synchroniser import Instant

_log = logging.getLogger(__name__)

_START_UP_S = 2.0


class Inputs:
    """Reads the calibration files at once, and the topics between `open` and `close`."""

    def __init__(self, node: Node, config: Config) -> None:
        self._config, self._subscriptions = config, Subscriptions(node)
        files = read_calibration(config)
        self.cameras, self.camchain, self._robot = Cameras(node, config, files), files.camchain, Robot(files.urdf)
        self._lock = threading.Lock()  # over the robot and the prior, which the worker reads
        self._first_rig_s = 0.0
        self._unfit = self._assembler.problem if self.cameras.feeds else ""  # A file for other cameras fails here.
        self.prior = Prior(resolved(node, config.prior_topic)) if config.prior_topic else None
        if self.prior and self.prior.name == resolved(node, config.odom_topic):
            raise InputError(
                f"prior_topic is {self.prior.name}, which this node publishes itself. "
                "Set odom_topic to another name. A remapping will not do, as it moves both."
            )

    def open(
        self, submit: Callable[[list[Instant[Any]]], None], on_own_link: Callable[[TransformStamped], None]
    ) -> None:
        """`on_own_link` gets every transform from the odom frame to the base, whoever sent it."""
        self._on_own_link, add = on_own_link, self._subscriptions.add
        # The cameras last: a publisher that waits for its image subscribers can then count on the rest.
        add([String], "/robot_description", self._on_description, 1, latched=True)
        add([TFMessage], "/tf_static", partial(self._on_tf, True), 100, latched=True)
        add([TFMessage], "/tf", partial(self._on_tf, False), 100)
        add([JointState], "joint_states", self._on_joints, 100)
        if self.prior:
            add([Odometry], self.prior.name, partial(self._on_prior, self.prior), 100)
        self.cameras.open(submit)

    def close(self) -> None:
        self.cameras.close()
        self._subscriptions.close()

    def poll(self) -> None:
        self._subscriptions.match()
        self.cameras.poll()

    def assemble(self, instant: Instant[Array], hold_ns: int) -> RigFrame:
        """The tracker goes on without a camera that has never come up, once that camera has had its time."""
        self._first_rig_s = self._first_rig_s or time.monotonic()
        patient = self._config.uses_network or time.monotonic() < self._first_rig_s + _START_UP_S
        with self._lock:
            frame = self._assembler.assemble(instant, hold_ns, without_unknown=not patient)
            self._unfit = self._assembler.problem
            return self.prior.joined(frame, self._assembler) if self.prior else frame

    def prior_is_due(self, stamp_ns: int) -> bool:
        """Whether the other odometry is running, and has yet to reach this stamp."""
        with self._lock:
            if self.prior is None or self.prior.reaches(stamp_ns):
                return False
            return not self.prior.problem or self.prior.reaches(stamp_ns, MAX_GAP_NS)

    def problems(self) -> list[str]:
        """Why the last rig lacked a camera that had an image, or its prior."""
        return list(filter(None, (self._unfit, self.prior.problem if self.prior else "")))

    def base_parent(self) -> str:
        """The parent that the URDF or another broadcaster gives the base frame, if any."""
        with self._lock:
            link = self._robot.tree.link(self._config.base_frame)
        return link.parent if link else ""

    def fixed_to_base(self, name: str) -> bool:
        with self._lock:
            return self._robot.tree.rigid(self._config.base_frame, name)

    def anchor(self, frame: RigFrame) -> tuple[str, Pose]:
        """The first camera's frame that is joined to the base, and cam0's pose in it."""
        with self._lock:
            names = map(self._assembler.frame_id, range(len(frame.rig)))
            name = next(name for name in names if self._robot.tree.connected(self._config.base_frame, name))
            return name, self._assembler.mount(name, frame.rig, frame.stamp_ns, JOINT_HOLD_NS) or Pose()

    @cached_property
    def _assembler(self) -> Assembler:
        return Assembler(self.cameras.feeds, self.camchain, self._robot.tree, self._config.base_frame, self._config)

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
        for transform in message.transforms:
            # Our own output would take the place of the link that joins the base to the robot.
            if (transform.header.frame_id.lstrip("/"), transform.child_frame_id.lstrip("/")) == own:
                self._on_own_link(transform)
            else:
                with self._lock:
                    self._robot.add_transform(transform, static=static)
