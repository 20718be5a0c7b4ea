"""Lens models: from rays to pixels and back.

Every model is a radius as a function of the angle from the optical axis, followed by OpenCV's distortion. One table
inverts them all. Pixel centres have integer coordinates. What a lens cannot see or explain is NaN.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamrig_ros.arrays import Array

MAX_IMAGE_SIDE = 12288


def _pinhole(angle: Array) -> Array:
    return np.tan(angle)


def _equidistant(angle: Array, k1: float, k2: float, k3: float, k4: float) -> Array:
    a2 = angle * angle
    return angle * (1 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4))))


def _omni(angle: Array, xi: float) -> Array:
    return np.sin(angle) / (np.cos(angle) + xi)


def _double_sphere(angle: Array, xi: float, alpha: float) -> Array:
    r, z = np.sin(angle), np.cos(angle) + xi
    return r / (alpha * np.hypot(r, z) + (1 - alpha) * z)


def _extended_unified(angle: Array, alpha: float, beta: float) -> Array:
    r, z = np.sin(angle), np.cos(angle)
    return r / (alpha * np.sqrt(beta * r * r + z * z) + (1 - alpha) * z)


def _fov(angle: Array, w: float) -> Array:
    return np.arctan2(2 * np.tan(w / 2) * np.sin(angle), np.cos(angle)) / w if w else np.tan(angle)


# Each model's radius, and how many parameters it has.
MODELS: dict[str, tuple[Callable[..., Array], int]] = {
    "pinhole": (_pinhole, 0),
    "equidistant": (_equidistant, 4),
    "omni": (_omni, 1),
    "double_sphere": (_double_sphere, 2),
    "extended_unified": (_extended_unified, 2),
    "fov": (_fov, 1),
}


@dataclass(frozen=True)
class Lens:
    """A camera's intrinsics. Raises ValueError for values that describe no camera.

    `parameters` are those of `model`, in Kalibr's order. `distortion` is in OpenCV's order, and may stop early:
    k1 k2 p1 p2 k3 k4 k5 k6 s1 s2 s3 s4. A `guessed` lens only stands in for a calibration that was not given.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "pinhole"
    parameters: tuple[float, ...] = ()
    distortion: tuple[float, ...] = ()
    guessed: bool = False

    def __post_init__(self) -> None:
        if not np.isfinite([self.fx, self.fy, self.cx, self.cy, *self.parameters, *self.distortion]).all():
            raise ValueError("its intrinsics are not all finite")
        if min(self.fx, self.fy) <= 0:
            raise ValueError("its focal lengths must be positive")
        if not (0 < self.width <= MAX_IMAGE_SIDE and 0 < self.height <= MAX_IMAGE_SIDE):
            raise ValueError(f"its size is {self.width}x{self.height}, and each side must be 1 to {MAX_IMAGE_SIDE}")
        if len(self.parameters) != (count := MODELS[self.model][1]):
            raise ValueError(f"the {self.model} model takes {count} coefficients, not {len(self.parameters)}")
        if any(self.distortion[12:]):
            raise ValueError("a tilted sensor (distortion coefficients 13 and 14) is not supported")

    @property
    def undistorted(self) -> bool:
        return self.model == "pinhole" and not any(self.distortion)

    def project(self, points: Array) -> Array:
        """Points or rays [..., 3] in the optical frame, to pixels [..., 2], which may lie outside the image."""
        x, y, z = points[..., 0], points[..., 1], points[..., 2]
        off_axis = np.hypot(x, y)
        angle = np.arctan2(off_axis, z)
        # Past the widest angle a polynomial folds back, and would put what is behind the camera into its image.
        radius = self._radius(np.where(angle <= self._table[0][-1], angle, np.nan))
        scale = radius / np.maximum(off_axis, 1e-300)
        x, y = x * scale, y * scale
        if any(self.distortion):
            gain, (dx, dy) = self._radial_gain(radius), self._asymmetry(x, y)
            x, y = x * gain + dx, y * gain + dy
        return np.stack([self.fx * x + self.cx, self.fy * y + self.cy], axis=-1)

    def unproject(self, pixels: Array) -> Array:
        """Pixels [..., 2] to unit rays [..., 3] in the optical frame."""
        u, v = (pixels[..., 0] - self.cx) / self.fx, (pixels[..., 1] - self.cy) / self.fy
        if self.undistorted:
            return np.stack([u, v, np.ones_like(u)], axis=-1) / np.sqrt(u * u + v * v + 1)[..., None]
        angles, radii = self._table
        x, y = u, v
        for _ in range(20):  # The asymmetric terms are small, so subtracting them converges in a few rounds.
            distorted = np.maximum(np.hypot(x, y), 1e-300)
            angle = np.interp(distorted, radii, angles)
            scale = self._radius(angle) / distorted
            dx, dy = self._asymmetry(x * scale, y * scale)
            unsettled = np.abs(u - dx - x) + np.abs(v - dy - y) > 1e-7
            if not unsettled.any():
                break
            x, y = np.where(unsettled, u - dx, x), np.where(unsettled, v - dy, y)
        angle = np.where(unsettled | (distorted > radii[-1]), np.nan, angle)
        scale = np.sin(angle) / distorted
        return np.stack([x * scale, y * scale, np.cos(angle)], axis=-1)

    def contains(self, pixels: Array, margin_px: float = 0.0) -> Array:
        """Whether pixels [..., 2] lie in the image, at least `margin_px` inside its edge."""
        u, v, low = pixels[..., 0], pixels[..., 1], margin_px - 0.5
        return (u >= low) & (v >= low) & (u <= self.width - 1 - low) & (v <= self.height - 1 - low)

    def pixel_grid(self, step: int = 1) -> Array:
        """The (column, row) of every `step`-th pixel, [rows, columns, 2]."""
        return np.stack(np.meshgrid(np.arange(0.0, self.width, step), np.arange(0.0, self.height, step)), axis=-1)

    def resized(self, width: int, height: int) -> Lens:
        """The lens of the same view, sampled with another number of pixels."""
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return replace(self, width=width, height=height, fx=self.fx * sx, fy=self.fy * sy, cx=cx, cy=cy)

    def _radius(self, angle: Array) -> Array:
        return MODELS[self.model][0](angle, *self.parameters)

    def _radial_gain(self, radius: Array) -> Array:
        k1, k2, _, _, k3, k4, k5, k6 = (*self.distortion, *[0.0] * 8)[:8]
        r2 = radius * radius
        return (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))

    def _asymmetry(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The tangential and thin-prism terms."""
        _, _, p1, p2, _, _, _, _, s1, s2, s3, s4 = (*self.distortion, *[0.0] * 12)[:12]
        r2, xy = x * x + y * y, 2 * x * y
        dx = p1 * xy + 2 * p2 * x * x + r2 * (p2 + s1 + s2 * r2)
        dy = p2 * xy + 2 * p1 * y * y + r2 * (p1 + s3 + s4 * r2)
        return dx, dy

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Angles from the axis and their distorted radii, for as long as the radius grows."""
        angles = np.linspace(0, np.pi - 1e-3, 8192)
        with np.errstate(all="ignore"):
            radius = self._radius(angles)
            radii = radius * self._radial_gain(radius)
            grows = (np.diff(radii) > 0) & (np.diff(radius) > 0)
        end = 1 + int(np.argmin(np.append(grows, False)))
        return angles[:end], radii[:end]
