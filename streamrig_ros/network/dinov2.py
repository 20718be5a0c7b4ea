"""The DINOv2 image encoder (Oquab et al., 2023), and its variant with registers (Darcet et al., 2023)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.network.layers import Block, parameter

PATCH = 14
EPS = 1e-6
_TRAINED_GRID = 37


class _Encoder(nn.Module):
    """Images [batch, 3, H, W] to patch tokens [batch, H / 14 * W / 14, width], in row-major order."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.patch_embed = nn.Conv2d(3, width, PATCH, PATCH)
        self.cls_token, self.pos_embed = parameter(1, 1, width), parameter(1, 1 + _TRAINED_GRID**2, width)
        self.blocks = nn.ModuleList(Block(width, width // 64, eps=EPS, layer_scale=True) for _ in range(depth))
        self.norm = nn.LayerNorm(width, EPS)

    def forward(self, images: Tensor) -> Tensor:
        # The patches do not overlap, so the convolution is one matrix product.
        weight = self.patch_embed.weight.flatten(1)
        patches = F.pixel_unshuffle(images.to(weight.dtype), PATCH)
        x = F.linear(patches.flatten(2).transpose(1, 2), weight, self.patch_embed.bias).float()
        count, x = x.shape[1], self._sequence(x, *patches.shape[2:])
        for block in self.blocks:
            x = block(x)
        return self.norm(x[:, -count:])

    def _sequence(self, patches: Tensor, rows: int, columns: int) -> Tensor:
        """What the blocks see: the encoder's own tokens, then the patches with their positions."""
        raise NotImplementedError

    def _trained_positions(self) -> Tensor:
        return self.pos_embed[:, 1:].unflatten(1, (_TRAINED_GRID, _TRAINED_GRID)).permute(0, 3, 1, 2)


class Dinov2(_Encoder):
    """For square images of one size."""

    positions: Tensor

    def __init__(self, side: int, width: int, depth: int) -> None:
        super().__init__(width, depth)
        self.grid = side // PATCH
        self.register_buffer("positions", torch.zeros(1, 1 + self.grid**2, width), persistent=False)
        self.register_load_state_dict_post_hook(Dinov2._resample_positions)

    def _sequence(self, patches: Tensor, rows: int, columns: int) -> Tensor:
        return torch.cat([self.cls_token.expand(len(patches), -1, -1), patches], dim=1) + self.positions

    @torch.no_grad()
    def _resample_positions(self, _: object) -> None:
        # DINOv2 gives a scale factor, 0.1 too large, and not a size. The weights depend on that.
        factor = (self.grid + 0.1) / _TRAINED_GRID
        resampled = F.interpolate(self._trained_positions(), scale_factor=factor, mode="bicubic")
        self.positions = torch.cat([self.pos_embed[:, :1], resampled.flatten(2).transpose(1, 2)], dim=1)


class Dinov2WithRegisters(_Encoder):
    """For images of any size."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(width, depth)
        self.register_tokens = parameter(1, 4, width)

    def _sequence(self, patches: Tensor, rows: int, columns: int) -> Tensor:
        positions = F.interpolate(self._trained_positions(), (rows, columns), mode="bicubic", antialias=True)
        own = torch.cat([self.cls_token + self.pos_embed[:, :1], self.register_tokens], dim=1)
        return torch.cat([own.expand(len(patches), -1, -1), patches + positions.flatten(2).transpose(1, 2)], dim=1)
