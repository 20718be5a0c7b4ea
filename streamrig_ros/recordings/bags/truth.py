"""Pose topics as trajectories."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import Pose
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


def read_poses(storage: Storage, messages: Iterable[Stored]) -> tuple[Trajectory, str]:
    """The poses, and the frame that they are of if the messages say. Motion capture sends NaN when it sees nothing."""
    poses: dict[int, Pose] = {}
    frame = ""
    for stored in messages:
        message = storage.parse(stored)
        frame = getattr(message, "child_frame_id", "").lstrip("/")
        if hasattr(message, "transform"):
            parts = message.transform.translation, message.transform.rotation
        else:
            pose = getattr(message.pose, "pose", message.pose)
            parts = pose.position, pose.orientation
        with suppress(ValueError):
            poses[storage.stamp_ns(stored)] = message_pose(*parts)
    return Trajectory(sorted(poses), [poses[stamp_ns] for stamp_ns in sorted(poses)]), frame
