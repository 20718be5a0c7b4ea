"""The CausalBridge, which relates each rig of a block to the block's anchor.

Each query rig t comes with its own snapshot of the anchor. The snapshot sees itself and rig t. Rig t sees its
snapshot and the rigs 1 to t. A pair is laid out as [2, C, latents, width]: the snapshot, then the query.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.network.layers import Attend, Block, parameter
from streamrig_ros.network.masking import sparse_attention
from streamrig_ros.network.sizes import Sizes


class Bridge(nn.Module):
    def __init__(self, cameras: int, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.width
        self.frame_embed, self.group_embed = parameter(cameras, 1, width), parameter(2, 1, width)
        self.anchor_embed, self.anchor_embed_merge = parameter(1, 1, width), parameter(1, 1, width)
        self.merged_layers = nn.ModuleList(Block(width, sizes.heads, eps=1e-5) for _ in range(sizes.bridge_layers))
        self.out_norm = nn.LayerNorm(width)

    def forward(
        self, anchor: Tensor, queries: Tensor, attends: Sequence[Attend] | None = None, *, cam0_only: bool = False
    ) -> Tensor:
        """Latents [batch, C, latents, width] and [batch, T, C, latents, width], to pairs [batch, T, 2, C, ...].

        `attends` has one entry a layer. Without it this is the masked pass over a whole block. Odometry reads
        only cam0's tokens, and `cam0_only` spares that pass the others' last layer.
        """
        x = torch.stack([anchor[:, None].expand_as(queries), queries], dim=2) + self._tags()
        shape = x.shape
        if attends is None:
            attends = [sparse_attention(shape[1], shape[3], self.sizes, x.device)] * len(self.merged_layers)
        x = x.flatten(1, -2)
        for layer, attend in zip(self.merged_layers, attends, strict=True):
            last = layer is self.merged_layers[-1]
            x = self._last_of_cam0(x, shape[1]) if cam0_only and last else layer(x, attend)
        return self.out_norm(x).view(*shape[:3], -1, *shape[4:])

    def _last_of_cam0(self, x: Tensor, steps: int) -> Tensor:
        layer, cameras = cast(Block, self.merged_layers[-1]), len(self.frame_embed)
        attend = sparse_attention(steps, cameras, self.sizes, x.device, self.sizes.latents)

        def of_cam0(tokens: Tensor) -> Tensor:
            return tokens.unflatten(-2, (2 * steps, cameras, -1))[..., 0, :, :].flatten(-3, -2)

        x = of_cam0(x) + layer.attn(layer.norm1(x), lambda q, k, v: attend(of_cam0(q), k, v))
        return x + layer.mlp(layer.norm2(x))

    def _tags(self) -> Tensor:
        tags = self.frame_embed + self.group_embed[:, None]
        tags[0, 0] += self.anchor_embed[0] + self.anchor_embed_merge[0]
        return tags


class BridgeStream:
    """The bridge, one rig at a time, on a key-value cache.

    All state is in tensors that are allocated once, and no shape depends on it, so a CUDA graph can replay `step`.
    The cache holds the current snapshot, then a ring of whole rigs, then in the long-history mode each rig's first
    latents. Those are written with the rig, and become visible once the ring has lost it.
    """

    def __init__(self, bridge: Bridge, block_rigs: int) -> None:
        sizes, cameras, device = bridge.sizes, len(bridge.frame_embed), bridge.frame_embed.device
        steps, tokens = block_rigs - 1, cameras * sizes.latents
        self._bridge, self._ring = bridge, min(steps, sizes.recent_rigs + 1) if sizes.recent_rigs else steps
        self._anchor = torch.zeros(1, cameras, sizes.latents, sizes.width, device=device)
        self._step = torch.zeros(1, dtype=torch.long, device=device)  # The first query rig is step 0.
        self._token = token = torch.arange(tokens, device=device)
        self._lasting = token[token % sizes.latents < sizes.old_latents * (self._ring < steps)]
        self._rows = torch.cat([token, tokens + token, tokens + self._lasting])
        self._key_slot = torch.arange(self._ring, device=device).repeat_interleave(tokens)
        self._key_step = torch.arange(steps, device=device).repeat_interleave(len(self._lasting))
        self._is_query = torch.arange(2 * tokens, device=device)[:, None] >= tokens
        keys = tokens + len(self._key_slot) + len(self._key_step)
        shape = sizes.bridge_layers, 2, 1, sizes.heads, keys, sizes.width // sizes.heads
        dtype = bridge.get_parameter("merged_layers.0.attn.qkv.weight").dtype
        self._cache = torch.zeros(shape, dtype=dtype, device=device)

    def start(self, latents: Tensor) -> None:
        """Begin a block, with these latents [C, latents, width] as its anchor."""
        self._anchor.copy_(latents)
        self._cache.zero_()  # A mask does not hide a NaN.
        self._step.zero_()

    def step(self, latents: Tensor) -> Tensor:
        """One pair. Unless `keep` follows, the next step overwrites this rig, and nothing of it remains."""
        token, tokens, lasting, slot = self._token, len(self._token), len(self._lasting), self._step % self._ring
        old = (1 + self._ring) * tokens + self._step * lasting + token[:lasting]
        places = torch.cat([token, (1 + slot) * tokens + token, old])
        pair = torch.cat([token >= 0, self._key_slot == slot, self._key_step < 0])
        history = torch.cat([token < 0, self._key_slot <= self._step, self._key_step <= self._step - self._ring])
        # Attention would turn a boolean mask into this in every layer.
        bias = torch.where(pair | (history & self._is_query), 0.0, -torch.inf).to(self._cache.dtype)
        attends = [partial(self._attend, cache, places, bias) for cache in self._cache]
        return self._bridge(self._anchor, latents[None, None], attends)[0, 0]

    def keep(self) -> None:
        """Let later rigs see the last one. The block's last rig is not kept, but starts the next block."""
        self._step.add_(1)

    def _attend(self, cache: Tensor, places: Tensor, bias: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = cache.index_copy_(3, places, torch.stack([k, v]).index_select(3, self._rows))
        return F.scaled_dot_product_attention(q, keys, values, attn_mask=bias)
