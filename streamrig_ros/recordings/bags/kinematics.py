"""Feeds a bag's URDF, TF and joint positions to the robot, no sooner than a rig needs them."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import suppress

from streamrig_ros.errors import InputError
from streamrig_ros.recordings.bags.salvage import Stored
from streamrig_ros.recordings.bags.storage import TF, Storage
from streamrig_ros.sensors.robot import Robot, stamp_ns

_log = logging.getLogger(__name__)

_LOOK_AHEAD_NS = 3_000_000_000


class Kinematics:
    """What is fixed is read at once, with the first seconds of /tf to show which frames there are."""

    def __init__(self, storage: Storage, robot: Robot) -> None:
        self._storage, self._robot = storage, robot
        kinds = storage.kinds
        described = [t for t in kinds if t.endswith("robot_description") and kinds[t] == "std_msgs/msg/String"]
        static = [topic for topic in kinds if kinds[topic] == TF and topic.endswith("tf_static")]
        joints = [topic for topic in kinds if kinds[topic] == "sensor_msgs/msg/JointState"]
        measured = [topic for topic in joints if topic.rpartition("/")[2] == "joint_states"]  # Others are commands.
        self._moving = [topic for topic in kinds if kinds[topic] == TF and topic not in static] + (measured or joints)
        for stored in storage.messages(described + static):
            try:
                self._feed(stored)
            except InputError as error:
                _log.warning("%s", error)
        self.rewind()
        if self.read_on(0):
            start_ns = self._newest_ns
            while self.read_on(start_ns):
                pass

    def rewind(self) -> None:
        self._robot.forget_motion()
        self._messages: Iterator[Stored] = self._storage.messages(self._moving)
        self._newest_ns = 0

    def read_on(self, rig_ns: int) -> bool:
        """Reads one more message, unless those read are already well past the rig."""
        if self._newest_ns > rig_ns + _LOOK_AHEAD_NS or (stored := next(self._messages, None)) is None:
            return False
        with suppress(InputError):  # One damaged message is a gap.
            self._newest_ns = self._feed(stored)
        return True

    def _feed(self, stored: Stored) -> int:
        """Returns the message's stamp."""
        message = self._storage.parse(stored)
        if hasattr(message, "transforms"):
            for transform in message.transforms:
                self._robot.add_transform(transform, static=stored.topic.endswith("tf_static"))
            return min((stamp_ns(transform.header.stamp) for transform in message.transforms), default=0)
        if hasattr(message, "position"):
            self._robot.add_joint_positions(
                stamp_ns(message.header.stamp), zip(message.name, message.position, strict=False)
            )
            return stamp_ns(message.header.stamp)
        self._robot.set_description(message.data, stored.topic)
        return 0
