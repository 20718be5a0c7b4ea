"""Who sees whom in the bridge, and attention over a whole block that skips what nobody sees.

Tokens are in the order [steps, 2, C, latents]: each step's snapshot of the anchor, then its query rig.
"""

from __future__ import annotations

from functools import lru_cache, partial

import torch
from torch import Tensor
from torch.nn import functional as F

from streamrig_ros.network.layers import Attend
from streamrig_ros.network.sizes import Sizes

# Query rigs that attend together. Fewer waste less of the mask, and more copy the keys less often.
_CHUNK_STEPS, _CHUNK_TOKENS = 4, 320


def bridge_mask(steps: int, cameras: int, sizes: Sizes, device: torch.device) -> Tensor:
    """[tokens, keys]. A token sees its own pair, and a query also the earlier queries, or what is kept of them."""
    token = torch.arange(steps * 2 * cameras * sizes.latents, device=device)
    group = token // (cameras * sizes.latents)
    step, is_query = group // 2, group % 2 == 1
    earlier = step < step[:, None]
    if sizes.recent_rigs:
        earlier &= (step + sizes.recent_rigs >= step[:, None]) | (token % sizes.latents < sizes.old_latents)
    return (step == step[:, None]) | (earlier & is_query & is_query[:, None])


def dense_attention(steps: int, cameras: int, sizes: Sizes, device: torch.device) -> Attend:
    """The definition, which scores every key and then masks most."""
    return partial(F.scaled_dot_product_attention, attn_mask=bridge_mask(steps, cameras, sizes, device))


@lru_cache(maxsize=64)
def sparse_attention(steps: int, cameras: int, sizes: Sizes, device: torch.device, asking: int | None = None) -> Attend:
    """The same result. Snapshots attend as a batch of pairs, and queries in chunks, each to the keys that it sees.

    With `asking`, it is given only that many queries of each rig: the first.
    """
    if steps == 1:
        return F.scaled_dot_product_attention
    chunks, whole = [], bridge_mask(steps, cameras, sizes, device).unflatten(0, (steps, 2, -1))
    together = max(1, min(_CHUNK_STEPS, _CHUNK_TOKENS // (asking or whole.shape[2])))
    for rows in whole[:, 1, :asking].split(together):
        mask = rows.flatten(0, 1)
        seen = mask.any(0).nonzero()[:, 0]
        chunks.append((seen, None if mask[:, seen].all() else mask[:, seen]))

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        snapshots, queries = q.unflatten(2, (steps, 2, -1)).unbind(3)
        pair_keys, pair_values = (x.unflatten(2, (steps, -1)).transpose(1, 2).flatten(0, 1) for x in (k, v))
        snapshots = F.scaled_dot_product_attention(snapshots.transpose(1, 2).flatten(0, 1), pair_keys, pair_values)
        snapshots = snapshots.unflatten(0, (-1, steps)).transpose(1, 2)
        # Keys are gathered token by token, so that each is one run of memory.
        k, v = k.transpose(1, 2).contiguous(), v.transpose(1, 2).contiguous()
        mixed = []
        for chunk, (seen, mask) in zip(queries.split(together, dim=2), chunks, strict=True):
            keys, values = (x.index_select(1, seen).transpose(1, 2) for x in (k, v))
            mixed.append(F.scaled_dot_product_attention(chunk.flatten(2, 3), keys, values, attn_mask=mask))
        return torch.stack([snapshots, torch.cat(mixed, dim=2).view(snapshots.shape)], dim=3).flatten(2, 4)

    return attend
