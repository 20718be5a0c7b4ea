"""Where one frame is in another at a given stamp, from fixed and moving links."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from streamrig_ros.errors import MissingError
from streamrig_ros.geometry.pose import Pose

HISTORY_NS = 10_000_000_000
_MAX_SAMPLES = 20_000
_SAME_TIME_NS = 1_000_000_000  # Stamps further apart are of another clock, or of a source that has stopped.
_AT_REST = 0.002, 0.1  # metres, degrees. A joint that is turning round can then be off by four times as much.
_EXTRAPOLATION_NS = 20_000_000


class StaleError(MissingError):
    """A moving link has no sample at or around the stamp."""


@dataclass
class Link:
    """A frame's pose in its parent. `source` says, for the user, where its samples come from.

    Samples stay as they came until a lookup needs them, since a robot sends thousands a second about its legs.
    """

    parent: str
    source: str
    to_pose: Callable[[Any], Pose]
    fixed: bool = False
    stamps_ns: list[int] = field(default_factory=list)
    samples: list[Any] = field(default_factory=list)

    @staticmethod
    def static(parent: str, source: str, T_parent_child: Pose) -> Link:
        return Link(parent, source, lambda pose: pose, True, [0], [T_parent_child])

    def add(self, stamp_ns: int, sample: Any) -> None:
        if self.stamps_ns and stamp_ns < self.stamps_ns[-1] - _SAME_TIME_NS:  # The clock was reset.
            self.stamps_ns, self.samples = [], []
        index = bisect.bisect_right(self.stamps_ns, stamp_ns)
        self.stamps_ns.insert(index, stamp_ns)
        self.samples.insert(index, sample)
        old = max(bisect.bisect_left(self.stamps_ns, stamp_ns - HISTORY_NS) - 1, len(self.samples) - _MAX_SAMPLES, 0)
        del self.stamps_ns[:old], self.samples[:old]

    def reaches(self, stamp_ns: int, within_ns: int = 0) -> bool:
        stamps_ns = self.stamps_ns
        return self.fixed or (bool(stamps_ns) and stamps_ns[0] - within_ns <= stamp_ns <= stamps_ns[-1] + within_ns)

    def at(self, stamp_ns: int, hold_ns: int) -> Pose | None:
        """Interpolated. Up to `hold_ns` outside the samples, the nearest stands in if the link was at rest there."""
        if self.fixed:
            return self.to_pose(self.samples[0])
        if not self.reaches(stamp_ns, hold_ns):
            return None
        edge_ns = min(max(stamp_ns, self.stamps_ns[0]), self.stamps_ns[-1])
        edge, outside_ns = self._among_samples(edge_ns), stamp_ns - edge_ns
        if not outside_ns:
            return edge
        # At two distances, since a joint that turns round passes one place twice.
        inside = [self._among_samples(edge_ns - times * outside_ns) for times in (1, 2)]
        if all(edge.near(pose, *_AT_REST) for pose in inside):
            return edge
        return inside[0].interpolate(edge, 2) if abs(outside_ns) <= _EXTRAPOLATION_NS else None

    def _among_samples(self, stamp_ns: int) -> Pose:
        after = bisect.bisect_right(self.stamps_ns, stamp_ns)
        if after in (0, len(self.samples)):
            return self.to_pose(self.samples[max(after - 1, 0)])
        start, end = self.stamps_ns[after - 1 : after + 1]
        first, second = (self.to_pose(sample) for sample in self.samples[after - 1 : after + 1])
        return first.interpolate(second, (stamp_ns - start) / (end - start))


class FrameTree:
    """Layers of links by child frame. For each frame, the first layer that has samples of it counts."""

    def __init__(self, *layers: dict[str, Link]) -> None:
        self.layers = layers

    def link(self, child: str, stamp_ns: int | None = None) -> Link | None:
        """With a stamp, a layer whose samples are far from it gives way to one that has the same parent."""
        links = [layer[child] for layer in self.layers if child in layer]
        first = next((link for link in links if link.samples), links[0] if links else None)
        if first is None or stamp_ns is None or first.reaches(stamp_ns, _SAME_TIME_NS):
            return first
        moving = (link for link in links if link.parent == first.parent and not link.fixed)
        return next((link for link in moving if link.reaches(stamp_ns, _SAME_TIME_NS)), first)

    def connected(self, a: str, b: str) -> bool:
        return not self.ancestry(a).keys().isdisjoint(self.ancestry(b))

    def rigid(self, a: str, b: str) -> bool:
        """Whether the frames are joined by fixed links alone."""
        up_a, up_b = self.ancestry(a), self.ancestry(b)
        between = [link for frame, link in (up_a | up_b).items() if (frame in up_a) != (frame in up_b)]
        return self.connected(a, b) and all(link and link.fixed for link in between)

    def lookup(self, target: str, source: str, stamp_ns: int, hold_ns: int = 0) -> Pose:
        """T_target_source."""
        up_target, up_source = self.ancestry(target, stamp_ns), self.ancestry(source, stamp_ns)
        common = next((frame for frame in up_source if frame in up_target), None)
        if common is None:
            raise MissingError(f"no transform joins the frames '{target}' and '{source}'")
        T_common_target, T_common_source = (_chain(up, common, stamp_ns, hold_ns) for up in (up_target, up_source))
        return T_common_target.inverse() @ T_common_source

    def ancestry(self, frame: str, stamp_ns: int | None = None) -> dict[str, Link | None]:
        """The frame and those above it, each with the link to its parent. A loop ends where it closes."""
        ancestry: dict[str, Link | None] = {}
        while frame not in ancestry:
            link = ancestry[frame] = self.link(frame, stamp_ns)
            if link:
                frame = link.parent
        return ancestry


def _chain(ancestry: dict[str, Link | None], top: str, stamp_ns: int, hold_ns: int) -> Pose:
    pose = Pose()
    for frame, link in ancestry.items():
        if frame == top or link is None:
            break
        try:
            T_parent_frame = link.at(stamp_ns, hold_ns)
        except ValueError as error:
            raise StaleError(f"{link.source}, which moves the frame '{frame}', is invalid: {error}") from error
        if T_parent_frame is None:
            raise StaleError(
                f"{link.source}, which moves the frame '{frame}', has no value at the images' stamp. "
                "Send it promptly, stamped by the cameras' clock"
            )
        pose = T_parent_frame @ pose
    return pose
