"""Between one rotation matrix [3, 3], its unit quaternion (x, y, z, w) and its rotation vector.

SciPy's conversions cost ten times as much for a single rotation, which would be a seventh of the tracker's time.
"""

from __future__ import annotations

import math

import numpy as np

from streamrig_ros.arrays import Array


def to_quaternion(R: Array) -> Array:
    (a, b, c), (d, e, f), (g, h, i) = R.tolist()
    multiples = (  # of the quaternion, by four times each of its components. The largest is the most precise.
        (1 + a - e - i, b + d, c + g, h - f),
        (b + d, 1 - a + e - i, f + h, c - g),
        (c + g, f + h, 1 - a - e + i, d - b),
        (h - f, c - g, d - b, 1 + a + e + i),
    )
    q = multiples[max(range(4), key=lambda k: multiples[k][k])]
    return np.array(q) / math.copysign(math.hypot(*q), q[3])


def from_quaternion(x: float, y: float, z: float, w: float) -> Array:
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
        ]
    )


def to_vector(R: Array) -> Array:
    q = to_quaternion(R)
    sine = math.hypot(*q[:3])
    return q[:3] * (2 * math.atan2(sine, q[3]) / sine if sine else 2.0)


def from_vector(w: Array) -> Array:
    angle = math.hypot(*w)
    x, y, z = (w * (np.sin(angle / 2) / angle if angle else 0.5)).tolist()
    return from_quaternion(x, y, z, float(np.cos(angle / 2)))
