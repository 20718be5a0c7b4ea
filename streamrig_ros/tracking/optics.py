"""A camera as the tracker uses it: at a working size, with a table of its rays, and where it may look."""

from __future__ import annotations

import math

import cv2
import numpy as np
from numba import f8

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.tracking.kernels import cross, dot, inner, kernel, plus, scaled, vector

# Larger images are shrunk by a whole factor: their extra pixels hold more noise and blur than detail.
_MAX_PIXELS = 700_000
# Interpolating rays this far apart errs by under 0.02 px, even in a small fisheye image.
_TABLE_STEP_PX = 4
_PATCH_VARIANCE_PX2 = 10.0
# Keeps a patch clear of the image's edge and of masks.
_MARGIN_PX = 7


class Optics:
    """`mask` is an image of the camera's view, of any size, that is zero wherever features must not be used."""

    def __init__(self, lens: Lens, mask: Array | None = None) -> None:
        shrink = math.ceil(math.sqrt(lens.width * lens.height / _MAX_PIXELS))
        self.lens = lens.resized(max(lens.width // shrink, 2), max(lens.height // shrink, 2))
        self.size = width, height = self.lens.width, self.lens.height
        self._table = _ray_table(self.lens)
        known = np.isfinite(self._table[..., 0]).repeat(_TABLE_STEP_PX, 0).repeat(_TABLE_STEP_PX, 1)[:height, :width]
        if mask is not None:
            known &= cv2.resize((mask == 0).astype(np.float32), self.size, interpolation=cv2.INTER_AREA) == 0
        reach = np.ones((2 * _MARGIN_PX + 1,) * 2, np.uint8)
        self.usable = cv2.erode(known.astype(np.uint8), reach, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        """[H, W]: 1 where a feature may lie."""
        self.focal_px = math.sqrt(self.lens.fx * self.lens.fy)

    def sees(self, pixels: Array) -> Array:
        """Whether a feature may lie at each of pixels [N, 2], which may be NaN."""
        # What lies outside is moved to the edge, which is never usable.
        columns, rows = (np.fmin(np.fmax(pixels[:, k], 0), self.size[k] - 1).astype(int) for k in (0, 1))
        return self.usable[rows, columns] > 0

    def rays(self, pixels: Array) -> tuple[Array, Array, Array]:
        """Unit rays [N, 3], their derivatives by the pixel [N, 3, 2], and the inverses of those [N, 2, 3]."""
        return _look_up(self._table, pixels)


def _ray_table(lens: Lens) -> Array:
    """A patch is found at the mean of its rays, which the lens's curvature moves off the ray of its centre."""
    step = _TABLE_STEP_PX
    columns, rows = (np.arange(-step, side + 2.0 * step, step) for side in (lens.width, lens.height))
    rays = lens.unproject(np.stack(np.meshgrid(columns, rows), axis=-1))
    centre = rays[1:-1, 1:-1]
    curvature = (rays[:-2, 1:-1] + rays[2:, 1:-1] + rays[1:-1, :-2] + rays[1:-1, 2:] - 4 * centre) / step**2
    return centre + curvature * (_PATCH_VARIANCE_PX2 / 2 - step**2 / 12)  # Interpolation adds the second term back.


@inner
def _cell(coordinate: float, cells: int) -> tuple[int, float]:
    position = coordinate / _TABLE_STEP_PX
    index = int(min(position, cells - 2.0)) if position > 0 else 0
    return index, position - index


@kernel(f8[:, :, :], f8[:, :])
def _look_up(table: Array, pixels: Array) -> tuple[Array, Array, Array]:
    rays, along, across = np.empty((len(pixels), 3)), np.empty((len(pixels), 3, 2)), np.empty((len(pixels), 2, 3))
    for n in range(len(pixels)):
        (i, a), (j, b) = _cell(pixels[n, 0], table.shape[1]), _cell(pixels[n, 1], table.shape[0])
        corner = vector(table[j, i])
        right, down = plus(vector(table[j, i + 1]), -1.0, corner), plus(vector(table[j + 1, i]), -1.0, corner)
        twist = plus(plus(vector(table[j + 1, i + 1]), -1.0, vector(table[j + 1, i])), -1.0, right)
        du, dv = plus(right, b, twist), plus(down, a, twist)
        ray = plus(plus(corner, a, du), b, down)
        ray = scaled(ray, 1 / np.sqrt(dot(ray, ray)))
        du, dv = scaled(du, 1 / _TABLE_STEP_PX), scaled(dv, 1 / _TABLE_STEP_PX)
        area = dot(cross(du, dv), ray)
        by_u, by_v = scaled(cross(dv, ray), 1 / area), scaled(cross(ray, du), 1 / area)
        for k in range(3):
            rays[n, k], along[n, k, 0], along[n, k, 1] = ray[k], du[k], dv[k]
            across[n, 0, k], across[n, 1, k] = by_u[k], by_v[k]
    return rays, along, across
