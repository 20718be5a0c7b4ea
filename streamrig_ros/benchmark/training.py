"""Training at the released size: the masked pass of one window of 48 rigs, against dense masked attention."""

from __future__ import annotations

import time
from collections.abc import Iterator
from statistics import median

import torch

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.network.bridge import Bridge
from streamrig_ros.network.device import choose_device
from streamrig_ros.network.layers import Attend, lower_products
from streamrig_ros.network.masking import dense_attention
from streamrig_ros.network.sizes import Sizes

_RIGS, _CAMERAS = 48, 5
# All eight layers cost the same, and on a CPU the dense pass of one takes seconds.
_SIZES = Sizes(bridge_layers=1)


def measure(inputs: Inputs) -> Iterator[Figure]:
    device = choose_device(inputs.config.device)
    latents = torch.randn(1, _RIGS, _CAMERAS, _SIZES.latents, _SIZES.width, device=device, requires_grad=True)
    dense = [dense_attention(_RIGS - 1, _CAMERAS, _SIZES, device)]
    for dtype in (torch.float32, torch.bfloat16):
        bridge = Bridge(_CAMERAS, _SIZES).to(device)
        lower_products(bridge, dtype)

        def seconds(attends: list[Attend] | None, bridge: Bridge = bridge) -> float:
            start_s = time.perf_counter()
            bridge(latents[:, 0], latents[:, 1:], attends).square().sum().backward()
            latents[0, 0, 0, 0, 0].item()  # This waits for a GPU.
            return time.perf_counter() - start_s

        seconds(None)  # The first pass builds the masks, and chooses kernels.
        ours_s, dense_s = (median(seconds(attends) for _ in range(inputs.repeats)) for attends in (None, dense))
        name = f"{_RIGS} rigs of {_CAMERAS} cameras, {str(dtype).removeprefix('torch.')}"
        yield Figure(name, "a bridge layer, forward and back, s", ours_s, most=0.5, against="dense", baseline=dense_s)
