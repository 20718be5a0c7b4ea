"""A dense map as a picture, with the path through it."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.spatial import KDTree

from streamrig_ros.arrays import Array
from streamrig_ros.mapping.cloud import Cloud

_WIDTH_PX, _HEIGHT_PX = 1200, 640
_ELEVATION_RAD = np.radians(55)
_BACKGROUND, _PATH = (34, 27, 22), (10, 113, 232)


def map_from_above(cloud: Cloud, T_world_cam: Array) -> Array:
    """BGR uint8, looking down at a slant. What is well above the cameras [N, 4, 4] is cut away, as a ceiling is."""
    path, up = T_world_cam[:, :3, 3], -T_world_cam[:, :3, 1].mean(axis=0)
    up = up / length if (length := np.linalg.norm(up)) > 0.1 else -T_world_cam[0, :3, 1]
    few = path[:: -(-len(path) // 200)]
    heights = (cloud.points - few[KDTree(few).query(cloud.points)[1]]) @ up
    shown = heights <= max(0.5 * abs(np.quantile(heights, 0.05)), np.quantile(heights, 0.3))
    points, colours = cloud.points[shown], cloud.colours[shown, ::-1]

    axes = _axes(points, up)
    seen, path = points @ axes.T, path @ axes.T
    corners = np.r_[np.quantile(seen, (0.002, 0.998), axis=0), path][:, :2]
    low, high = corners.min(axis=0), corners.max(axis=0)
    zoom = 0.94 / max(((high - low) / (_WIDTH_PX, _HEIGHT_PX)).max(), 1e-12)
    size = np.array([_WIDTH_PX, min(_HEIGHT_PX, round(zoom * (high - low)[1]) + 40)])
    pixels, line = (((each[:, :2] - (low + high) / 2) * zoom + size / 2).clip(-9, 9999) for each in (seen, path))

    picture = np.full((size[1], size[0], 3), _BACKGROUND, np.uint8)
    order = np.argsort(-seen[:, 2])
    for cell in (4, 2, 1):  # The coarse passes fill the holes between sparse points.
        u, v = (pixels[order] // cell).astype(int).T
        inside = (u >= 0) & (v >= 0) & (u * cell < size[0]) & (v * cell < size[1])
        nearest = np.full((size[1] // cell + 1, size[0] // cell + 1), -1)
        np.maximum.at(nearest, (v[inside], u[inside]), np.flatnonzero(inside))
        nearest = nearest.repeat(cell, 0).repeat(cell, 1)[: size[1], : size[0]]
        picture[nearest >= 0] = colours[order[nearest[nearest >= 0]]]
    cv2.polylines(picture, [line.astype(np.int32)], False, _PATH, 2, cv2.LINE_AA)
    cv2.circle(picture, line[0].astype(int).tolist(), 6, _PATH, cv2.FILLED, cv2.LINE_AA)
    return picture


def _axes(points: Array, up: Array) -> Array:
    """The viewer's right, down and forward, as rows. The map's longest extent lies across the picture."""
    level = np.linalg.svd(up[None])[2][1:]
    flat = (points - points.mean(axis=0)) @ level.T
    right = np.linalg.eigh(flat.T @ flat)[1][:, -1] @ level
    forward = np.cos(_ELEVATION_RAD) * np.cross(up, right) - np.sin(_ELEVATION_RAD) * up
    return np.array([right, np.cross(forward, right), forward])
