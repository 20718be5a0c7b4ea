import pytest
import torch

from streamrig_ros.network.bridge import Bridge, BridgeStream
from streamrig_ros.network.masking import bridge_mask, dense_attention
from streamrig_ros.network.sizes import Sizes

CPU = torch.device("cpu")


def block(steps, recent_rigs):
    torch.manual_seed(steps)
    bridge = Bridge(3, Sizes(16, 2, latents=6, bridge_layers=2, recent_rigs=recent_rigs))
    bridge.load_state_dict({name: value + 0.3 * torch.randn_like(value) for name, value in bridge.state_dict().items()})
    return bridge.double(), torch.randn(2, steps + 1, 3, 6, 16, dtype=torch.double)


@pytest.mark.parametrize("recent_rigs", [0, 2, 8])
@pytest.mark.parametrize("steps", [1, 2, 4, 5, 6, 14])
def test_the_fast_pass_and_its_gradient_equal_dense_masked_attention(steps, recent_rigs, monkeypatch):
    if steps == 6:  # As for rigs of many tokens, which attend one by one.
        monkeypatch.setattr("streamrig_ros.network.masking._CHUNK_TOKENS", 1)
    bridge, latents = block(steps, recent_rigs)
    latents.requires_grad_()
    dense = bridge(latents[:, 0], latents[:, 1:], [dense_attention(steps, 3, bridge.sizes, CPU)] * 2)
    fast, direction = bridge(latents[:, 0], latents[:, 1:]), torch.randn_like(dense)
    torch.testing.assert_close(fast, dense)
    torch.testing.assert_close(bridge(latents[:, 0], latents[:, 1:], cam0_only=True), dense[:, :, :, :1])
    torch.testing.assert_close(*(torch.autograd.grad(pairs, latents, direction) for pairs in (fast, dense)))


@torch.no_grad()
@pytest.mark.parametrize(("steps", "recent_rigs"), [(1, 0), (12, 0), (9, 8), (10, 8), (30, 8), (7, 1)])
def test_streaming_equals_the_masked_pass_also_with_a_long_history(steps, recent_rigs):
    bridge, latents = (part.float() for part in block(steps, recent_rigs))
    stream = BridgeStream(bridge, steps + 1)
    for rigs, expected in zip(latents, bridge(latents[:, 0], latents[:, 1:]), strict=True):
        stream.start(rigs[0])
        for rig, pair in zip(rigs[1:], expected, strict=True):
            stream.step(-rig)  # a rig in between, which must leave no trace
            torch.testing.assert_close(stream.step(rig), pair, atol=2e-5, rtol=0)
            stream.keep()


def test_a_rig_more_than_eight_steps_old_keeps_four_latents_of_each_camera():
    sizes = Sizes(16, 2, bridge_layers=1, recent_rigs=8)
    seen = bridge_mask(12, 2, sizes, CPU)[-1].view(12, 2, 2, 16)
    assert seen.sum(-1)[:, 1].tolist() == [[4, 4]] * 3 + [[16, 16]] * 9 and seen[:3, 1, :, :4].all()
    assert not seen[:-1, 0].any() and seen[-1].all()
    whole, banded = (BridgeStream(Bridge(2, each), 200)._cache.numel() for each in (Sizes(16, 2, 16, 2, 1), sizes))
    assert banded < 0.31 * whole
