"""Measures the network's unit, by comparing its depths with those that a second camera gives."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.gct.sighting import Sighting
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.rig import Camera

_MIN_OVERLAP = 0.25  # of the network's view: cameras whose edges merely meet are no pair
_MIN_FACING = 0.5  # the cosine of the widest angle from the rectified axis
_MAX_SIDE_PX, _DISPARITIES_PX, _BLOCK_PX = 640, 64, 11
_STEP_PX = 4
_MIN_POINTS, _MIN_MATCHED = 50, 0.1
# Wrong calibrations and wrong weights give a ratio too. The depths must agree in shape, unless both are flat.
_MIN_CORRELATION, _FLAT_SPREAD = 0.6, 0.08
# Depth errors are alike over whole surfaces, so an image holds only about this many independent ones.
_INDEPENDENT = 10


@dataclass(frozen=True)
class Reading:
    """`sigma` is this reading's own relative error. `parallax_rad` is that of the points that it rests on."""

    metres_per_unit: float
    sigma: float
    parallax_rad: float


class StereoPair:
    """cam0 and a partner of any lens and attitude, rectified about the middle of what they both see."""

    def __init__(self, lenses: tuple[Lens, Lens], partner: Camera, R_cam0_rect: Array, rays: Array) -> None:
        self.baseline_m, self._R_cam0_rect = partner.T_cam0_cam.distance_m, R_cam0_rect
        plane = rays[:, :2] / rays[:, 2:]
        low, span = plane.min(axis=0), np.ptp(plane, axis=0)
        focal = min(lenses[0].fx, _MAX_SIDE_PX / span.max())
        # The matcher says nothing about the first columns.
        width, height = int(focal * span[0]) + _DISPARITIES_PX + 2 * _BLOCK_PX, int(focal * span[1]) + 2 * _BLOCK_PX
        self._lens = Lens(width, height, focal, focal, _DISPARITIES_PX - focal * low[0], -focal * low[1])
        in_cam0 = self._lens.unproject(self._lens.pixel_grid()) @ R_cam0_rect.T
        sources = lenses[0].project(in_cam0), lenses[1].project(in_cam0 @ partner.T_cam0_cam.R)
        self._seen = [lens.contains(pixels, _BLOCK_PX / 2) for lens, pixels in zip(lenses, sources, strict=True)]
        self._maps = [np.nan_to_num(pixels).clip(-9, 32000).astype(np.float32) for pixels in sources]
        self._blur_px = 0.4 * np.sqrt((lenses[0].fx / focal) ** 2 - 1)  # against aliasing
        self._matcher = cv2.StereoBM.create(_DISPARITIES_PX, _BLOCK_PX)

    @staticmethod
    def of(own: Lens, view: Lens, partner: Camera) -> StereoPair | None:
        """`own` is cam0's lens, and `view` the network's. None if the two share too little, or stand in a line."""
        rays = view.unproject(view.pixel_grid(max(1, view.width // 64))).reshape(-1, 3)
        shared = rays[partner.lens.contains(partner.lens.project(rays @ partner.T_cam0_cam.R))]
        if len(shared) < _MIN_OVERLAP * len(rays) or partner.T_cam0_cam.distance_m < 1e-3:
            return None
        x = partner.T_cam0_cam.t / partner.T_cam0_cam.distance_m
        y = np.cross(shared.mean(axis=0), x)
        y /= max(float(np.linalg.norm(y)), 1e-12)
        R_cam0_rect = np.c_[x, y, np.cross(x, y)]
        facing = (turned := shared @ R_cam0_rect)[turned[:, 2] > _MIN_FACING]
        if len(facing) < _MIN_OVERLAP * len(rays):
            return None
        return StereoPair((own, partner.lens), partner, R_cam0_rect, facing)

    def read(self, own: Array, partners: Array, sighting: Sighting) -> Reading | None:
        """From the two cameras' images, as they took them."""
        left, right = map(self._rectified, (own, partners), self._maps)
        disparities = _refined(self._matcher.compute(left, right).astype(np.float32) / 16, left, right)
        rows, columns = (_STEP_PX * index for index in np.nonzero(disparities[::_STEP_PX, ::_STEP_PX] > 0.5))
        disparities = disparities[rows, columns]
        rays = self._lens.unproject(np.c_[columns, rows])
        points = rays * (self._lens.fx * self.baseline_m / disparities / rays[:, 2])[:, None] @ self._R_cam0_rect.T
        pixels = sighting.lens.project(points)
        good = self._seen[0][rows, columns] & self._seen[1][rows, (columns - disparities).clip(0).astype(int)]
        good &= sighting.lens.contains(pixels, 0.5)
        u, v = pixels[good].round().astype(int).T
        trusted = sighting.trusted[v, u]
        if trusted.sum() < _MIN_POINTS or good.sum() * _STEP_PX**2 < _MIN_MATCHED * self._seen[0].sum():
            return None
        metres, units = np.log(points[good, 2][trusted]), np.log(sighting.z[v, u][trusted])
        if max(_spread(metres), _spread(units)) > _FLAT_SPREAD and _correlation(metres, units) < _MIN_CORRELATION:
            return None
        # The near half has the most parallax. Judging nearness by both depths favours the errors of neither.
        near = metres + units <= np.median(metres + units)
        ratios = (metres - units)[near]
        parallax_rad = np.median((disparities[good] * rays[good, 2] ** 2)[trusted][near]) / self._lens.fx
        return Reading(float(np.exp(np.median(ratios))), _spread(ratios) / _INDEPENDENT**0.5, float(parallax_rad))

    def _rectified(self, image: Array, sources: Array) -> Array:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
        grey = cv2.GaussianBlur(grey, (0, 0), self._blur_px) if self._blur_px > 0.4 else grey
        return cv2.remap(grey, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _refined(disparities: Array, left: Array, right: Array) -> Array:
    """One step of Lucas and Kanade's method. The matcher's own fractions are biased by about 1 % of a small pair's."""

    def local(values: Array) -> Array:
        return cv2.blur(values, (7, 7))

    def detail(image: Array) -> Array:
        grey = image.astype(np.float32)
        return cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 3)

    matched, grid = (disparities > 0).astype(np.float32), np.indices(left.shape).astype(np.float32)
    smooth = local(matched * disparities) / np.maximum(local(matched), 1e-3)
    left, right = detail(left), cv2.remap(detail(right), grid[1] - smooth, grid[0], cv2.INTER_LANCZOS4)
    slope = cv2.Sobel(left + right, -1, 1, 0, ksize=1) / 4
    return matched * (smooth + (local(slope * (right - left)) / (local(slope * slope) + 1e-3)).clip(-1, 1))


def _spread(values: Array) -> float:
    """A standard deviation that ignores outliers."""
    return 1.48 * float(np.median(np.abs(values - np.median(values))))


def _correlation(a: Array, b: Array) -> float:
    return float(np.mean((a - a.mean()) * (b - b.mean())) / max(a.std() * b.std(), 1e-12))
