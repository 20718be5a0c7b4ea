"""What a GPU does to a step, as far as a CPU can show it."""

import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from streamrig_ros.network import graphs, kernels
from streamrig_ros.network.layers import Block

GPU = torch.device("cuda:0")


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


@pytest.fixture(autouse=True)
def pretended(monkeypatch):
    monkeypatch.setattr(kernels, "_AVOID_MKL", False)
    monkeypatch.setattr(graphs, "_can_compile", lambda device: True)
    monkeypatch.setattr(graphs.gc, "collect", lambda *_: 0)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", "")
    cuda = Mock(CUDAGraph=Recording, device=nullcontext, stream=nullcontext, graph=lambda graph, **_: graph)
    monkeypatch.setattr(graphs, "torch", Mock(wraps=torch, cuda=cuda))
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def check_twelve_blocks(backend):
    if torch.__version__ < "2.5":
        pytest.skip("an older torch does not compile")
    torch.compiler.reset()
    graphs.torch.compile = lambda function, **options: torch.compile(function, backend=backend, **options)
    blocks, x = nn.Sequential(*(Block(64, 1, eps=1e-6) for _ in range(12))), torch.zeros(2, 9, 64)
    run = graphs.replayed(lambda: blocks(x), GPU, lambda: graphs.scramble(x), blocks)
    graphs.scramble(x)
    assert not any("forward" in vars(block) for block in blocks) and run() is run()
    torch.testing.assert_close(run(), blocks(x))


def test_all_blocks_share_one_compilation_without_a_break(caplog):
    compilations = []
    check_twelve_blocks(lambda graph, _: compilations.append(graph) or graph)
    assert len(compilations) == 1 and "graphs.py" not in caplog.text


@pytest.mark.parametrize("backend", [lambda graph, _: 1 / 0, lambda graph, _: lambda *x: [1.1 * y for y in graph(*x)]])
def test_a_compiler_that_fails_or_errs_is_left_out(caplog, backend):
    check_twelve_blocks(backend)
    assert "torch.compile is not used" in caplog.text


@pytest.mark.parametrize(
    ("read", "words"), [(torch.Tensor.item, "No CUDA graph could be recorded"), (lambda x: x.tolist()[0], "disagrees")]
)
def test_a_graph_that_fails_or_errs_is_left_out(caplog, read, words):
    x = torch.zeros(1)
    run = graphs.replayed(lambda: x + read(x), GPU, lambda: graphs.scramble(x))
    x.fill_(2)
    assert run() == 4 and words in caplog.text


def test_make_gpu_needs_no_library_for_bags_or_training():
    """Rented GPU machines lack them, and often a network too."""
    program = """
import sys, pytest
sys.modules.update(dict.fromkeys(("rosbags", "lz4", "zstandard", "tensorboardX", "rclpy")))
import streamrig_ros.cli.bench, streamrig_ros.benchmark.gpu
sys.exit(pytest.main(["test/network", "test/gct/test_network.py", "--collect-only", "-q", "--assert=plain"]))
"""
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2], check=True)
