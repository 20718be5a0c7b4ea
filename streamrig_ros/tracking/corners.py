"""Choosing new features."""

from __future__ import annotations

import cv2
import numpy as np
from numba import f8, i8, u1

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.kernels import kernel
from streamrig_ros.tracking.views import Picture

# Shi and Tomasi's score, in OpenCV's units, of a corner of about five grey levels. The second score is that of the
# faintest corner that can be followed through noise of one grey level, and grows with the noise's variance.
_MIN_SCORE, _NOISY_SCORE = 4e-5, 4e-5
# Corners lie at least this share of a regular grid's spacing apart, which spreads them and still leaves a choice.
_SPACING_SHARE = 0.7
_MIN_SPACING_PX = 8


def detect(picture: Picture, taken: Array, budget: int) -> Array:
    """The best corners [N, 2] that keep clear of the pixels `taken` and, with those, number at most `budget`."""
    # At half size, the search costs a quarter, and prefers texture that survives blur and a change of scale.
    scores = cv2.cornerMinEigenVal(picture.greys[1], 3)
    free = picture.optics.usable[::2, ::2].copy()
    least = max(_MIN_SCORE, _NOISY_SCORE * _noise(picture.greys[0]) ** 2)
    rows, columns = np.nonzero((scores >= cv2.dilate(scores, np.ones((3, 3)))) & (scores > least))
    order = np.argsort(-scores[rows, columns], kind="stable")
    candidates = np.concatenate([taken / 2, np.stack([columns[order], rows[order]], axis=1)])
    spacing_px = max(_SPACING_SHARE * np.sqrt(4 * np.count_nonzero(free) / budget), _MIN_SPACING_PX)
    chosen = _spread(candidates, len(taken), free, spacing_px / 2)
    return 2 * candidates[chosen][len(taken) : max(budget, len(taken))]


def _noise(grey: Array) -> float:
    """The sensor's noise in grey levels, from the flatter half of the image."""
    a, b, c, d = (grey[row : row - 2 : 8, col : col - 2 : 8].astype(np.float32) for row in (0, 1) for col in (0, 1))
    twists = np.abs(a - b - c + d)  # Of noise alone, the lower half of these has a mean of 0.65 sigma.
    return float(np.sort(twists, axis=None)[: twists.size // 2 + 1].mean() / 0.65) if twists.size else 0.0


@kernel(f8[:, :], i8, u1[:, ::1], f8)
def _spread(candidates: Array, certain: int, free: Array, radius: float) -> Array:
    """Choose the first `certain` candidates, and then each that is not within `radius` of an earlier choice."""
    chosen = np.empty(len(candidates), np.bool_)
    for n in range(len(candidates)):
        x, y = candidates[n, 0], candidates[n, 1]
        chosen[n] = n < certain or free[int(y), int(x)] > 0
        if chosen[n]:
            for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, free.shape[0])):
                for col in range(max(int(x - radius), 0), min(int(x + radius) + 1, free.shape[1])):
                    if (col - x) ** 2 + (row - y) ** 2 < radius**2:
                        free[row, col] = 0
    return chosen
