"""Renders a scene through any lens."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.simulation.raster import COLUMNS, NEAREST, face_camera
from streamrig_ros.simulation.scene import Scene
from streamrig_ros.simulation.tiles import CORNERS, TILE, draw

_GROUP = 4 * TILE  # Pixels along the side of a group of tiles.


class View:
    """The rays of a lens, in tiles. `valid` [H, W] marks the pixels that have one: a fisheye's corners do not."""

    def __init__(self, lens: Lens) -> None:
        self.lens = lens
        self._shape = rows, columns = -(-lens.height // TILE) * TILE, -(-lens.width // TILE) * TILE
        corners = lens.unproject(np.stack(np.meshgrid(np.arange(columns + 1.0), np.arange(rows + 1.0)), axis=-1) - 0.5)
        known = np.isfinite(corners[..., 0])
        self.valid = (known[:-1, :-1] & known[1:, :-1] & known[:-1, 1:] & known[1:, 1:])[: lens.height, : lens.width]
        groups, origins, tiles = [0], [], []
        for top, left in product(range(0, rows, _GROUP), range(0, columns, _GROUP)):
            for i, j in product(
                range(top, min(top + _GROUP, rows), TILE), range(left, min(left + _GROUP, columns), TILE)
            ):
                rays = corners[i : i + TILE + 1, j : j + TILE + 1].reshape(-1, 3)
                finite = np.isfinite(rays[:, 0])
                if finite.any():
                    tile = np.tile(rays[finite.argmax()], (CORNERS, 1))
                    tile[: len(rays)][finite] = rays[finite]
                    origins.append((i, j))
                    tiles.append(tile)
            if len(tiles) > groups[-1]:
                groups.append(len(tiles))
        if not self.valid.any():
            raise ValueError("its lens has no ray for any pixel")
        rays = np.array(tiles)
        self._cone = _cone(rays)
        self._tiling = (
            np.array(groups),
            np.array([_cone(group) for group in np.split(rays, groups[1:-1])]),
            np.array(origins),
            np.array([_cone(tile) for tile in rays]),
            np.ascontiguousarray(rays.transpose(0, 2, 1), np.float32),
        )

    def expose(self, scene: Scene, instants: Iterable[tuple[float, Pose, Array]]) -> Array:
        """float32 RGB [H, W, 3] from 0 to 255: the sum over (time in s, T_world_cam, each row's weight [H])."""
        image = np.zeros((*self._shape, 3), np.float32)
        for time_s, T_world_cam, weights in instants:
            self._draw(scene, time_s, T_world_cam, weights, image, np.empty((0, 0), np.float32))
        return image[: self.lens.height, : self.lens.width]

    def ranges_m(self, scene: Scene, time_s: float, T_world_cam: Pose) -> Array:
        """float32 [H, W]: the distance along each pixel's ray, and NaN where there is no ray or no surface."""
        image, ranges_m = np.zeros((*self._shape, 3), np.float32), np.zeros(self._shape, np.float32)
        self._draw(scene, time_s, T_world_cam, np.ones(self.lens.height), image, ranges_m)
        ranges_m = ranges_m[: self.lens.height, : self.lens.width]
        return np.where(self.valid & (ranges_m > 0), ranges_m, np.float32("nan"))

    def _draw(self, scene: Scene, time_s: float, T: Pose, weights: Array, image: Array, ranges_m: Array) -> None:
        faces = np.empty((len(scene.corners), COLUMNS), np.float32)
        count = face_camera(*scene[:-1], float(time_s), np.ascontiguousarray(T.R), T.t.copy(), self._cone, faces)
        padded = np.zeros(len(image), np.float32)
        padded[: len(weights)] = weights
        order = np.argsort(faces[:count, NEAREST], kind="stable")
        draw(faces.take(order, axis=0), scene.textures, *self._tiling, padded, image, ranges_m)


def _cone(rays: Array) -> Array:
    """The axis, cosine and sine of a cone around unit rays [..., 3]."""
    rays = rays.reshape(-1, 3)
    axis = rays.sum(axis=0)
    axis /= np.linalg.norm(axis)
    angle = min(np.arccos(min((rays @ axis).min(), 1)) + 1e-3, np.pi)  # The margin is for single precision.
    return np.array([*axis, np.cos(angle), np.sin(angle)], np.float32)
