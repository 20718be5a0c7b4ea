"""How a GPU runs a step: its blocks compiled, and all of it recorded once as a CUDA graph and then replayed."""

from __future__ import annotations

import gc
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from streamrig_ros.network.layers import Block

_log = logging.getLogger(__name__)

Compute = Callable[[], Tensor]

# Of what a block adds to its input. Rounding to bfloat16 in other places moves that by under 0.01.
_COMPILED_DISTANCE = 0.05


def replayed(
    compute: Compute, device: torch.device, change: Callable[[], object], blocks: nn.Module | None = None
) -> Compute:
    """`compute`, as a CUDA graph on a GPU, where each replay writes over the last one's output.

    `change` gives all its inputs new values, and the graph must follow. The blocks within `blocks` are compiled for it.
    """
    if device.type != "cuda":
        return compute
    change()
    with torch.cuda.device(device), compiled(blocks if _can_compile(device) else None, compute):
        try:
            graph, output = _captured(compute)
        except RuntimeError as error:
            _log.warning("No CUDA graph could be recorded, so steps run eagerly, and slower: %.400s", error)
            return compute
        change()
        graph.replay()
        agrees = torch.allclose(output, compute(), rtol=1e-3, atol=1e-3, equal_nan=True)
    torch.cuda.empty_cache()  # The graph has memory of its own.
    if not agrees:
        _log.warning("The CUDA graph disagrees with an eager step, so steps run eagerly, and slower. Please report it.")
        return compute

    def replay() -> Tensor:
        with torch.cuda.device(device):
            graph.replay()
        return output

    return replay


def _captured(compute: Compute) -> tuple[torch.cuda.CUDAGraph, Tensor]:
    # An old graph that the collector found in the middle of a capture would spoil it.
    gc.collect()
    torch.cuda.empty_cache()
    graph, side, main = torch.cuda.CUDAGraph(), torch.cuda.Stream(), torch.cuda.current_stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        for _ in range(3):  # Libraries set themselves up in their first calls on a stream, which capture forbids.
            compute()
        # By default, any other thread that used the GPU meanwhile would fail.
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            output = compute()
    main.wait_stream(side)
    return graph, output


def _can_compile(device: torch.device) -> bool:
    # Before torch 2.5, each block would be compiled on its own, for many minutes.
    capable = torch.__version__ >= "2.5" and torch.cuda.get_device_capability(device) >= (7, 0)
    return capable and bool(find_spec("triton"))


@contextmanager
def compiled(module: nn.Module | None, compute: Compute) -> Iterator[None]:
    """Meanwhile, the small steps between each block's products are fused, if `compute` shows that to be right.

    All blocks of a shape share one compilation, which is kept on disk.
    """
    if module is None:
        yield
        return
    # The default is under /tmp, which a robot empties when it boots.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path.home() / ".cache" / "streamrig" / "inductor"))
    try:
        fused = torch.compile(Block.forward, dynamic=False, fullgraph=True)
        with _forwarding(module, partial(_checked, fused)):
            compute()
    except Exception as error:  # Such as a missing C compiler or Python.h.
        _log.warning("torch.compile is not used, so steps are a little slower: %.400s", error)
        fused = Block.forward
    with _forwarding(module, fused):
        yield


def _checked(fused: Callable[[Block, Tensor], Tensor], block: Block, x: Tensor) -> Tensor:
    ours, eager = fused(block, x), Block.forward(block, x)
    if not (distance := float((ours - eager).norm() / (eager - x).norm().clamp(min=1e-9))) < _COMPILED_DISTANCE:
        raise ArithmeticError(f"a block's output is {distance:.1e} from the eager one")
    return ours


@contextmanager
def _forwarding(module: nn.Module, forward: Callable[[Block, Tensor], Tensor]) -> Iterator[None]:
    blocks = [block for block in module.modules() if isinstance(block, Block)]
    for block in blocks:
        vars(block)["forward"] = partial(forward, block)
    try:
        yield
    finally:
        for block in blocks:
            del vars(block)["forward"]


def scramble(tensor: Tensor) -> None:
    """Random bytes or normal numbers, from the CPU: a capture that fails leaves the GPU's generator unusable."""
    tensor.copy_(torch.randn(tensor.shape) if tensor.is_floating_point() else torch.randint(256, tensor.shape))
