"""From a camera's image to the network's: a centred pinhole view whose sides are whole patches."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.network.dinov2 import PATCH

_OFF_CENTRE = 0.02  # of a side
_WIDEST_DEG = 100


class GctView:
    """`lens` is that of the images that `render` gives, and has the camera's axes.

    With `exact`, an undistorted image is treated just as the authors do, even if it is off centre.
    """

    def __init__(self, lens: Lens, width: int, *, exact: bool) -> None:
        self._exact, self._maps = exact, None
        offset = max(abs((lens.cx + 0.5) / lens.width - 0.5), abs((lens.cy + 0.5) / lens.height - 0.5))
        if not lens.undistorted or (offset > _OFF_CENTRE and not exact):
            lens, self._maps = _centred(lens, 2 * width)
        self._size = max(PATCH, PATCH * round(lens.height * (width / lens.width) / PATCH)), width
        height = min(self._size)
        self._top, whole = (self._size[0] - height) // 2, lens.resized(width, self._size[0])
        self.lens = replace(whole, height=height, cy=whole.cy - self._top)

    def render(self, image: Array) -> Array:
        """Grey or RGB uint8, to RGB."""
        if self._maps is not None:
            image = cv2.remap(image, self._maps, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        x = torch.from_numpy(np.array(image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)))
        x = x[None].permute(0, 3, 1, 2)
        if self._exact:  # Pillow rounds after each axis.
            for size in ((x.shape[2], self._size[1]), self._size):
                x = F.interpolate(x.double(), size, mode="bicubic", antialias=True).add(0.5).clamp(0, 255).byte()
        else:  # The same in 16-bit integers: many times quicker, and within a grey level.
            x = F.interpolate(x, self._size, mode="bicubic", antialias=True)
        return x[0, :, self._top : self._top + self.lens.height].permute(1, 2, 0).contiguous().numpy()


def _centred(lens: Lens, least_width: int) -> tuple[Lens, Array]:
    """The widest centred pinhole of the image's shape that the camera fills, and where its pixels come from."""
    width = min(lens.width, max(least_width, lens.width // 2))
    height = max(1, round(lens.height * width / lens.width))
    focal = max(width, height) / 2 / np.tan(np.radians(_WIDEST_DEG) / 2)
    view = Lens(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
    grid = view.pixel_grid()
    rim = np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]])
    for _ in range(400):
        if lens.contains(lens.project(view.unproject(rim))).all():
            break
        view = replace(view, fx=1.01 * view.fx, fy=1.01 * view.fy)
    return view, np.nan_to_num(lens.project(view.unproject(grid))).astype(np.float32)
