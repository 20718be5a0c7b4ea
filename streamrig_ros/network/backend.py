"""StreamRig's trained part: resampler, bridge and pose head."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from streamrig_ros.network.bridge import Bridge
from streamrig_ros.network.head import PoseHead
from streamrig_ros.network.layers import lower_products
from streamrig_ros.network.resampler import Resampler
from streamrig_ros.network.sizes import Sizes


class Backend(nn.Module):
    def __init__(self, cameras: int, sizes: Sizes) -> None:
        super().__init__()
        self.cameras, self.sizes = cameras, sizes
        self.resampler = Resampler(sizes.width, sizes.heads, sizes.latents, sizes.resampler_layers)
        self.bridge = Bridge(cameras, sizes)
        self.pose_head = PoseHead(cameras, sizes.width, sizes.heads)

    def set_precision(self, dtype: torch.dtype) -> None:
        lower_products(self.resampler, dtype)
        lower_products(self.bridge, dtype)

    def forward(self, features: Tensor) -> Tensor:
        """The masked pass: blocks [batch, N, C, patches, width] to the head's poses [batch, N - 1, 2C - 1, 3, 4]."""
        latents = self.resampler(features)
        return self.pose_head(self.bridge(latents[:, 0], latents[:, 1:]))
