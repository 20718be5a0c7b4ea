"""The one training loop. It knows nothing of what it trains."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from streamrig_ros.errors import InputError
from streamrig_ros.training.optimiser import Optimiser, Schedule
from streamrig_ros.training.storage import Log, digest, read_tensors, write_tensors
from streamrig_ros.training.team import Team

CHECKPOINT_EVERY_S = 60.0
_LOG_EVERY_STEPS = 20


class Task(nn.Module, ABC):
    """A network with its data and its loss. All that it learns must be in its `state_dict`."""

    @abstractmethod
    def forward(self, rng: Generator, progress: float) -> dict[str, Tensor]:
        """Draws a batch, and gives its `loss` and any other numbers to log. `progress` runs from 0 to 1.

        All chance must come from `rng`, which differs for each step and process. That makes a resumed run exact.
        """

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Figures on held-out data. Only the leading process is asked, without gradients."""


def fit(task: Task, schedule: Schedule, folder: Path, team: Team, *, seed: int = 0, identity: object = "") -> None:
    """Trains `task`, which is on the team's device, with a checkpoint and TensorBoard's log in `folder`.

    It goes on from that checkpoint, if that came from the same `identity`: whatever else decides the result.
    """
    optimiser, path = Optimiser(task, schedule), folder / "checkpoint.safetensors"
    state = {f"task.{name}": tensor for name, tensor in task.state_dict().items()}
    state |= {f"optimiser.{name}": tensor for name, tensor in optimiser.state.items()}
    identity = digest(identity, seed, *vars(replace(schedule, validations=0)).values())
    first = _resume(path, state, identity) if path.exists() else 0
    if first == schedule.steps:
        return
    shared = DistributedDataParallel(task, find_unused_parameters=True) if team.size > 1 else task
    validated = {schedule.steps * (index + 1) // schedule.validations for index in range(schedule.validations)}
    with ExitStack() as stack:
        log = stack.enter_context(closing(Log(folder, first + 1))) if team.leads else None
        hidden = None if team.leads else True
        bar = stack.enter_context(tqdm(None, folder.name, schedule.steps, initial=first, unit="step", disable=hidden))
        # Only here: features must be cached, and errors measured, just as a robot will compute them.
        stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        if team.device.type == "cuda":
            torch.set_float32_matmul_precision("high")
        recent, saved_s = [], time.monotonic()
        for done in range(first + 1, schedule.steps + 1):
            task.zero_grad()
            figures = shared(np.random.default_rng([seed, team.rank, done]), done / schedule.steps)
            figures["loss"].backward()
            figures["gradient_norm"] = nn.utils.clip_grad_norm_(task.parameters(), schedule.max_gradient_norm)
            recent.append(team.mean(torch.stack([value.detach().float() for value in figures.values()])).tolist())
            if not all(map(math.isfinite, recent[-1])):
                raise InputError(
                    f"{folder}: the loss or its gradient is not finite at step {done}. The last checkpoint is "
                    "untouched. Check the labels, or train into a new folder with a lower rate or precision=float32."
                )
            optimiser.step(done - 1)
            bar.update()
            if done in validated or done % _LOG_EVERY_STEPS == 0:
                means, recent = dict(zip(figures, np.mean(recent, axis=0), strict=True)), []
                bar.set_postfix(loss=f"{means['loss']:.4f}", refresh=False)
                if log:
                    log.add(done, "train", means | {"rate_share": schedule.share(done - 1)})
            if log and done in validated:
                log.add(done, "validation", found := _validated(task))
                words = ", ".join(f"{name} {value:.4g}" for name, value in {"loss": means["loss"], **found}.items())
                bar.write(f"{folder.name}, step {done} of {schedule.steps}: {words}")
            if log and (done == schedule.steps or time.monotonic() - saved_s >= CHECKPOINT_EVERY_S):
                _save(path, state, {"step": done, "identity": identity})
                saved_s = time.monotonic()
    team.wait()


@torch.no_grad()
def _validated(task: Task) -> dict[str, float]:
    try:
        return task.eval().validate()
    finally:
        task.train()


def _save(path: Path, state: dict[str, Tensor], notes: dict[str, object]) -> None:
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise InputError(f"{path}: left as it was, because the weights are no longer finite. Lower the rate.")
    write_tensors(path, "checkpoint", state, notes)


def _resume(path: Path, state: dict[str, Tensor], identity: str) -> int:
    """Fills `state`, and gives the number of steps that are done."""
    saved, notes = read_tensors(path, "checkpoint")
    if notes.get("identity") != identity or saved.keys() != state.keys():
        raise InputError(
            f"{path}: comes from other settings or data, and is left alone. "
            "Delete this file to train its stage anew, or name another folder."
        )
    for name, tensor in state.items():
        tensor.copy_(saved[name])
    return int(notes["step"])
