"""The shape of a back-end."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """The defaults are the released models'.

    `recent_rigs` turns on the long-history mode: a rig that is more steps old than this keeps only the first
    `old_latents` of each camera. With 0, every rig of a block is kept whole.
    """

    width: int = 768
    heads: int = 8
    latents: int = 16
    resampler_layers: int = 2
    bridge_layers: int = 8
    recent_rigs: int = 0
    old_latents: int = 4

    def __post_init__(self) -> None:
        if min(self.width, self.heads, self.latents, self.resampler_layers, self.bridge_layers, self.old_latents) < 1:
            raise ValueError("every size but recent_rigs must be at least 1")
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        if self.recent_rigs < 0 or (self.recent_rigs and self.old_latents > self.latents):
            raise ValueError("recent_rigs must not be negative, nor old_latents above latents")
