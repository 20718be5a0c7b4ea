"""Parts of the robot in view, such as a bonnet. They never move in the image, and would hold the pose still.

Once the rig has been somewhere else, a picture from there shows them up. As it first moves off, they are suspects.
"""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.tracks import voters
from streamrig_ros.tracking.views import Picture, settle, unwarped

_PINNED_PX, _LEAP_PX = 0.4, 2.0
# The robot is no farther than this, and at least this many times nearer than what is seen to move.
_REACH_M, _NEARER = 3.0, 2.0
_MIN_MOVED = 24
# If more than this has stayed as it was, the rig has not been elsewhere after all.
_MOST_OF_VIEW = 0.6


def off_the_robot(corners: Array, picture: Picture, elsewhere: Picture | None, room: int) -> Array:
    """Those of the corners [N, 2] that were not at the same pixel `elsewhere`. A whole view holds `room`."""
    if elsewhere is None:
        return corners
    there = corners.copy()
    found = settle(picture.cut(corners), elsewhere, there, unwarped(len(corners)))[0] > 0
    unmoved = found & (np.hypot(*(there - corners).T) < _PINNED_PX)
    return corners if np.count_nonzero(unmoved) > _MOST_OF_VIEW * room else corners[~unmoved]


def pinned(tracks: Array) -> Array:
    """[N]: those that have never moved."""
    return _travel_px(tracks) < _PINNED_PX


def without_suspects(before: Array, found: Array, window: LocalMap) -> tuple[Array, Array]:
    """Of the tracks found, those that may fix the pose, and those that may be the robot's own."""
    # A part of the robot is sought where the world would be, and what is found there is some other corner.
    suspected = np.isin(found["landmark"], before["landmark"][_suspects(before, window)])
    found = found.compress(~(suspected & (_travel_px(found) > _LEAP_PX)))
    suspect = _suspects(found, window)
    return found.compress(~suspect), found.compress(suspect)


def _travel_px(tracks: Array) -> Array:
    return np.hypot(*(tracks["pixel"] - tracks["first_pixel"]).T)


def _suspects(tracks: Array, window: LocalMap) -> Array:
    """[N]: the pinned tracks, if the voters that have moved outnumber those that are too far to be the robot's."""
    still, nearness = pinned(tracks), window.landmarks["nearness"][tracks["landmark"]]
    voting = voters(tracks)
    moved = voting & ~still
    if np.count_nonzero(moved) < _MIN_MOVED:
        return np.zeros(len(tracks), bool)
    near = nearness > max(_NEARER * np.median(nearness[moved]), 1 / (_REACH_M * window.mounting.units_per_m))
    return still & (np.count_nonzero(moved) > np.count_nonzero(voting & still & ~near))
