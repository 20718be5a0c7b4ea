"""Earlier states of a tracker, which may share a view with a rig that the latest shares none with."""

from __future__ import annotations

import copy
from collections import deque

import numpy as np

from streamrig_ros.tracking.tracker import Tracker

_KEPT = 4
# Views that differ by less, in turn or in parallax, are one view.
_DISTINCT_RAD = 0.2
# From farther away, the map has drifted, and a match is as likely to be a place that only looks the same.
_NEARBY_RAD = 0.5


class Past:
    """A tracker never changes its parts in place, so a shallow copy keeps its state for next to nothing."""

    def __init__(self) -> None:
        self._trackers: deque[Tracker] = deque(maxlen=_KEPT)

    def remember(self, tracker: Tracker) -> None:
        if all(max(_apart(tracker, earlier)) > _DISTINCT_RAD for earlier in self._trackers):
            self._trackers.appendleft(copy.copy(tracker))

    def near(self, tracker: Tracker) -> list[Tracker]:
        """Those that stood near this one, the latest first."""
        return [
            earlier
            for earlier in self._trackers
            if earlier.shot is not tracker.shot and _apart(tracker, earlier)[0] < _NEARBY_RAD
        ]


def _apart(a: Tracker, b: Tracker) -> tuple[float, float]:
    """The parallax and the turn between two poses, in radians."""
    T_a_b = a.T_world_rig.inverse() @ b.T_world_rig
    return T_a_b.distance_m * min(a.window.nearness, b.window.nearness), float(np.radians(T_a_b.angle_deg))
