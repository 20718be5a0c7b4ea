"""Fits the window to the memory that there is."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from pathlib import Path

import torch

from streamrig_ros.errors import InputError
from streamrig_ros.network.dinov2 import PATCH
from streamrig_ros.network.gct.model import Gct, Habits
from streamrig_ros.network.gct.stream import GctStream, cache_bytes

_log = logging.getLogger(__name__)

_LEAST_WINDOW = 4
_FIX = "Lower gct.window, gct.anchors or gct.width, or free some memory."


def open_stream(model: Gct, habits: Habits, may_shrink: bool, height: int, width: int) -> GctStream:
    window, spare = habits.window, spare_bytes(model) - working_bytes(model, habits, height, width)
    while may_shrink and habits.window > _LEAST_WINDOW and cache_bytes(model, habits, height, width) > spare:
        habits = replace(habits, window=habits.window - 1)
    needed = cache_bytes(model, habits, height, width)
    words = f"a window of {habits.window} frames of {width}x{height} takes {needed / 2**30:.2f} GiB on {model.device}"
    words += f", which has {max(0, spare) / 2**30:.1f} GiB to spare"
    # A CPU's memory is taken only as the window fills, which a short recording may never do.
    if needed > spare and model.device.type != "cpu":
        raise InputError(f"gct: {words}. {_FIX}")
    if needed > spare or habits.window < window:
        cost = _FIX if needed > spare else f"The model's window is {window}, and a shorter one costs accuracy."
        _log.warning("gct: %s. %s", words, cost)
    else:
        _log.info("gct: %s.", words)
    try:
        return GctStream(model, habits, height, width)
    except RuntimeError as error:
        if "memory" not in str(error):
            raise
        raise InputError(f"gct: {words}. {_FIX}") from error


def spare_bytes(model: Gct) -> int:
    """A GPU's free memory. On a CPU, half the machine's less the weights, so that a run repeats whatever else runs."""
    if model.device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(model.device)[0]
    total, container = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (limit := container.read_text().strip()).isdigit():
        total = min(total, int(limit))
    return total // 2 - sum(tensor.nbytes for tensor in model.parameters())


def working_bytes(model: Gct, habits: Habits, height: int, width: int) -> int:
    """A generous count of the activations: the anchors' taps and blocks, and the depth head with its workspace."""
    tokens = habits.anchors * height * width // PATCH**2
    return 4 * (24 * tokens * model.sizes.width + 3 * height * width * model.sizes.dpt_width)
