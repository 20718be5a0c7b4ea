"""The CausalBridge, which relates each rig of a block to the block's anchor.

Each query rig t comes with its own snapshot of the anchor. The snapshot sees itself and rig t. Rig t sees its
snapshot and the rigs 1 to t. A pair is laid out as [2, C, latents, width]: the snapshot, then the query.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.network.layers import Attend, Block, parameter


def sees(step: Tensor, is_query: Tensor, key_step: Tensor, key_is_query: Tensor) -> Tensor:
    """The attention mask [tokens, keys], from each token's and each key's step and kind."""
    return (key_step == step[:, None]) | ((key_step < step[:, None]) & key_is_query & is_query[:, None])


class Bridge(nn.Module):
    def __init__(self, cameras: int, width: int, heads: int, depth: int) -> None:
        super().__init__()
        self.heads = heads
        self.frame_embed, self.group_embed = parameter(cameras, 1, width), parameter(2, 1, width)
        self.anchor_embed, self.anchor_embed_merge = parameter(1, 1, width), parameter(1, 1, width)
        self.merged_layers = nn.ModuleList(Block(width, heads, eps=1e-5) for _ in range(depth))
        self.out_norm = nn.LayerNorm(width)

    def forward(self, anchor: Tensor, queries: Tensor, attends: Sequence[Attend] | None = None) -> Tensor:
        """Latents [batch, C, latents, width] and [batch, T, C, latents, width], to pairs [batch, T, 2, C, ...].

        `attends` has one entry a layer. Without it this is the masked pass over a whole block.
        """
        x = torch.stack([anchor[:, None].expand_as(queries), queries], dim=2) + self._tags()
        shape = x.shape
        if attends is None:
            groups = torch.arange(2 * shape[1], device=x.device).repeat_interleave(shape[3] * shape[4])
            mask = sees(groups // 2, groups % 2 == 1, groups // 2, groups % 2 == 1)
            attends = [partial(F.scaled_dot_product_attention, attn_mask=mask)] * len(self.merged_layers)
        x = x.flatten(1, -2)
        for layer, attend in zip(self.merged_layers, attends, strict=True):
            x = layer(x, attend)
        return self.out_norm(x).view(shape)

    def _tags(self) -> Tensor:
        tags = self.frame_embed + self.group_embed[:, None]
        tags[0, 0] += self.anchor_embed[0] + self.anchor_embed_merge[0]
        return tags


class BridgeStream:
    """The bridge, one rig at a time, on a key-value cache.

    All state is in tensors that are allocated once, and no shape depends on it, so a CUDA graph can replay `step`.
    Slot 0 of the cache is the current snapshot, and slot t is rig t.
    """

    def __init__(self, bridge: Bridge, latents: int, block_rigs: int) -> None:
        cameras, _, width = bridge.frame_embed.shape
        device, tokens = bridge.frame_embed.device, cameras * latents
        dtype = bridge.get_parameter("merged_layers.0.attn.qkv.weight").dtype
        self._bridge = bridge
        self._anchor = torch.zeros(1, cameras, latents, width, device=device)
        shape = len(bridge.merged_layers), 2, 1, bridge.heads, block_rigs, tokens, width // bridge.heads
        self._cache = torch.zeros(shape, dtype=dtype, device=device)
        self._slots = torch.tensor([0, 1], device=device)
        self._key_slot = torch.arange(block_rigs * tokens, device=device) // tokens
        self._is_query = torch.arange(2 * tokens, device=device) >= tokens

    def start(self, latents: Tensor) -> None:
        """Begin a block, with these latents [C, latents, width] as its anchor."""
        self._anchor.copy_(latents)
        self._cache.zero_()  # A mask does not hide a NaN.
        self._slots[1:].fill_(1)

    def step(self, latents: Tensor) -> Tensor:
        """One pair. Unless `keep` follows, the next step overwrites this rig, and nothing of it remains."""
        step, key_is_query = self._slots[1:], self._key_slot > 0
        mask = sees(step, self._is_query, torch.where(key_is_query, self._key_slot, step), key_is_query)
        attends = [partial(self._attend, cache, mask) for cache in self._cache]
        return self._bridge(self._anchor, latents[None, None], attends)[0, 0]

    def keep(self) -> None:
        """Let later rigs see the last one. The block's last rig is not kept, but starts the next block."""
        self._slots[1:].add_(1)

    def _attend(self, cache: Tensor, mask: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        cache.index_copy_(3, self._slots, torch.stack([k, v]).unflatten(3, (2, -1)))
        keys, values = cache.flatten(3, 4)
        return F.scaled_dot_product_attention(q, keys, values, attn_mask=mask)
