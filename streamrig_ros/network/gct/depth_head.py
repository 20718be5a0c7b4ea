"""The DPT head (Ranftl et al., 2021): one frame's four taps to its depth and confidence."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.network.dinov2 import PATCH


def _conv(inputs: int, outputs: int, *, bias: bool = True, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=bias)


def _up(x: Tensor, size: Sequence[int]) -> Tensor:
    return F.interpolate(x, tuple(size), mode="bilinear", align_corners=True)


def _with_positions(x: Tensor, aspect: float) -> Tensor:
    """Half the channels get a code of the column, and half of the row."""
    quarter, diagonal = x.shape[1] // 4, math.hypot(aspect, 1)
    frequencies, codes = 100 ** -(torch.arange(quarter, device=x.device) / quarter), []
    for count, reach in ((x.shape[3], aspect / diagonal), (x.shape[2], 1 / diagonal)):
        angles = reach * (2 * torch.arange(count, device=x.device)[:, None] + 1 - count) / count * frequencies
        codes.append(0.1 * torch.cat([angles.sin(), angles.cos()], dim=1))
    code = torch.cat(torch.broadcast_tensors(codes[0][None], codes[1][:, None]), dim=2)
    return x + code.permute(2, 0, 1).to(x.dtype)


class _Unit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = _conv(width, width), _conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x.relu()  # The skip carries this too, unlike the textbook's.
        return x + self.conv2(self.conv1(x).relu())


class _Level(nn.Module):
    """Brings one tap to its resolution, and merges it with what the coarser levels made."""

    def __init__(self, index: int, tokens: int, channels: int, width: int) -> None:
        super().__init__()
        self.project, self.adapt = nn.Conv2d(tokens, channels, 1), _conv(channels, width, bias=False)
        self.resize: nn.Module = nn.Identity() if index < 3 else _conv(channels, channels, stride=2)
        if index < 2:
            self.resize = nn.ConvTranspose2d(channels, channels, 4 >> index, 4 >> index)
        self.lateral, self.unit = _Unit(width) if index < 3 else None, _Unit(width)
        self.out_conv = nn.Conv2d(width, width, 1)

    def forward(self, tap: Tensor, coarser: Tensor | None, aspect: float) -> Tensor:
        x = self.adapt(self.resize(_with_positions(self.project(tap), aspect)))
        if self.lateral is not None and coarser is not None:
            x = _up(coarser, x.shape[2:]) + self.lateral(x)
        # This commutes with the upsampling that the original puts before it, and here has a quarter of the pixels.
        return self.out_conv(self.unit(x))


class DepthHead(nn.Module):
    def __init__(self, tokens: int, channels: Sequence[int], width: int, hidden: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(tokens)
        self.levels = nn.ModuleList(_Level(index, tokens, count, width) for index, count in enumerate(channels))
        self.output_conv1 = _conv(width, width // 2)
        self.output_conv2 = nn.Sequential(_conv(width // 2, hidden), nn.ReLU(), nn.Conv2d(hidden, 2, 1))

    def forward(self, taps: Sequence[Tensor], rows: int, columns: int) -> Tensor:
        """Taps [frames, tokens, channels] to [frames, 2, H, W]: depth along the optical axis, and a weight over 1."""
        aspect, y = columns / rows, None
        for level, tap in zip(self.levels[::-1], taps[::-1], strict=True):
            y = level(self.norm(tap[:, -rows * columns :]).unflatten(1, (rows, columns)).permute(0, 3, 1, 2), y, aspect)
        assert y is not None
        y = _up(self.output_conv1(_up(y, (8 * rows, 8 * columns))), (PATCH * rows, PATCH * columns))
        depth, weight = self.output_conv2(_with_positions(y, aspect)).float().exp().unbind(1)
        return torch.stack([depth, 1 + weight], dim=1)
