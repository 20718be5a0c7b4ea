"""The robot's frames, gathered from its URDF, its joint positions and TF."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from streamrig_ros.files import read_bytes
from streamrig_ros.geometry.frame_tree import FrameTree, Link
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.sensors.urdf import parse_urdf

# If a joint that is at rest has no sample around a stamp, one this near may stand in.
JOINT_HOLD_NS = 1_000_000_000


class Robot:
    """A URDF file that the user named beats TF, which beats `/robot_description`: drivers refine nominal mounts."""

    def __init__(self, urdf: Path | None = None) -> None:
        self._from_file = urdf is not None
        self._described: dict[str, Link] = {}
        self._driven: dict[str, list[Link]] = {}
        self._broadcast: dict[str, Link] = {}
        layers = (self._described, self._broadcast) if urdf else (self._broadcast, self._described)
        self.tree = FrameTree(*layers)
        if urdf:
            self._describe(read_bytes(urdf), str(urdf))

    def set_description(self, text: str, source: str) -> None:
        if not self._from_file:
            self._describe(text, source)

    def mount(self, parent: str, child: str, T_parent_child: Pose) -> None:
        """A fixed link that a dataset states."""
        self._broadcast[child] = Link.static(parent, "the dataset's calibration", T_parent_child)

    def add_joint_positions(self, stamp_ns: int, positions: Iterable[tuple[str, float]]) -> None:
        for name, position in positions:
            for link in self._driven.get(name, ()) if math.isfinite(position) else ():
                link.add(stamp_ns, position)

    def add_transform(self, stamped: Any, *, static: bool) -> None:
        """`stamped` is a `geometry_msgs/TransformStamped`, or any object with the same fields."""
        parent, child = stamped.header.frame_id.lstrip("/"), stamped.child_frame_id.lstrip("/")
        link = self._broadcast.get(child)
        if static or link is None or link.fixed or link.parent != parent:
            link = self._broadcast[child] = Link(parent, "/tf_static" if static else "/tf", _pose, static)
        # As plain numbers: a humanoid's history of messages would stall the garbage collector for several rigs.
        link.add(stamp_ns(stamped.header.stamp), _numbers(stamped.transform.translation, stamped.transform.rotation))

    def forget_motion(self) -> None:
        """Keeps the frames and what is fixed."""
        for link in (*self._described.values(), *self._broadcast.values()):
            if not link.fixed:
                link.stamps_ns, link.samples = [], []

    def _describe(self, text: str | bytes, source: str) -> None:
        description = parse_urdf(text, source)
        self._described.clear()
        self._described.update(description.links)
        self._driven = description.driven


def stamp_ns(time: Any) -> int:
    """Of a `builtin_interfaces/Time`."""
    return time.sec * 1_000_000_000 + time.nanosec


def message_pose(position: Any, orientation: Any) -> Pose:
    """Of a `Point` or `Vector3` and a `Quaternion`. Raises ValueError if they are no pose."""
    return _pose(_numbers(position, orientation))


def _numbers(position: Any, orientation: Any) -> tuple[float, ...]:
    return position.x, position.y, position.z, orientation.x, orientation.y, orientation.z, orientation.w


def _pose(numbers: tuple[float, ...]) -> Pose:
    return Pose.from_quaternion(numbers[3:], numbers[:3])
