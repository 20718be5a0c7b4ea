"""Times the real node, in a process of its own, on rigs that come at a camera's pace."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from nav_msgs.msg import Odometry

from streamrig_ros.config import Config
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.msg import Status
from streamrig_ros.recordings.base import Recording
from streamrig_ros.recordings.broadcast import Broadcast
from streamrig_ros.ros.replay import Replayer
from streamrig_ros.ros.runtime import local_only, node_process, plain_node
from streamrig_ros.sensors.robot import stamp_ns


@dataclass
class Trial:
    """By each rig's stamp: when its last image was sent, when its odometry came, and the status after it."""

    sent_s: dict[int, float] = field(default_factory=dict)
    answered_s: dict[int, float] = field(default_factory=dict)
    statuses: dict[int, Status] = field(default_factory=dict)
    last: Status = field(default_factory=Status)

    def run(self, recording: Recording, frames: Iterable[RigFrame]) -> None:
        """`frames` are of the recording's rig. DDS stays on this machine."""
        os.environ.update(local_only())
        broadcast = Broadcast(recording, Config())
        config = Config(image_topics=tuple(broadcast.image_topics))
        with node_process(config) as (_, watch), plain_node("streamrig_trial") as node:
            node.create_subscription(Odometry, "/odom", self._on_odometry, 100)
            node.create_subscription(Status, "/streamrig/status", self._on_status, 100)
            Replayer(node, recording, broadcast).play(
                self._clocked(frames), lockstep=False, need_node=True, watch=watch
            )

    def _clocked(self, frames: Iterable[RigFrame]) -> Iterator[RigFrame]:
        for frame in frames:
            yield frame
            self.sent_s[frame.stamp_ns] = time.monotonic()

    def _on_odometry(self, message: Odometry) -> None:
        self.answered_s[stamp_ns(message.header.stamp)] = time.monotonic()

    def _on_status(self, message: Status) -> None:
        self.statuses.setdefault(stamp_ns(message.header.stamp), message)
        self.last = message
