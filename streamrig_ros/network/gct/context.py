"""Who sees whom across frames: as a mask over a clip for training, and as a cache for a stream.

A frame sees itself, the anchors and the latest frames whole, and only the first few tokens of every older frame.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

_QUERIES_AT_ONCE = 2048


class Masked:
    """An `Attend` over a clip. `window` counts the frame itself; `lasting` of a frame's `tokens` outlive it."""

    def __init__(self, frames: int, tokens: int, lasting: int, anchors: int, window: int, device: torch.device) -> None:
        frame, key = torch.arange(frames, device=device)[:, None], torch.arange(frames * tokens, device=device)
        age = frame - key // tokens
        sees = (key // tokens < anchors) | ((age >= 0) & ((age < window) | (key % tokens < lasting)))
        # A long clip's whole mask would not fit in any memory, so a few frames at a time gather the keys they see.
        self._groups = [(rows, rows.any(dim=0).nonzero()[:, 0]) for rows in sees.split(-(-_QUERIES_AT_ONCE // tokens))]
        self._tokens = tokens

    def __call__(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if len(self._groups) == 1:
            return self._attend(q, k, v, self._groups[0][0], slice(None))
        queries = q.split([len(rows) * self._tokens for rows, _ in self._groups], dim=2)
        groups = zip(queries, self._groups, strict=True)
        return torch.cat([checkpoint(self._attend, q, k, v, *group, use_reentrant=False) for q, group in groups], dim=2)

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, rows: Tensor, keys: Tensor | slice) -> Tensor:
        mask = None if rows[:, keys].all() else rows[:, keys].repeat_interleave(self._tokens, dim=0)
        return F.scaled_dot_product_attention(q, k[:, :, keys], v[:, :, keys], attn_mask=mask)


class Cache:
    """The keys and values of several layers, laid out so that what a frame sees is one unbroken range:

        ... free | lasting tokens, newest first | the anchors' patches | the window's, as a ring | a passing frame's

    A keyframe evicts the oldest by writing over its patches, so nothing is ever moved, and attention needs no mask.
    """

    def __init__(
        self, layers: int, like: Tensor, frames: int, lasting: int, patches: int = 0, anchors: int = 0, window: int = 1
    ) -> None:
        """`like` is [heads, channels], with the cache's type and device. There is room for `frames` stored frames."""
        self._lasting, self._patches, self._window = lasting, patches, window
        self._middle = (frames + 1) * lasting
        shape = 2, 1, len(like), self._middle + (anchors + window + 1) * patches, like.shape[1]
        self._layers = [like.new_empty(shape) for _ in range(layers)]
        self._anchors = self._stored = 0
        self._first = self._slot = self._end = 0

    @property
    def nbytes(self) -> int:
        return sum(layer.nbytes for layer in self._layers)

    def start(self, anchors: int) -> None:
        """Forget everything. The next attention is that of the anchors, together."""
        self._anchors = self._stored = anchors
        self._place(anchors, 0, anchors)

    def advance(self, *, keyframe: bool) -> None:
        """The next attention is that of one more frame. Unless it is a keyframe, nothing of it will remain."""
        since = self._stored - self._anchors
        held = min(since, self._window)
        slot = since % self._window if keyframe else held
        self._place(self._stored + 1, self._anchors + slot, self._anchors + max(held, slot + 1))
        self._stored += keyframe

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        held, tokens = self._layers[layer], self._lasting + self._patches
        for into, new in zip(held, (k, v), strict=True):
            lasting, patches = new.unflatten(2, (-1, tokens)).split([self._lasting, self._patches], dim=3)
            for start, part in ((self._first, lasting), (self._slot, patches)):
                into.narrow(2, start, part.shape[2] * part.shape[3]).view_as(part).copy_(part)
        return F.scaled_dot_product_attention(q, *held[..., self._first : self._end, :])

    def _place(self, frames: int, slot: int, slots: int) -> None:
        if frames * self._lasting > self._middle:  # Only a stream that is never cut into segments comes here.
            for index, layer in enumerate(self._layers):
                self._layers[index] = F.pad(layer, (0, 0, self._middle, 0))
            self._middle *= 2
        self._first = self._middle - frames * self._lasting
        self._slot, self._end = self._middle + slot * self._patches, self._middle + slots * self._patches
