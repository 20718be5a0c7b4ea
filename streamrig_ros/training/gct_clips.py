"""Clips of images with their true poses and depths, in the frame and the unit that GCT is to answer in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens

_MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclass(frozen=True, eq=False)
class Footage:
    """One camera's walk, through a centred pinhole. `frame` gives RGB uint8, and z in metres or NaN."""

    lens: Lens
    T_world_cam: Array
    frame: Callable[[int], tuple[Array, Array]]


class Clips(NamedTuple):
    """RGB uint8 [batch, T, H, W, 3], depths [batch, T, H, W] and the camera head's encodings [batch, T, 9]."""

    images: Tensor
    depths: Tensor
    encodings: Tensor


def draw_clips(
    walks: Sequence[Footage], rng: Generator, count: int, frames: int, anchors: int, stride: int, *, augment: bool
) -> Clips:
    """Each clip skips through its walk at its own pace, of up to `stride` frames a step."""
    spare = np.array([max(0, len(walk.T_world_cam) - frames + 1) for walk in walks])
    height = walks[rng.choice(len(walks), p=spare / spare.sum())].lens.height
    spare, clips = spare * [walk.lens.height == height for walk in walks], []  # A batch has images of one size.
    for chosen in rng.choice(len(walks), count, p=spare / spare.sum()):
        length = len(walks[chosen].T_world_cam)
        step = rng.integers(1, min(stride, (length - 1) // max(1, frames - 1)), endpoint=True)
        indices = rng.integers(length - step * (frames - 1)) + step * np.arange(frames)
        backwards, mirrored = rng.random(2) < np.array([0.3, 0.5]) * augment
        images, *truth = clip(walks[chosen], indices[::-1] if backwards else indices, anchors, mirrored=mirrored)
        clips.append((images[..., rng.permutation(3)] if augment else images, *truth))
    return Clips(*(torch.from_numpy(np.stack(part)) for part in zip(*clips, strict=True)))


def clip(walk: Footage, indices: Array, anchors: int, *, mirrored: bool = False) -> tuple[Array, Array, Array]:
    """The first camera is the world, and the unit is the mean distance of the anchors' points from it."""
    images, depths = (np.stack(part) for part in zip(*map(walk.frame, indices.tolist()), strict=True))
    poses, lens = np.linalg.inv(walk.T_world_cam[indices[0]]) @ walk.T_world_cam[indices], walk.lens
    if mirrored:
        images, depths, poses = images[:, :, ::-1], depths[:, :, ::-1], _MIRROR @ poses @ _MIRROR
    rays = lens.unproject(lens.pixel_grid(4))
    points = (depths[:anchors, ::4, ::4, None] * rays / rays[..., 2:]).reshape(len(poses[:anchors]), -1, 3)
    distances = np.linalg.norm(points @ poses[:anchors, :3, :3].swapaxes(1, 2) + poses[:anchors, None, :3, 3], axis=-1)
    unit_m = float(np.nanmean(distances)) if np.isfinite(distances).any() else 1.0
    quaternions = Rotation.from_matrix(poses[:, :3, :3]).as_quat()
    fields_of_view = np.tile(2 * np.arctan([lens.height / 2 / lens.fy, lens.width / 2 / lens.fx]), (len(poses), 1))
    encodings = np.c_[poses[:, :3, 3] / unit_m, np.where(quaternions[:, 3:] < 0, -1, 1) * quaternions, fields_of_view]
    return images, depths.astype(np.float32) / unit_m, encodings.astype(np.float32)
