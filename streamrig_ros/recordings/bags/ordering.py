"""A bag's messages in the order of their header stamps, in bounded memory."""

from __future__ import annotations

import heapq
import itertools
from collections import deque
from collections.abc import Iterator, Sequence

from streamrig_ros.recordings.bags.salvage import Stored
from streamrig_ros.recordings.bags.storage import Storage
from streamrig_ros.sensors.synchroniser import CLOCK_JUMP_NS

_OVERHEAD_BYTES = 256  # of holding one message
# How far a message may be recorded after later ones of its own topic.
_WINDOW_MESSAGES, _WINDOW_BYTES = 16, 32 << 20
# While one topic fills its window, the others' messages wait, so this must hold a window of them.
_BUFFER_BYTES = _WINDOW_BYTES + (16 << 20)


def in_stamp_order(storage: Storage, topics: Sequence[str]) -> Iterator[tuple[int, Stored]]:
    """With each message's stamp. Among equal stamps, the earlier topic comes first."""
    streams = _Streams(storage, topics)
    sources = [streams.of(topic) for topic in topics]
    heads = [list(itertools.islice(source, 1)) for source in sources]
    # One depth for all, or the topics would be read to different places in the bag.
    depth = min(_WINDOW_MESSAGES, max(1, _WINDOW_BYTES // (1 + sum(len(m.data) for head in heads for m in head))))
    ordered = (_sorted(storage, itertools.chain(*parts), depth) for parts in zip(heads, sources, strict=True))
    return ((stamp_ns, stored) for _, stamp_ns, _, stored in heapq.merge(*ordered, key=lambda entry: entry[:2]))


class _Streams:
    """One pass over the bag serves all topics, until one lags so far that it needs a pass of its own."""

    def __init__(self, storage: Storage, topics: Sequence[str]) -> None:
        self._storage, self._shared = storage, storage.messages(topics)
        self._queues, self._bytes = {topic: deque[Stored]() for topic in topics}, 0

    def of(self, topic: str) -> Iterator[Stored]:
        queue = self._queues[topic]
        for taken in range(self._storage.counts[topic]):
            while not queue:
                if self._bytes > _BUFFER_BYTES:
                    del self._queues[topic]
                    yield from itertools.islice(self._storage.messages([topic]), taken, None)
                    return
                if (stored := next(self._shared, None)) is None:
                    return
                if stored.topic in self._queues:
                    self._queues[stored.topic].append(stored)
                    self._bytes += len(stored.data) + _OVERHEAD_BYTES
            self._bytes -= len(queue[0].data) + _OVERHEAD_BYTES
            yield queue.popleft()


def _sorted(storage: Storage, messages: Iterator[Stored], depth: int) -> Iterator[tuple[int, int, int, Stored]]:
    """One topic, as (resets of the clock so far, stamp, number, message)."""
    window: list[tuple[int, int, int, Stored]] = []
    epoch = last_ns = 0
    for number, stored in enumerate(messages):
        stamp_ns = storage.stamp_ns(stored)
        epoch, last_ns = epoch + (stamp_ns < last_ns - CLOCK_JUMP_NS), stamp_ns
        heapq.heappush(window, (epoch, stamp_ns, number, stored))
        if len(window) > depth:
            yield heapq.heappop(window)
    yield from sorted(window)
