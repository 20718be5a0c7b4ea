"""The shapes of a back-end and of its front-end."""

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


@dataclass(frozen=True)
class Encoding:
    """The front-end: `map-anything`, as released, or the first `layers` of `dinov2` on views of `side` pixels."""

    kind: str = "map-anything"
    side: int = 224
    layers: int = 6

    def __post_init__(self) -> None:
        if self.kind not in ("map-anything", "dinov2"):
            raise ValueError("kind must be map-anything or dinov2")
        if self.side % 14 or not 28 <= self.side <= 518 or (self.kind == "map-anything" and self.side != 224):
            raise ValueError("side must be 224 for map-anything, and a multiple of 14 from 28 to 518 for dinov2")
        if not 1 <= self.layers <= 12:
            raise ValueError("layers must be from 1 to 12")
