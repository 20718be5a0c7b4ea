"""Line charts as inline SVG."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamrig_ros.arrays import Array

COLOURS = "#2f6fde", "#e8710a", "#1a9c5b", "#c2379b", "#8a5cf0", "#0aa3b8", "#b58900", "#d93636"
TRUTH_COLOUR = "#8b929c"
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 14, 10, 40


class Line(NamedTuple):
    colour: str
    points: ArrayLike


def chart(lines: Sequence[Line], x_label: str, y_label: str, *, height: int = 240, is_map: bool = False) -> str:
    """A map has one scale for both axes, and a dot at each start. Any other chart starts at zero."""
    drawn = [(line.colour, points) for line in lines if (points := np.array(line.points, float).reshape(-1, 2)).size]
    if not drawn:
        return ""
    everything = np.concatenate([points for _, points in drawn])
    low, high, size = (
        everything.min(axis=0),
        everything.max(axis=0),
        np.array([520 - _LEFT - _RIGHT, height - _TOP - _BOTTOM]),
    )
    if is_map:
        half = size * max(float(((high - low) / size).max()), 1e-5) * 0.55
        low, high = (low + high) / 2 - half, (low + high) / 2 + half
    else:
        low[1], high = 0, np.maximum(high * (1, 1.08), (low[0] + 1e-3, 1e-3))

    def pixels(points: Array) -> Array:
        return (points - low) / (high - low) * size * (1, -1) + (_LEFT, height - _BOTTOM)

    parts = []
    for value in _ticks(low[0], high[0], 7):
        x = pixels(np.array([value, 0]))[0]
        parts.append(f'<path class="grid" d="M{x:.1f} {_TOP}v{size[1]}"/>')
        parts.append(f'<text x="{x:.1f}" y="{height - _BOTTOM + 15}" text-anchor="middle">{value:g}</text>')
    for value in _ticks(low[1], high[1], 7 * size[1] / size[0] if is_map else 5):
        y = pixels(np.array([0, value]))[1]
        parts.append(f'<path class="grid" d="M{_LEFT} {y:.1f}h{size[0]}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{value:g}</text>')
    for colour, points in drawn:
        places, width = pixels(points), 4 if is_map and colour == TRUTH_COLOUR else 1.6
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>')
        dots = places[: 1 if is_map else 12 * (len(places) <= 12)]
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}"/>' for x, y in dots]
    parts.append(f'<text x="{_LEFT + size[0] / 2}" y="{height - 6}" text-anchor="middle">{escape(x_label)}</text>')
    upright = f"translate(12 {_TOP + size[1] / 2}) rotate(-90)"
    parts.append(f'<text transform="{upright}" text-anchor="middle">{escape(y_label)}</text>')
    return f'<svg viewBox="0 0 520 {height}" role="img">{"".join(parts)}</svg>'


def _ticks(low: float, high: float, most: float) -> Array:
    rough = (high - low) / most
    step = next(step for factor in (1, 2, 5, 10) if (step := factor * 10 ** np.floor(np.log10(rough))) >= rough)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
