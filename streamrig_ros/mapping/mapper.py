"""Builds a run's map from the depth images of its steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.base import DepthImage
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.mapping.cloud import Cloud, unproject
from streamrig_ros.mapping.voxels import VoxelMap

# The unit may be any, so both are measured by an image's median depth. In a room, a voxel is about 2 cm.
_VOXEL, _FARTHEST = 1 / 150, 5


class Mapper:
    def __init__(self) -> None:
        self.voxels: VoxelMap | None = None

    def add(self, depths: Sequence[DepthImage], T_world_cam0: Pose) -> None:
        for depth in depths:
            if not (known := (sample := depth.z[::4, ::4])[np.isfinite(sample)]).size:
                continue
            usual = float(np.median(known))
            self.voxels = self.voxels or VoxelMap(_VOXEL * usual)
            near = replace(depth, z=np.where(depth.z < _FARTHEST * usual, depth.z, np.nan))
            self.voxels.add(unproject([near], T_world_cam0))

    def rescale(self, factor: float, origin: Array) -> None:
        if self.voxels:
            self.voxels.rescale(factor, origin)

    def cloud(self) -> Cloud | None:
        return cloud if self.voxels and len((cloud := self.voxels.cloud()).points) else None
