"""Compiled code that colours a face over each pixel's footprint, so that textures do not alias.

Each step is its own loop over a tile's pixels, without branches, so that it compiles to vector instructions.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.simulation.raster import CHART, FARTHEST, PAINT, PLANE, TILE, dot, f32, inlined, vector
from streamrig_ros.simulation.textures import SIDE

PIXELS = TILE * TILE
# One record holds all that the loops share: the compiler then knows that their arrays do not overlap.
WORK = np.dtype(
    [("rays", f32, (9, PIXELS)), ("colour", f32, (3, PIXELS))]
    + [(name, f32, PIXELS) for name in ("u", "v", "du", "dv", "width", "length", "side", "blend", "x", "y")]
    + [("grey", f32, PIXELS), ("clear", f32, PIXELS), ("word", np.int32, PIXELS)],
    align=True,
)

HAZE = (f32(214), f32(225), f32(238))
_HAZE_M = 3000.0
_MAX_TAPS = 4
_TINY = f32(1e-12)


@inlined
def shade(faces: Array, face: int, textures: Array, work: Any, shares: Array, start: int, stop: int) -> None:
    """Blend a face into `work.colour`, which starts as haze, by its share of each pixel from `start` to `stop`."""
    pixels = range(np.uint64(max(start, 0)), np.uint64(min(stop, PIXELS)))  # A signed index would not vectorise.
    taps = _footprints(faces, face, work, shares, pixels)
    for n in pixels:
        # The texture's level is the exponent of the width in texels, and the mantissa blends in the next one.
        bits = f32(min(max(work.width[n], work.length[n] / f32(taps), f32(1)), f32(0.99 * SIDE))).view(np.int32)
        work.side[n] = np.int32((254 << 23) - (bits & 0x7F800000)).view(f32) * f32(SIDE)
        work.blend[n] = np.int32(bits & 0x7FFFFF | 127 << 23).view(f32) - f32(1)
        work.grey[n] = 0
    for sample in range(2 * taps):
        along = (f32(sample // 2) + f32(0.5)) / f32(taps) - f32(0.5)
        _add_sample(textures, int(faces[face, PAINT + 6]), work, along, f32(sample % 2), pixels)
    for k in range(3):
        dark, gain = faces[face, PAINT + k], (faces[face, PAINT + 3 + k] - faces[face, PAINT + k]) / f32(255 * taps)
        dark -= HAZE[k]
        for n in pixels:
            work.colour[k, n] += work.clear[n] * (dark + gain * work.grey[n])


@inlined
def _footprints(faces: Array, face: int, work: Any, shares: Array, pixels: range) -> int:
    """Where each pixel falls in the texture, and how many samples the longest and thinnest of them needs."""
    across, u0 = vector(faces, face, CHART), faces[face, CHART + 3]
    along, v0 = vector(faces, face, CHART + 4), faces[face, CHART + 7]
    plane, least, taps = vector(faces, face, PLANE), f32(1) / faces[face, FARTHEST], np.int32(1)
    for n in pixels:
        work.clear[n] = shares[n]
    for n in pixels:
        ray = work.rays[0, n], work.rays[1, n], work.rays[2, n]
        right = work.rays[3, n], work.rays[4, n], work.rays[5, n]
        down = work.rays[6, n], work.rays[7, n], work.rays[8, n]
        range_m = f32(1) / max(dot(plane, ray), least)
        u, v = dot(across, ray) * range_m, dot(along, ray) * range_m
        ux, vx = dot(across, right) - u * dot(plane, right), dot(along, right) - v * dot(plane, right)
        uy, vy = dot(across, down) - u * dot(plane, down), dot(along, down) - v * dot(plane, down)
        wide = ux * ux + vx * vx > uy * uy + vy * vy
        du, dv = ux if wide else uy, vx if wide else vy
        length = math.sqrt(du * du + dv * dv + _TINY)
        width = max(abs(ux * vy - uy * vx) / length * range_m, f32(1))
        work.u[n], work.v[n] = (u + u0) * f32(1 / SIDE), (v + v0) * f32(1 / SIDE)
        work.du[n], work.dv[n] = du * range_m * f32(1 / SIDE), dv * range_m * f32(1 / SIDE)
        work.width[n], work.length[n] = width, length * range_m
        needed = min(length * range_m / width + f32(0.5), f32(_MAX_TAPS)) * work.clear[n]
        taps = max(taps, np.int32(needed))
        work.clear[n] *= f32(_HAZE_M) / (f32(_HAZE_M) + range_m)
    return int(taps)


@inlined
def _add_sample(textures: Array, texture: int, work: Any, along: float, coarser: float, pixels: range) -> None:
    """One bilinear sample, `along` each footprint from its middle, from the pixel's level or the `coarser` one."""
    for n in pixels:
        side = work.side[n] * (f32(1) - f32(0.5) * coarser)
        x, y = (work.u[n] + along * work.du[n]) * side - f32(0.5), (work.v[n] + along * work.dv[n]) * side - f32(0.5)
        column, row, size = np.floor(x), np.floor(y), np.int32(side)
        work.x[n], work.y[n] = x - column, y - row
        level_start = np.int32((f32(SIDE * SIDE) - side * side) * f32(4 / 3) + f32(0.5))
        work.word[n] = level_start + (np.int32(row) & size - 1) * size + (np.int32(column) & size - 1)
    for n in pixels:
        work.word[n] = textures[np.uint64(texture), np.uint32(work.word[n])]
    for n in pixels:
        word = work.word[n]
        a, b, c, d = _byte(word, 0), _byte(word, 8), _byte(word, 16), _byte(word, 24)
        upper, lower = a + work.x[n] * (b - a), c + work.x[n] * (d - c)
        work.grey[n] += abs(work.blend[n] + coarser - f32(1)) * (upper + work.y[n] * (lower - upper))


@inlined
def _byte(word: int, shift: int) -> float:
    return f32(np.int32(word >> shift & 255))
