"""Weights to start training from. They already compare each patch with the same patch one frame earlier.

From random weights, a small model spends most of a short run finding out that this is worth doing.
"""

from __future__ import annotations

import math

import torch
from torch import nn

from streamrig_ros.network.dinov2 import PATCH
from streamrig_ros.network.gct.aggregator import HEAD
from streamrig_ros.network.gct.model import Gct
from streamrig_ros.network.layers import Block

# The pairs of a head that video RoPE turns fastest: with time, with the row, and with the column.
_TIME, _SPACE = (0, 1), (10, 11, 21, 22)
_SHARPNESS = 2.5


@torch.no_grad()
def initialise(model: Gct) -> None:
    for module in model.modules():
        if isinstance(module, nn.Linear):
            nn.init.normal_(module.weight, std=module.in_features**-0.5)
            nn.init.zeros_(module.bias)
    for name, value in model.named_parameters():
        if name.endswith("gamma"):
            value.fill_(0.2)
        elif name.endswith(("_token", "register_tokens")):
            value.normal_(std=0.3)
    camera, encoder = model.camera_head, model.aggregator.patch_embed
    camera.modulation.weight.mul_(0.1)
    camera.pose_branch.fc2.weight.mul_(0.01)
    camera.pose_branch.fc2.bias[6:] = 1
    if model.sizes.width >= 2 * HEAD:
        _embed_frequencies(encoder.patch_embed)
        _embed_places(encoder.pos_embed)
        _subtract_previous(model.aggregator.global_blocks[0])  # type: ignore[arg-type]


def _embed_frequencies(embedding: nn.Conv2d) -> None:
    """The first head's channels get the patch's lowest cosines: 46 of brightness, and 3 of each of two colours."""
    waves = torch.cos(math.pi / PATCH * torch.arange(8)[:, None] * (torch.arange(PATCH) + 0.5))
    orders = sorted(((i, j) for i in range(8) for j in range(8)), key=lambda order: math.hypot(*order))
    # Images have less of the higher frequencies.
    cosines = torch.stack([(0.7 + math.hypot(i, j)) * waves[i][:, None] * waves[j] for i, j in orders]) / PATCH**2
    colours = torch.tensor([[1.0, 1, 1], [2, 0, -2], [-1, 2, -1]])
    filters = torch.cat(
        [colour[:, None, None] * cosines[:n, None] for colour, n in zip(colours, (46, 3, 3), strict=True)]
    )
    embedding.weight.mul_(0.1)
    embedding.weight[: len(filters)] = 2 * filters


def _embed_places(table: torch.Tensor) -> None:
    """The rest of the first head's channels say where the patch is."""
    side = math.isqrt(table.shape[1])
    places = torch.cartesian_prod(*[torch.linspace(0, math.pi, side)] * 2)
    table[0, 1:, HEAD - 12 : HEAD] = 0.7 * torch.cos(places[:, :, None] * torch.arange(1, 7)).flatten(1)


def _subtract_previous(block: Block) -> None:
    """Head 0 looks at the token itself, and head 1 one frame back. Their difference lands in the second's channels."""
    attention, width = block.attn, block.attn.proj.in_features
    weight, bias = attention.qkv.weight.view(3, -1, HEAD, width), attention.qkv.bias.view(3, -1, HEAD // 2, 2)
    weight[:2, :2] *= 0.1
    bias[:2, :2, _TIME + _SPACE] = torch.tensor([1.0, -1.0]) * 2
    for pair in _TIME:
        angle = 10_000 ** (-pair / 10) - math.pi / 4
        bias[1, 1, pair] = torch.tensor([math.cos(angle), math.sin(angle)]) * 8**0.5
    for norm in (attention.q_norm, attention.k_norm):
        assert norm is not None
        norm.weight.fill_(_SHARPNESS)
    weight[2, :2] = torch.eye(HEAD, width)
    attention.proj.weight[:, : 2 * HEAD] = 0
    attention.proj.weight[HEAD : 2 * HEAD, : 2 * HEAD] = torch.cat([torch.eye(HEAD), -torch.eye(HEAD)], dim=1)
    assert block.ls1.gamma is not None
    block.ls1.gamma[HEAD : 2 * HEAD] = 1
