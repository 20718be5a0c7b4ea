"""The front-end for a robot without a large GPU: the first layers of a frozen DINOv2-small, and each patch's ray."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.geometry.rig import Rig
from streamrig_ros.network.dinov2 import EPS, PATCH, Dinov2
from streamrig_ros.network.layers import lower_products

# A feature's channels. `LOOK` says what a patch shows, and has a fixed length, so that a product measures likeness.
# `SHADE` is linear in the pixels, which keeps shifts of less than a patch. `RAY` is the patch's direction in the rig,
# `PLACE` a Fourier code of that in its camera, and `SPARE` is zero, as room for the back-end's own use.
LOOK, SHADE, RAY, SPARE, PLACE = slice(0, 44), slice(44, 72), slice(72, 75), slice(75, 80), slice(80, 96)
CHANNELS = PLACE.stop
LOOK_LENGTH, RAY_LENGTH = 7.0, 4.0

_WIDTH = 384
_BLUR_PX = 1.5  # Features of a sharp image jump about as it shifts under the patches.


class SmallFrontend(nn.Module):
    """`projection` reduces DINOv2's tokens to `LOOK` and `SHADE`. Training fits it once, and the model keeps it."""

    calibration_width = CHANNELS
    blur: Tensor

    def __init__(self, side: int, layers: int) -> None:
        super().__init__()
        self.side, self.encoder = side, Dinov2(side, _WIDTH, layers)
        self.encoder.norm = nn.LayerNorm(_WIDTH, EPS, elementwise_affine=False)  # DINOv2's own is for its last layer.
        self.projection = Projection((side // PATCH) ** 2)
        offsets = torch.arange(side, device="cpu")
        self.register_buffer("blur", (-((offsets - offsets[:, None]) / _BLUR_PX).square() / 2).softmax(-1), False)

    def set_precision(self, dtype: torch.dtype) -> None:
        lower_products(self.encoder, dtype)

    def conditioning(self, rig: Rig) -> Tensor:
        """[C, patches, CHANNELS], with zeros where the image's part will be."""
        lenses = [camera.lens.resized(self.encoder.grid, self.encoder.grid) for camera in rig.cameras]
        rays = np.array([lens.unproject(lens.pixel_grid()).reshape(-1, 3) for lens in lenses])
        across = rays[..., :2] / rays[..., 2:]
        across = (across - across.mean(axis=1, keepdims=True)) / np.ptp(across, axis=1, keepdims=True)
        phases = (across[..., None] * np.pi * (1 - 1 / self.encoder.grid) * np.arange(1, 5)).reshape(len(rig), -1, 8)
        code = np.zeros((*rays.shape[:2], CHANNELS), np.float32)
        code[..., RAY] = RAY_LENGTH * rays @ np.array([camera.T_cam0_cam.R.T for camera in rig.cameras])
        code[..., PLACE] = np.sqrt(2) * np.concatenate([np.sin(phases), np.cos(phases)], axis=-1)
        return torch.from_numpy(code).to(self.blur.device)

    def tokens(self, images: Tensor) -> Tensor:
        """RGB uint8 [..., side, side, 3] to [..., patches, 2, 384]: after the last layer, and before the first."""
        x = self.blur @ images.flatten(0, -4).permute(0, 3, 1, 2).float() @ self.blur.T
        # Each image is brought to one brightness, with about the spread that DINOv2 knows.
        x = 2 * (x / x.mean(dim=(1, 2, 3), keepdim=True).clamp(min=1) - 1)
        embed = self.encoder.patch_embed
        embedded = F.linear(F.pixel_unshuffle(x.to(embed.weight.dtype), PATCH).flatten(2).mT, embed.weight.flatten(1))
        return torch.stack([self.encoder(x), embedded.float()], dim=2).unflatten(0, images.shape[:-3])

    def forward(self, images: Tensor, calibration: Tensor) -> Tensor:
        """RGB uint8 [batch, C, side, side, 3] and the output of `conditioning`, to [batch, C, patches, CHANNELS]."""
        return calibration + F.pad(self.projection(self.tokens(images)), (0, CHANNELS - SHADE.stop))


class Projection(nn.Module):
    mean: Tensor
    look: Tensor
    shade: Tensor

    def __init__(self, patches: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(patches, 2, _WIDTH))
        self.register_buffer("look", torch.zeros(_WIDTH, LOOK.stop))
        self.register_buffer("shade", torch.zeros(_WIDTH, SHADE.stop - SHADE.start))

    def forward(self, tokens: Tensor) -> Tensor:
        deep, shallow = (tokens - self.mean).unbind(-2)
        return torch.cat([LOOK_LENGTH * F.normalize(deep @ self.look, dim=-1), shallow @ self.shade], dim=-1)

    def fit(self, tokens: Tensor) -> None:
        """To tokens [n, 2, patches, 2, 384] of views a moment apart: the directions that change least, for how much
        they vary (slow feature analysis). The slower one is, the larger it comes out."""
        self.mean.copy_(tokens.mean(dim=(0, 1)))
        for kind, (matrix, damping) in enumerate(((self.look, 0.03), (self.shade, 0.3))):
            before, after = (tokens[..., kind, :] - self.mean[:, kind]).transpose(0, 1).flatten(1, 2)
            spread, change = ((x.T @ x / len(x)).double() for x in (before, after - before))
            sizes, axes = torch.linalg.eigh(change)
            whiten = axes / (sizes + damping * sizes.mean() + 1e-9).sqrt()
            slowness, axes = torch.linalg.eigh(whiten.T @ spread @ whiten)
            matrix.copy_((whiten @ axes / slowness.clamp(min=1e-9) ** 0.3).flip(1)[:, : matrix.shape[1]])
            matrix.div_((before @ matrix).std().clamp(min=1e-9))
