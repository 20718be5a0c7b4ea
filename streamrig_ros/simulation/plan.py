"""The ground plan: a crooked grid of ways over rolling ground. Walks keep to the ways, and everything else off them."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from streamrig_ros.arrays import Array
from streamrig_ros.simulation.scene import Paint, SceneBuilder, lifted

_MARGIN = 2  # Rows of nodes around the ways, which shape the scenery beyond them.


class Waves:
    """A smooth random function of time, distance or complex position, with a root mean square of `size`."""

    def __init__(self, rng: Generator, size: float, wavelength: float) -> None:
        self._amplitude = size / np.sqrt(2)
        self._numbers = 2 * np.pi / wavelength * rng.uniform(0.5, 2, 4) * np.exp(2j * np.pi * rng.random(4))
        self._phases = rng.uniform(0, 2 * np.pi, 4)

    def __call__(self, x: ArrayLike) -> Array:
        return self._amplitude * np.sin(np.multiply.outer(x, self._numbers).real + self._phases).sum(axis=-1)


class Plan:
    """Nodes (a, b) from 0 to `size` - 1, each joined to its neighbours by a straight way. Points are complex.

    Nothing stands within `clear_m` of a way. A walk on foot strays up to `stray_m` from it.
    """

    def __init__(self, rng: Generator, size: int, pitch_m: float, clear_m: float, stray_m: float) -> None:
        self.size, self.pitch_m, self.clear_m, self.stray_m = size, pitch_m, clear_m, stray_m
        count = size + 2 * _MARGIN
        a, b = np.cumsum(rng.uniform(0.85, 1.15, (2, count)), axis=1) - (count + 1) / 2
        jitter = rng.uniform(-0.13, 0.13, (count, count, 2)) @ np.array([1, 1j])
        self._nodes = (a[:, None] + 1j * b + jitter) * pitch_m * np.exp(2j * np.pi * rng.random())
        self.height_m = Waves(rng, 0.03 * pitch_m, 5 * pitch_m)
        inner = self._nodes[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        self.ways = np.concatenate([np.stack([n[:-1], n[1:]], axis=-1).reshape(-1, 2) for n in (inner, inner.T)])

    def point(self, a: float, b: float) -> complex:
        """Between the nodes, for fractional coordinates."""
        (i, s), (j, t) = divmod(a + _MARGIN, 1), divmod(b + _MARGIN, 1)
        return complex((1 - s, s) @ self._nodes[int(i) : int(i) + 2, int(j) : int(j) + 2] @ (1 - t, t))

    def is_clear(self, outline: Array, margin_m: float = 0.0) -> bool:
        """Whether a polygon keeps off the ways, by `margin_m` more than it must."""
        following = np.roll(outline, -1)
        steps = np.linspace(0, 1, 2 + int(2 * np.abs(following - outline).max() / self.clear_m))[:, None]
        points = (outline + steps * (following - outline)).reshape(-1, 1)
        start, span = self.ways[:, 0], self.ways[:, 1] - self.ways[:, 0]
        along = np.clip(((points - start) / span).real, 0, 1)
        return bool(np.abs(points - start - along * span).min() > self.clear_m + margin_m)

    def sway(self, rng: Generator, centre: complex, reach: complex, speed_mps: float) -> Array:
        """The motion of something that goes to and fro over the ground, as far as `reach` to each side."""
        rise_m = (self.height_m(centre + reach) - self.height_m(centre - reach)) / 2
        return np.array([reach.real, reach.imag, rise_m, speed_mps / abs(reach), rng.uniform(0, 2 * np.pi)])

    def cover(
        self, builder: SceneBuilder, cuts: Array, paint: Callable[[float, float], Paint], above_m: float = 0.0
    ) -> None:
        """Lay ground between the grid lines `cuts`, or a ceiling `above_m` it, with a paint for each cell's middle."""
        points = np.array([[self.point(a, b) for b in cuts] for a in cuts])
        mesh = lifted(points, self.height_m(points) + above_m)
        triangles = np.array([(0, 3, 1, 1), (0, 2, 3, 3)] if above_m else [(0, 1, 3, 3), (0, 3, 2, 2)])
        for (i, a), (j, b) in product(enumerate(pairwise(cuts)), repeat=2):
            cell = mesh[(i, i + 1, i, i + 1), (j, j, j + 1, j + 1)]
            builder.faces(cell[triangles], paint(sum(a) / 2, sum(b) / 2))
