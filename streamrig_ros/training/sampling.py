"""Draws what each stage learns from: pairs of rigs that overlap, and causal windows."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from streamrig_ros.arrays import Array
from streamrig_ros.evaluation.metrics import path_lengths
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.training.dataset import Run
from streamrig_ros.training.recipe import Odometry, Relocalisation

Window = list[tuple[Run, int]]

_TRIES = 20
_GRID = 6


class Overlap:
    """Of a rig at two poses: the share of its views that it sees again, each with the same camera.

    The scene is taken to be `depth_m` from each camera. Of the two directions, the lesser share counts.
    """

    def __init__(self, rig: Rig, depth_m: float) -> None:
        lenses = [camera.lens.resized(_GRID, _GRID) for camera in rig.cameras]
        rays = np.array([lens.unproject(lens.pixel_grid()).reshape(-1, 3) for lens in lenses])
        self._points = np.concatenate([depth_m * rays, np.ones_like(rays[..., :1])], axis=-1).swapaxes(1, 2)
        self._T_cam0_cams = np.array([camera.T_cam0_cam.matrix for camera in rig.cameras])
        # To coordinates that run from -1 to 1 across a view.
        K = np.array(
            [[[c.fx, 0, c.cx + 0.5 - _GRID / 2], [0, c.fy, c.cy + 0.5 - _GRID / 2], [0, 0, _GRID / 2]] for c in lenses]
        )
        self._projections = K @ np.linalg.inv(self._T_cam0_cams)[:, :3]

    def __call__(self, T_a_b: Array) -> Array:
        """[n, 4, 4] to [n]."""
        both = np.stack([T_a_b, np.linalg.inv(T_a_b)])[:, :, None]
        x, y, z = np.moveaxis(self._projections @ both @ self._T_cam0_cams @ self._points, -2, 0)
        # An edge is as soft as the grid is coarse, so that the share is continuous.
        inside = np.clip((1 - np.abs([x, y]) / np.maximum(z, 1e-9)) * _GRID / 2 + 0.5, 0, 1)
        return inside.prod(axis=0).mean(axis=(2, 3)).min(axis=0)


class Pairs:
    """A rig, and another nearby on its path or, in a place whose labels do not drift, on any other visit."""

    def __init__(self, runs: list[Run], stage: Relocalisation, rig: Rig, depth_m: float) -> None:
        self._stage, self._overlap, self._depth_m = stage, Overlap(rig, depth_m), depth_m
        self._rigs = [(run, index) for run in runs for index in range(len(run))]
        self._poses = np.concatenate([run.poses for run in runs])
        # Runs, and places, lie far apart along an axis of their own.
        self._along_m = np.concatenate([path_lengths(run.poses) + 1e7 * index for index, run in enumerate(runs)])
        places = np.unique([run.place for run, _ in self._rigs], return_inverse=True)[1]
        self._tree = KDTree(np.c_[self._poses[:, :3, 3], depth_m * self._poses[:, :3, 2], 1e7 * places])

    def draw(self, rng: Generator, progress: float) -> list[Window]:
        least = float(np.interp(progress, (0, 1), self._stage.overlap))
        firsts = rng.integers(len(self._rigs), size=self._stage.batch)
        return [[self._rigs[first], self._rigs[self._partner(first, least, rng)]] for first in firsts]

    def _partner(self, first: int, least: float, rng: Generator) -> int:
        radius_m = 2 * self._depth_m * (1 - least)
        if self._rigs[first][0].place and rng.random() < self._stage.revisits:
            near = np.array(self._tree.query_ball_point(self._tree.data[first], radius_m, return_sorted=True))
        else:
            start, end = np.searchsorted(self._along_m, self._along_m[first] + np.array([-radius_m, radius_m + 1e-6]))
            near = np.arange(start, end)
        near = rng.permutation(near[near != first])[:_TRIES]
        good = near[self._overlap(np.linalg.inv(self._poses[first]) @ self._poses[near]) >= least]
        return int(good[0]) if len(good) else first + (1 if self._rigs[first][1] == 0 else -1)


class Windows:
    """The paper's sampler. One length for a batch, with a chance in proportion to it; a stride for each hop."""

    def __init__(self, runs: list[Run], stage: Odometry) -> None:
        self._runs, self._stage = runs, stage
        self._chances = np.array([len(run) for run in runs]) / sum(map(len, runs))

    def draw(self, rng: Generator, progress: float) -> list[Window]:
        lengths = np.arange(self._stage.rigs[0], self._stage.rigs[1] + 1)
        rigs = rng.choice(lengths, p=lengths / lengths.sum())
        chosen = rng.choice(len(self._runs), self._stage.batch, p=self._chances)
        return [self._window(self._runs[index], rigs, rng) for index in chosen]

    def _window(self, run: Run, rigs: int, rng: Generator) -> Window:
        drawn = (rng.integers(*self._stage.hops, rigs - 1, endpoint=True) for _ in range(_TRIES))
        hops = next((hops for hops in drawn if hops.sum() < len(run)), np.full(rigs - 1, self._stage.hops[0]))
        indices = rng.integers(len(run) - hops.sum()) + np.r_[0, hops.cumsum()]
        return [(run, index) for index in indices[:: -1 if rng.random() < self._stage.backwards else 1]]
