"""The released network's size on NCLT's rig, with random weights that are made on the spot. No time depends on them."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable
from typing import cast

import numpy as np
import torch
from torch import nn

from streamrig_ros.geometry.rig import Rig
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.frontend import SIDE, MapAnything
from streamrig_ros.network.models import RELEASED
from streamrig_ros.network.sizes import Sizes
from streamrig_ros.network.stream import Stream

Networks = tuple[MapAnything, Backend]

BLOCK_RIGS, NCLT_RIG = RELEASED["nclt"].block_rigs, cast(Rig, RELEASED["nclt"].rig)
VIEWS = list(np.random.default_rng(0).integers(0, 256, (len(NCLT_RIG), SIDE, SIDE, 3), dtype=np.uint8))


def randomised(frontend: Callable[[], MapAnything] = MapAnything, sizes: Sizes | None = None) -> Networks:
    with torch.device("meta"):
        networks = frontend(), Backend(len(NCLT_RIG), sizes or Sizes())
    torch.manual_seed(0)
    for network in networks:
        state = {name: torch.rand(blank.shape).sub_(0.5).mul_(0.05) for name, blank in network.state_dict().items()}
        norms = (name for name, layer in network.named_modules() if isinstance(layer, (nn.LayerNorm, nn.GroupNorm)))
        network.load_state_dict(state | {f"{name}.weight": 1 + state[f"{name}.weight"] for name in norms}, assign=True)
        network.requires_grad_(False).eval()
    return networks


def tuned(networks: Networks, device: torch.device, dtype: torch.dtype) -> Stream:
    frontend, backend = copy.deepcopy(networks)
    for network in (frontend, backend):
        network.set_precision(dtype)
    stream = Stream(frontend.to(device), backend.to(device), BLOCK_RIGS)
    stream.calibrate(NCLT_RIG)
    return stream


def step(stream: Stream) -> None:
    stream.step(VIEWS)
    admit(stream)


def admit(stream: Stream) -> None:
    (stream.keep if 0 < stream.kept < stream.block_rigs - 1 else stream.anchor)()


def each_ms(call: Callable[[], object], count: int) -> list[float]:
    """After one call that is not timed."""
    ends_s = []
    for _ in range(1 + count):
        call()
        ends_s.append(time.perf_counter())
    return (1e3 * np.diff(ends_s)).tolist()
