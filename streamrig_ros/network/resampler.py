"""The Rig-Resampler, which sums up each camera's patches in a few latents."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.network.layers import CrossAttention, Mlp, parameter


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm1, self.norm_context, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width), nn.LayerNorm(width)
        self.cross_attn, self.mlp = CrossAttention(width, heads), Mlp(width)

    def forward(self, latents: Tensor, patches: Tensor) -> Tensor:
        latents = latents + self.cross_attn(self.norm1(latents), self.norm_context(patches))
        return latents + self.mlp(self.norm2(latents))


class Resampler(nn.Module):
    """Features [..., patches, width] to [..., latents, width]. Narrower features are padded with zeros."""

    def __init__(self, width: int, heads: int, latents: int, depth: int) -> None:
        super().__init__()
        self.latents = parameter(latents, width)
        self.layers = nn.ModuleList(_Layer(width, heads) for _ in range(depth))
        self.out_norm = nn.LayerNorm(width)

    def forward(self, features: Tensor) -> Tensor:
        latents, patches = self.latents[None], features.flatten(0, -3).to(self.latents.dtype)
        if spare := latents.shape[-1] - patches.shape[-1]:
            patches = F.pad(patches, (0, spare))
        for layer in self.layers:
            latents = layer(latents, patches)
        return self.out_norm(latents).unflatten(0, features.shape[:-2])
