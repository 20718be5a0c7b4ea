"""From a recipe to a model folder: cache the features, train both stages, choose the block length, and measure."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from streamrig_ros.network.backend import Backend
from streamrig_ros.network.device import choose_precision
from streamrig_ros.network.hub import find_backend, sha256
from streamrig_ros.network.structured import structured
from streamrig_ros.training.dataset import check_motion, held_out, load_runs
from streamrig_ros.training.export import export
from streamrig_ros.training.flow import FlowHead
from streamrig_ros.training.initialisation import initialise, warm_start
from streamrig_ros.training.loop import fit
from streamrig_ros.training.matching import start_matching
from streamrig_ros.training.preparation import prepared
from streamrig_ros.training.recipe import Recipe
from streamrig_ros.training.sampling import Pairs, Windows
from streamrig_ros.training.sources import sources_of
from streamrig_ros.training.stages import StageTask
from streamrig_ros.training.storage import digest
from streamrig_ros.training.team import Team, joined
from streamrig_ros.training.validation import LEAST_STEPS

_log = logging.getLogger(__name__)


def train(values: dict[str, Any], source: Path, out: Path) -> Path | None:
    """`values` is the content of the recipe `source`. Gives the model's folder, in the process that wrote it."""
    recipe = structured(Recipe, values, source)
    with joined(recipe.device) as team:
        return _train(recipe, out, team)


def _train(recipe: Recipe, out: Path, team: Team) -> Path | None:
    root, cache = Path(recipe.root).expanduser(), Path(recipe.cache or out / "cache").expanduser()
    sources, unseen = (sources_of(walks, root, recipe.rate_hz) for walks in (recipe.walks, recipe.validation))
    start = None if recipe.start in ("fresh", "matching") else find_backend(recipe.start)
    encoder = prepared(recipe, sources, start, cache, team)
    rig = encoder.model.rig
    assert rig

    # All that can refuse the recipe comes before the hours of caching.
    torch.manual_seed(recipe.seed)
    grid, sizes, first, second = encoder.frontend.encoder.grid, recipe.sizes, recipe.relocalisation, recipe.odometry
    initialise(backend := Backend(len(rig), sizes))
    if start:
        warm_start(backend, start[0])
    elif recipe.start == "matching":
        start_matching(backend, encoder.frontend.conditioning(rig).cpu())
    flows = first.flow_weight or second.flow_weight
    flow = FlowHead(rig, grid, sizes.latents, sizes.width, recipe.scene_depth_m) if flows else None
    dtype = choose_precision(recipe.precision, team.device, paper=False)
    dtype = torch.float32 if dtype == torch.float16 else dtype  # Its gradients would underflow.

    runs = load_runs(sources, encoder, recipe, cache, team)
    runs, validation = (runs, load_runs(unseen, encoder, recipe, cache, team)) if unseen else held_out(runs, recipe)
    check_motion(runs, validation)
    if team.leads and (steps := sum((len(run) - 1) // recipe.rig_stride for run in validation)) < LEAST_STEPS:
        _log.warning(
            "Only %d steps are held out, and measuring the errors takes %d, so this model will be marked unfit. "
            "Record more.",
            *(steps, LEAST_STEPS),
        )
    data = digest([(run.walk.name, run.place, run.rows[0], np.round(run.poses, 6).tobytes()) for run in runs])
    identity: tuple = (
        data,
        sizes,
        sha256(start[0]) if start else recipe.start,
        recipe.every_camera,
        recipe.scene_depth_m,
    )
    if first.steps:
        shaken, noise = runs, (first.extrinsic_noise_deg, first.extrinsic_noise_m)
        if any(noise):
            shaken = load_runs(sources, replace(encoder, noise=noise), recipe, cache, team)
            shaken = shaken if unseen else held_out(shaken, recipe)[0]
        pairs = Pairs(shaken, first, rig, recipe.scene_depth_m)
        task = StageTask(backend, flow, rig, recipe, first, pairs, validation, dtype).to(team.device)
        fit(task, first, out / "relocalisation", team, seed=recipe.seed, identity=identity)
        identity += (replace(first, validations=0),)
    if second.steps:
        task = StageTask(backend, flow, rig, recipe, second, Windows(runs, second), validation, dtype).to(team.device)
        fit(task, second, out / "odometry", team, seed=recipe.seed + 1, identity=identity)
    if not team.leads:
        return None
    export(out / "model", backend, encoder, recipe, runs, validation, dtype)
    return out / "model"
