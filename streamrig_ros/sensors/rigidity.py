"""A rig is rigid, but a joint may lie between its cameras, as between a head and a chest."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from streamrig_ros.errors import MissingError
from streamrig_ros.geometry.frame_tree import FrameTree, Link
from streamrig_ros.geometry.pose import Pose

_TOLERANCE = 0.001, 0.1  # metres, degrees
_SETTLING_NS = 2_000_000_000


class RigidView(FrameTree):
    """The tree with such joints held where they were. With `follow`, one that comes to rest is held there instead."""

    def __init__(self, tree: FrameTree, *, follow: bool) -> None:
        super().__init__(*tree.layers)
        self._follow = follow
        self._held: dict[tuple[str, str], Pose] = {}
        self._resting: dict[str, tuple[int, Pose]] = {}  # since when each frame that strayed has been where it is

    def lookup(self, target: str, source: str, stamp_ns: int, hold_ns: int = 0) -> Pose:
        pose = super().lookup(target, source, stamp_ns, hold_ns)
        return pose if self.rigid(target, source) else self._held.setdefault((target, source), pose)

    def fixtures(self, frames: Sequence[str]) -> list[Link | None] | None:
        """The links between the frames, or None if one of them moves."""
        ancestries = list(map(self.ancestry, frames))
        shared = set(ancestries[0]).intersection(*ancestries)
        links = [link for ancestry in ancestries for frame, link in ancestry.items() if frame not in shared]
        return links if all(link is None or link.fixed for link in links) else None

    def strayed(self, frames: Sequence[str], stamp_ns: int, hold_ns: int) -> list[str]:
        """Those that a joint has moved from their place beside the first."""
        found = []
        for frame in frames[1:]:
            with suppress(MissingError):  # A calibration file does without the tree.
                if not self.rigid(frames[0], frame) and self._has_strayed(frames[0], frame, stamp_ns, hold_ns):
                    found.append(frame)
        return found

    def _has_strayed(self, first: str, frame: str, stamp_ns: int, hold_ns: int) -> bool:
        pose = super().lookup(first, frame, stamp_ns, hold_ns)
        if pose.near(self._held.setdefault((first, frame), pose), *_TOLERANCE):
            self._resting.pop(frame, None)
            return False
        since_ns, there = self._resting.setdefault(frame, (stamp_ns, pose))
        if stamp_ns < since_ns or not pose.near(there, *_TOLERANCE):
            self._resting[frame] = stamp_ns, pose
        elif self._follow and stamp_ns - since_ns >= _SETTLING_NS:
            self._held[first, frame] = pose
        return True
