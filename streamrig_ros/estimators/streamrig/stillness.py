"""Whether a rig stands still, from its images alone. The network cannot tell: nothing makes it say zero."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from streamrig_ros.arrays import Array

_SIDE = 56  # Small enough that sensor noise averages out.
_EDGE_LEVELS_PER_PX = 4.0
_MIN_EDGE_SHARE = 0.01
_MAX_SHIFT_PX = 0.1


@dataclass(frozen=True)
class Glimpse:
    """Thumbnails [C, 56, 56] of a rig's views, and the size of their gradient."""

    grey: Array
    gradient: Array

    @staticmethod
    def of(views: list[Array]) -> Glimpse:
        small = [cv2.resize(view, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for view in views]
        grey = np.array(small, np.float32).mean(axis=-1)
        return Glimpse(grey, np.hypot(*np.gradient(grey, axis=(1, 2))))

    @property
    def blank(self) -> bool:
        """Black, saturated or covered in every camera."""
        return bool(self.grey.std(axis=(1, 2)).max() < 1)

    @cached_property
    def contrasts(self) -> Array:
        """For each camera, the spread of grey levels over areas so large that noise adds nothing."""
        return self.grey.reshape(len(self.grey), _SIDE // 4, 4, -1, 4).mean(axis=(2, 4)).std(axis=(1, 2))

    @property
    def contrast(self) -> float:
        return float(self.contrasts.mean())

    @property
    def blind(self) -> Array:
        """For each camera, whether it is covered, saturated or of one colour. A blank wall is none of these."""
        means = self.grey.mean(axis=(1, 2))
        return (np.ptp(self.grey, axis=(1, 2)) == 0) | (
            (self.contrasts < 1) & ((means < 0.06 * means.max()) | (means > 250))
        )

    def of_cameras(self, chosen: Array) -> Glimpse:
        return Glimpse(self.grey[chosen], self.gradient[chosen])

    def matches(self, other: Glimpse) -> bool:
        """Whether four fifths of the edges have stayed put, whatever the exposure did. The rest may be passers-by."""
        edges = self.gradient > _EDGE_LEVELS_PER_PX
        if edges.mean() < _MIN_EDGE_SHARE:
            return False
        gain = np.median((self.grey + 1) / (other.grey + 1), axis=(1, 2), keepdims=True)
        shift_px = np.abs(self.grey - gain * other.grey)[edges] / self.gradient[edges]
        return bool(np.quantile(shift_px, 0.8) < _MAX_SHIFT_PX)
