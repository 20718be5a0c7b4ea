"""Compiled kernels that give a face's colour over a pixel's footprint, so that textures do not alias."""

from __future__ import annotations

import math

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.simulation.raster import CHART, PAINT, PLANE, Vector, dot, f32, inlined
from streamrig_ros.simulation.textures import LEVELS, SIDE

_MAX_TAPS = 4
_HAZE = (f32(214), f32(225), f32(238))
_HAZE_M = 3000.0


@inlined
def _bilinear(textures: Array, texture: int, level: int, u: float, v: float) -> float:
    side = SIDE >> level
    scale = f32(side) * f32(1 / SIDE)
    u, v = u * scale - f32(0.5), v * scale - f32(0.5)
    column, row = np.floor(u), np.floor(v)
    start = (SIDE * SIDE - side * side) * 4 // 3
    word = textures[np.uint64(texture), np.uint64(start + (int(row) & side - 1) * side + (int(column) & side - 1))]
    a, b, c, d = f32(word & 255), f32(word >> 8 & 255), f32(word >> 16 & 255), f32(word >> 24)
    upper, lower = a + (u - column) * (b - a), c + (u - column) * (d - c)
    return upper + (v - row) * (lower - upper)


@inlined
def shade(faces: Array, face: int, textures: Array, ray: Vector, right: Vector, down: Vector) -> Vector:
    """The colour of a face over the footprint of a pixel, whose ray changes by `right` and `down` across it."""
    if face < 0:
        return _HAZE
    range_m = f32(1) / max(dot(faces, face, PLANE, ray), f32(1e-6))
    u, v = dot(faces, face, CHART, ray) * range_m, dot(faces, face, CHART + 4, ray) * range_m
    tilt_x, tilt_y = dot(faces, face, PLANE, right), dot(faces, face, PLANE, down)
    ux, vx = dot(faces, face, CHART, right) - u * tilt_x, dot(faces, face, CHART + 4, right) - v * tilt_x
    uy, vy = dot(faces, face, CHART, down) - u * tilt_y, dot(faces, face, CHART + 4, down) - v * tilt_y
    area = abs(ux * vy - uy * vx)
    du, dv = (ux, vx) if ux * ux + vx * vx > uy * uy + vy * vy else (uy, vy)
    length = math.sqrt(du * du + dv * dv)

    # A slanted footprint is long and thin: several narrow samples along it keep the detail across it.
    width = max(area / length * range_m, length * range_m * f32(1 / _MAX_TAPS), f32(1))
    taps = max(int(length * range_m / width + f32(0.6)), 1)
    bits = f32(min(width, f32(0.99 * (1 << LEVELS - 1)))).view(np.int32)
    level, blend = (bits >> 23) - 127, f32(bits & 0x7FFFFF) * f32(2.0**-23)
    share = f32(1) / f32(taps)
    du, dv = du * range_m * share, dv * range_m * share
    u += faces[face, CHART + 3] - du * f32(0.5) * f32(taps - 1)
    v += faces[face, CHART + 7] - dv * f32(0.5) * f32(taps - 1)
    texture, grey = int(faces[face, PAINT + 6]), f32(0)
    for _ in range(taps):
        fine = _bilinear(textures, texture, level, u, v)
        grey += fine + blend * (_bilinear(textures, texture, level + 1, u, v) - fine)
        u, v = u + du, v + dv

    clear = f32(_HAZE_M) / (f32(_HAZE_M) + range_m)
    light = clear * grey * share * f32(1 / 255)
    dark, haze = clear - light, f32(1) - clear
    return (
        dark * faces[face, PAINT] + light * faces[face, PAINT + 3] + haze * _HAZE[0],
        dark * faces[face, PAINT + 1] + light * faces[face, PAINT + 4] + haze * _HAZE[1],
        dark * faces[face, PAINT + 2] + light * faces[face, PAINT + 5] + haze * _HAZE[2],
    )
