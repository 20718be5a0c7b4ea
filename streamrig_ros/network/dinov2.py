"""The DINOv2 image encoder (Oquab et al., 2023)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.network.layers import Block, parameter

PATCH = 14
EPS = 1e-6
_TRAINED_GRID = 37


class Dinov2(nn.Module):
    """Images [batch, 3, side, side] to patch tokens [batch, (side / 14)², width], in row-major order."""

    positions: Tensor

    def __init__(self, side: int, width: int, depth: int) -> None:
        super().__init__()
        self.grid = side // PATCH
        self.patch_embed = nn.Conv2d(3, width, PATCH, PATCH)
        self.cls_token, self.pos_embed = parameter(1, 1, width), parameter(1, 1 + _TRAINED_GRID**2, width)
        self.blocks = nn.ModuleList(Block(width, width // 64, eps=EPS, layer_scale=True) for _ in range(depth))
        self.norm = nn.LayerNorm(width, EPS)
        self.register_buffer("positions", torch.zeros(1, 1 + self.grid**2, width), persistent=False)
        self.register_load_state_dict_post_hook(Dinov2._resample_positions)

    def forward(self, images: Tensor) -> Tensor:
        # The patches do not overlap, so the convolution is one matrix product.
        weight = self.patch_embed.weight.flatten(1)
        patches = F.pixel_unshuffle(images.to(weight.dtype), PATCH).flatten(2).transpose(1, 2)
        x = F.linear(patches, weight, self.patch_embed.bias).float()
        x = torch.cat([self.cls_token.expand(len(x), -1, -1), x], dim=1) + self.positions
        for block in self.blocks:
            x = block(x)
        return self.norm(x[:, 1:])

    def _resample_positions(self, _: object) -> None:
        table = self.pos_embed.detach()
        trained = table[:, 1:].unflatten(1, (_TRAINED_GRID, _TRAINED_GRID)).permute(0, 3, 1, 2)
        # DINOv2 gives a scale factor, 0.1 too large, and not a size. The weights depend on that.
        resampled = F.interpolate(trained, scale_factor=(self.grid + 0.1) / _TRAINED_GRID, mode="bicubic")
        self.positions = torch.cat([table[:, :1], resampled.flatten(2).transpose(1, 2)], dim=1)
