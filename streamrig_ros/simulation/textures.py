"""Procedural grey patterns, and the pyramid from which the renderer filters them."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from scipy import fft

from streamrig_ros.arrays import Array

LEVELS = 10
SIDE = 1 << (LEVELS - 1)
VARIANTS = 2


def _noise(rng: Generator, falloff: float) -> Array:
    """Seamless, with unit deviation. With a `falloff` of 1 it has as much detail at every scale."""
    frequency = np.hypot(fft.fftfreq(SIDE)[:, None], fft.rfftfreq(SIDE)).astype(np.float32)
    gain = np.maximum(frequency, np.float32(3 / SIDE)) ** -falloff
    noise = fft.irfft2(fft.rfft2(rng.standard_normal((SIDE, SIDE), np.float32)) * gain)
    return (noise - noise.mean()) / noise.std()


def _shapes(rng: Generator, count: int, smallest: float, largest: float, sides: tuple[int, ...]) -> Array:
    """Polygons strewn over each other, with the sizes of natural images: each octave covers the same area."""
    canvas = np.full((SIDE, SIDE), 128, np.uint8)
    radii = np.sort(rng.uniform(largest**-2, smallest**-2, count) ** -0.5)[::-1]
    for radius, (x, y, turn, stretch, grey), n in zip(
        radii, rng.random((count, 5)), rng.choice(sides, count), strict=True
    ):
        outline = np.exp(2j * np.pi * (np.arange(n) + 0.5) / n)
        outline = (outline.real + 1j * (0.4 + stretch) * outline.imag) * radius * np.exp(2j * np.pi * turn)
        points = (outline + SIDE * (x + 1j * y)).view(float).reshape(-1, 2)
        cv2.fillConvexPoly(canvas, points.astype(np.int32), (255 * grey,))
    return canvas / 255


def _courses(rng: Generator, height: int, widths: tuple[int, int], joint: int) -> Array:
    """Rows of blocks, each with its own length and shade, between dark joints."""
    canvas = np.zeros((SIDE, SIDE))
    for top in range(0, SIDE, height):
        lengths = rng.integers(*widths, SIDE // widths[0])
        row = np.repeat(rng.uniform(0.3, 1, len(lengths)), lengths)
        row[np.cumsum(lengths)[:, None] - 1 - np.arange(joint)] = 0.05
        canvas[top + joint : top + height] = np.roll(row[:SIDE], rng.integers(SIDE))
    return canvas + 0.08 * _noise(rng, 0.9)


def _windows(rng: Generator) -> Array:
    canvas = 0.72 + 0.12 * _courses(rng, 8, (12, 28), 1) + 0.04 * _noise(rng, 1.2)
    pitch, width, height = 64, int(rng.integers(26, 44)), int(rng.integers(44, 68))
    for top in range(24, SIDE, 128):
        canvas[top + 88 : top + 92] = 0.55
        for left in range(8, SIDE, pitch):
            canvas[top - 3 : top + height + 4, left - 3 : left + width + 3] = 1.0
            pane = canvas[top : top + height, left : left + width]
            pane[:] = rng.uniform(0, 0.25)
            pane[: rng.integers(height * 2 // 3)] = rng.uniform(0.1, 0.6)  # Blinds tell one window from the next.
            pane[:, width // 2 - 1 : width // 2 + 1] = 0.9
    return canvas


def _shelves(rng: Generator) -> Array:
    canvas = _courses(rng, 32, (4, 22), 1)
    for top in range(0, SIDE, 32):
        gap = np.repeat(rng.integers(4, 18, SIDE // 16), 16)
        canvas[top : top + 32] *= np.arange(32)[:, None] > gap
        canvas[top : top + 3] = 0.9
    return canvas


PATTERNS: dict[str, Callable[[Generator], Array]] = {
    "plaster": lambda rng: 0.55 + 0.17 * _noise(rng, 1.1),
    "gravel": lambda rng: 0.2 + 0.6 * _shapes(rng, 1500, 2.5, 30, (5, 6)) + 0.13 * _noise(rng, 0.9),
    "mural": lambda rng: _shapes(rng, 900, 8, 120, (3, 4, 4, 16)) + 0.04 * _noise(rng, 1),
    "bricks": lambda rng: _courses(rng, 16, (24, 48), 2),
    "slabs": lambda rng: _courses(rng, 32, (32, 96), 1),
    "windows": _windows,
    "shelves": _shelves,
    "clouds": lambda rng: 0.45 * _noise(rng, 1.6),
}


def draw_textures(rng: Generator) -> Array:
    """uint32 [patterns * VARIANTS, texels]: each texture's levels, finest first, in rows.

    A word holds a texel and its three neighbours to the right and below, so a bilinear sample is one load.
    """
    return np.array([_pyramid(draw(rng)) for draw in PATTERNS.values() for _ in range(VARIANTS)])


def _pyramid(pattern: Array) -> Array:
    levels, level = [], np.clip(pattern, 0, 1).astype(np.float32)
    for _ in range(LEVELS):
        grey = np.rint(255 * level).astype(np.uint32)
        pair = grey | np.roll(grey, -1, axis=1) << 8
        levels.append((pair | np.roll(pair, -1, axis=0) << 16).ravel())
        for _ in range(2):  # Halve each axis with the weights 1 3 3 1, since a plain mean of two would alias.
            level = (3 * (level + np.roll(level, -1, 0)) + np.roll(level, 1, 0) + np.roll(level, -2, 0))[::2].T / 8
    return np.concatenate(levels)
