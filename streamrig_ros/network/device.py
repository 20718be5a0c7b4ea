"""Where the network runs, and in what precision."""

from __future__ import annotations

import re

import torch

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.network.kernels import CPU_HAS_BFLOAT16


def set_up(config: Config) -> tuple[torch.device, torch.dtype]:
    """For an estimator: caps torch's threads, and gives the device and the precision of the products."""
    if config.threads:
        torch.set_num_threads(config.threads)
    return (device := choose_device(config.device)), choose_precision(config.precision, device, paper=config.verbatim)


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
