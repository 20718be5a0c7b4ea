import numpy as np
import pytest
import torch
from support import assert_same_pose
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.network import stream as module
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.device import choose_device, choose_precision
from streamrig_ros.network.frontend import MapAnything
from streamrig_ros.network.models import RELEASED
from streamrig_ros.network.sizes import Sizes
from streamrig_ros.network.stream import Stream

RIG = RELEASED["kitti360"].rig
IMAGES = (
    np.random.default_rng(0).random((8, 4, 1, 1, 3)) * np.random.default_rng(1).random((224, 224, 3)) * 255
).astype(np.uint8)


def small(device):
    torch.manual_seed(0)
    networks = MapAnything(64, 64, depth=2), Backend(4, Sizes(64, 2, latents=2, bridge_layers=2))
    for network in networks:
        state = network.state_dict().items()
        network.load_state_dict({k: v + torch.randn_like(v) * (0.3 if v.ndim < 4 else 0.02) for k, v in state})
    return [network.requires_grad_(False).to(device) for network in networks]


def follow(stream, encoded=None):
    """T_anchor_rig of rigs 1 to 7, in blocks of 4."""
    stream.calibrate(RIG)
    poses = []
    for index, views in enumerate(IMAGES):
        poses.append((stream.step_from(encoded[index]) if encoded else stream.step(list(views)))[0])
        stream.keep() if index % 3 else stream.anchor()
    return poses[1:]


def test_steps_from_images_and_from_batches_equal_the_masked_pass(device, caplog, as_in_a_run):
    """On a GPU these steps are replays of compiled graphs, and a warning would say if they were not."""
    frontend, backend = small(device)
    stream, calibration = Stream(frontend, backend, block_rigs=4), frontend.conditioning(RIG)
    features = torch.cat([frontend(torch.from_numpy(views)[None].to(device), calibration) for views in IMAGES])
    masked = torch.cat([backend(features[None, first : first + 4].bfloat16().float())[0, :, 3] for first in (0, 3, 6)])
    assert (masked[1:] - masked[:-1]).abs().amax(dim=(1, 2)).min() > 1e-3
    single = follow(stream)
    first, second = stream.encode(stream.upload(list(IMAGES[:5]))), stream.encode(stream.upload(list(IMAGES[5:])))
    for poses in (single, follow(stream, [*first, *second])):
        np.testing.assert_allclose([pose.matrix[:3] for pose in poses], masked.cpu(), rtol=0, atol=1e-4)
    assert not [record for record in caplog.records if record.name.startswith("streamrig_ros")]


def test_one_recording_of_a_step_replays_every_other(monkeypatch):
    """What a CUDA graph needs, shown without a GPU: the operations never depend on Python's state."""
    networks = small("cpu")
    expected = follow(Stream(*networks, block_rigs=4))

    def recorded(compute, _, change, blocks):
        graph = make_fx(lambda: compute())()
        change()
        torch.testing.assert_close(graph(), compute())
        return graph

    monkeypatch.setattr(module, "replayed", recorded)
    for replayed, eager in zip(follow(Stream(*networks, block_rigs=4)), expected, strict=True):
        assert_same_pose(replayed, eager, atol=1e-5)


def test_a_step_never_waits_for_the_device_or_reads_the_host():
    operations = set()

    class Spy(TorchDispatchMode):
        def __torch_dispatch__(self, function, _, args=(), kwargs=None):
            operations.add(function.overloadpacket.__name__)
            return function(*args, **(kwargs or {}))

    stream = Stream(*small("cpu"), block_rigs=4)
    with Spy():
        stream.compute()
    assert "index_copy_" in operations
    assert not operations & {"_local_scalar_dense", "nonzero", "lift_fresh", "masked_select", "repeat_interleave"}


def test_a_rig_that_overflowed_does_not_spoil_the_next_block():
    stream = Stream(*small("cpu"), block_rigs=4)
    expected = follow(stream)
    stream._bridge._cache.fill_(torch.nan)
    assert_same_pose(follow(stream)[0], expected[0])
    assert not expected[0].near(Pose(), 1e-3, 1e-3)


def test_the_paper_computes_in_float32_on_a_cpu():
    assert choose_precision("auto", choose_device("cpu"), paper=True) == torch.float32
    assert choose_precision("bfloat16", choose_device("cpu"), paper=True) == torch.bfloat16


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(InputError, match="cpu"):
        choose_device(name)
