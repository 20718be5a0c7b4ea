"""Compiled code that finds which face each ray meets.

A face's edges span planes through the camera's centre, and a ray meets the face if it is inside all four. That test
knows nothing of the lens, and runs over a whole tile of rays in vector instructions.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import njit

from streamrig_ros.arrays import Array
from streamrig_ros.simulation.scene import Scene
from streamrig_ros.simulation.textures import SIDE

TILE = 16  # Pixels along a tile's side.
CORNERS = 320  # The (TILE + 1)^2 corners of its pixels, padded to whole vector registers.

# The columns of a face as one camera sees it. Vectors are in the optical frame.
CONE = 0  # Axis, cosine and sine of a cone around the face.
NEAREST, FARTHEST = 5, 6  # Bounds on its range.
EDGES = 7  # Four unit normals that point inwards.
PLANE = 19  # Its product with a unit ray is one over the range.
CHART = 22  # For the texture's column and then its row: the gradient, and the value at the camera.
PAINT = 30
COLUMNS = 37

Vector = tuple[float, float, float]
f32: Any = np.float32  # A bare number would promote a whole expression to double precision.
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
inlined = njit(fastmath=True, error_model="numpy", forceinline=True)

_SEAM = f32(-1e-6)  # Faces overlap by this angle, or rounding would open cracks between them.


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def vector(table: Array, row: int, column: int) -> Vector:
    return table[row, column], table[row, column + 1], table[row, column + 2]


@kernel
def face_camera(scene: Scene, time_s: float, T: Array, cone: Array, faces: Array) -> int:
    """Fill rows of `faces` with those that a camera at `T` [4, 4] may see within `cone`, and count them."""
    corners, normals, spheres, charts, paints, sways, _ = scene
    count = 0
    for f in range(len(corners)):
        swing = math.sin(sways[f, 3] * time_s + sways[f, 4]) if sways[f, 3] else 0.0
        x, y, z = T[0, 3] - swing * sways[f, 0], T[1, 3] - swing * sways[f, 1], T[2, 3] - swing * sways[f, 2]
        centre, normal = (spheres[f, 0] - x, spheres[f, 1] - y, spheres[f, 2] - z), vector(normals, f, 0)
        height_m = -dot(normal, centre)
        if height_m < 1e-4:
            continue
        distance_m, radius_m = math.sqrt(dot(centre, centre)), spheres[f, 3]
        sine = radius_m / distance_m
        _store(faces, count, CONE, T, centre, 1 / distance_m)
        faces[count, CONE + 3], faces[count, CONE + 4] = math.sqrt(1 - sine * sine) if sine < 1 else -1.0, sine
        if not _meets_cone(faces, count, cone):
            continue
        faces[count, NEAREST], faces[count, FARTHEST] = max(distance_m - radius_m, height_m), distance_m + radius_m
        for i in range(4):
            j = (i + 1) % 4
            ax, ay, az = corners[f, i, 0] - x, corners[f, i, 1] - y, corners[f, i, 2] - z
            bx, by = corners[f, j, 0] - corners[f, i, 0], corners[f, j, 1] - corners[f, i, 1]
            bz = corners[f, j, 2] - corners[f, i, 2]
            edge = by * az - bz * ay, bz * ax - bx * az, bx * ay - by * ax
            _store(faces, count, EDGES + 3 * i, T, edge, 1 / math.sqrt(dot(edge, edge) + 1e-30))
        _store(faces, count, PLANE, T, normal, -1 / height_m)
        for i in range(2):
            gradient = charts[f, i, 0], charts[f, i, 1], charts[f, i, 2]
            _store(faces, count, CHART + 4 * i, T, gradient, 1.0)
            texel = dot(gradient, (x, y, z)) + charts[f, i, 3]
            faces[count, CHART + 4 * i + 3] = texel - SIDE * math.floor(texel / SIDE)  # Small, for single precision.
        for i in range(7):
            faces[count, PAINT + i] = paints[f, i]
        count += 1
    return count


@inlined
def gather(faces: Array, cone: Array, candidates: Array) -> int:
    """List the faces that may show within a cone, and count them."""
    count = 0
    for face in range(len(faces)):
        candidates[count] = face
        count += _touches(faces, face, cone)
    return count


@inlined
def look(faces: Array, candidates: Array, cone: Array, rays: Array, nearness: Array, seen: Array) -> None:
    """The face that each of a tile's rays meets first, or -1. `candidates` are sorted nearest first."""
    for n in range(len(seen)):
        nearness[n], seen[n] = 0, -1
    least = f32(0)
    for face in candidates:
        if faces[face, NEAREST] * least > 1:  # This face and all later ones are hidden.
            break
        if _touches(faces, face, cone):
            least = cover(faces, face, rays, nearness, seen)


@inlined
def cover(faces: Array, face: int, rays: Array, nearness: Array, seen: Array) -> float:
    """Record a face in `seen` for those of `rays` [3, N] that meet it first, and return the least `nearness`."""
    a, b, c = vector(faces, face, EDGES), vector(faces, face, EDGES + 3), vector(faces, face, EDGES + 6)
    d, plane = vector(faces, face, EDGES + 9), vector(faces, face, PLANE)
    least = np.int32(0x7FFFFFFF)
    for n in range(len(seen)):
        ray = rays[0, n], rays[1, n], rays[2, n]
        near = dot(plane, ray)
        hit = (min(dot(a, ray), dot(b, ray), dot(c, ray), dot(d, ray)) >= _SEAM) & (near > nearness[n])
        near = near if hit else nearness[n]
        nearness[n], seen[n] = near, np.int32(face) if hit else seen[n]
        least = min(least, f32(near).view(np.int32))  # Positive floats sort as their bits do, and faster.
    return np.int32(least).view(f32)


@inlined
def _store(faces: Array, face: int, column: int, T_world_cam: Array, world: Vector, scale: float) -> None:
    for k in range(3):
        faces[face, column + k] = scale * dot((T_world_cam[0, k], T_world_cam[1, k], T_world_cam[2, k]), world)


@inlined
def _meets_cone(faces: Array, face: int, cone: Array) -> bool:
    """Whether the cone around a face overlaps another. Together they may span more than a half turn."""
    cosine, sine = faces[face, CONE + 3], faces[face, CONE + 4]
    between = dot(vector(faces, face, CONE), (cone[0], cone[1], cone[2]))
    return (cosine + cone[3] <= 0) | (between >= cosine * cone[3] - sine * cone[4])


@inlined
def _touches(faces: Array, face: int, cone: Array) -> bool:
    """False only if no ray of a cone meets the face."""
    if not _meets_cone(faces, face, cone):
        return False
    axis, inside = (cone[0], cone[1], cone[2]), True
    for i in range(4):
        inside &= dot(vector(faces, face, EDGES + 3 * i), axis) >= -cone[4]
    return inside or cone[3] <= 0
