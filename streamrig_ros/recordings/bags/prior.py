"""Feeds a bag's other odometry to a prior, no sooner than a rig needs it."""

from __future__ import annotations

from contextlib import suppress

from streamrig_ros.errors import InputError
from streamrig_ros.recordings.bags.ordering import in_stamp_order
from streamrig_ros.recordings.bags.storage import ODOMETRY, Storage
from streamrig_ros.recordings.bags.survey import named
from streamrig_ros.sensors.prior import Prior
from streamrig_ros.sensors.synchroniser import CLOCK_JUMP_NS

# Where `replay` and `convert` put a folder's prior. In a bag it is used without being named.
PRIOR_TOPIC = "/streamrig/prior"


class PriorReader:
    def __init__(self, storage: Storage, name: str) -> None:
        self._storage = storage
        self.prior = Prior(named(storage, name, [topic for topic, kind in storage.kinds.items() if kind == ODOMETRY]))
        self.rewind()

    def rewind(self) -> None:
        self.prior.forget()
        self._messages = in_stamp_order(self._storage, [self.prior.name])
        self._next = next(self._messages, None)
        self._rig = self._read = (0, -1)  # resets of the clock so far, and the last stamp

    def read_to(self, rig_ns: int) -> None:
        """Through the first pose at or after the stamp."""
        self._rig = _after(self._rig, rig_ns)
        while self._next and self._read < self._rig and (time := _after(self._read, self._next[0]))[0] <= self._rig[0]:
            with suppress(InputError):  # One damaged message is a gap.
                self.prior.add(time[1], self._storage.parse(self._next[1]))
            self._read, self._next = time, next(self._messages, None)


def _after(last: tuple[int, int], stamp_ns: int) -> tuple[int, int]:
    return last[0] + (stamp_ns < last[1] - CLOCK_JUMP_NS), stamp_ns
