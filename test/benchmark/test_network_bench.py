import copy

import numpy as np
import pytest
import torch

from streamrig_ros.benchmark import full_size, gpu, network, preprocessing
from streamrig_ros.benchmark.eager import Eager
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.network.frontend import MapAnything
from streamrig_ros.network.sizes import Sizes


def test_the_live_view_of_a_textured_scene_is_the_authors():
    figures = {figure.quantity: figure for figure in preprocessing.measure(Inputs(repeats=1))}
    assert figures["mean difference, grey levels"].met


@pytest.fixture(scope="module")
def small():
    return full_size.randomised(lambda: MapAnything(64, 64, depth=2), Sizes(64, 2, latents=2, bridge_layers=2))


def test_the_baseline_computes_what_the_tuned_path_does(small, monkeypatch):
    monkeypatch.setattr(full_size, "BLOCK_RIGS", 4)
    # Features are rounded to 16 bits, which would blow up the last bit in which two libraries' products differ.
    monkeypatch.setattr("streamrig_ros.network.kernels._AVOID_MKL", False)
    networks = copy.deepcopy(small)
    for weight in networks[1].parameters():
        weight.mul_(1 if weight.ndim < 2 else 10)
    stream = full_size.tuned(networks, torch.device("cpu"), torch.float32)
    eager, poses = Eager(*networks, full_size.NCLT_RIG, 4, torch.float32), []
    for rig in range(8):
        views = [view // (1 + (rig + camera) % 4) for camera, view in enumerate(full_size.VIEWS)]
        poses.append((stream.step(views)[0].matrix[:3], eager.step(views)))
        full_size.admit(stream)
    ours, baseline = np.moveaxis(poses[1:], 1, 0)
    np.testing.assert_allclose(ours, baseline, rtol=0, atol=1e-5)
    assert np.abs(np.diff(ours, axis=0)).max(axis=(1, 2)).min() > 1e-4


def test_every_row_can_be_measured(small):
    figures = [
        *gpu.on_gpu(small, torch.device("cpu"), 2),
        *network.whole_on_cpu(small, 1),
        *network.backend_on_cpu(small),
    ]
    assert len(figures) >= 7 and all(figure.value > 0 and (figure.ratio or not figure.against) for figure in figures)
