"""From depth images to coloured points."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.base import DepthImage
from streamrig_ros.geometry.pose import Pose

# A network blurs depth across an outline, which leaves points in mid-air: a surface that is all but edge-on.
_STEEPEST_SLOPE = math.tan(math.radians(85))


class Cloud(NamedTuple):
    """Points [N, 3], and RGB uint8 [N, 3]."""

    points: Array
    colours: Array


def unproject(depths: Iterable[DepthImage], T_world_cam0: Pose, most_points: int = 50_000) -> Cloud:
    """The trusted pixels of a `Scene`'s depths, thinned evenly to at most about `most_points` of each image."""
    points, colours = [np.empty((0, 3))], [np.empty((0, 3), np.uint8)]
    for depth in depths:
        step = math.ceil(math.sqrt(depth.z.size / most_points))
        z, rays = depth.z[::step, ::step], depth.lens.unproject(depth.lens.pixel_grid(step))
        kept = _smooth(depth)[::step, ::step] & (rays[..., 2] > 0)
        points.append((T_world_cam0 @ depth.T_cam0_cam).apply(rays[kept] * (z[kept] / rays[kept, 2])[:, None]))
        colours.append(depth.colours[::step, ::step][kept])
    return Cloud(np.concatenate(points), np.concatenate(colours))


def _smooth(depth: DepthImage) -> Array:
    """Where the depth is known, and near that of its known neighbours."""
    z, known = depth.z.astype(np.float32), np.isfinite(depth.z) & (depth.z > 0)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    span = cv2.dilate(np.where(known, z, 0), cross) - cv2.erode(np.where(known, z, np.finfo(np.float32).max), cross)
    return known & (span <= 2 * _STEEPEST_SLOPE / depth.lens.fx * z)
