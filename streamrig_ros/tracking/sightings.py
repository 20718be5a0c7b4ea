"""Landmarks, sightings of them, and the error between the two. No lens appears here: a sighting is a ray."""

from __future__ import annotations

import numba
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.kernels import Vector, column, cross, dot, inner, plus, rotated, scaled, vector

# A landmark lies at `origin + direction / nearness`, in the world. Nearness, the inverse of range, is as well behaved
# for a star as for a wall, so a landmark is of use from its first sighting: `sigma` says how well it is known.
LANDMARK = np.dtype([("origin", "f8", 3), ("direction", "f8", 3), ("nearness", "f8"), ("sigma", "f8")])
# `across` [2, 3] is the derivative of the pixel by the ray, in the camera's frame. Its rows are normal to the `ray`
# that was seen, so it takes any other unit ray to that ray's error in pixels.
SIGHTING = np.dtype(
    [("keyframe", "i8"), ("camera", "i8"), ("landmark", "i8"), ("ray", "f8", 3), ("across", "f8", (2, 3))]
)
LANDMARKS, SIGHTINGS = numba.from_dtype(LANDMARK)[::1], numba.from_dtype(SIGHTING)[::1]

BEND_TERMS = 6
_BEHIND_PX = 1e4


def bearings(landmarks: Array, position: Array) -> tuple[Array, Array]:
    """Unit directions [N, 3] and nearness [N] of landmarks from a position [3] or [N, 3]."""
    toward = landmarks["direction"] + landmarks["nearness"][:, None] * (landmarks["origin"] - position)
    length = np.sqrt(np.einsum("ni,ni->n", toward, toward))
    return toward / length[:, None], landmarks["nearness"] / length


@inner
def bend_terms(sighting: Array) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """What each term of a bend adds to the two errors.

    Four move a ray away from the axis: a zoom, radial distortion, and a keystone along x and along y. Two move it
    around the axis. With a turn, they span what a wrong principal point, a decentred lens and a prism do.
    """
    x, y, across = sighting["ray"][0], sighting["ray"][1], sighting["across"]
    u_out, u_around = across[0, 0] * x + across[0, 1] * y, across[0, 1] * x - across[0, 0] * y
    v_out, v_around = across[1, 0] * x + across[1, 1] * y, across[1, 1] * x - across[1, 0] * y
    return (
        (u_out, u_out * (x * x + y * y), u_out * x, u_out * y, u_around * x, u_around * y),
        (v_out, v_out * (x * x + y * y), v_out * x, v_out * y, v_around * x, v_around * y),
    )


@inner
def observe(landmark: Array, sighting: Array, T_world_cam: Array, bend: Array) -> tuple:
    """The error in pixels (2), its derivatives by `toward` (2 vectors), `toward`, and `baseline`.

    `toward = direction + nearness * baseline` points from the camera to the landmark. Vectors are in the world.
    """
    baseline = plus(vector(landmark["origin"]), -1.0, column(T_world_cam, 3))
    toward = plus(vector(landmark["direction"]), landmark["nearness"], baseline)
    shrink = 1 / np.sqrt(dot(toward, toward))
    ray = scaled(toward, shrink)
    du, dv = rotated(T_world_cam, vector(sighting["across"][0])), rotated(T_world_cam, vector(sighting["across"][1]))
    u, v = dot(du, ray), dot(dv, ray)
    if dot(cross(du, dv), ray) <= 0:
        return (_BEHIND_PX, _BEHIND_PX), (scaled(du, 0.0), scaled(dv, 0.0)), toward, baseline
    slopes = scaled(plus(du, -u, ray), shrink), scaled(plus(dv, -v, ray), shrink)
    u_terms, v_terms = bend_terms(sighting)
    for k in range(BEND_TERMS):
        u, v = u + bend[k] * u_terms[k], v + bend[k] * v_terms[k]
    return (u, v), slopes, toward, baseline


@inner
def by_pose(slope: Vector, landmark: Array, nearness: float, T_world_rig: Array) -> tuple[float, ...]:
    """An error's derivative by a shift of the rig and a turn about its origin, both along the world's axes."""
    baseline = plus(vector(landmark["origin"]), -1.0, column(T_world_rig, 3))
    return scaled(slope, -nearness) + cross(slope, plus(vector(landmark["direction"]), nearness, baseline))
