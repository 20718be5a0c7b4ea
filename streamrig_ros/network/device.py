"""Where the network runs, in what precision, and how a GPU replays it."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import MethodType

import torch
from torch import Tensor, nn

from streamrig_ros.errors import InputError
from streamrig_ros.network.kernels import CPU_HAS_BFLOAT16
from streamrig_ros.network.layers import Block

_log = logging.getLogger(__name__)

# Twice what bfloat16 may move the features by.
_COMPILED_DISTANCE = 0.05


def choose_device(name: str) -> torch.device:
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "cpu" or (name == "auto" and not gpus):
        return torch.device("cpu")
    if not (match := re.fullmatch(r"auto|cuda(?::(\d+))?", name)):
        raise InputError(f"device cannot be '{name}'. Give auto, cpu, cuda or cuda:N.")
    if (index := int(match[1] or 0)) >= gpus:
        raise InputError(
            f"device is {name}, but torch {torch.__version__} sees {gpus} GPUs. Check the driver, or set device=cpu."
        )
    return torch.device("cuda", index)


def choose_precision(name: str, device: torch.device, *, paper: bool) -> torch.dtype:
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        # Before Ampere, bfloat16 is emulated.
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    return torch.bfloat16 if not paper and CPU_HAS_BFLOAT16 else torch.float32


def compile_blocks(module: nn.Module, probe: Callable[[], Tensor]) -> None:
    """On a GPU that has Triton, fuse the small steps between the products of each block.

    All blocks of a shape share one compilation, which is kept on disk. It stays only if `probe` gives what it gave.
    """
    if not _can_compile(device := next(module.parameters()).device):
        return
    # The default is under /tmp, which a robot empties when it boots.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path.home() / ".cache" / "streamrig" / "inductor"))
    blocks = [block for block in module.modules() if isinstance(block, Block)]
    compiled, expected = torch.compile(Block.forward, dynamic=False, fullgraph=True), _seeded(probe, device)
    for block in blocks:
        vars(block)["forward"] = MethodType(compiled, block)
    try:
        distance = float((_seeded(probe, device) - expected).norm() / expected.norm())
        fault = "" if distance < _COMPILED_DISTANCE else f"its output is {distance:.1e} from the eager one"
    except Exception as error:  # A missing compiler or header, or a torch too old to share one compilation.
        fault = (str(error).strip().splitlines() or [type(error).__name__])[0]
    if fault:
        _log.warning("torch.compile is not used, so steps are a little slower: %s", fault)
        for block in blocks:
            del vars(block)["forward"]


def _can_compile(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0) and bool(find_spec("triton"))


def _seeded(probe: Callable[[], Tensor], device: torch.device) -> Tensor:
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(0)
        return probe().to(torch.float32, copy=True)


def replayed(compute: Callable[[], Tensor], device: torch.device, scramble: Callable[[], None]) -> Callable[[], Tensor]:
    """`compute`, as a CUDA graph on a GPU. The graph must follow its inputs when `scramble` changes them."""
    if device.type != "cuda":
        return compute
    with torch.cuda.device(device):
        # Libraries set themselves up in their first calls, which capture forbids. Those run on a side stream.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                compute()
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            output = compute()

    def replay() -> Tensor:
        with torch.cuda.device(device):
            graph.replay()
        return output

    scramble()
    if torch.allclose(replay(), compute(), atol=1e-2, equal_nan=True):
        return replay
    _log.warning("The CUDA graph disagrees with an eager step, so steps run eagerly, and slower. Please report this.")
    return compute
