"""Follows held-out runs as the paper's protocol would, and measures the drift and the noise."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from streamrig_ros.arrays import Array
from streamrig_ros.evaluation.metrics import drift, drift_lengths, path_lengths, relative_errors, rms
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.noise import Noise, causes
from streamrig_ros.training.dataset import Run

_TOKENS_AT_ONCE = 8192
# Scale errors that last for this many steps count as a bias, and shorter ones as white.
_STRETCH_STEPS = 20
_LEAST_SIGMA = 1e-4
# Fewer steps cannot give the 25 numbers of the noise. With a larger error, the fusion does not trust a scale either.
LEAST_STEPS, _MOST_ERROR = 100, 0.25


@dataclass(frozen=True)
class Track:
    """True and estimated poses [n, 4, 4], and the contrast of each rig's views."""

    truth: Array
    estimate: Array
    contrast: Array


@torch.no_grad()
def followed(
    backend: Backend, runs: list[Run], stride: int, block_lengths: Sequence[int], dtype: torch.dtype
) -> dict[int, list[Track]]:
    """For each block length, a track of each run."""
    (backend := copy.deepcopy(backend)).set_precision(dtype)
    tracks: dict[int, list[Track]] = {rigs: [] for rigs in block_lengths}
    for run in (run[::stride] for run in runs):
        parts = torch.arange(len(run)).split(max(1, _TOKENS_AT_ONCE // run.features(0).shape[:2].numel()))
        batches = (torch.stack([run.features(index) for index in part.tolist()]) for part in parts)
        latents = torch.cat([backend.resampler(batch.to(backend.resampler.latents.device)) for batch in batches])
        for rigs, found in tracks.items():
            found.append(Track(run.poses, _chained(backend, latents, rigs), run.column("contrast")))
    return tracks


def _chained(backend: Backend, latents: Tensor, rigs: int) -> Array:
    # The last block is filled up with its last rig, which the rigs before never see.
    blocks = (torch.arange(0, len(latents) - 1, rigs - 1)[:, None] + torch.arange(rigs)).clamp(max=len(latents) - 1)
    poses = [np.eye(4)]
    for part in blocks.split(max(1, _TOKENS_AT_ONCE // (2 * rigs * latents.shape[1:3].numel()))):
        pairs = backend.bridge(latents[part[:, 0]], latents[part[:, 1:]], cam0_only=True)
        for block in backend.pose_head.odometry(pairs)[:, :, 0].cpu().numpy():
            poses += [poses[-1] @ np.vstack([T_anchor_rig, [0, 0, 0, 1]]) for T_anchor_rig in block]
    return np.array(poses[: len(latents)])


def figures(tracks: list[Track]) -> dict[str, float]:
    """Drift pooled over segments as `streamrig eval` cuts them, if any fit; and the errors of single steps."""
    steps = [np.arange(len(track.truth)) for track in tracks]
    errors = np.hstack(
        [relative_errors(t.truth, t.estimate, s[:-1], s[1:]) for t, s in zip(tracks, steps, strict=True)]
    )
    found = {"step_m": rms(errors[0]), "step_deg": rms(errors[1])}
    lengths_m = max(drift_lengths(track.truth) for track in tracks)
    if drifts := [each for track in tracks if (each := drift(track.truth, track.estimate, lengths_m))]:
        means = np.average([(d.percent, d.deg_per_100m) for d in drifts], axis=0, weights=[d.segments for d in drifts])
        found = {"drift_percent": float(means[0]), "drift_deg_per_100m": float(means[1])} | found
    return found


def error_share(tracks: list[Track]) -> float:
    """The error of a step's translation, as a share of its length. Both are root mean squares."""
    return figures(tracks)["step_m"] / max(rms(np.concatenate([np.diff(path_lengths(t.truth)) for t in tracks])), 1e-9)


def doubt(tracks: list[Track]) -> str:
    """Why a model with these tracks should not be relied on, if it should not."""
    if not (share := error_share(tracks)) <= _MOST_ERROR:
        return f"its steps on held-out data are {share:.0%} off, and the limit is {_MOST_ERROR:.0%}"
    if (steps := sum(len(track.truth) - 1 for track in tracks)) < LEAST_STEPS:
        return f"its errors were measured on only {steps} held-out steps, and need {LEAST_STEPS}"
    return ""


def measured_noise(tracks: list[Track]) -> Noise:
    """The scale's error over each stretch; then, for what is left, the variances that make it most likely."""
    scale_errors, lengths_m, errors, reasons = [], [], [], []
    for track in tracks:
        true, ours = (np.linalg.inv(poses[:-1]) @ poses[1:] for poses in (track.truth, track.estimate))
        for rows in np.array_split(np.arange(len(true)), max(1, len(true) // _STRETCH_STEPS)):
            true_t, our_t = true[rows, :3, 3], ours[rows, :3, 3]
            scale = (np.sum(true_t * our_t) + 1e-4) / (np.sum(true_t**2) + 1e-4)
            scale_errors.append(scale - 1)
            lengths_m.append(path_lengths(track.truth[rows[0] : rows[-1] + 2])[-1] + 1e-9)
            for row in rows:
                step = Pose(ours[row, :3, :3], ours[row, :3, 3]).normalised()
                errors.append((step.inverse() @ Pose(true[row, :3, :3], scale * true[row, :3, 3])).log())
                reasons.append(causes(step, track.contrast[row : row + 2].min()))
    parts = np.sqrt([_likeliest(np.array(reasons), squares) for squares in np.square(errors).T]).T
    parts[0] = np.maximum(parts[0], _LEAST_SIGMA)
    scale_sigma = float(np.sqrt(np.average(np.square(scale_errors), weights=lengths_m)))
    floor, per_metre, per_radian, over_contrast = (tuple(row) for row in parts.round(6).tolist())
    return Noise(floor, per_metre, per_radian, over_contrast, round(scale_sigma, 4))


def _likeliest(reasons: Array, squares: Array) -> Array:
    """The weights, none negative, for which `reasons @ weights` is each error's variance."""
    variances = np.full(len(squares), typical := squares.mean() + _LEAST_SIGMA**2)
    for _ in range(10):
        weights = nnls(reasons / variances[:, None], squares / variances)[0]
        variances = (variances + np.maximum(reasons @ weights, 0.05 * typical)) / 2
    return weights
