"""Errors of an estimated trajectory against the truth. Poses are [N, 4, 4], paired by index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import best_rotation

KITTI_LENGTHS_M = tuple(range(100, 900, 100))
SHORT_LENGTHS_M = tuple(range(10, 90, 10))


@dataclass(frozen=True)
class Drift:
    percent: float
    deg_per_100m: float
    segments: int


def path_lengths(poses: Array) -> Array:
    """The distance travelled up to each pose."""
    return np.concatenate([[0], np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).cumsum()])


def ate(truth: Array, estimate: Array, *, fit_scale: bool = False) -> tuple[float, float]:
    """The RMS position error after Umeyama's alignment, and the scale applied to the estimate."""
    target, source = (poses[:, :3, 3] - poses[:, :3, 3].mean(axis=0) for poses in (truth, estimate))
    turned = source @ best_rotation(source, target).T
    scale = float(np.sum(turned * target) / np.sum(source**2)) if fit_scale and source.any() else 1.0
    return float(np.sqrt(np.mean(np.sum((scale * turned - target) ** 2, axis=1)))), scale


def drift(truth: Array, estimate: Array, lengths_m: Sequence[float]) -> Drift | None:
    """KITTI's mean error over segments of these lengths from every tenth pose, or None if none fits."""
    travelled = path_lengths(truth)
    first, length = (grid.ravel() for grid in np.meshgrid(np.arange(0, len(truth), 10), lengths_m))
    last = np.searchsorted(travelled, travelled[first] + length, side="right")
    first, last, length = (values[last < len(truth)] for values in (first, last, length))
    if not len(first):
        return None
    true_steps, steps = (np.linalg.inv(poses[first]) @ poses[last] for poses in (truth, estimate))
    error = np.linalg.inv(steps) @ true_steps
    angle_deg = np.degrees(np.arccos(np.clip((np.trace(error[:, :3, :3], axis1=1, axis2=2) - 1) / 2, -1, 1)))
    distance_m = np.linalg.norm(error[:, :3, 3], axis=1)
    return Drift(100 * float(np.mean(distance_m / length)), 100 * float(np.mean(angle_deg / length)), len(first))


def paired(truth: Trajectory, estimate: Trajectory) -> tuple[Array, Array]:
    """The estimate's poses, and the truth interpolated to their stamps, wherever it is known."""
    max_gap_ns = 3 * int(np.median(np.diff(truth.stamps_ns))) if len(truth.poses) > 1 else 0
    true_poses = (truth.at(stamp_ns, max_gap_ns) for stamp_ns in estimate.stamps_ns)
    pairs = [(true.matrix, pose.matrix) for true, pose in zip(true_poses, estimate.poses, strict=True) if true]
    if len(pairs) < 2:
        spans = [f"{min(t.stamps_ns) / 1e9:.3f} to {max(t.stamps_ns) / 1e9:.3f} s" for t in (truth, estimate)]
        raise InputError(
            f"the truth ({spans[0]}) covers fewer than two poses of the estimate ({spans[1]}). "
            "Both need stamps in seconds, on one clock."
        )
    true_matrices, matrices = np.array(pairs).swapaxes(0, 1)
    return true_matrices, matrices


def evaluate(truth: Trajectory, estimate: Trajectory, *, fit_scale: bool = False) -> dict[str, float]:
    """The figures of `streamrig eval`. Drift is over 100 to 800 m, or over 10 to 80 m on a path under 800 m."""
    true_poses, poses = paired(truth, estimate)
    path_m = float(path_lengths(true_poses)[-1])
    ate_m, scale = ate(true_poses, poses, fit_scale=fit_scale)
    poses[:, :3, 3] *= scale
    end = np.linalg.inv(true_poses[-1]) @ true_poses[0] @ np.linalg.inv(poses[0]) @ poses[-1]
    figures = {"poses": len(poses), "path_m": path_m, "ate_m": ate_m, "end_m": float(np.linalg.norm(end[:3, 3]))}
    if fit_scale:
        figures["scale"] = scale
    lengths_m = KITTI_LENGTHS_M if path_m > KITTI_LENGTHS_M[-1] else SHORT_LENGTHS_M
    if found := drift(true_poses, poses, lengths_m):
        figures |= {"drift_percent": found.percent, "drift_deg_per_100m": found.deg_per_100m}
        figures |= {"drift_from_m": lengths_m[0], "drift_to_m": lengths_m[-1]}
    return figures
