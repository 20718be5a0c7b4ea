"""A rig that stands while things pass it.

No new track can get a range then, and tracks on a bus that crosses the view would carry the pose away. So hidden
tracks are kept for when they show again, and are not replaced.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.tracks import TRACK, expected, in_cameras, renumbered, without
from streamrig_ros.tracking.views import Views

STOPPED_PX, _LEAVING_PX = 0.25, 1.0


@dataclass(frozen=True, eq=False)
class Stop:
    """`still` if the rig does not turn either, and `blocked` if most tracks are hidden too. `Stop()` is no stop.

    `places` are all tracks as they were at the last rig or, so that creeping adds up, when the view was blocked.
    """

    hidden: Array = field(default_factory=lambda: np.empty(0, TRACK))
    places: Array = field(default_factory=lambda: np.empty(0, TRACK))
    still: bool = False
    blocked: bool = False

    def lasts(self, tracks: Array, creep_px: float = 0.0) -> bool:
        """Whether most tracks are in their places. That of a hidden one was only expected, and is less exact."""
        flow_px = self._flow_px(tracks)[1]
        return bool(len(flow_px) and np.median(flow_px) < STOPPED_PX * (1 + self.blocked) + creep_px)

    def leavers(self, tracks: Array) -> Array:
        """[N]: those that leave their places while most stay. With them, a turn and a shift would fit nearly all."""
        leaving = np.zeros(len(tracks), bool)
        if self.still and self.lasts(tracks):
            known, flow_px = self._flow_px(tracks)
            leaving[known] = flow_px > _LEAVING_PX
        return leaving

    def advanced(
        self, before: Array, after: Array, landmarks: Array, views: Views, *, in_place: bool, handover: bool
    ) -> Stop:
        """With only far tracks left, noise would pass for a step, so it is the images that end a stop.

        They cannot in a `handover`, when a camera drops out or returns and its tracks pass to other pixels.
        """
        # A rig that creeps out of its places, a slow step at a time, still cannot range what passes it.
        still = self.still if handover else (in_place or self.still) and self.lasts(after, STOPPED_PX * self.blocked)
        if not (in_place or still):
            return Stop()
        hidden = without(np.concatenate([before, self.hidden]), after)
        hidden = np.concatenate([expected(hidden, landmarks, views), hidden.compress(~in_cameras(hidden, views))])
        blocked = still and len(hidden) > len(after)
        kept = blocked and self.blocked and not handover and self.lasts(after)
        return Stop(hidden, self.places if kept else np.concatenate([after, hidden]), still, blocked)

    def renumbered(self, indices: Array) -> Stop:
        return replace(self, hidden=renumbered(self.hidden, indices), places=renumbered(self.places, indices))

    def _flow_px(self, tracks: Array) -> tuple[Array, Array]:
        """The indices of the tracks that have a place, and how far each is from it."""
        _, old, new = np.intersect1d(self.places["landmark"], tracks["landmark"], return_indices=True)
        return new, np.hypot(*(tracks["pixel"][new] - self.places["pixel"][old]).T)
