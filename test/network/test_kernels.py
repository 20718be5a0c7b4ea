import pytest
import torch
from torch.nn import functional as F

from streamrig_ros.network import kernels


@pytest.fixture(autouse=True)
def own_way(monkeypatch):
    monkeypatch.setattr(kernels, "_AVOID_MKL", torch.backends.mkldnn.is_available())
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def distance(ours, exact):
    return float((ours.double() - exact).norm() / exact.norm())


@pytest.mark.parametrize("shape", [(7,), (5, 7), (2, 3, 5, 7), (0, 7)])
def test_a_product_is_torchs_whatever_the_layout(shape):
    x, weight, bias = torch.randn(*shape, 2)[..., 0], torch.randn(18, 7)[::2], torch.randn(9)
    torch.testing.assert_close(kernels.linear(x, weight, bias), F.linear(x, weight, bias))


@pytest.mark.parametrize("tokens", [50, 257, 1281])
def test_attention_in_16_bits_is_close_even_with_a_large_key_bias(tokens):
    q, k, v = (torch.randn(3, 2, 3, tokens, 64) + torch.tensor([0, 8, 0]).view(3, 1, 1, 1, 1)).bfloat16()
    assert distance(kernels.attention(q, k, v), F.scaled_dot_product_attention(*(x.double() for x in (q, k, v)))) < 1e-2
