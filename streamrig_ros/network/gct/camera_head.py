"""Reads each frame's pose from its camera token, refining it over a few iterations."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.network.layers import Attend, Block, Linear, Mlp, parameter

HEADS = 16


class CameraHead(nn.Module):
    """An encoding is the camera's position, its quaternion (x, y, z, w) of any length, and two fields of view.

    The pose is that of the camera in the world. The fields of view are the vertical, then the horizontal, in radians.
    """

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.token_norm, self.trunk_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.empty_pose_tokens, self.embed_pose = parameter(1, 1, 9), Linear(9, width)
        self.modulation = Linear(width, 3 * width)
        self.trunk = nn.ModuleList(Block(width, HEADS, eps=1e-5, layer_scale=True) for _ in range(depth))
        self.pose_branch = Mlp(width, width // 2, 9)

    def forward(self, tokens: Tensor, attends: Sequence[Attend]) -> Tensor:
        """Camera tokens [batch, T, width] to each iteration's encoding [batch, T, iterations, 9].

        `attends` has one entry for each block of each iteration, and so says how many iterations there are.
        """
        c, depth = self.token_norm(tokens), len(self.trunk)
        normalised, encodings = F.layer_norm(c, c.shape[-1:], eps=1e-6), list[Tensor]()
        for start in range(0, len(attends), depth):
            guess = encodings[-1].detach() if encodings else self.empty_pose_tokens
            shift, scale, gate = self.modulation(F.silu(self.embed_pose(guess))).chunk(3, dim=-1)
            z = c + gate * (normalised * (1 + scale) + shift)
            for block, attend in zip(self.trunk, attends[start : start + depth], strict=True):
                z = block(z, attend)
            change = self.pose_branch(self.trunk_norm(z)).float()
            encodings.append(guess + change if encodings else change)
        poses, fields_of_view = torch.stack(encodings, dim=2).split([7, 2], dim=-1)
        return torch.cat([poses, fields_of_view.relu()], dim=-1)
