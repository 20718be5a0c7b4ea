"""The loop, around a task that fits a line. Run as a program, this file is one of `torchrun`'s processes."""

import resource
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboardX.proto.event_pb2 import Event
from torch import nn

from streamrig_ros.errors import InputError
from streamrig_ros.training import loop
from streamrig_ros.training.loop import Task, fit
from streamrig_ros.training.optimiser import Optimiser, Schedule
from streamrig_ros.training.storage import read_tensors
from streamrig_ros.training.team import Team, joined

ALONE = Team(torch.device("cpu"))
SCHEDULE = Schedule(60, rate=0.03, muon_rate=0.03, warmup_steps=5, validations=3)


class Line(Task):
    def __init__(self, at_half=lambda loss: loss):
        super().__init__()
        torch.manual_seed(0)
        self.net, self.unused = nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 1)), nn.Linear(1, 1)
        self.at_half = at_half

    def forward(self, rng, progress):
        x = torch.from_numpy(rng.standard_normal((32, 16), np.float32))
        loss = (self.net(x)[:, 0] - x.sum(1)).square().mean()
        return {"loss": self.at_half(loss) if progress == 0.5 else loss}

    def validate(self):
        return {"error": float(self(np.random.default_rng(9), 0)["loss"])}


@pytest.fixture(autouse=True)
def _every_step_is_saved(monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr("os.fsync", lambda _: None)


def saved(folder):
    return read_tensors(folder / "checkpoint.safetensors", "checkpoint")


def interrupt(_):
    raise KeyboardInterrupt


def test_it_learns_and_logs_for_tensorboard(tmp_path):
    fit(task := Line(), SCHEDULE, tmp_path, ALONE)
    records, errors = next(tmp_path.glob("events.out.tfevents.*")).read_bytes(), {}
    while records:
        size = int.from_bytes(records[:8], "little")
        event, records = Event.FromString(records[12 : 12 + size]), records[16 + size :]
        if event.summary.value and event.summary.value[0].tag == "validation/error":
            errors[event.step] = event.summary.value[0].simple_value
    with torch.no_grad():
        assert list(errors) == [20, 40, 60] and errors[60] == pytest.approx(task.validate()["error"])
    assert errors[60] < errors[20] / 3


@pytest.mark.parametrize(
    ("fault", "error", "words"), [(interrupt, KeyboardInterrupt, None), (lambda x: x / 0, InputError, "not finite")]
)
def test_a_run_that_ended_early_resumes_to_the_same_bits(tmp_path, fault, error, words):
    fit(whole := Line(), SCHEDULE, tmp_path / "whole", ALONE)
    with pytest.raises(error, match=words):
        fit(Line(fault), SCHEDULE, tmp_path / "cut", ALONE)
    assert saved(tmp_path / "cut")[1]["step"] == 29
    fit(resumed := Line(), SCHEDULE, tmp_path / "cut", ALONE)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_full_disk_gives_one_message_and_keeps_the_last_checkpoint(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_disk(loss):
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
        return loss

    try:
        with pytest.raises(InputError, match=r"checkpoint\.safetensors: File too large.*intact"):
            fit(Line(fill_disk), replace(SCHEDULE, validations=0), tmp_path, ALONE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved(tmp_path)[1]["step"] == 29 and not list(tmp_path.glob(".*"))


def test_another_runs_checkpoint_and_a_damaged_one_are_refused(tmp_path):
    fit(Line(), short := replace(SCHEDULE, steps=2), tmp_path, ALONE, identity="a")
    for schedule, identity in ((short, "b"), (SCHEDULE, "a")):
        with pytest.raises(InputError, match="other settings or data"):
            fit(Line(), schedule, tmp_path, ALONE, identity=identity)
    (path := tmp_path / "checkpoint.safetensors").write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        fit(Line(), short, tmp_path, ALONE, identity="a")


def test_the_papers_rate():
    shares = [Schedule(1500).share(step) for step in (0, 250, 500, 1000, 1500)]
    assert shares == pytest.approx([0, 0.5, 1, 0.525, 0.05])


def test_two_processes_follow_the_mean_of_their_gradients(tmp_path):
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"
    subprocess.run([*torchrun, "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", __file__, tmp_path], check=True)
    optimiser = Optimiser(task := Line(), schedule := replace(SCHEDULE, muon_rate=0))
    for step in range(schedule.steps):
        task.zero_grad()
        sum(task(np.random.default_rng([0, rank, step + 1]), 0)["loss"] / 2 for rank in (0, 1)).backward()
        nn.utils.clip_grad_norm_(task.parameters(), 1)
        optimiser.step(step)
    torch.testing.assert_close(saved(tmp_path)[0]["task.net.0.weight"], task.net[0].weight.detach())


if __name__ == "__main__":
    with joined("cpu") as team:
        fit(Line(), replace(SCHEDULE, muon_rate=0), Path(sys.argv[1]), team)
