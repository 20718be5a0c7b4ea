import logging

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from streamrig_ros.network import device as module
from streamrig_ros.network import kernels
from streamrig_ros.network.layers import Block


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


@pytest.fixture
def blocks(monkeypatch):
    monkeypatch.setattr(module, "_can_compile", lambda device: True)
    monkeypatch.setattr(kernels, "_AVOID_MKL", False)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", "")
    torch.compiler.reset()
    return nn.Sequential(*(Block(64, 1, eps=1e-6) for _ in range(12))).requires_grad_(False)


def compile_with(monkeypatch, blocks, backend):
    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **options: real(function, backend=backend, **options))
    module.compile_blocks(blocks, lambda: blocks(torch.randn(2, 9, 64)))


def test_all_blocks_share_one_compilation_without_a_break(monkeypatch, blocks):
    graphs, x = [], torch.randn(2, 9, 64)
    expected = blocks(x)
    compile_with(monkeypatch, blocks, lambda graph, _: graphs.append(graph) or graph)
    torch.testing.assert_close(blocks(x), expected)
    assert len(graphs) == 1 and all("forward" in vars(block) for block in blocks)


@pytest.mark.parametrize("backend", [lambda graph, _: 1 / 0, lambda graph, _: lambda *x: [2 * y for y in graph(*x)]])
def test_a_compiler_that_fails_or_errs_is_left_out(monkeypatch, blocks, caplog, backend):
    x = torch.randn(2, 9, 64)
    expected = blocks(x)
    with caplog.at_level(logging.WARNING):
        compile_with(monkeypatch, blocks, backend)
    assert torch.equal(blocks(x), expected) and "torch.compile is not used" in caplog.text
