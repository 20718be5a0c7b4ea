"""Trains GCT in its two stages: full attention, then the masked pass that a stream repeats."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

from streamrig_ros.errors import InputError
from streamrig_ros.files import replacing
from streamrig_ros.network.gct.depth_head import DepthHead
from streamrig_ros.network.gct.files import FILE, find_gct, load_gct, save_gct
from streamrig_ros.network.gct.model import Gct, Habits
from streamrig_ros.network.layers import Block
from streamrig_ros.network.structured import structured
from streamrig_ros.training.gct_footage import read_footage
from streamrig_ros.training.gct_init import initialise
from streamrig_ros.training.gct_settings import GctTraining
from streamrig_ros.training.gct_task import GctTask
from streamrig_ros.training.loop import fit
from streamrig_ros.training.team import joined

FORMAT = 1


def train(values: dict[str, Any], source: Path, out: Path) -> Path:
    """Writes the model, and `validation.json` with its figures on each of the validation's sources."""
    settings = structured(GctTraining, _with_inputs(values), source)
    footage = partial(read_footage, width=settings.image[0], height=settings.image[1], beside=source.parent)
    training, held_out = footage(settings.training), [footage([each]) for each in settings.validation]
    longest = max(settings.full.frames[1], settings.masked.frames[1])
    if (most := min(max(len(walk.T_world_cam) for walk in walks) for walks in (training, *held_out))) < longest:
        raise InputError(f"{source}: clips grow to {longest} frames, and a source's walks have {most}. Lengthen them.")
    with joined(settings.device) as team:
        model = _first_model(settings, team.device)
        for seed, (name, stage) in enumerate({"full": settings.full, "masked": settings.masked}.items()):
            task = GctTask(model, settings, stage, training, held_out[0])
            # The first stage's checkpoint stays good when only the second's settings change.
            idle = {"device", "recompute", "validation", "validation_clips", "masked" * (name == "full")}
            identity = {key: value for key, value in vars(settings).items() if key not in idle}
            fit(task, stage.schedule, out / name, team, seed=2 * settings.seed + seed, identity=identity)
        if team.leads:
            with torch.no_grad():
                figures = [GctTask(model, settings, stage, training, walks).eval().validate() for walks in held_out]
            _export(model, settings, figures, out)
    return out / FILE


def _export(model: Gct, settings: GctTraining, figures: list[dict[str, float]], out: Path) -> None:
    assert settings.masked.window
    window, frames = settings.masked.window[1], settings.masked.frames[1]
    sigmas = {name: max(each[name] for each in figures) for name in ("step_sigma_units", "step_sigma_deg")}
    out.mkdir(parents=True, exist_ok=True)
    save_gct(
        model, Habits(settings.image[0], settings.anchors, window, frames, settings.iterations, **sigmas), out / FILE
    )
    with replacing(out / "validation.json") as temporary:
        temporary.write_text(json.dumps({"format": FORMAT, "sources": figures}, indent=2) + "\n")


def _with_inputs(values: dict[str, Any]) -> dict[str, Any]:
    """The command line's recordings come as `walks`. The last is held out."""
    if not isinstance(walks := values.get("walks"), list) or not all(isinstance(walk, dict) for walk in walks):
        return values
    if len(walks) < 2 or any(walk.keys() != {"path"} for walk in walks):
        raise InputError(
            "gct learns from each folder's own true poses and depths, and validates on the last INPUT. "
            "Give two or more, with no option for them."
        )
    *training, last = (str(Path(walk["path"]).absolute()) for walk in walks)
    return {key: value for key, value in values.items() if key != "walks"} | {"training": training, "validation": last}


def _first_model(settings: GctTraining, device: torch.device) -> Gct:
    if settings.start:
        model = load_gct(find_gct(settings.start), device, torch.float32)[0].requires_grad_().train()
    else:
        torch.manual_seed(settings.seed)
        initialise(model := Gct(settings.sizes))
    for module in model.modules() if settings.recompute else ():
        if isinstance(module, Block | DepthHead):
            vars(module)["forward"] = partial(checkpoint, module.forward, use_reentrant=False)
    return model.to(device)
