"""Renders a scene through any lens."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import product

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.simulation.raster import COLUMNS, CORNERS, NEAREST, TILE, face_camera
from streamrig_ros.simulation.scene import Scene
from streamrig_ros.simulation.tiles import SCRATCH, Tiling, draw, measure

_GROUP = 4  # Tiles along the side of a group.


class View:
    """The rays of a lens, in tiles. `valid` [H, W] marks the pixels that have one: a fisheye's corners do not.

    Raises ValueError if none has.
    """

    def __init__(self, lens: Lens) -> None:
        self.lens = lens
        self._shape = -(-lens.height // TILE) * TILE, -(-lens.width // TILE) * TILE
        corners = self._rays(-0.5)
        known = np.isfinite(corners[: lens.height + 1, : lens.width + 1, 0])
        self.valid = known[:-1, :-1] & known[1:, :-1] & known[:-1, 1:] & known[1:, 1:]
        if not self.valid.any():
            raise ValueError("its lens has no ray for any pixel")
        self._corners = _tiled(corners)
        self._cone = _cone(self._corners.rays)

    def expose(self, scene: Scene, instants: Iterable[tuple[float, Pose, Array]]) -> Array:
        """float32 RGB [H, W, 3] from 0 to 255: the sum over (time in s, T_world_cam, each row's weight [H])."""
        image, padded = np.zeros((*self._shape, 3), np.float32), np.zeros(self._shape[0], np.float32)
        scratch = np.empty(1, SCRATCH)
        for time_s, T_world_cam, weights in instants:
            padded[: len(weights)] = weights
            draw(self._faces(scene, time_s, T_world_cam), scene.textures, self._corners, padded, scratch, image)
        return image[: self.lens.height, : self.lens.width]

    def ranges_m(self, scene: Scene, time_s: float, T_world_cam: Pose) -> Array:
        """float32 [H, W]: the distance along each pixel's central ray, and NaN without a ray or a surface."""
        nearness = np.zeros(self._shape, np.float32)
        measure(self._faces(scene, time_s, T_world_cam), self._centres, nearness)
        nearness = nearness[: self.lens.height, : self.lens.width]
        return 1 / np.where(self.valid & (nearness > 0), nearness, np.float32("nan"))

    @cached_property
    def _centres(self) -> Tiling:
        return _tiled(self._rays(0.0))

    def _rays(self, offset_px: float) -> Array:
        columns, rows = (np.arange(count + 1) + offset_px for count in self._shape[::-1])
        return self.lens.unproject(np.stack(np.meshgrid(columns, rows), axis=-1))

    def _faces(self, scene: Scene, time_s: float, T_world_cam: Pose) -> Array:
        """Those that may be in view, nearest first."""
        faces = np.empty((len(scene.corners), COLUMNS), np.float32)
        count = face_camera(scene, float(time_s), T_world_cam.matrix, self._cone, faces)
        return faces.take(np.argsort(faces[:count, NEAREST], kind="stable"), axis=0)


def _tiled(grid: Array) -> Tiling:
    """From rays [rows + 1, columns + 1, 3]. A missing ray copies another of its tile, and an empty tile is left out."""
    rows, columns = len(grid) // TILE, grid.shape[1] // TILE
    groups, origins, tiles = [0], [], []
    for top, left in product(range(0, rows, _GROUP), range(0, columns, _GROUP)):
        for i, j in product(range(top, min(top + _GROUP, rows)), range(left, min(left + _GROUP, columns))):
            rays = grid[i * TILE :, j * TILE :][: TILE + 1, : TILE + 1].reshape(-1, 3)
            finite = np.isfinite(rays[:, 0])
            if finite.any():
                tile = np.tile(rays[finite.argmax()], (CORNERS, 1))
                tile[: len(rays)][finite] = rays[finite]
                origins.append((i * TILE, j * TILE))
                tiles.append(tile.T)
        if len(tiles) > groups[-1]:
            groups.append(len(tiles))
    rays = np.array(tiles)
    group_cones = np.array([_cone(group) for group in np.split(rays, groups[1:-1])])
    cones = np.array([_cone(tile) for tile in rays[:, None]])
    square = rays[..., : (TILE + 1) ** 2].reshape(-1, 3, TILE + 1, TILE + 1)
    a, b, c, d = square[..., :-1, :-1], square[..., :-1, 1:], square[..., 1:, :-1], square[..., 1:, 1:]
    pixels = np.hstack([(a + b + c + d) / 4, (b - a + d - c) / 2, (c - a + d - b) / 2]).reshape(len(rays), 9, -1)
    compact = (np.ascontiguousarray(array, np.float32) for array in (rays, pixels))
    return Tiling(np.array(groups), group_cones, np.array(origins), cones, *compact)


def _cone(tiles: Array) -> Array:
    """The axis, cosine and sine of a cone around unit rays [T, 3, N]."""
    axis = tiles.sum(axis=(0, 2), dtype=float)
    axis /= np.linalg.norm(axis)
    angle = min(np.arccos(np.clip((axis @ tiles).min(), -1, 1)) + 1e-3, np.pi)  # The margin is for single precision.
    return np.array([*axis, np.cos(angle), np.sin(angle)], np.float32)
