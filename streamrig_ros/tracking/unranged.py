"""Tracking before any range is known, as when a rig without a stereo pair starts.

With every range free, a still rig that sees one thing move fits as well as a moving rig that sees one near thing and
all else at infinity. So all landmarks are taken to lie at the typical range until most of them show that they do not.
That typical range is also what sets the map's unit.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.mounting import USELESS_SCALE_SIGMA
from streamrig_ros.tracking.rig_pose import MIN_INLIERS, Fix, locate

# How well a step is known without ranges, as a share of its length.
_STEP_SIGMA = 0.3
# The median error above which one range for all no longer explains the images.
_RELIEF_PX = 0.5
# With less parallax than this, an adjustment would take its ranges from noise and from whatever moves.
_MIN_PARALLAX_RAD = 0.02
_ENOUGH = 2 * MIN_INLIERS


def unranged(window: LocalMap) -> bool:
    """Whether too few of the newest keyframe's landmarks have a range to fix a translation."""
    if window.mounting.scale_sigma < USELESS_SCALE_SIGMA:
        return False
    seen = window.landmarks.take(window.newest_sightings["landmark"])
    return np.count_nonzero(seen["sigma"] < np.maximum(seen["nearness"], window.nearness)) < _ENOUGH


def can_range(window: LocalMap) -> bool:
    """Whether the newest keyframe saw enough landmarks with two cameras, or far from where they were first seen."""
    sightings = window.newest_sightings
    if len(sightings) - len(np.unique(sightings["landmark"])) >= _ENOUGH:
        return True
    baselines = _baselines(window, sightings, window.T_world_rigs[-1] @ window.delays[-1] @ window.mounting.placed)
    return np.count_nonzero(np.linalg.norm(baselines, axis=1) * window.nearness > _MIN_PARALLAX_RAD) >= _ENOUGH


def locate_unranged(
    window: LocalMap, sightings: Array, voters: Array, delays: Array, guess: Pose, samples: int
) -> Fix | None:
    """As `locate`."""
    rigid = window.landmarks.copy()
    rigid["sigma"][rigid["sigma"] > window.nearness] = 0
    flat = locate(replace(window, landmarks=rigid), sightings, voters, delays, guess, samples // 4)
    if flat and np.median(np.hypot(*flat.errors_px[voters].T)) < _RELIEF_PX:
        return flat
    if (fix := locate(window, sightings, voters, delays, flat.T_world_rig if flat else guess, samples)) is None:
        return None

    # The images give the translation's direction. Its length is that which puts the median landmark at the usual range.
    sightings = sightings.compress(fix.inliers)
    T_world_cams = fix.T_world_rig.matrix @ delays @ window.mounting.placed
    rays = np.einsum("nij,nj->ni", T_world_cams[sightings["camera"], :3, :3], sightings["ray"])
    miss = np.cross(window.landmarks["direction"][sightings["landmark"]], rays)
    slope = np.cross(_baselines(window, sightings, T_world_cams), rays)
    nearness = np.median(-np.sum(miss * slope, axis=1) / (np.sum(slope**2, axis=1) + 1e-30))
    if not nearness > 0:
        return fix
    start, end = window.T_world_newest.t, fix.T_world_rig.t
    return replace(fix, T_world_rig=Pose(fix.T_world_rig.R, start + (end - start) * nearness / window.nearness))


def step_variances(window: LocalMap, distance: float, focal_px: float) -> Array:
    """[6]: what the guessed ranges add to a step of this length. They can also pass a little of it off as a turn."""
    shift = _STEP_SIGMA * distance
    return np.repeat([shift, min(shift * window.nearness, _RELIEF_PX / focal_px)], 3) ** 2


def _baselines(window: LocalMap, sightings: Array, T_world_cams: Array) -> Array:
    """[N, 3]: from each sighting's camera to where its landmark was first seen."""
    return window.landmarks["origin"][sightings["landmark"]] - T_world_cams[sightings["camera"], :3, 3]
