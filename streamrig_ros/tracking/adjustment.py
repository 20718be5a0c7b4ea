"""Bundle adjustment of the window: keyframes, landmarks and the rig's mounting."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.kernels import solve
from streamrig_ros.tracking.local_map import MIN_RANGED, WINDOW_KEYFRAMES, LocalMap
from streamrig_ros.tracking.normal_equations import move_landmarks, reduce
from streamrig_ros.tracking.rig_pose import nudged
from streamrig_ros.tracking.sightings import bearings
from streamrig_ros.tracking.unranged import MIN_PARALLAX_RAD, can_range

# Older keyframes stay where they are, and tie the window to the path so far.
_FREE_KEYFRAMES = 7
_MIN_ITERATIONS, _MAX_ITERATIONS = 2, 12
_CONVERGED_RAD = 2e-4
# A new landmark's nearness is known to this many times the typical one.
NEARNESS_SPREAD = 10.0
# Errors along one track are not independent, so the window knows less about the mounting than their number suggests.
_INDEPENDENT_SHARE = 0.25
_MIN_NOISE_PX = 0.03
_OUTLIER_SIGMAS, _MIN_OUTLIER_PX = 6.0, 1.5


def adjust(window: LocalMap) -> LocalMap:
    """The window at its best fit, less the sightings that do not fit. If it diverges, the window as it was."""
    if not window.unranged:
        return _optimised(window)
    if not can_range(window):
        return window
    # Nothing in the window holds its unit yet, so it is given the one that the steps so far were told in.
    adjusted = _optimised(window)
    return adjusted.rescaled(adjusted.nearness / window.nearness, window.T_world_rigs[-2:][0, :3, 3])


def _optimised(window: LocalMap) -> LocalMap:
    sightings = window.sightings.take(np.argsort(window.sightings["landmark"], kind="stable"))
    starts = np.searchsorted(sightings["landmark"], np.arange(len(window.landmarks) + 1))
    landmarks, T_world_rigs, mounting = window.landmarks.copy(), window.T_world_rigs, window.mounting
    redundant, noise_px = np.diff(starts)[sightings["landmark"]] > 2, window.noise_px
    poses, fixed = 6 * len(T_world_rigs), 6 * max(len(T_world_rigs) - _FREE_KEYFRAMES, 1)
    # Keyframes that are fixed at one place do not hold the unit.
    spread_rad = np.linalg.norm(np.ptp(T_world_rigs[: fixed // 6, :3, 3], axis=0)) * window.nearness
    adrift = spread_rad < MIN_PARALLAX_RAD and not window.unranged
    to_rad = np.tile(window.to_rad, len(T_world_rigs))
    for iteration in range(1, _MAX_ITERATIONS + 1):
        T_world_cams = T_world_rigs[:, None] @ window.delays @ mounting.placed
        levers_m, damping = mounting.T_rig_cams[:, :3, 3], (NEARNESS_SPREAD * window.nearness) ** -2
        lower, factors, couplings, errors_px = reduce(
            landmarks,
            sightings,
            starts,
            T_world_rigs,
            T_world_cams,
            levers_m,
            mounting.bends,
            mounting.bend_starts,
            noise_px,
            damping,
        )
        system = np.tril(lower) + np.tril(lower, -1).T
        system[np.diag_indices(poses)] += 100 * to_rad**2  # A keyframe that lost its sightings stays put.

        at, evidence = mounting.values, _INDEPENDENT_SHARE * _about_mounting(system, T_world_rigs)
        prior = window.prior.humbled(at, evidence)
        mounting = prior.informed(at, evidence)
        step = np.r_[np.zeros(poses), mounting.values - at]
        free = slice(fixed, poses)
        H = system[free, free]
        if adrift:
            H = _with_size_held(H, T_world_rigs[fixed // 6 - 1 : -1])
        step[free] = -solve(H, system[free, poses:] @ np.r_[step[poses:], 1])
        if not np.isfinite(step).all():
            return window
        T_world_rigs = np.array([nudged(T, step[6 * k : 6 * k + 6]) for k, T in enumerate(T_world_rigs)])
        move_landmarks(landmarks, factors, couplings, step)
        noise_px = _noise(errors_px[redundant], sightings["camera"][redundant], noise_px)
        step[: poses + 1] *= np.append(to_rad, np.abs(levers_m).max() * window.nearness)
        if iteration >= _MIN_ITERATIONS and np.abs(step).max() < _CONVERGED_RAD:
            break

    if window.leaving == 0:  # Each keyframe passes through that many windows, and must count once.
        prior = prior.informed(at, evidence / WINDOW_KEYFRAMES).aged()
    fits = errors_px < np.maximum(_OUTLIER_SIGMAS * noise_px, _MIN_OUTLIER_PX)[sightings["camera"]]
    newest = landmarks.take(window.newest_sightings["landmark"])
    nearness = bearings(newest.compress(window.ranged(newest)), T_world_rigs[-1, :3, 3])[1]
    return replace(
        window,
        mounting=mounting,
        prior=prior,
        nearness=max(float(np.median(nearness)), window.nearness / 4)
        if len(nearness) >= MIN_RANGED
        else window.nearness,
        T_world_rigs=T_world_rigs,
        noise_px=noise_px,
        landmarks=landmarks,
        sightings=sightings.compress(fits),
    )


def _about_mounting(system: Array, T_world_rigs: Array) -> Array:
    """The system of the mounting alone, with the gradient as its last row.

    Every keyframe but the first is free here, for those that are fixed elsewhere would vouch for the mounting that
    they were found with. Only the size of the path is held, since that defines the map's unit.
    """
    poses = 6 * len(T_world_rigs)
    H, coupling = _with_size_held(system[6:poses, 6:poses], T_world_rigs), system[6:poses, poses:]
    return system[poses:, poses:] - coupling.T @ solve(H, coupling)


def _with_size_held(H: Array, T_world_rigs: Array) -> Array:
    """The Hessian of all keyframes but the first, made stiff against growth of the path through these first ones."""
    growth = np.zeros((len(H) // 6, 6))
    offsets = T_world_rigs[1:, :3, 3] - T_world_rigs[:1, :3, 3]
    growth[: len(offsets), :3] = offsets
    return H + np.outer(growth, growth) * np.trace(H) / max(np.sum(growth**2), 1e-30)


def _noise(errors_px: Array, cameras: Array, before_px: Array) -> Array:
    """Each camera's noise, so that one that is blurred or badly calibrated counts for less."""
    noise_px = before_px.copy()
    for camera in np.flatnonzero(np.bincount(cameras) > 20):
        # A Gaussian's median radius is 1.18 sigma, and the fit has absorbed about that factor.
        noise_px[camera] = max(np.median(errors_px[cameras == camera]), _MIN_NOISE_PX)
    # The camera with the most sightings fits itself best, and would gain weight until it alone counted.
    return np.maximum(noise_px, noise_px[np.unique(cameras)].mean() if len(cameras) else 0)
