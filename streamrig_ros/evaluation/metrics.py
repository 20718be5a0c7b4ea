"""Errors of an estimated trajectory against the truth. Poses are [N, 4, 4], paired by index."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.poses import Poses
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import best_rotation

KITTI_LENGTHS_M = tuple(range(100, 900, 100))
SHORT_LENGTHS_M = tuple(range(10, 90, 10))
AUC_DEG = 3, 15, 30


@dataclass(frozen=True)
class Drift:
    percent: float
    deg_per_100m: float
    segments: int


def path_lengths(poses: Array) -> Array:
    """The distance travelled up to each pose."""
    return np.concatenate([[0], np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).cumsum()])


def aligned(truth: Array, estimate: Array, *, fit_scale: bool = False) -> tuple[Array, float]:
    """The estimate's positions [N, 3] after Umeyama's alignment to the truth, and the scale applied to them."""
    centre = truth[:, :3, 3].mean(axis=0)
    target, source = truth[:, :3, 3] - centre, estimate[:, :3, 3] - estimate[:, :3, 3].mean(axis=0)
    turned = source @ best_rotation(source, target).T
    scale = float(np.sum(turned * target) / np.sum(source**2)) if fit_scale and source.any() else 1.0
    return scale * turned + centre, scale


def ate(truth: Array, estimate: Array, *, fit_scale: bool = False) -> tuple[float, float]:
    """The RMS position error after that alignment, and the scale."""
    positions, scale = aligned(truth, estimate, fit_scale=fit_scale)
    return rms(np.linalg.norm(positions - truth[:, :3, 3], axis=1)), scale


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def relative_errors(truth: Array, estimate: Array, first: Array, last: Array) -> tuple[Array, Array]:
    """In metres and degrees, of the motions between these pairs of poses."""
    distances_m, cosines = np.empty((2, len(first)))
    for part in (slice(start, start + 1000) for start in range(0, len(first), 1000)):  # which bounds the memory
        true_steps, steps = (np.linalg.inv(poses[first[part]]) @ poses[last[part]] for poses in (truth, estimate))
        error = np.linalg.inv(steps) @ true_steps
        distances_m[part] = np.linalg.norm(error[:, :3, 3], axis=1)
        cosines[part] = (np.trace(error[:, :3, :3], axis1=1, axis2=2) - 1) / 2
    return distances_m, _degrees(cosines)


def pose_auc(truth: Array, estimate: Array, thresholds_deg: Sequence[float]) -> list[float]:
    """The area under the recall curve up to each threshold, in percent, over all pairs of up to 1000 even poses.

    A pair's error is the larger of its errors in rotation and in the direction of travel. A pair that is under 1 mm
    apart has no direction.
    """
    chosen = np.unique(np.linspace(0, len(truth) - 1, min(len(truth), 1000)).round().astype(int))
    truth, estimate, area = truth[chosen], estimate[chosen], np.zeros(len(thresholds_deg))
    # As each pose has it, the turn from the estimate's world into the truth's. Two differ by their pair's error.
    turns = truth[:, :3, :3] @ estimate[:, :3, :3].swapaxes(1, 2)
    for start in range(0, len(chosen), 32):
        firsts, lasts = slice(start, start + 32), slice(start, None)
        true, ours = (poses[lasts, :3, 3] - poses[firsts, None, :3, 3] for poses in (truth, estimate))
        ours = ours @ turns[firsts].swapaxes(1, 2)
        along, true_m2, ours_m2 = (
            np.einsum("ijk,ijk->ij", *pair) for pair in ((true, ours), (true, true), (ours, ours))
        )
        direction = np.where(true_m2 >= 1e-6, along / np.maximum(np.sqrt(true_m2 * ours_m2), 1e-300), 1)
        rotation = (turns[firsts].reshape(-1, 9) @ turns[lasts].reshape(-1, 9).T - 1) / 2
        errors_deg = _degrees(np.minimum(rotation, direction)[np.triu(np.ones(along.shape, bool), 1)])
        area += [np.maximum(0, 1 - errors_deg / threshold).sum() for threshold in thresholds_deg]
    return (100 * area / math.comb(len(chosen), 2)).tolist()


def _degrees(cosine: Array) -> Array:
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def drift(truth: Array, estimate: Array, lengths_m: Sequence[float]) -> Drift | None:
    """KITTI's mean error over segments of these lengths from every tenth pose, or None if none fits."""
    travelled = path_lengths(truth)
    first, length = (grid.ravel() for grid in np.meshgrid(np.arange(0, len(truth), 10), lengths_m))
    last = np.searchsorted(travelled, travelled[first] + length, side="right")
    first, last, length = (values[last < len(truth)] for values in (first, last, length))
    if not len(first):
        return None
    distance_m, angle_deg = relative_errors(truth, estimate, first, last)
    return Drift(100 * float(np.mean(distance_m / length)), 100 * float(np.mean(angle_deg / length)), len(first))


def drift_lengths(truth: Array) -> tuple[int, ...]:
    return KITTI_LENGTHS_M if path_lengths(truth)[-1] > KITTI_LENGTHS_M[-1] else SHORT_LENGTHS_M


def paired(truth: Trajectory, estimate: Trajectory) -> tuple[Array, Array, Array]:
    """The truth at the estimate's stamps wherever it is known, those poses of the estimate, and their indices."""
    if not (truth.stamps_ns and estimate.stamps_ns):
        if len(truth.poses) != len(estimate.poses) or len(truth.poses) < 2:
            raise InputError(
                f"the truth has {len(truth.poses)} poses and the estimate {len(estimate.poses)}. "
                "A KITTI file has no stamps, so both need one pose for each frame."
            )
        return truth.matrices, estimate.matrices, np.arange(len(truth.poses))
    true_poses, known = Poses(), np.zeros(len(estimate.stamps_ns), bool)
    for index, stamp_ns in enumerate(estimate.stamps_ns):
        if pose := truth.at(stamp_ns):
            true_poses.append(pose)
            known[index] = True
    if len(true_poses) < 2:
        spans = [f"{min(t.stamps_ns) / 1e9:.3f} to {max(t.stamps_ns) / 1e9:.3f} s" for t in (truth, estimate)]
        raise InputError(
            f"the truth ({spans[0]}) covers fewer than two poses of the estimate ({spans[1]}). "
            "Both need stamps in seconds, on one clock."
        )
    return true_poses.matrices, estimate.matrices[known], np.flatnonzero(known)


def evaluate(truth: Trajectory, estimate: Trajectory, *, fit_scale: bool = False) -> dict[str, float]:
    """The figures of `streamrig eval`."""
    true_poses, poses, _ = paired(truth, estimate)
    ate_m, scale = ate(true_poses, poses, fit_scale=fit_scale)
    poses[:, :3, 3] *= scale
    steps = np.arange(len(poses))
    end_m, _ = relative_errors(true_poses, poses, steps[:1], steps[-1:])
    rpe_m, rpe_deg = map(rms, relative_errors(true_poses, poses, steps[:-1], steps[1:]))
    figures = {"poses": len(poses), "path_m": float(path_lengths(true_poses)[-1]), "ate_m": ate_m}
    figures |= {"end_m": float(end_m[0]), "rpe_m": rpe_m, "rpe_deg": rpe_deg}
    figures |= {f"auc_{deg}": area for deg, area in zip(AUC_DEG, pose_auc(true_poses, poses, AUC_DEG), strict=True)}
    if fit_scale:
        figures["scale"] = scale
    lengths_m = drift_lengths(true_poses)
    if found := drift(true_poses, poses, lengths_m):
        figures |= {"drift_percent": found.percent, "drift_deg_per_100m": found.deg_per_100m}
        figures |= {"drift_from_m": lengths_m[0], "drift_to_m": lengths_m[-1]}
    return figures
