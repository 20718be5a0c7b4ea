"""The network's baseline: our own modules, run as the original code runs its own.

That is eager, with float32 weights under autocast, a calibration embedding for each rig, a cache that grows, keys and
values for every patch, and every output of the head.
"""

from __future__ import annotations

import copy
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.frontend import MapAnything
from streamrig_ros.network.layers import CrossAttention


class _ProjectedAttention(nn.Module):
    def __init__(self, ours: CrossAttention) -> None:
        super().__init__()
        self.heads, self.qkv, self.proj = ours.heads, ours.qkv, ours.proj

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        sources = x.expand(len(context), -1, -1), context, context
        maps = zip(sources, self.qkv.weight.chunk(3), self.qkv.bias.chunk(3), strict=True)
        q, k, v = (F.linear(*each).unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in maps)
        return self.proj(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


class Eager:
    """Takes float32 modules whose weights need no gradient. Poses are [3, 4], in the anchor of a block of N rigs."""

    def __init__(self, frontend: MapAnything, backend: Backend, rig: Rig, block_rigs: int, dtype: torch.dtype) -> None:
        self._frontend, self._backend, self._block_rigs = frontend, copy.deepcopy(backend), block_rigs
        self._calibration = frontend.conditioning.inputs(rig)  # The original makes its rays on the GPU, in no time.
        for owner in list(self._backend.modules()):
            if isinstance(attention := getattr(owner, "cross_attn", None), CrossAttention):
                owner.cross_attn = _ProjectedAttention(attention)
        self._device = frontend.scale_token.device
        self._autocast = partial(torch.autocast, self._device.type, dtype, enabled=dtype != torch.float32)
        self._anchor: Tensor | None = None
        self._caches: list[list[Tensor]] = []

    def step(self, views: list[Array]) -> Array:
        images = torch.from_numpy(np.stack(views)).to(self._device)
        # With gradients on, products take torch's usual way. None is recorded, for no weight needs one.
        with torch.enable_grad(), self._autocast():
            features = self._frontend(images[None], self._frontend.conditioning.embed(*self._calibration))[0]
        return self.read(features.bfloat16().float())

    def read(self, features: Tensor) -> Array:
        """The back-end's share of a step."""
        with torch.enable_grad(), self._autocast():
            latents = self._backend.resampler(features).float()
            if first := self._anchor is None:
                self._start(latents)
            attends = [partial(_attend, cache) for cache in self._caches]
            poses = self._backend.pose_head(self._backend.bridge(self._anchor, latents[None, None], attends)[0, 0])
        if first or len(self._caches[0]) == self._block_rigs - 1:
            self._start(latents)
        return poses[self._backend.cameras - 1].float().cpu().numpy()

    def _start(self, latents: Tensor) -> None:
        self._anchor, self._caches = latents[None], [[] for _ in self._backend.bridge.merged_layers]


def _attend(cache: list[Tensor], q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    snapshot, query = torch.stack([k, v]).chunk(2, dim=3)
    cache.append(query)
    for_snapshot, for_query = q.chunk(2, dim=2)
    history = torch.cat([snapshot, *cache], dim=3)
    mixed = F.scaled_dot_product_attention(for_snapshot, k, v), F.scaled_dot_product_attention(for_query, *history)
    return torch.cat(mixed, dim=2)
