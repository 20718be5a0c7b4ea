"""A rig that stands while things pass it.

No new track can get a range then, and tracks on a bus that crosses the view would carry the pose away. So hidden
tracks are kept for when they show again, and are not replaced.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.rig_pose import Fix
from streamrig_ros.tracking.tracks import QUORUM, TRACK, expected, in_cameras, renumbered, voters, without
from streamrig_ros.tracking.views import Views

STOPPED_PX, _LEAVING_PX = 0.25, 1.0
# The place of a hidden track was only expected, and is less exact.
_BLOCKED_PX = 0.5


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
        """Whether most tracks are in their places."""
        flow_px = self._flow_px(tracks)[1]
        return bool(len(flow_px) and np.median(flow_px) < (_BLOCKED_PX if self.blocked else STOPPED_PX) + creep_px)

    def voters(self, tracks: Array) -> Array:
        """[N]: not those that leave their places while most stay, or a turn and a shift would fit nearly all."""
        voting = voters(tracks)
        if self.still and self.lasts(tracks):
            known, flow_px = self._flow_px(tracks)
            voting[known] &= flow_px <= _LEAVING_PX
        return voting

    def vetted(self, fix: Fix, tracks: Array, T_world_held: Pose) -> Fix | None:
        """The few tracks at the edge of a blocked view fit a turn and a shift as well as they fit rest."""
        if self.blocked and len(tracks) < 2 * QUORUM and self.lasts(tracks):
            return replace(fix, T_world_rig=T_world_held)
        return None if self.blocked and np.count_nonzero(fix.inliers) < QUORUM else fix

    def advanced(
        self, before: Array, after: Array, landmarks: Array, views: Views, *, in_place: bool, handover: bool
    ) -> Stop:
        """With only far tracks left, noise would pass for a step, so it is the images that end a stop.

        They cannot in a `handover`, when a camera drops out or returns and its tracks pass to other pixels.
        """
        # A rig that creeps out of its places, a slow step at a time, still cannot range what passes it.
        creep_px = STOPPED_PX if self.blocked else 0.0
        still = self.still if handover else (in_place or self.still) and self.lasts(after, creep_px)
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
