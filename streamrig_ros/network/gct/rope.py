"""Rotary position codes for a head of 64 channels. A turn is a unit complex number for each pair of channels."""

from __future__ import annotations

import torch
from torch import Tensor

CONTEXT = 6
"""A frame's tokens before its patches: the camera, four registers and the anchor token."""


def turned(x: Tensor, turns: Tensor) -> Tensor:
    """`x` [..., tokens, 64] with each pair of neighbouring channels rotated by `turns` [tokens, 32]."""
    return torch.view_as_real(torch.view_as_complex(x.float().unflatten(-1, (-1, 2)).contiguous()) * turns).flatten(-2)


def paired(x: Tensor) -> Tensor:
    """Frame attention pairs channels 16 apart. This makes them neighbours, which no product of q and k can tell."""
    return x.unflatten(-1, (2, 2, -1)).transpose(-1, -2).flatten(-3)


class Rope:
    """The turns of a frame of `rows` by `columns` patches."""

    def __init__(self, rows: int, columns: int, device: torch.device) -> None:
        patches = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).double()
        y, x = torch.cat([torch.zeros(CONTEXT, 2), patches + 1]).T
        self.frame = _turns(torch.cat([_angles(y, 100, 16), _angles(x, 100, 16)], dim=1)).to(device)
        """[tokens, 32], for frame attention."""
        y, x = torch.cat([torch.arange(CONTEXT)[:, None].expand(-1, 2), patches + CONTEXT]).T
        self._space = _turns(torch.cat([_angles(y, 10_000, 11), _angles(x, 10_000, 11)], dim=1)).to(device)

    def video(self, first: int, frames: int) -> Tensor:
        """[frames * tokens, 32], for frames that have `first` stored frames before them."""
        stored = torch.arange(first, first + frames, device=self._space.device)
        time = _turns(_angles(stored, 10_000, 10)).repeat_interleave(len(self._space), dim=0)
        return torch.cat([time, self._space.repeat(frames, 1)], dim=1)


def _angles(positions: Tensor, base: float, pairs: int) -> Tensor:
    return positions[:, None] * base ** -(torch.arange(pairs, dtype=torch.float64, device=positions.device) / pairs)


def _turns(angles: Tensor) -> Tensor:
    return torch.polar(torch.ones_like(angles), angles).to(torch.complex64)
