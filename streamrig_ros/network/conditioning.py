"""The calibration embedding, by which MapAnything learns each camera's rays and pose. It never sees an image."""

from __future__ import annotations

import itertools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.network.dinov2 import EPS, PATCH


def pose_inputs(T_cam0_cams: list[Pose]) -> tuple[Array, Array, Array]:
    """Quaternions [C, 4], translations in mean baselines [C, 3], and the logarithm of that baseline [C, 1]."""
    quaternions = np.array([pose.quaternion for pose in T_cam0_cams])
    for q in quaternions:
        if q[3] < 1e-9:  # At a half turn w has no sign, and the network tells q from -q.
            q *= np.sign(q[np.abs(q).round(9).argmax()])
    translations = np.array([pose.t for pose in T_cam0_cams])
    # The mean skips cameras that coincide with cam0. Round-off from chaining transforms must not part them.
    translations[np.linalg.norm(translations, axis=1) < 1e-9] = 0
    lengths = np.linalg.norm(translations, axis=1)
    baseline = max(lengths.sum() / (np.count_nonzero(lengths) + 1e-8), 1e-8)
    return quaternions, translations / baseline, np.full((len(lengths), 1), np.log(baseline + 1e-8))


class _ConvBlock(nn.Module):
    def __init__(self, width_in: int, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(width_in, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)
        self.shortcut = nn.Conv2d(width_in, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(self.conv2(F.gelu(self.conv1(x))) + self.shortcut(x))


class RayEncoder(nn.Module):
    """Unit rays [C, side, side, 3] to one token a patch."""

    def __init__(self, width: int) -> None:
        super().__init__()
        folded, middle = 3 * PATCH**2, 3 * width // 4
        self.conv_in = nn.Conv2d(folded, folded, 3, padding=1)
        self.encoder = nn.Sequential(_ConvBlock(folded, middle), _ConvBlock(middle, width), nn.Conv2d(width, width, 1))
        self.norm_layer = nn.LayerNorm(width, EPS)

    def forward(self, rays: Tensor) -> Tensor:
        x = self.encoder(self.conv_in(F.pixel_unshuffle(rays.permute(0, 3, 1, 2), PATCH)))
        return self.norm_layer(x.flatten(2).transpose(1, 2))


class VectorEncoder(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        widths = size, width // 8, width // 4, width // 2, width
        self.layers = nn.ModuleList(itertools.starmap(nn.Linear, itertools.pairwise(widths)))
        self.norm_layer = nn.LayerNorm(width, EPS)

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            x = F.gelu(layer(x))
        return self.norm_layer(last(x))


class Conditioning(nn.Module):
    """A rig of the network's views to [C, patches, width]. Always float32: 16 bits give NaN in the ray encoder."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ray_dirs_encoder = RayEncoder(width)
        self.cam_rot_encoder = VectorEncoder(4, width)
        self.cam_trans_encoder = VectorEncoder(3, width)
        self.cam_trans_scale_encoder = VectorEncoder(1, width)

    def forward(self, rig: Rig) -> Tensor:
        # cuDNN would round to TF32, and may take hundreds of megabytes of workspace for this one call.
        with torch.backends.cudnn.flags(enabled=False):
            return self.embed(*self.inputs(rig))

    def inputs(self, rig: Rig) -> list[Tensor]:
        rays = np.array([camera.lens.unproject(camera.lens.pixel_grid()) for camera in rig.cameras])
        arrays = rays, *pose_inputs([camera.T_cam0_cam for camera in rig.cameras])
        return [torch.from_numpy(values).to(self.ray_dirs_encoder.conv_in.weight) for values in arrays]

    def embed(self, rays: Tensor, quaternion: Tensor, direction: Tensor, baseline: Tensor) -> Tensor:
        pose_code = self.cam_rot_encoder(quaternion) + self.cam_trans_encoder(direction)
        return self.ray_dirs_encoder(rays) + (pose_code + self.cam_trans_scale_encoder(baseline))[:, None]
