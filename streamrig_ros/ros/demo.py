"""Runs the node as a process of its own, replays a recording into it, and gathers what it publishes."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace

from nav_msgs.msg import Odometry

from streamrig_ros.config import Config
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import T_BODY_OPTICAL
from streamrig_ros.msg import Status
from streamrig_ros.recordings.base import Recording
from streamrig_ros.recordings.broadcast import Broadcast
from streamrig_ros.ros.replay import Replayer
from streamrig_ros.ros.runtime import local_only, node_process, plain_node
from streamrig_ros.ros.topics import STATUS_QOS
from streamrig_ros.sensors.robot import message_pose, stamp_ns


def through_node(
    recording: Recording, config: Config, on_status: Callable[[Status, int], None] = lambda status, pid: None
) -> Trajectory:
    """The poses of cam0 that follow from /odom. `on_status` also gets the node's process. DDS stays on this machine."""
    os.environ.update(local_only())
    trajectory = Trajectory([], [])

    def on_odometry(message: Odometry) -> None:
        trajectory.stamps_ns.append(stamp_ns(message.header.stamp))
        trajectory.poses.append(
            message_pose(message.pose.pose.position, message.pose.pose.orientation) @ T_BODY_OPTICAL
        )

    broadcast = Broadcast(recording, config)
    config = replace(config, image_topics=tuple(broadcast.image_topics))
    with node_process(config) as (pid, watch), plain_node("streamrig_demo") as node:
        node.create_subscription(Odometry, "/odom", on_odometry, 100)
        node.create_subscription(Status, "/streamrig/status", lambda status: on_status(status, pid), STATUS_QOS)
        Replayer(node, recording, broadcast).play(lockstep=True, watch=watch)
    return trajectory
