"""The window's linear system, with the landmarks eliminated by Schur's complement.

The unknowns are 6 for each keyframe, as in `by_pose`, and then those of the `Mounting`. A landmark has three: two
turns of its direction, and its nearness.
"""

from __future__ import annotations

import numpy as np
from numba import f8, i8

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.kernels import (
    Vector,
    column,
    cross,
    dot,
    factorise,
    inner,
    kernel,
    plus,
    rotated,
    scaled,
    substitute,
    vector,
)
from streamrig_ros.tracking.sightings import BEND_TERMS, LANDMARKS, SIGHTINGS, bend_terms, by_pose, observe

# Cauchy's loss keeps 95 % of its efficiency on Gaussian errors at this many standard deviations.
_ROBUST_SIGMAS = 2.4


@inner
def _tangents(direction: Vector) -> tuple[Vector, Vector]:
    first = cross(direction, (1.0, 0.0, 0.0) if abs(direction[0]) < 0.6 else (0.0, 1.0, 0.0))
    first = scaled(first, 1 / np.sqrt(dot(first, first)))
    return first, cross(direction, first)


@inner
def _by_mounting(slope: Vector, toward: Vector, shift: Vector, T_world_cam: Array) -> tuple[float, ...]:
    turn = cross(slope, toward)
    x, y, z = column(T_world_cam, 0), column(T_world_cam, 1), column(T_world_cam, 2)
    return dot(slope, shift), dot(turn, x), dot(turn, y), dot(turn, z)


@inner
def _eliminate(system: Array, L: Array, B: Array, low: int, high: int, mounting: int) -> None:
    """Overwrite B with L⁻¹ B, and take Bᵀ B from the system. B is zero but in [low, high) and from `mounting` on."""
    for begin, end in ((low, high), (mounting, len(system))):
        for i in range(np.uint64(begin), np.uint64(end)):
            a = B[0, i] / L[0, 0]
            b = (B[1, i] - L[1, 0] * a) / L[1, 1]
            c = (B[2, i] - L[2, 0] * a - L[2, 1] * b) / L[2, 2]
            B[0, i], B[1, i], B[2, i] = a, b, c
            if a != 0 or b != 0 or c != 0:
                for j in range(np.uint64(low), i + np.uint64(1)):
                    system[i, j] -= a * B[0, j] + b * B[1, j] + c * B[2, j]


@kernel(LANDMARKS, SIGHTINGS, i8[::1], f8[:, :, ::1], f8[:, :, :, ::1], f8[:, :], f8[:, ::1], i8[::1], f8[::1], f8)
def reduce(
    landmarks: Array,
    sightings: Array,
    starts: Array,
    T_world_rigs: Array,
    T_world_cams: Array,
    levers_m: Array,
    bends: Array,
    bend_starts: Array,
    noise_px: Array,
    damping: float,
) -> tuple[Array, Array, Array, Array]:
    """Linearise sightings that are sorted by landmark, those of landmark i from `starts[i]` on.

    Returns the reduced system [P + 1, P + 1], in its lower triangle, with the gradient as its last row; each
    landmark's factor [L, 3, 3] and its coupling to that system [L, 3, P + 1]; and the sightings' errors in pixels.
    """
    mounting = 6 * len(T_world_rigs)
    size = mounting + 1 + 3 * len(levers_m) + 1
    for start in bend_starts:
        size += BEND_TERMS if start else 0
    system, errors_px = np.zeros((size, size)), np.empty(len(sightings))
    factors, couplings = np.zeros((len(landmarks), 3, 3)), np.zeros((len(landmarks), 3, size))
    J, where = np.empty((2, 17)), np.empty(17, np.uint64)
    for index in range(len(landmarks)):
        landmark, V, B = landmarks[index], factors[index], couplings[index]
        first, second = _tangents(vector(landmark["direction"]))
        nearness, low, high = landmark["nearness"], mounting, 0
        for n in range(starts[index], starts[index + 1]):
            keyframe, camera = sightings[n]["keyframe"], sightings[n]["camera"]
            T_world_rig, T_world_cam = T_world_rigs[keyframe], T_world_cams[keyframe, camera]
            errors, slopes, toward, baseline = observe(landmark, sightings[n], T_world_cam, bends[camera])
            squared = errors[0] ** 2 + errors[1] ** 2
            errors_px[n], weight = np.sqrt(squared), 1 / (noise_px[camera] ** 2 + squared / _ROBUST_SIGMAS**2)
            shift = scaled(rotated(T_world_rig, vector(levers_m[camera])), -nearness)
            low, high = min(low, 6 * keyframe), max(high, 6 * keyframe + 6)
            for i in range(6):
                where[i] = 6 * keyframe + i
            where[6], terms, count = mounting, bend_terms(sightings[n]), 17 if bend_starts[camera] else 11
            for i in range(3):
                where[7 + i] = mounting + 1 + 3 * camera + i
            for i in range(count - 11):
                where[10 + i] = mounting + bend_starts[camera] + i
            where[count - 1] = size - 1
            for axis in range(2):
                slope = slopes[axis]
                row = by_pose(slope, landmark, nearness, T_world_rig) + _by_mounting(slope, toward, shift, T_world_cam)
                for i in range(10):
                    J[axis, i] = row[i]
                for i in range(count - 11):
                    J[axis, 10 + i] = terms[axis][i]
                J[axis, count - 1] = errors[axis]
            du = dot(slopes[0], first), dot(slopes[0], second), dot(slopes[0], baseline)
            dv = dot(slopes[1], first), dot(slopes[1], second), dot(slopes[1], baseline)
            for i in range(count):
                u, v = weight * J[0, i], weight * J[1, i]
                for j in range(i + 1):
                    system[where[i], where[j]] += u * J[0, j] + v * J[1, j]
                for k in range(3):
                    B[k, where[i]] += u * du[k] + v * dv[k]
            for i in range(3):
                for j in range(3):
                    V[i, j] += weight * (du[i] * du[j] + dv[i] * dv[j])
        V[0, 0], V[1, 1], V[2, 2] = V[0, 0] + 1, V[1, 1] + 1, V[2, 2] + damping
        factorise(V)
        _eliminate(system, V, B, low, high, mounting)
    return system, factors, couplings, errors_px


@kernel(LANDMARKS, f8[:, :, ::1], f8[:, :, ::1], f8[::1])
def move_landmarks(landmarks: Array, factors: Array, couplings: Array, step: Array) -> None:
    """Give each landmark its best step, given the step [P] of all else, and its new `sigma`."""
    own, pull = np.empty(3), np.empty(3)
    for index in range(len(landmarks)):
        landmark, L, B = landmarks[index], factors[index], couplings[index]
        for k in range(3):
            total = B[k, len(step)]
            for i in range(len(step)):
                total += B[k, i] * step[i]
            pull[k] = total
        for k in range(3):
            own[k] = 0
            for i in range(k + 1):
                own[k] -= L[k, i] * pull[i]
        substitute(L, own)
        first, second = _tangents(vector(landmark["direction"]))
        direction = plus(plus(vector(landmark["direction"]), own[0], first), own[1], second)
        shrink = 1 / np.sqrt(dot(direction, direction))
        for k in range(3):
            landmark["direction"][k] = shrink * direction[k]
        landmark["nearness"], landmark["sigma"] = shrink * (landmark["nearness"] + own[2]), 1 / L[2, 2]
