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
from streamrig_ros.tracking.local_map import MIN_RANGED, LocalMap
from streamrig_ros.tracking.rig_pose import Fix, locate

# How well a step is known without ranges, as a share of its length.
STEP_SIGMA = 0.3
# The median error above which one range for all no longer explains the images.
_RELIEF_PX = 0.5
# With less parallax than this, an adjustment would take its ranges from noise and from whatever moves.
_MIN_PARALLAX_RAD = 0.02
# A sideways step looks much like a turn, so the solver has false minima. It starts once along each axis, each way.
_DIRECTIONS = np.r_[np.eye(3), -np.eye(3)]


def can_range(window: LocalMap) -> bool:
    """Whether the newest keyframe saw enough landmarks far from where they were first seen."""
    sightings = window.newest_sightings
    baselines = _baselines(window, sightings, window.T_world_rigs[-1] @ window.delays[-1] @ window.mounting.placed)
    return bool(np.sum(np.linalg.norm(baselines, axis=1) * window.nearness > _MIN_PARALLAX_RAD) >= MIN_RANGED)


def locate_unranged(
    window: LocalMap, sightings: Array, voters: Array, delays: Array, guess: Pose, samples: int
) -> Fix | None:
    """As `locate`."""
    rigid = window.landmarks.copy()
    rigid["sigma"][~window.ranged(rigid)] = 0
    flat = locate(replace(window, landmarks=rigid), sightings, voters, delays, guess, samples // 4)
    if flat and np.median(np.hypot(*flat.errors_px[voters].T)) < _RELIEF_PX:
        return flat
    guess, start = flat.T_world_rig if flat else guess, window.T_world_newest.t
    stride = max(float(np.linalg.norm(guess.t - start)), _MIN_PARALLAX_RAD / window.nearness)
    fixes = [locate(window, sightings, voters, delays, guess, samples)]
    fixes += [locate(window, sightings, voters, delays, Pose(guess.R, start + stride * way), 0) for way in _DIRECTIONS]
    if (fix := min(filter(None, fixes), key=_misfit, default=None)) is None:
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
    end = fix.T_world_rig.t
    return replace(fix, T_world_rig=Pose(fix.T_world_rig.R, start + (end - start) * nearness / window.nearness))


def step_variances(window: LocalMap, distance: float) -> Array:
    """[6]: what the guessed ranges add to a step of this length. They can also pass some of it off as a turn."""
    return (STEP_SIGMA * distance * window.nearness / window.to_rad) ** 2


def _misfit(fix: Fix) -> float:
    return float(np.fmin(np.hypot(*fix.errors_px.T), _RELIEF_PX).sum())


def _baselines(window: LocalMap, sightings: Array, T_world_cams: Array) -> Array:
    """[N, 3]: from each sighting's camera to where its landmark was first seen."""
    return window.landmarks["origin"][sightings["landmark"]] - T_world_cams[sightings["camera"], :3, 3]
