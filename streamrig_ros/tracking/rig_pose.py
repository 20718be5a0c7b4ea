"""One pose for the whole rig, from the sightings of all its cameras."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numba import f8

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.kernels import (
    column,
    cross,
    dot,
    factorise,
    inner,
    kernel,
    plus,
    rotated,
    solve,
    substitute,
    vector,
)
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.sightings import LANDMARKS, SIGHTINGS, by_pose, observe

MIN_INLIERS = 12
_INLIER_PX = 2.0
# What a sighting is worth beside a landmark's uncertain range, and the scale of the robust loss at the end.
_NOISE_PX = 0.4
# The robust loss narrows in steps, so that a poor guess is drawn in before outliers are shut out.
_NARROWING_PX = np.array([8.0, 4.0, 2.0, 1.0, 0.7, _NOISE_PX, _NOISE_PX, _NOISE_PX])
_IGNORED_SCALES = 10.0
_UNROBUST_PX = np.full(9, 1e3)
_SAMPLE_SIZE = 4
# A step covers at most this share of the landmarks' range. A longer one could overshoot and leave them behind.
_MAX_STRIDE = 0.5
# With this share of inliers, no other motion can have more support.
_CONVINCING_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class Fix:
    """`unit_covariance` [6, 6] is that of x in `T_world_rig @ exp(x)`, for a noise of one pixel."""

    T_world_rig: Pose
    unit_covariance: Array
    errors_px: Array
    inliers: Array


def locate(
    window: LocalMap, all_sightings: Array, voters: Array, delays: Array, guess: Pose, samples: int
) -> Fix | None:
    """The pose that most sightings agree on: found from `guess`, or else from up to `samples` random small sets.

    Only `voters` [N] choose the motion, and the others then refine it. The first sets come from the first voters, so
    put the likeliest first.
    """
    sightings = all_sightings.compress(voters)
    if len(sightings) < MIN_INLIERS:
        return None
    T_rig_cams = delays @ window.mounting.placed

    def fitted(start: Array, subset: Array, scales_px: Array) -> tuple[Array, Array, Array]:
        T = start.copy()
        H, errors_px = fit(window.landmarks, subset, T_rig_cams, window.mounting.bends, T, scales_px)
        return T, H, errors_px

    def cost(errors_px: Array) -> float:
        return float(np.fmin(np.hypot(*errors_px.T), _INLIER_PX).sum())

    T, H, errors_px = fitted(guess.matrix, sightings, _NARROWING_PX)
    inliers, random = np.hypot(*errors_px.T) < _INLIER_PX, np.random.default_rng(0)
    for tried in range(samples):
        share = np.count_nonzero(inliers) / len(sightings)
        if share > _CONVINCING_SHARE or (1 - share**_SAMPLE_SIZE) ** tried < 1e-3:
            break
        sample = sightings.take(
            random.integers(MIN_INLIERS + tried * (len(sightings) - MIN_INLIERS) // samples, size=_SAMPLE_SIZE)
        )
        rival, _, rival_px = fitted(fitted(guess.matrix, sample, _UNROBUST_PX)[0], sightings, _NARROWING_PX[2:3])
        if cost(rival_px) < cost(errors_px):
            T, H, errors_px = fitted(rival, sightings, _NARROWING_PX[2:])
            inliers = np.hypot(*errors_px.T) < _INLIER_PX
    if len(sightings) < len(all_sightings):
        T, H, errors_px = fitted(T, all_sightings, _NARROWING_PX[-2:])
        inliers = np.hypot(*errors_px.T) < _INLIER_PX
    axes = Pose(T[:3, :3]).adjoint()
    covariance = axes.T @ solve(H, axes)
    if np.count_nonzero(inliers) < MIN_INLIERS or not np.isfinite(covariance).all():
        return None
    return Fix(Pose(T[:3, :3], T[:3, 3]).normalised(), covariance, errors_px, inliers)


def nudged(T: Array, step: Array) -> Array:
    """A pose [4, 4] after a shift and a turn [6] as in `by_pose`."""
    moved = T.copy()
    moved[:3, :3], moved[:3, 3] = cv2.Rodrigues(step[3:])[0] @ T[:3, :3], T[:3, 3] + step[:3]
    return moved


@inner
def _nudge(T: Array, step: Array) -> None:
    """As `nudged` for small turns, by Cayley's map."""
    half = step[3] / 2, step[4] / 2, step[5] / 2
    for j in range(3):
        swing = cross(half, column(T, j))
        T[0, j], T[1, j], T[2, j] = plus(column(T, j), 2 / (1 + dot(half, half)), plus(swing, 1.0, cross(half, swing)))
        T[j, 3] += step[j]


@inner
def _allow_for_range(landmark: Array, u: float, v: float, u_slope: float, v_slope: float) -> tuple:
    """An uncertain range smears a landmark along its epipolar curve, as far as infinity, so errors that way count less.

    Returns the nearness that fits best, the error that is left, and the symmetric matrix that shrank it.
    """
    nearness, looseness = landmark["nearness"], landmark["sigma"] / _NOISE_PX
    a, b = u_slope * looseness, v_slope * looseness
    best, least = nearness - looseness * (a * u + b * v) / (1 + a * a + b * b), min(nearness, 0.0)
    if best < least:
        return least, u + u_slope * (least - nearness), v + v_slope * (least - nearness), (1.0, 0.0, 1.0)
    spread = np.sqrt(1 + a * a + b * b)
    relief = 1 / (spread * (1 + spread))
    uu, uv, vv = 1 - relief * a * a, -relief * a * b, 1 - relief * b * b
    return best, uu * u + uv * v, uv * u + vv * v, (uu, uv, vv)


@kernel(LANDMARKS, SIGHTINGS, f8[:, :, ::1], f8[:, ::1], f8[:, ::1], f8[::1])
def fit(
    landmarks: Array, sightings: Array, T_rig_cams: Array, bends: Array, T: Array, scales_px: Array
) -> tuple[Array, Array]:
    """Improve `T` by one Gauss-Newton step for each scale of Cauchy's loss. Returns the Hessian and the errors."""
    T_world_cams, errors_px = np.empty(T_rig_cams.shape), np.empty((len(sightings), 2))
    H, step = np.empty((6, 6)), np.empty(6)
    for iteration in range(len(scales_px) + 1):
        for camera in range(len(T_rig_cams)):
            for j in range(4):
                axis = plus(rotated(T, column(T_rig_cams[camera], j)), 1.0 if j == 3 else 0.0, column(T, 3))
                T_world_cams[camera, 0, j], T_world_cams[camera, 1, j], T_world_cams[camera, 2, j] = axis
        for i in range(6):
            step[i] = 0
            for j in range(6):
                H[i, j] = 1e-6 if i == j else 0
        scale_px, squared_nearness = scales_px[iteration] if iteration < len(scales_px) else _NOISE_PX, 0.0
        for n in range(len(sightings)):
            landmark, camera = landmarks[sightings[n]["landmark"]], sightings[n]["camera"]
            (u, v), (du, dv), toward, baseline = observe(landmark, sightings[n], T_world_cams[camera], bends[camera])
            nearness, u, v, (uu, uv, vv) = _allow_for_range(landmark, u, v, dot(du, baseline), dot(dv, baseline))
            errors_px[n, 0], errors_px[n, 1] = u, v
            squared = (u * u + v * v) / scale_px**2
            weight = 1 / (1 + squared) if squared < _IGNORED_SCALES**2 else 0.0
            # Whatever moves can pass for something very near, and must not gain that thing's hold on the translation.
            weight /= max(1.0, nearness / (abs(landmark["nearness"]) + landmark["sigma"] + 1e-9)) ** 2
            squared_nearness += landmark["nearness"] ** 2 / dot(toward, toward) / len(sightings)
            Ju = by_pose(plus(plus(du, uu - 1, du), uv, dv), landmark, nearness, T)
            Jv = by_pose(plus(plus(dv, vv - 1, dv), uv, du), landmark, nearness, T)
            for i in range(6):
                step[i] -= weight * (Ju[i] * u + Jv[i] * v)
                for j in range(6):
                    H[i, j] += weight * (Ju[i] * Ju[j] + Jv[i] * Jv[j])
        if iteration < len(scales_px):
            factorise(H)
            substitute(H, step)
            stride = np.sqrt(dot(vector(step), vector(step)) * squared_nearness) / _MAX_STRIDE
            for i in range(6 if stride > 1 else 0):
                step[i] /= stride
            _nudge(T, step)
    return H, errors_px
