"""The pose head. It always runs in float32."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.network.layers import CrossAttention, parameter

ALL = slice(None)


def rotation_from_6d(six: Tensor) -> Tensor:
    """[..., 6] to [..., 3, 3] by Gram-Schmidt, as columns. Degenerate input gives a matrix that is no rotation."""
    first, second = six.split(3, dim=-1)
    x = F.normalize(first, dim=-1, eps=1e-6)
    y = F.normalize(second - (x * second).sum(-1, keepdim=True) * x, dim=-1, eps=1e-6)
    return torch.stack([x, y, torch.linalg.cross(x, y)], dim=-1)


def _mlp(width: int, hidden: int) -> nn.Sequential:
    # The identity keeps the released files' numbering.
    first = nn.Linear(width, hidden), nn.LayerNorm(hidden), nn.GELU(), nn.Identity()
    return nn.Sequential(*first, nn.Linear(hidden, hidden), nn.LayerNorm(hidden), nn.GELU())


class PoseHead(nn.Module):
    def __init__(self, cameras: int, width: int, heads: int) -> None:
        super().__init__()
        hidden = 2 * width // 3
        self.pose_queries, self.frame_identity_embed = parameter(2, width), parameter(2 * cameras - 1, 1, width)
        self.norm_query, self.norm_kv = nn.LayerNorm(width), nn.LayerNorm(width)
        self.cross_attn, self.norm_after_attn = CrossAttention(width, heads), nn.LayerNorm(width)
        self.rot_mlp, self.rotation_head = _mlp(width, hidden), nn.Linear(hidden, 6)
        self.trans_mlp, self.translation_head = _mlp(width, hidden), nn.Linear(hidden, 3)

    def forward(self, pairs: Tensor, outputs: slice = ALL) -> Tensor:
        """The bridge's pairs [..., 2, C, latents, width] to poses [..., 2C - 1, 3, 4] in the anchor's cam0.

        First come the anchor's own cameras 1 to C - 1 (intra), then the query's cameras (inter). Odometry is
        number C - 1. Only the chosen `outputs` are computed.
        """
        cameras = pairs.flatten(-4, -3)
        targets = cameras[..., 1:, :, :][..., outputs, :, :] + self.frame_identity_embed[outputs]
        return self._read(cameras[..., :1, :, :], targets)

    def odometry(self, pairs: Tensor) -> Tensor:
        """Output C - 1 alone, [..., 1, 3, 4]. The pairs need hold only cam0."""
        anchor, query = pairs[..., :1, :, :].unbind(-4)
        return self._read(anchor, query + self.frame_identity_embed[len(self.frame_identity_embed) // 2])

    def _read(self, reference: Tensor, targets: Tensor) -> Tensor:
        tokens = torch.cat([reference.expand_as(targets), targets], dim=-2)
        read = self.cross_attn(self.norm_query(self.pose_queries)[None], self.norm_kv(tokens).flatten(0, -3))
        for_rotation, for_translation = self.norm_after_attn(self.pose_queries + read).unbind(1)
        rotation = rotation_from_6d(self.rotation_head(self.rot_mlp(for_rotation)))
        translation = self.translation_head(self.trans_mlp(for_translation))
        return torch.cat([rotation, translation[..., None]], dim=-1).unflatten(0, targets.shape[:-2])
