"""The StreamRig paper's evaluations on NCLT and KITTI-360, as its authors' code does them. Poses are cam0's."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.metrics import KITTI_LENGTHS_M, Drift, ate, drift, paired, path_lengths, rms
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import Pose


@dataclass(frozen=True)
class Row:
    drift: Drift | None
    ate_m: float


@dataclass(frozen=True)
class Sequence:
    """The sampled rigs' poses, and each kind of label at every kept frame."""

    estimate: Trajectory
    labels: dict[str, Trajectory]

    @staticmethod
    def of_cam0(estimate: Trajectory, labels: dict[str, Trajectory], T_base_cam0: Pose) -> Sequence:
        return Sequence(estimate.of(T_base_cam0), {name: poses.of(T_base_cam0) for name, poses in labels.items()})


@dataclass(frozen=True)
class Run:
    """A stretch without a gap. The truth for ATE comes from another file than that for drift."""

    truth: Array
    truth_for_ate: Array
    estimate: Array


def nclt_row(truth: Array, estimate: Array, stamps_ms: Array) -> Row:
    """One date. The truth bridges every hop of more than a second."""
    estimate = bridged(truth, estimate, np.flatnonzero(np.diff(stamps_ms) > 1000) + 1)
    return Row(drift(truth, estimate, KITTI_LENGTHS_M), _ate_m(truth, estimate))


def kitti360_row(drives: list[list[Run]]) -> Row:
    """Drift is pooled over all runs. ATE is a mean over the drives, weighted by their length, with the runs bridged."""
    drifts = [found for run in itertools.chain(*drives) if (found := drift(run.truth, run.estimate, KITTI_LENGTHS_M))]
    errors_m, lengths_m = [], []
    for runs in drives:
        truth, starts = np.concatenate([run.truth_for_ate for run in runs]), np.cumsum([len(run.truth) for run in runs])
        errors_m.append(_ate_m(truth, bridged(truth, np.concatenate([run.estimate for run in runs]), starts[:-1])))
        lengths_m.append(path_lengths(truth)[-1])
    return Row(_mean(drifts, [found.segments for found in drifts]), float(np.average(errors_m, weights=lengths_m)))


def _score_nclt(dates: list[Sequence]) -> dict[str, Row]:
    scores = {}
    for title, label in (
        ("ours, the authors' Euler order", "groundtruth_authors"),
        ("ours, NCLT's Euler order", "groundtruth"),
    ):
        rows = []
        for date in dates:
            truth, estimate, indices = paired(date.labels[label], date.estimate)
            rows.append(nclt_row(truth, estimate, np.array(date.estimate.stamps_ns)[indices] // 1_000_000))
        scores[title] = Row(
            _mean([row.drift for row in rows if row.drift]), float(np.mean([row.ate_m for row in rows]))
        )
    return scores


def _score_kitti360(drives: list[Sequence]) -> dict[str, Row]:
    if not any(runs := [_runs(drive) for drive in drives]):
        raise InputError("no stretch of these drives lasts 30 s without a gap, so the paper scores none. Add the rest.")
    return {"ours": kitti360_row(list(filter(None, runs)))}


def _runs(drive: Sequence) -> list[Run]:
    """Stretches of at least 30 s and 12 frames, between gaps of more than half a second."""
    truth, estimate, indices = paired(drive.labels["groundtruth"], drive.estimate)
    truth_for_ate, _, _ = paired(drive.labels["groundtruth_cam0_to_world"], drive.estimate)
    sampled_ns, kept_ns = np.array(drive.estimate.stamps_ns)[indices], np.array(drive.labels["groundtruth"].stamps_ns)
    stretches = np.split(kept_ns, np.flatnonzero(np.diff(kept_ns) > 500_000_000) + 1)
    inside = [(sampled_ns >= s[0]) & (sampled_ns <= s[-1]) for s in stretches if len(s) >= 12 and s[-1] - s[0] >= 30e9]
    return [Run(truth[rows], truth_for_ate[rows], estimate[rows]) for rows in inside]


def bridged(truth: Array, estimate: Array, starts: Iterable[int]) -> Array:
    """Each piece is moved rigidly so that the hop into it is the true one."""
    estimate = estimate.copy()
    for start in starts:
        wanted = estimate[start - 1] @ np.linalg.inv(truth[start - 1]) @ truth[start]
        estimate[start:] = wanted @ np.linalg.inv(estimate[start]) @ estimate[start:]
    return estimate


def _ate_m(truth: Array, estimate: Array) -> float:
    target, source = (poses[:, :3, 3] - poses[:, :3, 3].mean(axis=0) for poses in (truth, estimate))
    if np.linalg.matrix_rank(target.T @ source / len(truth), tol=np.finfo(float).eps) >= 2:
        return ate(truth, estimate)[0]
    from_first = truth[0] @ np.linalg.inv(estimate[0]) @ estimate
    return rms(np.linalg.norm(from_first[:, :3, 3] - truth[:, :3, 3], axis=1))


def _mean(drifts: list[Drift], weights: list[int] | None = None) -> Drift | None:
    if not drifts:
        return None
    percent, degrees = np.average([(d.percent, d.deg_per_100m) for d in drifts], axis=0, weights=weights)
    return Drift(float(percent), float(degrees), sum(d.segments for d in drifts))


@dataclass(frozen=True)
class Protocol:
    test_sequences: tuple[str, ...]
    labels: set[str]
    published: Row
    score: Callable[[list[Sequence]], dict[str, Row]]


PROTOCOLS = {
    "nclt": Protocol(
        ("2012-02-19", "2012-08-20"),
        {"groundtruth", "groundtruth_authors"},
        Row(Drift(2.77, 1.39, 0), 28.4),
        _score_nclt,
    ),
    "kitti360": Protocol(
        ("2013_05_28_drive_0009_sync", "2013_05_28_drive_0010_sync"),
        {"groundtruth", "groundtruth_cam0_to_world"},
        Row(Drift(2.59, 0.98, 0), 63.7),
        _score_kitti360,
    ),
}
