"""StreamRig's trained part: resampler, bridge and pose head."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from streamrig_ros.network.bridge import Bridge
from streamrig_ros.network.head import PoseHead
from streamrig_ros.network.layers import lower_products
from streamrig_ros.network.resampler import Resampler


class Backend(nn.Module):
    """The defaults are the released models' sizes."""

    def __init__(self, cameras: int, width: int = 768, heads: int = 8, latents: int = 16, depth: int = 8) -> None:
        super().__init__()
        self.cameras = cameras
        self.resampler = Resampler(width, heads, latents, depth=2)
        self.bridge = Bridge(cameras, width, heads, depth)
        self.pose_head = PoseHead(cameras, width, heads)

    def set_precision(self, dtype: torch.dtype) -> None:
        lower_products(self.resampler, dtype)
        lower_products(self.bridge, dtype)

    def forward(self, features: Tensor) -> Tensor:
        """The masked pass: blocks [batch, N, C, patches, width] to the head's poses [batch, N - 1, 2C - 1, 3, 4]."""
        latents = self.resampler(features)
        return self.pose_head(self.bridge(latents[:, 0], latents[:, 1:]))
