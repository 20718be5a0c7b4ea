"""GCT's loss: depth with its confidence, absolute pose, and relative pose within the window.

The authors have not published their weights for the terms, so these are ours.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

_DOUBT = 0.2  # VGGT's price of low confidence: the weight rises above 1 where the error is expected to be under this
_HUBER = 0.01
_EARLIER_ITERATION = 0.6


def depth_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    """[..., 2, H, W] with the confidence, against [..., H, W], which is NaN where it is not known."""
    (depth, confidence), known = predicted.unbind(-3), truth.isfinite()
    error = depth - truth.nan_to_num()
    loss = _mean(confidence * error.abs() - _DOUBT * confidence.log(), known)
    for axis in (-1, -2):
        count = known.shape[axis] - 1
        both = known.narrow(axis, 0, count) & known.narrow(axis, 1, count)
        loss = loss + _mean(confidence.narrow(axis, 0, count) * error.diff(dim=axis).abs(), both) / 2
    return loss


def absolute_loss(encodings: Tensor, truth: Tensor) -> Tensor:
    """[batch, T, iterations, 9] against [batch, T, 9]. Later iterations count for more."""
    errors = F.smooth_l1_loss(encodings, truth[:, :, None].expand_as(encodings), reduction="none", beta=_HUBER)
    weights = _EARLIER_ITERATION ** torch.arange(encodings.shape[2], device=truth.device).flip(0)
    return (errors.sum(dim=-1).mean(dim=(0, 1)) * weights).sum() / weights.sum()


def relative_loss(encodings: Tensor, truth: Tensor, window: int) -> Tensor:
    """Both [batch, T, 9]. The mean over all ordered pairs of frames that are ever in the window together."""
    index = torch.arange(truth.shape[1], device=truth.device)
    apart = (index[:, None] - index).abs()
    offsets, angles = relative_errors(encodings, truth, *((apart > 0) & (apart < window)).nonzero().T)
    return (angles + offsets.abs().sum(dim=-1)).sum() / max(1, angles.numel())


def relative_errors(encodings: Tensor, truth: Tensor, first: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """Of the motions between these pairs of frames: offsets [batch, pairs, 3], and geodesic angles in radians."""
    (t, q), (true_t, true_q) = (_between(poses[:, first], poses[:, last]) for poses in (encodings, truth))
    error = _undone(true_q, q)
    return t - true_t, 2 * torch.atan2(error[..., :3].norm(dim=-1), error[..., 3].abs())


def _between(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The position and quaternion of b in a."""
    q, offset = F.normalize(a[..., 3:7], dim=-1), b[..., :3] - a[..., :3]
    twice = 2 * torch.linalg.cross(offset, q[..., :3])
    position = offset + q[..., 3:] * twice + torch.linalg.cross(twice, q[..., :3])
    return position, _undone(q, F.normalize(b[..., 3:7], dim=-1))


def _undone(a: Tensor, b: Tensor) -> Tensor:
    """The inverse of the unit quaternion a, times b."""
    vector = a[..., 3:] * b[..., :3] - b[..., 3:] * a[..., :3] - torch.linalg.cross(a[..., :3], b[..., :3])
    return torch.cat([vector, (a * b).sum(dim=-1, keepdim=True)], dim=-1)


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return torch.where(counted, values, 0).sum() / counted.sum().clamp(min=1)
