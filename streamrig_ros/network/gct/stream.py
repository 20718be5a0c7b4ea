"""The network, a frame at a time, on caches that are allocated once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from streamrig_ros.arrays import Array
from streamrig_ros.network.dinov2 import PATCH
from streamrig_ros.network.gct.aggregator import HEAD
from streamrig_ros.network.gct.camera_head import HEADS
from streamrig_ros.network.gct.context import Cache
from streamrig_ros.network.gct.model import Gct, Habits
from streamrig_ros.network.gct.rope import CONTEXT, Rope
from streamrig_ros.network.graphs import replayed, scramble

# cuDNN's attention builds a plan for each new length, and the length changes with every keyframe.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True, eq=False)
class Output:
    """One frame's. `encodings` is [iterations, 9], as `CameraHead` has them; the others are [H, W]."""

    encodings: Array
    depth: Array
    confidence: Array


class GctStream:
    """For RGB uint8 images of one size. On a GPU, the encoder is compiled, and it and the depth head are graphs.

    The layers between them run eagerly: with a length that grows, attention needs no mask, and so can be Flash's.
    """

    @torch.no_grad()
    def __init__(self, model: Gct, habits: Habits, height: int, width: int) -> None:
        self.stored = 0
        """The anchors and keyframes since `start`."""
        sizes, device, rows, columns = model.sizes, model.device, height // PATCH, width // PATCH
        self._model, self._anchors, self._rope = model, 0, Rope(rows, columns, device)
        like = torch.empty(sizes.width // HEAD, HEAD, dtype=model.dtype, device=device)
        patches = Cache(sizes.depth, like, habits.frames, CONTEXT, rows * columns, habits.anchors, habits.window)
        layers, like = (
            habits.iterations * sizes.trunk_depth,
            torch.empty(HEADS, 2 * sizes.width // HEADS, device=device),
        )
        self.caches = patches, Cache(layers, like, habits.frames, 1)
        self._attends = [
            [partial(cache.attend, layer) for layer in range(count)]
            for cache, count in zip(self.caches, (sizes.depth, layers), strict=True)
        ]
        self._image = image = torch.zeros(1, height, width, 3, dtype=torch.uint8, device=device)
        self._taps = taps = torch.zeros(4, 1, CONTEXT + rows * columns, 2 * sizes.width, device=device)
        encode = partial(model.aggregator.encode, image)
        self._encode = replayed(encode, device, partial(scramble, image), model.aggregator.patch_embed)
        self._depth = replayed(partial(model.depth_head, list(taps), rows, columns), device, partial(scramble, taps))

    def start(self, images: Sequence[Array]) -> list[Output]:
        """Forget all earlier frames, and take these as the anchors."""
        self._anchors = self.stored = len(images)
        for cache in self.caches:
            cache.start(len(images))
        return self._run(images, 0)

    def step(self, image: Array, *, keyframe: bool) -> Output:
        """A frame that is no keyframe leaves no trace."""
        first, self.stored = self.stored, self.stored + keyframe
        for cache in self.caches:
            cache.advance(keyframe=keyframe)
        return self._run([image], first)[0]

    @torch.no_grad()
    def _run(self, images: Sequence[Array], first: int) -> list[Output]:
        patches = torch.cat([self._encoded(image) for image in images])[None]
        with sdpa_kernel(_KERNELS):
            taps = self._model.aggregator(patches, self._rope, first, self._anchors, self._attends[0])
            encodings = self._model.camera_head(taps[-1][:, :, 0], self._attends[1])[0]
        outputs = []
        for index, encoding in enumerate(encodings):
            torch.stack([tap[:, index] for tap in taps], out=self._taps)
            depth, confidence = self._depth()[0].cpu().numpy()
            outputs.append(Output(encoding.cpu().numpy(), depth, confidence))
        return outputs

    def _encoded(self, image: Array) -> Tensor:
        self._image.copy_(torch.from_numpy(np.array(image)))
        return self._encode().clone()  # A graph's next replay writes over its output.


def cache_bytes(model: Gct, habits: Habits, height: int, width: int) -> int:
    """What a stream's caches take."""
    sizes, whole = model.sizes, (habits.anchors + habits.window + 1) * (height // PATCH) * (width // PATCH)
    tokens = 2 * sizes.depth * sizes.width * model.dtype.itemsize * (whole + (habits.frames + 1) * CONTEXT)
    return tokens + 2 * habits.iterations * sizes.trunk_depth * 2 * sizes.width * 4 * (habits.frames + 1)
