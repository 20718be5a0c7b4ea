"""The frozen front-end: MapAnything v1 (Keetha et al., 2025), up to the features that its heads would read."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from streamrig_ros.network.conditioning import Conditioning
from streamrig_ros.network.dinov2 import EPS, Dinov2
from streamrig_ros.network.layers import Block, Linear, lower_products, parameter

SIDE = 224


class AlternatingAttention(nn.Module):
    """Even blocks attend across the whole rig, with the scale token; odd blocks within each camera, without it."""

    def __init__(self, width_in: int, width: int, depth: int) -> None:
        super().__init__()
        self.proj_embed = Linear(width_in, width)
        self.view_pos_table = parameter(1, width)
        self.self_attention_blocks = nn.ModuleList(Block(width, width // 64, eps=EPS) for _ in range(depth))
        self.norm = nn.LayerNorm(width, EPS)

    def forward(self, tokens: Tensor, scale_token: Tensor) -> Tensor:
        """`tokens` is [batch, C, patches, width]."""
        batch, cameras, patches, _ = tokens.shape
        x, scale = self.proj_embed(tokens).float(), self.proj_embed(scale_token).float().expand(batch, 1, -1)
        x[:, 0] += self.view_pos_table
        for index, block in enumerate(self.self_attention_blocks):
            if index % 2:
                x = block(x.reshape(batch * cameras, patches, -1))
            else:
                joined = torch.cat([x.reshape(batch, cameras * patches, -1), scale], dim=1)
                x, scale = block(joined).split([cameras * patches, 1], dim=1)
        return self.norm(x.reshape(batch, cameras, patches, -1))


class MapAnything(nn.Module):
    """The defaults are the released model's sizes."""

    def __init__(self, encoder_width: int = 1024, width: int = 768, depth: int = 24) -> None:
        super().__init__()
        self.side, self.encoder = SIDE, Dinov2(SIDE, encoder_width, depth)
        self.conditioning, self.calibration_width = Conditioning(encoder_width), encoder_width
        self.fusion_norm_layer = nn.LayerNorm(encoder_width, EPS)
        self.scale_token = parameter(encoder_width)
        self.info_sharing = AlternatingAttention(encoder_width, width, depth)

    def set_precision(self, dtype: torch.dtype) -> None:
        lower_products(self.encoder, dtype)
        lower_products(self.info_sharing, dtype)

    def forward(self, images: Tensor, calibration: Tensor) -> Tensor:
        """RGB uint8 [batch, C, 224, 224, 3] and the output of `conditioning`, to features [batch, C, 256, width]."""
        # The released back-ends learnt from plain [0, 1] pixels, although MapAnything itself saw normalised ones.
        tokens = self.encoder(images.flatten(0, 1).permute(0, 3, 1, 2) / 255).unflatten(0, images.shape[:2])
        return self.info_sharing(self.fusion_norm_layer(tokens + calibration), self.scale_token)
