"""The end of a training: the sweep of the block length, and the model folder."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from streamrig_ros.network.backend import Backend
from streamrig_ros.network.folder import write_folder
from streamrig_ros.network.loading import PROJECTION
from streamrig_ros.network.models import Model
from streamrig_ros.network.small_frontend import SmallFrontend
from streamrig_ros.training.cache import Encoder
from streamrig_ros.training.dataset import Run
from streamrig_ros.training.recipe import Recipe
from streamrig_ros.training.sampling import Windows
from streamrig_ros.training.storage import writing
from streamrig_ros.training.validation import doubt, error_share, figures, followed, measured_noise

_log = logging.getLogger(__name__)


def export(
    folder: Path,
    backend: Backend,
    encoder: Encoder,
    recipe: Recipe,
    runs: list[Run],
    validation: list[Run],
    dtype: torch.dtype,
) -> None:
    tracks = followed(backend, validation, recipe.rig_stride, recipe.swept_rigs, dtype)
    sweep = {rigs: {name: round(x, 4) for name, x in figures(found).items()} for rigs, found in tracks.items()}
    # Drift decides; on runs too short for it, the error of a step.
    best = min(sweep, key=lambda rigs: next(iter(sweep[rigs].values())))
    for rigs, found in sweep.items():
        words = ", ".join(f"{name} {value:.3g}" for name, value in found.items())
        tqdm.write(f"block_rigs {rigs}: {words}{' (chosen)' * (rigs == best)}")
    model = _with_ranges(encoder.model, runs, recipe)
    model = replace(model, block_rigs=best, noise=measured_noise(tracks[best]), doubt=doubt(tracks[best]))
    tensors = backend.state_dict()
    if isinstance(encoder.frontend, SmallFrontend):
        tensors |= encoder.frontend.projection.state_dict(prefix=PROJECTION)
    simulated = [bool(walks.simulate) for walks in recipe.walks]
    data = (
        "simulated walks only" if all(simulated) else "simulated and recorded walks" if any(simulated) else "recordings"
    )
    training = {"data": data, "rigs": sum(map(len, runs)), "validation_rigs": sum(map(len, validation))}
    with writing(folder):
        write_folder(folder, model, tensors, training | {"validation_by_block_rigs": sweep}, _licence(recipe, data))
    if model.doubt:
        _log.warning("This model is unfit, for %s. It runs only if you also name an estimator.", model.doubt)
    else:
        tqdm.write(f"On held-out data, steps are {error_share(tracks[best]):.0%} off.")


def _with_ranges(model: Model, runs: list[Run], recipe: Recipe) -> Model:
    """What the live protocol must keep to: the times, distances and contrast that training saw."""
    rigs = recipe.odometry.rigs[1] if recipe.odometry.steps else 2
    stage = replace(recipe.odometry, batch=2000, rigs=(rigs, rigs))
    windows = Windows(runs, stage).draw(np.random.default_rng(0), 1.0)
    places = np.array([[run.poses[index, :3, 3] for run, index in window] for window in windows])
    shortest_m, longest_m = np.quantile(np.linalg.norm(np.diff(places, axis=1), axis=-1), (0.2, 0.99))
    period_s = float(np.median(np.concatenate([np.diff(run.column("stamps_ns")) for run in runs]))) / 1e9
    dimmest = float(np.quantile(np.concatenate([run.column("contrast") for run in runs]), 0.005))
    return replace(
        model,
        spacing_s=round(recipe.rig_stride * period_s, 4),
        max_gap_s=round(max(stage.hops[1], 2 * recipe.rig_stride) * period_s, 4),
        hop_m=(round(max(float(shortest_m), 0.01), 3), round(max(float(longest_m), 0.02), 3)),
        reach_m=round(max(float(np.linalg.norm(places - places[:, :1], axis=-1).max()), 0.02), 3),
        min_contrast=round(0.7 * min(dimmest, 10), 2),
    )


def _licence(recipe: Recipe, data: str) -> str:
    lines = ["# Licence", "", f"`streamrig train` made this model from {data}."]
    if recipe.encoding.kind == "dinov2":
        lines += ["It runs on `facebook/dinov2-small` (Apache-2.0), which is not in this folder."]
    else:
        lines += [
            "It runs on `facebook/map-anything-v1`, which is not in this folder and is for non-commercial use only."
        ]
    if recipe.start not in ("fresh", "matching"):
        lines += [
            f"It started from `{Path(recipe.start).name}`, whose terms carry over. The released StreamRig and G2G "
            "weights are CC BY-NC 4.0: for non-commercial use only."
        ]
    if any(walks.path for walks in recipe.walks):
        lines += ["The terms of its training data may bind it too."]
    else:
        lines += ["It has never seen a real image. Do not rely on it outside the simulator."]
    return "\n".join(lines) + "\n"
