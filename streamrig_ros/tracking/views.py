"""Images with their optics and poses, and how a feature in one is found in another."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking import patches
from streamrig_ros.tracking.optics import Optics
from streamrig_ros.tracking.sightings import bearings

# Sides of patches, with their rims. A fine one must hold enough texture to fix a warp.
FINE_SIDE, _COARSE_SIDE = 13, 10
_MIN_LEVEL_SIDE = 20
_MIN_CORRELATION = 0.8
# A coarse level that fits worse has been misled by an occlusion, and leaves the guess to the next.
_MIN_COARSE_CORRELATION = 0.6
# Along an epipolar curve, a rival's mismatch must be this many times the best one's, and this much more.
_MIN_RIVAL_RATIO, _MIN_RIVAL_MARGIN = 1.5, 0.02
_CURVE_KNOTS = 6
_SIFT_FEATURES, _SIFT_CONTRAST = 3000, 0.015
_SHARP_PX = 0.04


class Picture:
    """One camera's image in grey, at its working size. `delay_s` is how long after the rig's stamp it was taken."""

    def __init__(self, optics: Optics, pixels: Array, delay_s: float = 0.0) -> None:
        self.optics, self.delay_s, self._pixels = optics, delay_s, pixels

    @cached_property
    def greys(self) -> list[Array]:
        """Each half the size of the last. Made on demand, for most rigs need only one camera of a stereo pair."""
        grey = cv2.cvtColor(self._pixels, cv2.COLOR_RGB2GRAY) if self._pixels.ndim == 3 else self._pixels
        levels = [cv2.resize(grey, self.optics.size, interpolation=cv2.INTER_AREA)]
        while len(levels) < 2 or min(levels[-1].shape) >= 2 * _MIN_LEVEL_SIDE:
            levels.append(cv2.pyrDown(levels[-1]))
        return levels

    @cached_property
    def levels(self) -> list[Array]:
        """The same, packed for sampling."""
        return [patches.pack(grey) for grey in self.greys]

    @cached_property
    def described(self) -> tuple[Array, Array]:
        """The pixels [N, 2] and descriptors [N, 128] of SIFT features. Slow, and only needed when tracking fails."""
        sift = cv2.SIFT.create(_SIFT_FEATURES, contrastThreshold=_SIFT_CONTRAST)
        points, descriptors = sift.detectAndCompute(self.greys[0], self.optics.usable)
        if not points:
            return np.empty((0, 2)), np.empty((0, 128), np.float32)
        return np.array([point.pt for point in points]), descriptors

    def cut(self, pixels: Array) -> Array:
        """Fine patches around pixels [N, 2]."""
        return patches.cut(self.levels[0], pixels, unwarped(len(pixels)), FINE_SIDE)


@dataclass(frozen=True, eq=False)
class View:
    picture: Picture
    T_world_cam: Pose

    @property
    def optics(self) -> Optics:
        return self.picture.optics

    def pixels_of(self, landmarks: Array) -> Array:
        return self.optics.lens.project(bearings(landmarks, self.T_world_cam.t)[0] @ self.T_world_cam.R)


Pictures = dict[int, Picture]
Views = dict[int, View]


@dataclass(frozen=True, eq=False)
class Shot:
    """The pictures of one rig. `delays` [C, 4, 4] is how the rig moved between its stamp and each camera's."""

    stamp_ns: int
    pictures: Pictures
    delays: Array

    @staticmethod
    def moving(stamp_ns: int, pictures: Pictures, twist: Array, cameras: int) -> Shot:
        delays = np.tile(np.eye(4), (cameras, 1, 1))
        for camera, picture in pictures.items():
            if picture.delay_s:
                delays[camera] = Pose.exp(twist * picture.delay_s).matrix
        return Shot(stamp_ns, pictures, delays)

    def views(self, T_world_rig: Pose, T_rig_cams: Array) -> Views:
        T = T_world_rig.matrix @ self.delays @ T_rig_cams
        return {i: View(picture, Pose(T[i, :3, :3], T[i, :3, 3])) for i, picture in self.pictures.items()}


def unwarped(count: int) -> Array:
    return np.tile(np.eye(2), (count, 1, 1))


def carry(source: View, target: View, pixels: Array, nearness: Array) -> tuple[Array, Array]:
    """Where features should appear in the target [N, 2], and the warps [N, 2, 2] of patches that face the source."""
    T_target_source = target.T_world_cam.inverse() @ source.T_world_cam
    rays, along, _ = source.optics.rays(pixels)
    toward = rays @ T_target_source.R.T + nearness[:, None] * T_target_source.t
    there = target.optics.lens.project(toward)
    warps = target.optics.rays(there)[2] @ (T_target_source.R @ along)
    return there, warps / np.linalg.norm(toward, axis=1)[:, None, None]


def approach(source: Picture, target: Picture, pixels: Array, guesses: Array, warps: Array, levels: int) -> Array:
    """The guesses, brought to about a pixel from their features by at most `levels` coarse levels."""
    guesses, back, same = guesses.copy(), _inverted(warps), unwarped(len(pixels))
    for level in range(min(levels, len(source.levels) - 1, len(target.levels) - 1), 0, -1):
        wanted, there = patches.cut(source.levels[level], pixels / 2**level, back, _COARSE_SIDE), guesses / 2**level
        fits = patches.align(wanted, target.levels[level], there, same, False)[0] > _MIN_COARSE_CORRELATION
        guesses[fits] = there[fits] * 2**level
    return guesses


def settle(wanted: Array, target: Picture, pixels: Array, warps: Array) -> tuple[Array, Array]:
    """Move pixels and warps to where fine patches fit best.

    Returns the correlations [N], zero where none was found, and weights [N, 2, 2] that turn an error into the pixels
    that it would be on a sharp, well-fitting corner.
    """
    correlations, covariances = patches.align(np.ascontiguousarray(wanted), target.levels[0], pixels, warps, True)
    uu, uv, _, vv = (covariances / _SHARP_PX**2 + np.eye(2)).reshape(-1, 4).T
    root = np.sqrt(uu * vv - uv * uv)
    weights = np.stack([vv + root, -uv, -uv, uu + root], axis=1) / (root * np.sqrt(uu + vv + 2 * root))[:, None]
    found = (correlations > _MIN_CORRELATION) & target.optics.sees(pixels)
    return np.where(found, correlations, 0.0), weights.reshape(-1, 2, 2)


def match(source: View, target: View, pixels: Array, farthest: Array, nearest: Array) -> tuple[Array, Array, Array]:
    """Search epipolar curves between two values of nearness. Returns which were found, their pixels and weights."""
    T_target_source = target.T_world_cam.inverse() @ source.T_world_cam
    rays = source.optics.rays(pixels)[0] @ T_target_source.R.T
    knots = np.linspace(farthest, nearest, _CURVE_KNOTS, axis=1)
    curves = target.optics.lens.project(rays[:, None] + knots[..., None] * T_target_source.t)
    warps = carry(source, target, pixels, farthest)[1]
    wanted = patches.cut(source.picture.levels[1], pixels / 2, _inverted(warps), _COARSE_SIDE)
    best = patches.search(wanted, target.picture.levels[1], curves / 2)
    unrivalled = 1 - best[:, 3] > _MIN_RIVAL_RATIO * (1 - best[:, 2]) + _MIN_RIVAL_MARGIN
    clear = np.flatnonzero((best[:, 2] > _MIN_COARSE_CORRELATION) & unrivalled)
    there = approach(source.picture, target.picture, pixels[clear], 2 * best[clear, :2], warps[clear], 1)
    correlations, weights = settle(source.picture.cut(pixels[clear]), target.picture, there, warps[clear])
    found = correlations > 0
    return clear[found], there[found], weights[found]


def _inverted(warps: Array) -> Array:
    a, b, c, d = warps.reshape(-1, 4).T
    with np.errstate(all="ignore"):
        return (np.stack([d, -b, -c, a], axis=1) / (a * d - b * c)[:, None]).reshape(-1, 2, 2)
