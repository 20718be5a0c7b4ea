"""A head that is trained with the network and then thrown away: each latent must say how its own patches moved,
and guess the whole motion from that.

A pose is six numbers to learn from, and this is hundreds, so a small network learns many times sooner.
"""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.training.sampling import Window

# They bring a ray's change in radians, and nearness in 1/m, to about 1.
_GAINS = 15.0, 15.0, 3.0
# The units of a vote, in metres and radians, and what an error of one of each costs.
_VOTE_UNITS, _VOTE_COSTS = (0.15, 0.05), (0.33, 3.3)


def regions(grid: int, latents: int) -> Tensor:
    """[latents, patches of each]: the view cut into equal rectangles, as square as can be and otherwise upright."""
    for rows in range(math.isqrt(latents), 0, -1):
        if not (latents % rows or grid % rows or grid % (columns := latents // rows)):
            return torch.arange(grid**2).view(rows, grid // rows, columns, -1).transpose(1, 2).reshape(latents, -1)
    raise InputError(
        f"sizes.latents is {latents}, which does not cut {grid}x{grid} patches into equal rectangles, as flow_weight "
        f"and `start: matching` need. Try {grid} or {grid**2}."
    )


class FlowHead(nn.Module):
    """Where a source does not know its depth, the scene is taken to be `depth_m` away."""

    patches: Tensor
    rays: Tensor

    def __init__(self, rig: Rig, grid: int, latents: int, width: int, depth_m: float) -> None:
        super().__init__()
        lenses = [camera.lens.resized(grid, grid) for camera in rig.cameras]
        rays = np.array([lens.unproject(lens.pixel_grid()).reshape(-1, 3) for lens in lenses], np.float32)
        self.register_buffer("rays", torch.from_numpy(rays), persistent=False)
        self.register_buffer("patches", regions(grid, latents), persistent=False)
        self.weight = nn.Parameter(torch.zeros(3 * self.patches.shape[1], width))
        self.bias = nn.Parameter(torch.zeros(len(self.weight)))
        self.voting = nn.Parameter(torch.zeros(2, len(rig), latents, width, 2, 3))
        self._assumed = torch.full(rays.shape[:2], 1 / depth_m)

    def forward(self, pairs: Tensor, windows: list[Window], motions: Tensor, extrinsics: Tensor) -> Tensor:
        """The loss of tokens [batch, T, 2, C, latents, width]. The anchor's patches move to the query, and back."""
        known = ((run.walk.rigs.get("nearness"), run.rows[index]) for window in windows for run, index in window)
        near = torch.stack([self._assumed if table is None else table[row] for table, row in known])
        near = near.to(self.rays).unflatten(0, motions.shape[:2])
        near = torch.stack([near[:, :1].expand_as(near[:, 1:]), near[:, 1:]], dim=2)[..., None]
        T_other_own = torch.stack([motions[:, 1:].inverse(), motions[:, 1:]], dim=2)[:, :, :, None]
        T = extrinsics.inverse() @ T_other_own @ extrinsics
        moved = F.normalize(self.rays @ T[..., :3, :3].mT + near * T[..., None, :3, 3], dim=-1)
        target = torch.cat([(moved - self.rays)[..., :2], near], dim=-1) * near.new_tensor(_GAINS)
        said = F.linear(pairs, self.weight, self.bias)
        return F.smooth_l1_loss(said, target[..., self.patches, :].flatten(-2), beta=0.1)

    def votes(self, pairs: Tensor, motions: Tensor) -> Tensor:
        """The loss of each token's own linear guess at the translation, and at the sine of the rotation."""
        R, t = motions[:, 1:, :3, :3], motions[:, 1:, :3, 3]
        target = torch.stack([t, (R - R.mT)[..., [2, 0, 1], [1, 2, 0]] / 2], dim=-2)[:, :, None, None, None]
        units, costs = (t.new_tensor(values)[:, None] for values in (_VOTE_UNITS, _VOTE_COSTS))
        return ((units * torch.einsum("btsclw,sclwka->btsclka", pairs, self.voting) - target).abs() * costs).mean()
