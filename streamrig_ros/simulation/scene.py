"""A scene is flat four-cornered faces, each painted with a pattern in two colours."""

from __future__ import annotations

import colorsys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from streamrig_ros.arrays import Array
from streamrig_ros.simulation.textures import PATTERNS, SIDE, VARIANTS, draw_textures

STILL = np.zeros(5)
WARM = (0.03, 0.13)  # The hues of wood, brick and stone.

_PALETTE = (0.02, 0.06, 0.1, 0.13, 0.45, 0.55, 0.6)


class Scene(NamedTuple):
    """Arrays with a row for each face, and the textures."""

    corners: Array  # [F, 4, 3], anticlockwise from outside. A triangle repeats its last corner.
    normals: Array  # [F, 3]
    spheres: Array  # [F, 4]: a centre and a radius that enclose the face.
    charts: Array  # [F, 2, 4]: from a homogeneous point to the texture's column and row.
    paints: Array  # [F, 7]: the lit RGB of the pattern's black and of its white, and the texture's index.
    sways: Array  # [F, 5]: the face is displaced by xyz * sin(rate * seconds + phase).
    textures: Array


@dataclass(frozen=True, eq=False)
class Paint:
    texture: int
    texel_m: float
    colours: Array  # [2, 3]
    offset: Array  # [2], in texels.
    angle_rad: float  # Of the pattern on a level face.


class SceneBuilder:
    """Collects faces. Points on the ground plan are complex numbers, x + iy."""

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self._parts: list[tuple[Array, Paint, Array]] = []

    def paint(
        self,
        pattern: str,
        texel_m: float,
        hues: tuple[float, float] | None = None,
        saturation: float = 0.45,
        values: tuple[float, float] = (0.15, 0.95),
    ) -> Paint:
        """A random paint of about that scale and colour. Equal `values` make it blank."""
        hue = self.rng.uniform(*hues) if hues else self.rng.choice(_PALETTE) + self.rng.uniform(-0.02, 0.02)
        shade = self.rng.uniform(0.85, 1.05)
        saturation *= self.rng.uniform(0.5, 1.2)
        dark, light = (np.array(colorsys.hsv_to_rgb(hue, saturation * (1.3 - 0.6 * v), shade * v)) for v in values)
        return Paint(
            list(PATTERNS).index(pattern) * VARIANTS + int(self.rng.integers(VARIANTS)),
            texel_m * self.rng.uniform(0.8, 1.25),
            255 * np.array([dark, light]),
            self.rng.uniform(0, SIDE, 2),
            self.rng.uniform(0, np.pi),
        )

    def faces(self, corners: ArrayLike, paint: Paint, sway: Array = STILL) -> None:
        self._parts.append((np.reshape(corners, (-1, 4, 3)), paint, sway))

    def solid(self, outline: Array, profile: list[tuple[float, float]], paint: Paint, sway: Array = STILL) -> None:
        """A convex anticlockwise `outline` with an even number of corners, swept upwards through (z, scale) pairs."""
        centre, count = outline.mean(), len(outline)
        heights, scales = np.array(profile).T[..., None]
        rings = lifted(centre + scales * (outline - centre), heights)
        following = rings[:, (np.arange(count) + 1) % count]
        self.faces(np.stack([rings[:-1], following[:-1], following[1:], rings[1:]], axis=2), paint, sway)
        fan = np.array([(0, i, i + 1, i + 2) for i in range(1, count - 2, 2)])
        self.faces([rings[-1, fan], rings[0, fan[:, ::-1]]], paint, sway)

    def build(self) -> Scene:
        counts = [len(corners) for corners, _, _ in self._parts]
        corners = np.concatenate([corners for corners, _, _ in self._parts])
        sways = np.repeat([sway for _, _, sway in self._parts], counts, axis=0)
        texture, texel_m, colours, offset, angle_rad = (
            np.repeat([getattr(paint, name) for _, paint, _ in self._parts], counts, axis=0)
            for name in ("texture", "texel_m", "colours", "offset", "angle_rad")
        )
        normals = _unit(np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]))
        centres = corners.mean(axis=1)
        radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1)

        # Level faces are painted as from above, so that a pattern runs on over the ground's triangles.
        level = np.abs(normals[:, 2:]) > 0.9
        across = _unit(np.where(level, lifted(np.exp(1j * angle_rad), 0), np.cross((0, 0, 1), normals)))
        down = np.cross(across, np.where(level, (0, 0, 1), normals))
        charts = np.dstack([np.stack([across, down], axis=1) / texel_m[:, None, None], offset])

        sun = _unit(lifted(np.exp(2j * np.pi * self.rng.random()), 1.0))
        light = np.where(level[:, 0], 1.0, 0.8 + 0.3 * normals @ sun)
        paints = np.column_stack([colours.reshape(-1, 6) * light[:, None], texture])
        return Scene(
            corners, normals, np.column_stack([centres, radii]), charts, paints, sways, draw_textures(self.rng)
        )


def lifted(points: ArrayLike, z: ArrayLike) -> Array:
    """Points of the ground plan [...] at heights `z`, as [..., 3]."""
    return np.stack(np.broadcast_arrays(np.real(points), np.imag(points), z), axis=-1)


def rectangle(centre: complex, direction: complex, length_m: float, width_m: float) -> Array:
    corners = np.array([1, -1, -1, 1]) * length_m + 1j * np.array([1, 1, -1, -1]) * width_m
    return centre + corners * direction / abs(direction) / 2


def polygon(centre: complex, radius_m: float, sides: int) -> Array:
    # Turning it by its position keeps polygons from lining up with each other.
    return centre + radius_m * np.exp(1j * (2 * np.pi * np.arange(sides) / sides + abs(centre)))


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
