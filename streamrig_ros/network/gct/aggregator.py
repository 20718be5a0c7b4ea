"""The encoder, then attention within each frame and across frames, in turn."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from streamrig_ros.network.dinov2 import Dinov2WithRegisters
from streamrig_ros.network.gct.rope import Rope, paired, turned
from streamrig_ros.network.kernels import attention
from streamrig_ros.network.layers import Attend, Block, parameter

HEAD = 64
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Aggregator(nn.Module):
    def __init__(self, width: int, encoder_depth: int, depth: int) -> None:
        super().__init__()
        self.patch_embed = Dinov2WithRegisters(width, encoder_depth)
        self.camera_token, self.register_token, self.scale_token = (parameter(1, 2, n, width) for n in (1, 4, 1))
        block = partial(Block, width, width // HEAD, eps=1e-5, layer_scale=True, qk_norm=True)
        self.frame_blocks, self.global_blocks = (nn.ModuleList(block() for _ in range(depth)) for _ in range(2))
        self.taps = (4, 11, 17, 23) if depth == 24 else tuple(max(0, depth * i // 4 - 1) for i in (1, 2, 3, 4))

    def encode(self, images: Tensor) -> Tensor:
        """RGB from 0 to 255 [frames, H, W, 3] to patch tokens [frames, M, width]."""
        planes = [(plane / 255 - mean) / std for plane, mean, std in zip(images.unbind(-1), _MEAN, _STD, strict=True)]
        return self.patch_embed(torch.stack(planes, dim=1))

    def forward(self, patches: Tensor, rope: Rope, first: int, anchors: int, attends: Sequence[Attend]) -> list[Tensor]:
        """Patch tokens [batch, T, M, width] to the four taps [batch, T, 6 + M, 2 * width].

        `first` frames were stored before these. `attends` has one entry a layer, and decides who sees whom.
        """
        batch, frames = patches.shape[:2]
        stored = torch.arange(first, first + frames, device=patches.device)
        later, unanchored = (stored > 0).long(), (stored >= anchors).long()
        context = self.camera_token[:, later], self.register_token[:, later], self.scale_token[:, unanchored]
        x = torch.cat([torch.cat(context, dim=2).expand(batch, -1, -1, -1), patches], dim=2)
        turns, taps = rope.video(first, frames), {}
        for layer, attend in enumerate(attends):
            own = self.frame_blocks[layer](x.flatten(0, 1), partial(_within, rope.frame)).view_as(x)
            x = self.global_blocks[layer](own.flatten(1, 2), partial(_across, turns, attend)).view_as(x)
            if layer in self.taps:
                taps[layer] = torch.cat([own, x], dim=-1)
        return [taps[layer] for layer in self.taps]


def _within(turns: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return _across(turns, attention, paired(q), paired(k), v)


def _across(turns: Tensor, attend: Attend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return attend(turned(q, turns).to(v.dtype), turned(k, turns).to(v.dtype), v)
