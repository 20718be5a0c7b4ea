"""The whole network, and its masked pass over a clip."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from streamrig_ros.network.dinov2 import PATCH
from streamrig_ros.network.gct.aggregator import Aggregator
from streamrig_ros.network.gct.camera_head import CameraHead
from streamrig_ros.network.gct.context import Masked
from streamrig_ros.network.gct.depth_head import DepthHead
from streamrig_ros.network.gct.rope import CONTEXT, Rope
from streamrig_ros.network.layers import lower_products


@dataclass(frozen=True)
class Sizes:
    """What the tensors' shapes say. The defaults are the released model's."""

    width: int = 1024
    encoder_depth: int = 24
    depth: int = 24
    trunk_depth: int = 4
    dpt_channels: tuple[int, ...] = (256, 512, 1024, 1024)
    dpt_width: int = 256
    dpt_hidden: int = 32


@dataclass(frozen=True)
class Habits:
    """How a model was trained to be run, which its tensors do not say. The defaults are the released model's."""

    image_width: int = 518
    anchors: int = 8
    window: int = 64
    frames: int = 320
    """The longest clip."""
    iterations: int = 4
    min_confidence: float = 1.5
    step_sigma_units: float = 0.0035
    step_sigma_deg: float = 0.2
    """The error from one frame to the next, along and about each axis. It is only assumed for the released model."""


class Gct(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.aggregator = Aggregator(sizes.width, sizes.encoder_depth, sizes.depth)
        self.camera_head = CameraHead(2 * sizes.width, sizes.trunk_depth)
        self.depth_head = DepthHead(2 * sizes.width, sizes.dpt_channels, sizes.dpt_width, sizes.dpt_hidden)

    @property
    def device(self) -> torch.device:
        return self.aggregator.camera_token.device

    @property
    def dtype(self) -> torch.dtype:
        """Of the aggregator's products."""
        return self.aggregator.patch_embed.patch_embed.weight.dtype

    def set_precision(self, dtype: torch.dtype) -> None:
        """Both heads stay in float32, as the authors run them."""
        lower_products(self.aggregator, dtype)

    def forward(
        self, images: Tensor, anchors: int, window: int | None, iterations: int, dense: slice = slice(None)
    ) -> tuple[Tensor, Tensor]:
        """RGB [batch, T, H, W, 3] to encodings [batch, T, iterations, 9] and depth images [batch, T, 2, H, W].

        Every frame is a keyframe. Without a `window`, all frames see one another. Only the `dense` frames get depth.
        """
        batch, frames, height, width, _ = images.shape
        rows, columns, together = height // PATCH, width // PATCH, anchors if window else frames
        patches = self.aggregator.encode(images.flatten(0, 1)).unflatten(0, (batch, frames))
        attend = Masked(frames, CONTEXT + rows * columns, CONTEXT, together, window or frames, self.device)
        taps = self.aggregator(patches, Rope(rows, columns, self.device), 0, anchors, [attend] * self.sizes.depth)
        attend = Masked(frames, 1, 1, together, frames, self.device)
        encodings = self.camera_head(taps[-1][:, :, 0], [attend] * (iterations * self.sizes.trunk_depth))
        depths = self.depth_head([tap[:, dense].flatten(0, 1) for tap in taps], rows, columns)
        return encodings, depths.unflatten(0, (batch, -1))
