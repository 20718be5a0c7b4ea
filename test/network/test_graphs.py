"""What a GPU does to a step, as far as a CPU can show it."""

import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from streamrig_ros.network import graphs, kernels
from streamrig_ros.network.layers import Block


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: it runs the operations that it saw again, on the same memory."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, _, args=(), kwargs=None):
        if function.overloadpacket.__name__ == "_local_scalar_dense":
            raise RuntimeError("operation not permitted when stream is capturing")
        self.calls.append((function, args, kwargs or {}, result := function(*args, **(kwargs or {}))))
        return result

    def replay(self):
        for function, args, kwargs, result in self.calls:
            if not function.is_view:
                for old, new in zip(tree_leaves(result), tree_leaves(function(*args, **kwargs)), strict=True):
                    old.copy_(new)


@pytest.fixture
def blocks(monkeypatch, as_in_a_run):
    if torch.__version__ < "2.5":
        pytest.skip("an older torch does not compile")
    monkeypatch.setattr(kernels, "_AVOID_MKL", False)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", "")
    torch.compiler.reset()
    torch.manual_seed(0)
    return nn.Sequential(*(Block(64, 1, eps=1e-6) for _ in range(12)))


@pytest.mark.parametrize("gain", [1, 1.1, None], ids=["right", "wrong", "failing"])
def test_all_blocks_share_one_compilation_which_is_used_only_if_it_is_right(blocks, monkeypatch, caplog, gain):
    compilations, calls, x = [], [], torch.randn(2, 9, 64)

    def backend(graph, _):
        compilations.append(float(gain))
        return lambda *inputs: calls.append(1) or [gain * y for y in graph(*inputs)]

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    with graphs.compiled(blocks, lambda: blocks(x)):
        calls.clear()
        ours = blocks(x)
    torch.testing.assert_close(ours, blocks(x))
    assert (len(compilations), len(calls)) == (bool(gain), 12 * (gain == 1))
    assert ("torch.compile is not used" in caplog.text) == (gain != 1)


@pytest.mark.parametrize(
    ("read", "warning"),
    [(torch.clone, ""), (torch.Tensor.item, "No CUDA graph could be recorded"), (lambda x: x.tolist()[0], "disagrees")],
    ids=["right", "failing", "stale"],
)
def test_a_graph_is_used_only_if_it_follows_its_inputs(monkeypatch, caplog, read, warning):
    cuda = Mock(CUDAGraph=Recording, device=nullcontext, stream=nullcontext, graph=lambda graph, **_: graph)
    monkeypatch.setattr(graphs, "torch", Mock(wraps=torch, cuda=cuda))
    monkeypatch.setattr(graphs, "_can_compile", lambda device: False)
    x = torch.zeros(1)
    run = graphs.replayed(lambda: x + read(x), torch.device("cuda:0"), partial(x.add_, 1))
    x.fill_(7)
    assert run() == 14 and warning in caplog.text and (run() is run()) == (not caplog.text) == (not warning)


def test_make_gpu_needs_no_library_for_bags_or_training():
    """Rented GPU machines lack them, and often a network too."""
    program = """
import sys, pytest
sys.modules.update(dict.fromkeys(("rosbags", "lz4", "zstandard", "tensorboardX", "rclpy")))
import streamrig_ros.cli.bench, streamrig_ros.benchmark.gpu
sys.exit(pytest.main(["test/network", "test/gct/test_network.py", "--collect-only", "-q", "--assert=plain"]))
"""
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2], check=True)
