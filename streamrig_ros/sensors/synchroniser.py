"""Groups the images of several cameras into instants."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

PATIENCE_S = 0.5
QUEUE_IMAGES = 64
# A stamp further back than this is a clock that was reset, and no image that was overtaken.
CLOCK_JUMP_NS = 1_000_000_000
# Until the frame period is known, only stamps this close count as one instant: safe up to 200 Hz.
_FIRST_TOLERANCE_NS = 4_000_000
_MAX_TOLERANCE_NS = 50_000_000


@dataclass(frozen=True)
class Instant(Generic[T]):
    """Each camera's (stamp, item), or None. The instant's stamp is that of the first camera that has one."""

    members: tuple[tuple[int, T] | None, ...]

    @property
    def stamp_ns(self) -> int:
        return next(member[0] for member in self.members if member)


class _Time(NamedTuple):
    """Orders stamps across resets of the clock."""

    epoch: int
    stamp_ns: int


@dataclass
class Channel(Generic[T]):
    """One camera's waiting images, as (time, arrival, item), and its counts."""

    queue: deque[tuple[_Time, float, T]] = field(default_factory=deque)
    intervals_ns: deque[int] = field(default_factory=lambda: deque(maxlen=16))
    latest: _Time | None = None
    before_latest: _Time | None = None
    silent: bool = False
    received: int = 0
    lost: int = 0
    missed: int = 0
    late: int = 0

    def note_interval(self, interval_ns: int) -> None:
        """A short gap in the stamps is lost images. A long one is an outage, or the clock."""
        if len(self.intervals_ns) >= 4 and interval_ns < CLOCK_JUMP_NS:
            self.lost += max(0, round(interval_ns / _period_ns(self.intervals_ns)) - 1)
        self.intervals_ns.append(interval_ns)

    def offset_ns(self, other: Channel[T]) -> float:
        """From the newest stamps. Either camera may be a few images ahead, so a small offset is one of phase."""
        offset_ns = self.latest.stamp_ns - other.latest.stamp_ns if self.latest and other.latest else 0
        period_ns = _period_ns([*self.intervals_ns, *other.intervals_ns])
        return math.remainder(offset_ns, period_ns) if abs(offset_ns) <= max(PATIENCE_S * 1e9, period_ns) else offset_ns


class Synchroniser(Generic[T]):
    """Emits an instant as soon as every camera has given an image for it, or is known not to.

    A camera that is behind is awaited for `patience_s`. After that it is awaited only until the next instant
    begins, so that a dead camera costs one frame of delay. `now_s` is any steady clock of arrival.
    """

    def __init__(self, cameras: int, tolerance_ms: float = 0.0, patience_s: float = PATIENCE_S) -> None:
        self.channels: list[Channel[T]] = [Channel() for _ in range(cameras)]
        self._fixed_tolerance_ns = round(tolerance_ms * 1e6)
        self._patience_s = patience_s
        self._closed: list[_Time | None] = [None] * cameras  # Up to here, each camera's images come too late.

    def add(self, camera: int, stamp_ns: int, item: T, now_s: float) -> list[Instant[T]]:
        channel = self.channels[camera]
        channel.received += 1
        self._retract_outlier(channel, stamp_ns)
        time = self._time(channel, stamp_ns)
        if channel.latest and time <= channel.latest:
            channel.late += 1
            return self.poll(now_s)
        if channel.latest and time.epoch == channel.latest.epoch:
            channel.note_interval(stamp_ns - channel.latest.stamp_ns)
        channel.before_latest, channel.latest = channel.latest, time
        if _within(time, self._newest, self._patience_s * 1e9):
            channel.silent = False
        channel.queue.append((time, now_s, item))
        return self.poll(now_s)

    def poll(self, now_s: float) -> list[Instant[T]]:
        """Call this regularly, so that an incomplete instant comes out even if no further image does."""
        instants = []
        while instant := self._next(now_s):
            instants.append(instant)
        return instants

    def flush(self) -> list[Instant[T]]:
        """All that still waits, at the end of a recording."""
        return self.poll(math.inf)

    def group(self, images: Iterable[tuple[int, int, T]]) -> Iterator[Instant[T]]:
        """The instants of a whole recording, from each image's (camera, stamp, item) in the order of the stamps."""
        now_s, last_ns = 0.0, None
        for camera, stamp_ns, item in images:
            now_s, last_ns = now_s + max(0, stamp_ns - (last_ns or stamp_ns)) / 1e9, stamp_ns
            yield from self.add(camera, stamp_ns, item, now_s)
        yield from self.flush()

    @property
    def _newest(self) -> _Time:
        return max((channel.latest for channel in self.channels if channel.latest), default=_Time(0, 0))

    def _retract_outlier(self, channel: Channel[T], stamp_ns: int) -> None:
        """A jump that the camera's next stamp takes back was one bad stamp, and no change of the clock."""
        before, latest = channel.before_latest, channel.latest
        if not (before and latest and channel.queue and abs(latest.stamp_ns - before.stamp_ns) > CLOCK_JUMP_NS):
            return
        if 0 < stamp_ns - before.stamp_ns <= CLOCK_JUMP_NS and abs(latest.stamp_ns - stamp_ns) > CLOCK_JUMP_NS:
            channel.queue.pop()
            channel.late += 1
            channel.before_latest, channel.latest = None, before

    def _time(self, channel: Channel[T], stamp_ns: int) -> _Time:
        if channel.latest is None:
            return _Time(self._newest.epoch, stamp_ns)
        epoch = channel.latest.epoch + (stamp_ns < channel.latest.stamp_ns - CLOCK_JUMP_NS)
        # A silent camera may have slept through a reset.
        return _Time(max(epoch, self._newest.epoch) if channel.silent else epoch, stamp_ns)

    def _next(self, now_s: float) -> Instant[T] | None:
        self._drop_late()
        waiting = [channel for channel in self.channels if channel.queue]
        if not waiting:
            return None
        start, arrival_s, _ = min((channel.queue[0] for channel in waiting), key=lambda entry: entry[0])
        overdue = now_s - arrival_s > self._patience_s or any(len(c.queue) >= QUEUE_IMAGES for c in waiting)
        tolerance_ns, settled = self._tolerance(overdue)
        present = [bool(c.queue) and _within(start, c.queue[0][0], tolerance_ns) for c in self.channels]
        if not (all(present) or overdue):
            moved_on = not _within(start, self._newest, tolerance_ns)
            if not (settled and all(c.queue or (c.silent and moved_on) for c in self.channels)):
                return None
        members: list[tuple[int, T] | None] = []
        for channel, here in zip(self.channels, present, strict=True):
            if here:
                time, _, item = channel.queue.popleft()
                members.append((time.stamp_ns, item))
            else:
                channel.missed += 1
                channel.silent |= not channel.queue
                members.append(None)
        instant = Instant(tuple(members))
        ends_ns = (instant.stamp_ns if here else start.stamp_ns + tolerance_ns for here in present)
        self._closed = [_Time(start.epoch, end_ns) for end_ns in ends_ns]
        return instant

    def _drop_late(self) -> None:
        for channel, closed in zip(self.channels, self._closed, strict=True):
            while closed and channel.queue and channel.queue[0][0] <= closed:
                channel.queue.popleft()
                channel.late += 1

    def _tolerance(self, overdue: bool) -> tuple[int, bool]:
        """The largest spread of one instant's stamps, and whether it is well enough known to declare a miss."""
        if self._fixed_tolerance_ns:
            return self._fixed_tolerance_ns, True
        intervals_ns = [interval for channel in self.channels for interval in channel.intervals_ns]
        if len(intervals_ns) < 4 and not overdue:
            return _FIRST_TOLERANCE_NS, False
        return round(min(0.45 * _period_ns(intervals_ns), _MAX_TOLERANCE_NS)), True


def _period_ns(intervals_ns: Collection[int]) -> float:
    """The lower quartile, because lost images only ever lengthen an interval."""
    return sorted(intervals_ns)[len(intervals_ns) // 4] if intervals_ns else math.inf


def _within(earlier: _Time, later: _Time, span_ns: float) -> bool:
    return earlier.epoch == later.epoch and later.stamp_ns - earlier.stamp_ns <= span_ns
