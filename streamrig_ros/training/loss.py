"""StreamRig's losses. Poses are [..., 3 or 4, 4], in the anchor's cam0."""

from __future__ import annotations

import torch
from torch import Tensor

_LIMIT = 10.0
_NEAREST_M = 0.1


def pose_loss(
    inter: Tensor,
    intra: Tensor,
    motions: Tensor,
    extrinsics: Tensor,
    *,
    rotation_weight: float = 5.0,
    relative: bool = True,
) -> dict[str, Tensor]:
    """`inter` is [batch, T, C], `intra` [batch, C - 1], `motions` [batch, T] and `extrinsics` [batch or 1, C].

    `relative` is Stage II's loss, in which an error of translation counts as a share of the displacement. Without
    it this is Stage I's, with plain absolute errors.
    """
    targets, zero = motions[:, :, None] @ extrinsics[:, None], inter.new_zeros(())
    shift = (inter[..., :3, 3] - targets[..., :3, 3]).abs()
    if relative:
        shift = shift / targets[..., :3, 3].norm(dim=-1, keepdim=True).clamp(min=_NEAREST_M)
    parts = {"rot_intra": zero, "trans_intra": zero}
    if intra.shape[1]:
        parts["rot_intra"] = _rotation(intra[:, None], extrinsics[:, None, 1:], relative)
        parts["trans_intra"] = (intra[..., :3, 3] - extrinsics[:, 1:, :3, 3]).abs().mean()
    parts |= {"rot_inter": _rotation(inter, targets, relative), "trans_inter": shift.mean()}
    rot_intra, trans_intra, rot_inter, trans_inter = parts.values()
    total = (rotation_weight * rot_intra + trans_intra) / 2 + rotation_weight * rot_inter + trans_inter
    # The paper's limit silences a batch with wild labels, but would hide a loss that has overflowed.
    return {"loss": torch.where(total.isfinite(), total.clamp(max=_LIMIT), total) if relative else total, **parts}


def _rotation(poses: Tensor, targets: Tensor, root_mean_square: bool) -> Tensor:
    """Over [batch, T, C]. The root is taken for each offset T from the anchor."""
    error = poses[..., :3, :3].mT @ targets[..., :3, :3] - torch.eye(3, device=poses.device)
    return (1e-8 + error.square().mean(dim=(0, 2, 3, 4))).sqrt().mean() if root_mean_square else error.abs().mean()
