"""The compiled loop over an image's tiles, which smooths the edges between faces."""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.simulation.raster import NEAREST, PLANE, Vector, cover, dot, f32, inlined, kernel, touches
from streamrig_ros.simulation.shading import shade

TILE = 16  # Pixels along a tile's side.
CORNERS = 320  # The (TILE + 1)^2 corners of its pixels, padded to whole vector registers.

# Places in a pixel, no two in one row or column, so that an upright edge has as many shades.
_COUNT = 32
_SAMPLES = ((np.arange(_COUNT) * np.array([[1], [7]]) % _COUNT + 0.5) / _COUNT - 0.5).astype(f32)


@inlined
def _pixel(rays: Array, corner: int) -> tuple[Vector, Vector, Vector]:
    """A pixel's central ray, and its change to the right and downwards, from its four corners."""
    x, y, z = _axis(rays, 0, corner), _axis(rays, 1, corner), _axis(rays, 2, corner)
    return (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2])


@inlined
def _axis(rays: Array, k: int, corner: int) -> Vector:
    a, b, c, d = rays[k, corner], rays[k, corner + 1], rays[k, corner + TILE + 1], rays[k, corner + TILE + 2]
    return f32(0.25) * (a + b + c + d), f32(0.5) * (b - a + d - c), f32(0.5) * (c - a + d - b)


@inlined
def _moved(ray: Vector, right: Vector, down: Vector, x: float, y: float) -> Vector:
    return ray[0] + x * right[0] + y * down[0], ray[1] + x * right[1] + y * down[1], ray[2] + x * right[2] + y * down[2]


@kernel
def draw(
    faces: Array,
    textures: Array,
    groups: Array,
    group_cones: Array,
    origins: Array,
    cones: Array,
    rays: Array,
    weights: Array,
    image: Array,
    ranges_m: Array,
) -> None:
    """Add to `image` what the tiles see of `faces`, sorted nearest first, times each row's weight.

    `groups` holds the first tile of each group of neighbours, which share one list of faces, and then the count.
    `ranges_m` is filled unless it is empty.
    """
    candidates = np.empty(len(faces), np.int32)
    nearness, seen = np.empty(CORNERS, f32), np.empty(CORNERS, np.int32)
    fine_rays, fine_nearness, fine_seen = np.empty((3, _COUNT), f32), np.empty(_COUNT, f32), np.empty(_COUNT, np.int32)
    for group in range(len(group_cones)):
        count = -1
        for tile in range(groups[group], groups[group + 1]):
            top, left = origins[tile, 0], origins[tile, 1]
            if _total(weights, top) == 0:
                continue
            if count < 0:
                count = _gather(faces, group_cones[group], candidates)
            _look(faces, candidates[:count], cones[tile], rays[tile], nearness, seen)
            _paint(
                faces,
                textures,
                rays[tile],
                seen,
                fine_rays,
                fine_nearness,
                fine_seen,
                weights,
                top,
                left,
                image,
                ranges_m,
            )


@inlined
def _total(weights: Array, top: int) -> float:
    total = f32(0)
    for row in range(top, top + TILE):
        total += weights[row]
    return total


@inlined
def _gather(faces: Array, cone: Array, candidates: Array) -> int:
    count = 0
    for face in range(len(faces)):
        candidates[count] = face
        count += touches(faces, face, cone)
    return count


@inlined
def _look(faces: Array, candidates: Array, cone: Array, rays: Array, nearness: Array, seen: Array) -> None:
    for n in range(len(seen)):
        nearness[n], seen[n] = 0, -1
    least = f32(0)
    for face in candidates:
        if faces[face, NEAREST] * least > 1:  # This face and all later ones are hidden.
            break
        if touches(faces, face, cone):
            least = cover(faces, face, rays, nearness, seen)


@inlined
def _paint(
    faces: Array,
    textures: Array,
    rays: Array,
    seen: Array,
    fine_rays: Array,
    fine_nearness: Array,
    fine_seen: Array,
    weights: Array,
    top: int,
    left: int,
    image: Array,
    ranges_m: Array,
) -> None:
    for i in range(TILE):
        row = np.uint64(top + i)
        for j in range(TILE if weights[row] else 0):
            corner, column = i * (TILE + 1) + j, np.uint64(left + j)
            ray, right, down = _pixel(rays, corner)
            around = seen[corner], seen[corner + 1], seen[corner + TILE + 1], seen[corner + TILE + 2]
            if around[0] == around[1] == around[2] == around[3]:
                front = around[0]
                red, green, blue = shade(faces, front, textures, ray, right, down)
            else:
                red, green, blue, front = _edge(
                    faces, textures, around, ray, right, down, fine_rays, fine_nearness, fine_seen
                )
            image[row, column, 0] += weights[row] * red
            image[row, column, 1] += weights[row] * green
            image[row, column, 2] += weights[row] * blue
            if len(ranges_m):
                near = dot(faces, front, PLANE, ray) if front >= 0 else f32(0)
                ranges_m[row, column] = np.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2) / near if near > 0 else 0


@inlined
def _edge(
    faces: Array,
    textures: Array,
    around: tuple[int, ...],
    ray: Vector,
    right: Vector,
    down: Vector,
    rays: Array,
    nearness: Array,
    seen: Array,
) -> tuple[float, float, float, int]:
    """The faces `around` a pixel, mixed by the share of it that each covers, and the one that covers most."""
    for n in range(len(seen)):
        rays[0, n], rays[1, n], rays[2, n] = _moved(ray, right, down, _SAMPLES[0, n], _SAMPLES[1, n])
        nearness[n], seen[n] = 0, -1
    a, b, c, d = around
    distinct = (
        a + 0,
        (b if b != a else -2),
        (c if c != a and c != b else -2),
        (d if d != a and d != b and d != c else -2),
    )
    for face in distinct:
        if face >= 0:
            cover(faces, face, rays, nearness, seen)
    red = green = blue = total = most = f32(0)
    front = a
    for face in distinct:
        if face < -1:
            continue
        count = x = y = f32(0)
        for n in range(len(seen)):
            hit = f32(seen[n] == face)
            count, x, y = count + hit, x + hit * _SAMPLES[0, n], y + hit * _SAMPLES[1, n]
        if count:
            r, g, bl = shade(faces, face, textures, _moved(ray, right, down, x / count, y / count), right, down)
            red, green, blue, total = red + count * r, green + count * g, blue + count * bl, total + count
            if count > most:
                front, most = face, count
    total = max(total, f32(1))
    return red / total, green / total, blue / total, front
