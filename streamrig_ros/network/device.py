"""Where the network runs, in what precision, and how a GPU replays it."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from streamrig_ros.errors import InputError

_log = logging.getLogger(__name__)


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
    return torch.bfloat16 if not paper and _cpu_has_bfloat16() else torch.float32


def _cpu_has_bfloat16() -> bool:
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(cpuinfo.read_text().split())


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
