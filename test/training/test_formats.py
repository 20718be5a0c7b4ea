"""Files that version 1 of each format wrote. Later releases must open them, so never write them again."""

import shutil
from pathlib import Path

import pytest
import torch

from streamrig_ros.errors import InputError
from streamrig_ros.network.hub import find_backend
from streamrig_ros.network.loading import backend_of
from streamrig_ros.training.cache import Cached
from streamrig_ros.training.loop import Task, fit
from streamrig_ros.training.optimiser import Schedule
from streamrig_ros.training.team import Team

SAMPLES = Path(__file__).parent / "samples"
CPU = torch.device("cpu")


class Climb(Task):
    def __init__(self):
        super().__init__()
        self.height = torch.nn.Parameter(torch.zeros(1))
        self.steps = 0

    def forward(self, rng, progress):
        self.steps += 1
        return {"loss": -self.height.sum()}

    def validate(self):
        return {}


def test_a_model_folder_computes_what_it_did():
    path, model = find_backend(str(SAMPLES / "model"))
    assert (model.block_rigs, model.spacing_s, model.noise.scale_sigma, len(model.rig)) == (3, 0.3, 0.02, 2)
    poses = backend_of(path, model, CPU, torch.float32)(torch.arange(72.0).sin().view(1, 3, 2, 2, 6))
    assert poses[0, -1, 1, :, 3].tolist() == pytest.approx([0.2291, 0.66203, -0.99092], abs=1e-4)


def test_a_checkpoint_resumes(tmp_path):
    shutil.copy(SAMPLES / "checkpoint.safetensors", tmp_path)
    fit(task := Climb(), Schedule(5, rate=1, warmup_steps=0, final_rate=1, weight_decay=0), tmp_path, Team(CPU))
    assert task.steps == 2 and task.height.item() == pytest.approx(5, abs=1e-3)


def test_a_feature_cache_opens():
    cached = Cached(SAMPLES / "cache")
    assert cached.rigs["stamps_ns"].tolist() == [0, 1, 2] and cached.features(2).flatten().tolist() == [4, 5]


@pytest.mark.parametrize(
    ("file", "old", "new", "read"),
    [
        ("model/model.yaml", b"version: 1", b"version: 2", lambda folder: find_backend(str(folder))),
        ("cache/index.safetensors", b'"version":"1"', b'"version":"2"', Cached),
    ],
)
def test_a_later_version_is_refused(tmp_path, file, old, new, read):
    path = shutil.copytree(SAMPLES, tmp_path / "samples") / file
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match="a later release"):
        read(path.parent)
