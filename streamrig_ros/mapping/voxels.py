"""Fuses clouds into one mean point and colour a voxel, in bounded memory."""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.mapping.cloud import Cloud

_BITS = 21  # of a key, for each axis
_GROWTH = 2**0.5


class VoxelMap:
    """When the map outgrows `most_voxels`, its voxels grow instead, so all of a long path stays in it."""

    def __init__(self, voxel: float, most_voxels: int = 2_000_000) -> None:
        self.voxel, self._most = voxel, most_voxels
        self._sums = np.empty((7, 0))  # of positions, colours and ones
        self._pending: list[Array] = []
        self._waiting = 0

    def add(self, cloud: Cloud) -> None:
        self._pending.append(np.r_[cloud.points.T, cloud.colours.T, np.ones((1, len(cloud.points)))])
        self._waiting += len(cloud.points)
        if self._waiting > self._most // 2:  # A merge sorts the whole map, so it has to be rare.
            self._merge()

    def rescale(self, factor: float, origin: Array) -> None:
        """Change the unit of length, leaving `origin` [3] where it is."""
        self._merge()
        self._sums[:3] = factor * self._sums[:3] + (1 - factor) * origin[:, None] * self._sums[6]
        self.voxel *= factor

    def cloud(self) -> Cloud:
        self._merge()
        means = (self._sums[:6] / self._sums[6]).T
        return Cloud(means[:, :3], means[:, 3:].round().astype(np.uint8))

    def _merge(self) -> None:
        self._sums, self._pending, self._waiting = np.hstack([self._sums, *self._pending]), [], 0
        while self._sums.size:
            cells = np.floor(self._sums[:3] / (self._sums[6] * self.voxel))
            cells -= cells.min(axis=1, keepdims=True)
            if cells.max() < 1 << _BITS:
                x, y, z = cells.astype(np.int64)
                _, voxels = np.unique(x << 2 * _BITS | y << _BITS | z, return_inverse=True)
                self._sums = np.array([np.bincount(voxels, row) for row in self._sums])
                if self._sums.shape[1] <= self._most:
                    return
            self.voxel *= _GROWTH
