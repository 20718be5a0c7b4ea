"""Compiled kernels that find which face each ray meets.

A face's edges span planes through the camera's centre, and a ray meets the face if it is inside all four. That test
knows nothing of the lens, and runs over a whole tile of rays in vector instructions.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import njit

from streamrig_ros.arrays import Array
from streamrig_ros.simulation.textures import SIDE

# The columns of a face as one camera sees it. Vectors are in the optical frame.
CONE = 0  # Axis, cosine and sine of a cone around the face.
NEAREST = 5  # No point of the face is nearer.
EDGES = 6  # Four unit normals that point inwards.
PLANE = 18  # Its product with a unit ray is one over the range.
CHART = 21  # For the texture's column and then its row: the gradient, and the value at the camera.
PAINT = 29
COLUMNS = 36

_SEAM = np.float32(-1e-6)  # Faces overlap by this angle, or rounding would open cracks between them.

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
inlined = njit(fastmath=True, error_model="numpy", forceinline=True)

Vector = tuple[float, float, float]
f32: Any = np.float32  # A bare number would promote a whole expression to double precision.


@inlined
def dot(faces: Array, face: int, column: int, vector: Vector) -> float:
    return faces[face, column] * vector[0] + faces[face, column + 1] * vector[1] + faces[face, column + 2] * vector[2]


@inlined
def _store(faces: Array, face: int, column: int, R_world_cam: Array, vector: Vector, scale: float) -> None:
    x, y, z = vector
    for k in range(3):
        faces[face, column + k] = scale * (R_world_cam[0, k] * x + R_world_cam[1, k] * y + R_world_cam[2, k] * z)


@inlined
def _meets_cone(faces: Array, face: int, cone: Array) -> bool:
    """Whether the cone around a face overlaps another. Together they may span more than a half turn."""
    cosine, sine = faces[face, CONE + 3], faces[face, CONE + 4]
    return cosine + cone[3] <= 0 or dot(faces, face, CONE, (cone[0], cone[1], cone[2])) >= (
        cosine * cone[3] - sine * cone[4]
    )


@kernel
def face_camera(
    corners: Array,
    normals: Array,
    spheres: Array,
    charts: Array,
    paints: Array,
    sways: Array,
    time_s: float,
    R: Array,
    t: Array,
    cone: Array,
    faces: Array,
) -> int:
    """Fill rows of `faces` with those that a camera at (R, t) may see within `cone`, and count them."""
    count = 0
    for f in range(len(corners)):
        swing = math.sin(sways[f, 3] * time_s + sways[f, 4]) if sways[f, 3] else 0.0
        x, y, z = t[0] - swing * sways[f, 0], t[1] - swing * sways[f, 1], t[2] - swing * sways[f, 2]
        centre = (spheres[f, 0] - x, spheres[f, 1] - y, spheres[f, 2] - z)
        height_m = -dot(normals, f, 0, centre)
        if height_m < 1e-4:
            continue
        distance_m = math.sqrt(centre[0] ** 2 + centre[1] ** 2 + centre[2] ** 2)
        sine = spheres[f, 3] / distance_m
        _store(faces, count, CONE, R, centre, 1 / distance_m)
        faces[count, CONE + 3] = math.sqrt(1 - sine * sine) if sine < 1 else -1.0
        faces[count, CONE + 4] = sine
        if not _meets_cone(faces, count, cone):
            continue
        faces[count, NEAREST] = max(distance_m - spheres[f, 3], height_m)
        for i in range(4):
            j = (i + 1) % 4
            ax, ay, az = corners[f, i, 0] - x, corners[f, i, 1] - y, corners[f, i, 2] - z
            bx, by = corners[f, j, 0] - corners[f, i, 0], corners[f, j, 1] - corners[f, i, 1]
            bz = corners[f, j, 2] - corners[f, i, 2]
            edge = (by * az - bz * ay, bz * ax - bx * az, bx * ay - by * ax)
            _store(
                faces, count, EDGES + 3 * i, R, edge, 1 / math.sqrt(edge[0] ** 2 + edge[1] ** 2 + edge[2] ** 2 + 1e-30)
            )
        _store(faces, count, PLANE, R, (normals[f, 0], normals[f, 1], normals[f, 2]), -1 / height_m)
        for i in range(2):
            gx, gy, gz = charts[f, i, 0], charts[f, i, 1], charts[f, i, 2]
            _store(faces, count, CHART + 4 * i, R, (gx, gy, gz), 1.0)
            texel = gx * x + gy * y + gz * z + charts[f, i, 3]
            faces[count, CHART + 4 * i + 3] = texel - SIDE * math.floor(
                texel / SIDE
            )  # Single precision needs it small.
        for i in range(7):
            faces[count, PAINT + i] = paints[f, i]
        count += 1
    return count


@inlined
def touches(faces: Array, face: int, cone: Array) -> bool:
    """False only if no ray of a cone meets the face."""
    if not _meets_cone(faces, face, cone):
        return False
    axis, inside = (cone[0], cone[1], cone[2]), True
    for i in range(4):
        inside &= dot(faces, face, EDGES + 3 * i, axis) >= -cone[4]
    return inside or cone[3] <= 0


@inlined
def cover(faces: Array, face: int, rays: Array, nearness: Array, seen: Array) -> float:
    """Record a face in `seen` for those of `rays` [3, N] that meet it first, and return the least `nearness`."""
    a, b, c, d, e, f, g, h, i, j, k, m, px, py, pz = _edges_and_plane(faces, face)
    least = np.int32(0x7FFFFFFF)
    for n in range(len(seen)):
        x, y, z = rays[0, n], rays[1, n], rays[2, n]
        inside = min(a * x + b * y + c * z, d * x + e * y + f * z, g * x + h * y + i * z, j * x + k * y + m * z)
        near = px * x + py * y + pz * z
        hit = (inside >= _SEAM) & (near > nearness[n])
        near = near if hit else nearness[n]
        nearness[n], seen[n] = near, np.int32(face) if hit else seen[n]
        least = min(least, np.float32(near).view(np.int32))  # Positive floats sort as their bits do, and faster.
    return np.int32(least).view(f32)


@inlined
def _edges_and_plane(faces: Array, face: int) -> tuple[float, ...]:
    r = faces[face, EDGES:]
    return r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9], r[10], r[11], r[12], r[13], r[14]
