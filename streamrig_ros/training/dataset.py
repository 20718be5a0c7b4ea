"""Cached walks with their labels, cut into runs: stretches without a gap."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.metrics import path_lengths
from streamrig_ros.training.cache import Cached, Encoder
from streamrig_ros.training.recipe import Recipe
from streamrig_ros.training.sources import Source
from streamrig_ros.training.team import Team

_log = logging.getLogger(__name__)

# Under this contrast, in grey levels, views hold too little to learn from.
_BLANK = 0.3


@dataclass(frozen=True)
class Run:
    """The rigs `rows` of a cached walk. `poses` [n, 4, 4] are the first view's, in the world of `place`."""

    walk: Cached
    rows: Array
    poses: Array
    place: str

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Run:
        return replace(self, rows=self.rows[part], poses=self.poses[part])

    def column(self, name: str) -> Array:
        return self.walk.rigs[name].numpy()[self.rows]

    def features(self, index: int) -> Tensor:
        return self.walk.features(self.rows[index])


def load_runs(sources: list[Source], encoder: Encoder, recipe: Recipe, cache: Path, team: Team) -> list[Run]:
    """The team shares out what is not cached yet. Labels come first, because they fail sooner than features."""
    folders = [encoder.folder(source, cache) for source in sources]
    ours = dict(list(dict(zip(folders, sources, strict=True)).items())[team.rank :: team.size])
    labels = {source: source.labels(cache) for source in ours.values()}
    missing = {folder: source for folder, source in ours.items() if not (folder / "index.safetensors").exists()}
    hidden = None if team.leads and missing else True
    with tqdm(None, "features", sum(map(len, missing.values())), unit="rig", disable=hidden) as bar:
        for folder, source in missing.items():
            encoder.store(source, folder, bar)
    team.wait()
    runs = []
    for source, folder in zip(sources, folders, strict=True):
        walk, label = Cached(folder), labels.pop(source, None) or source.labels(cache)
        found = (label(stamp_ns) for stamp_ns in walk.rigs["stamps_ns"].tolist())
        poses = np.array([np.full((4, 4), np.nan) if pose is None else pose for pose in found])
        runs += _cut(
            Run(walk, np.arange(len(poses)), poses @ walk.rigs["T_base_view"].numpy(), source.place),
            source.name,
            recipe,
        )
    return runs


def _cut(whole: Run, name: str, recipe: Recipe) -> list[Run]:
    labelled = np.isfinite(whole.poses).all(axis=(1, 2))
    if not labelled.any():
        raise InputError(f"{name}: its labels cover none of its rigs. Both need stamps on one clock.")
    if unlabelled := np.count_nonzero(~labelled):
        _log.warning("%s: %d of %d rigs have no label, and are left out.", name, unlabelled, len(whole))
    usable, times_s = labelled & (whole.column("contrast") >= _BLANK), whole.column("stamps_ns") / 1e9
    gaps_s, hops_m = np.diff(times_s), np.linalg.norm(np.diff(whole.poses[:, :3, 3], axis=0), axis=1)
    # A label that jumps, as SLAM's does when it closes a loop, is a gap too.
    joined = usable[1:] & usable[:-1] & (gaps_s <= recipe.max_gap_s + 1e-6) & (hops_m < Config.max_speed_m_s * gaps_s)
    pieces = [rows for rows in np.split(whole.rows, np.flatnonzero(~joined) + 1) if usable[rows[0]]]
    rigs = max(window_frames(recipe), recipe.rig_stride + 1)
    kept = [rows for rows in pieces if len(rows) >= rigs and np.ptp(times_s[rows]) >= recipe.min_run_s]
    if not kept:
        lasting = f" over {recipe.min_run_s:g} s" * bool(recipe.min_run_s)
        raise InputError(
            f"{name}: too short for a window. It needs {rigs} labelled rigs in a row"
            f"{lasting}, at most {recipe.max_gap_s:g} s apart, and has "
            f"{max(map(len, pieces), default=0)}. Leave it out, or change odometry.rigs, min_run_s or max_gap_s."
        )
    return [whole[rows[0] : rows[-1] + 1] for rows in kept]


def window_frames(recipe: Recipe) -> int:
    """The frames that the longest window spans at least."""
    return 1 + (recipe.odometry.rigs[1] - 1) * recipe.odometry.hops[0] if recipe.odometry.steps else 2


def held_out(runs: list[Run], recipe: Recipe) -> tuple[list[Run], list[Run]]:
    """For training, and for validation: the last share of the rigs, in whole runs as far as they go."""
    training, validation = list(runs), list[Run]()
    # Recordings often end at rest, which says nothing of the errors in motion.
    from_end_m = _hops_m(runs)[::-1].cumsum()
    moving = int(np.searchsorted(from_end_m, recipe.hold_out / 2 * from_end_m[-1]))
    wanted = max(round(recipe.hold_out * len(from_end_m)), moving, 2 * recipe.rig_stride + 1)
    while wanted > recipe.rig_stride and training:
        run = training.pop()
        validation.insert(0, run[-wanted:])
        training += [run[:-wanted]] * (len(run) - wanted >= window_frames(recipe))
        wanted -= len(run)
    if not training:
        raise InputError(
            f"{sum(map(len, runs))} rigs are too few to hold some out and still fill a window. "
            "Record more, lower odometry.rigs or hold_out, or name other walks under `validation`."
        )
    return training, validation


def check_motion(training: list[Run], validation: list[Run]) -> None:
    """Errors that were measured at rest would become a covariance that is far too small."""
    usual_m, held_out_m = (np.quantile(_hops_m(runs), 0.99) for runs in (training, validation))
    if held_out_m < 0.2 * usual_m:
        raise InputError(
            f"the validation walks hardly move: at most {held_out_m:.3f} m from rig to rig, against {usual_m:.3f} m in "
            "training. Name walks under `validation` that move as the others do."
        )


def _hops_m(runs: list[Run]) -> Array:
    """For each rig, the distance from the one before."""
    return np.concatenate([np.diff(path_lengths(run.poses), prepend=0) for run in runs])


def stacked(windows: list[list[tuple[Run, int]]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Their features [batch, N, C, patches, width], and each rig's pose in its window's first [batch, N, 4, 4]."""
    features = torch.stack([run.features(index) for window in windows for run, index in window])
    poses = np.array([[run.poses[index] for run, index in window] for window in windows])
    motions = torch.from_numpy(np.linalg.inv(poses[:, :1]) @ poses).float()
    return features.to(device).unflatten(0, poses.shape[:2]), motions.to(device)
