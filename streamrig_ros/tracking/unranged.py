"""Tracking before any range is known, as when a rig without a stereo pair starts.

With every range free, a still rig that sees one thing move fits as well as a moving rig that sees one near thing and
all else at infinity. So the rig is taken only to turn until most landmarks show parallax. From then on, their median
range is what sets the map's unit.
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
# The median error above which a turn alone no longer explains the images.
_PARALLAX_PX = 0.4
# With less parallax than this, an adjustment would take its ranges from noise and from whatever moves.
MIN_PARALLAX_RAD = 0.02
# A sideways step looks much like a turn, so the solver has false minima. It starts once along each axis, each way.
_DIRECTIONS = np.r_[np.eye(3), -np.eye(3)]


def can_range(window: LocalMap) -> bool:
    """Whether the newest keyframe saw enough landmarks far from where they were first seen."""
    sightings = window.newest_sightings
    baselines = _baselines(window, sightings, window.T_world_rigs[-1] @ window.delays[-1] @ window.mounting.placed)
    return bool(np.sum(np.linalg.norm(baselines, axis=1) * window.nearness > MIN_PARALLAX_RAD) >= MIN_RANGED)


def locate_unranged(
    window: LocalMap, sightings: Array, voters: Array, delays: Array, guess: Pose, samples: int
) -> Fix | None:
    """As `locate`."""
    stars, start = window.landmarks.copy(), window.T_world_newest.t
    stars["nearness"] = stars["sigma"] = 0
    turn = locate(replace(window, landmarks=stars), sightings, voters, delays, Pose(guess.R, start), samples // 4)
    if turn and np.median(np.hypot(*turn.errors_px[voters].T)) < _PARALLAX_PX:
        variance = np.trace(turn.unit_covariance[3:, 3:]) / 3
        return replace(turn, unit_covariance=np.diag(variance / window.to_rad**2))
    stride = max(float(np.linalg.norm(guess.t - start)), MIN_PARALLAX_RAD / window.nearness)
    guesses = (Pose((turn.T_world_rig if turn else guess).R, start + stride * way) for way in _DIRECTIONS)
    fixes = [locate(window, sightings, voters, delays, other, 0) for other in guesses]
    fixes.append(locate(window, sightings, voters, delays, guess, samples))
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


def step_variances(window: LocalMap, step: Pose, focal_px: float) -> Array:
    """[6]: what the unknown ranges add to a step. Until its parallax shows, a sideways one passes for a turn."""
    mistaken_rad = min(float(np.radians(step.angle_deg)), _PARALLAX_PX / focal_px)
    return (max(STEP_SIGMA * step.distance_m * window.nearness, mistaken_rad) / window.to_rad) ** 2


def _misfit(fix: Fix) -> float:
    return float(np.fmin(np.hypot(*fix.errors_px.T), _PARALLAX_PX).sum())


def _baselines(window: LocalMap, sightings: Array, T_world_cams: Array) -> Array:
    """[N, 3]: from each sighting's camera to where its landmark was first seen."""
    return window.landmarks["origin"][sightings["landmark"]] - T_world_cams[sightings["camera"], :3, 3]
