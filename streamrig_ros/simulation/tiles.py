"""The compiled loops over an image's tiles, which smooth the edges between faces.

numba renews its cache only when this file changes: touch it after a change to the code that it inlines.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.simulation.raster import CORNERS, TILE, cover, f32, gather, inlined, kernel, look
from streamrig_ros.simulation.shading import HAZE, PIXELS, WORK, shade

# Places in a pixel, no two in one row or column, so that an upright edge has as many shades.
_COUNT = 32
_SAMPLES = ((np.arange(_COUNT) * np.array([[1], [7]]) % _COUNT + 0.5) / _COUNT - 0.5).astype(f32)

SCRATCH = np.dtype(
    [
        ("shading", WORK),
        ("shares", f32, (CORNERS, PIXELS)),  # Of each pixel, for each face that the tile sees.
        ("rays", f32, (3, _COUNT)),
        ("nearness", f32, _COUNT),
        ("seen", np.int32, _COUNT),
        ("slots", np.int32, CORNERS),  # Which of the tile's faces each corner sees.
        *((name, np.int32, CORNERS) for name in ("faces", "first_rows", "last_rows")),
    ],
    align=True,
)


class Tiling(NamedTuple):
    """Neighbouring tiles form groups, which share one list of faces. A cone is an axis, a cosine and a sine."""

    groups: Array  # [G + 1]: each group's first tile.
    group_cones: Array  # [G, 5]
    origins: Array  # [T, 2]: top and left.
    cones: Array  # [T, 5]
    rays: Array  # [T, 3, CORNERS], in rows of TILE + 1.
    pixels: Array  # [T, 9, PIXELS]: the ray between four of those, and its change to the right and downwards.


@kernel
def measure(faces: Array, tiling: Tiling, nearness_image: Array) -> None:
    """One over the range of the first of `faces` along each ray, or 0."""
    candidates, nearness, seen = np.empty(len(faces), np.int32), np.empty(CORNERS, f32), np.empty(CORNERS, np.int32)
    for group in range(len(tiling.group_cones)):
        count = gather(faces, tiling.group_cones[group], candidates)
        for tile in range(tiling.groups[group], tiling.groups[group + 1]):
            look(faces, candidates[:count], tiling.cones[tile], tiling.rays[tile], nearness, seen)
            for n in range(PIXELS):
                i, j = divmod(n, TILE)
                nearness_image[tiling.origins[tile, 0] + i, tiling.origins[tile, 1] + j] = nearness[n + i]


@kernel
def draw(faces: Array, textures: Array, tiling: Tiling, weights: Array, scratch: Array, image: Array) -> None:
    """Add to `image` what the pixels between the rays see of `faces`, times each row's weight."""
    candidates, nearness, seen = np.empty(len(faces), np.int32), np.empty(CORNERS, f32), np.empty(CORNERS, np.int32)
    tile_work, work = scratch[0], scratch[0].shading
    for group in range(len(tiling.group_cones)):
        count = -1
        for tile in range(tiling.groups[group], tiling.groups[group + 1]):
            top, left = tiling.origins[tile, 0], tiling.origins[tile, 1]
            if not weights[top : top + TILE].any():
                continue
            if count < 0:
                count = gather(faces, tiling.group_cones[group], candidates)
            look(faces, candidates[:count], tiling.cones[tile], tiling.rays[tile], nearness, seen)
            _start_pixels(tiling.pixels[tile], work)
            for slot in range(_share_out(faces, seen, tile_work)):
                if tile_work.faces[slot] >= 0:
                    start, stop = TILE * (tile_work.first_rows[slot] - 1), TILE * (tile_work.last_rows[slot] + 1)
                    shade(faces, tile_work.faces[slot], textures, work, tile_work.shares[slot], start, stop)
            for i in range(TILE):
                weight, row = weights[top + i], image[top + i, left:]
                for j in range(TILE):
                    for k in range(3):
                        row[j, k] += weight * work.colour[k, i * TILE + j]


@inlined
def _start_pixels(pixels: Array, work: Any) -> None:
    for k in range(9):
        for n in range(PIXELS):
            work.rays[k, n] = pixels[k, n]
    for n in range(PIXELS):
        work.colour[0, n], work.colour[1, n], work.colour[2, n] = HAZE


@inlined
def _share_out(faces: Array, seen: Array, tile: Any) -> int:
    """Give each face that a corner sees a slot, with its rows and its share of each pixel. Returns how many."""
    count = slot = 0
    for i in range(TILE + 1):
        for corner in range(i * (TILE + 1), (i + 1) * (TILE + 1)):
            if count == 0 or seen[corner] != tile.faces[slot]:
                slot = 0
                while slot < count and tile.faces[slot] != seen[corner]:
                    slot += 1
                if slot == count:
                    tile.faces[slot], tile.first_rows[slot], count = seen[corner], i, count + 1
            tile.slots[corner], tile.last_rows[slot] = slot, i
    for slot in range(count):
        for n in range(PIXELS):
            tile.shares[slot, n] = count == 1
    for n in range(PIXELS if count > 1 else 0):
        corner = n + n // TILE
        a, b = tile.slots[corner], tile.slots[corner + 1]
        c, d = tile.slots[corner + TILE + 1], tile.slots[corner + TILE + 2]
        if a == b == c == d:
            tile.shares[np.uint32(a), n] = 1
        else:
            _share_edge(faces, tile, n, (a, b, c, d))
    return count


@inlined
def _share_edge(faces: Array, tile: Any, pixel: int, around: tuple[int, ...]) -> None:
    """Share a pixel between the faces at its corners, by how many of its samples each covers."""
    rays = tile.shading.rays
    for k in range(3):
        ray, right, down = rays[k, pixel], rays[k + 3, pixel], rays[k + 6, pixel]
        for n in range(_COUNT):
            tile.rays[k, n] = ray + _SAMPLES[0, n] * right + _SAMPLES[1, n] * down
    for n in range(_COUNT):
        tile.nearness[n], tile.seen[n] = 0, -1
    total = f32(1e-6)
    for slot in around:
        if not tile.shares[slot, pixel]:
            tile.shares[slot, pixel] = -1  # Drawn, and yet to be counted.
            if tile.faces[slot] >= 0:
                cover(faces, tile.faces[slot], tile.rays, tile.nearness, tile.seen)
    for slot in around:
        if tile.shares[slot, pixel] < 0:
            face, hits = tile.faces[slot], f32(0)
            for n in range(_COUNT):
                hits += f32(tile.seen[n] == face)
            tile.shares[slot, pixel], total = hits, total + hits
    # Samples that fell on a face too small to reach a corner are left out.
    a, b, c, d = around
    counts = tile.shares[a, pixel], tile.shares[b, pixel], tile.shares[c, pixel], tile.shares[d, pixel]
    for k in range(4):
        tile.shares[around[k], pixel] = counts[k] / total
