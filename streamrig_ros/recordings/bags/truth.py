"""Pose topics as trajectories."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.recordings.bags.salvage import Stored
from streamrig_ros.recordings.bags.storage import Storage
from streamrig_ros.sensors.robot import message_pose

_KINDS = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
)
_TRUTH = re.compile(r"truth|(?<![a-z])gt(?![a-z])|mocap|vicon|optitrack|vrpn|qualisys", re.IGNORECASE)


def pose_topics(storage: Storage) -> list[str]:
    return sorted(topic for topic, kind in storage.kinds.items() if kind in _KINDS)


def truth_topics(storage: Storage) -> list[str]:
    """Those whose names say so. Another odometry is no truth."""
    return list(filter(_TRUTH.search, pose_topics(storage)))


def pose_topic(storage: Storage, name: str) -> str:
    """The topic of that name, or without a name the only one that there can be."""
    topics = pose_topics(storage)
    meant = [t for t in topics if t.strip("/") == name.strip("/")] if name else truth_topics(storage)[:1] or topics
    if len(meant) != 1:
        fix = f"Give one of {', '.join(topics)}, as {storage.path}:TOPIC." if topics else "It has none at all."
        raise InputError(f"{storage.path}: has no single pose topic{name and ' ' + name}. {fix}")
    return meant[0]


class PoseLog:
    """Gathers one topic's poses. `frame` is the one that they are of, if the messages say."""

    def __init__(self, storage: Storage, messages: Iterable[Stored] = ()) -> None:
        self.frame, self._storage, self._gathered = "", storage, Trajectory([], [])
        for stored in messages:
            self.add(stored)

    def add(self, stored: Stored) -> None:
        stamp_ns = self._storage.stamp_ns(stored)
        if self._gathered.stamps_ns[-1:] == [stamp_ns]:
            return
        with suppress(InputError, ValueError):  # Motion capture sends NaN when it sees nothing.
            message = self._storage.parse(stored)
            self.frame = getattr(message, "child_frame_id", "").lstrip("/")
            if hasattr(message, "transform"):
                parts = message.transform.translation, message.transform.rotation
            else:
                pose = getattr(message.pose, "pose", message.pose)
                parts = pose.position, pose.orientation
            self._gathered.poses.append(message_pose(*parts))
            self._gathered.stamps_ns.append(stamp_ns)

    @property
    def trajectory(self) -> Trajectory:
        return self._gathered.in_order()
