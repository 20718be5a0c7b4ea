"""Starts a back-end as a working matcher of patches, which training then only has to refine and to read.

From random weights a small network sits for thousands of steps before it finds that two rigs show the same things.
These are weights like any others: the network computes nothing new.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from streamrig_ros.errors import InputError
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.small_frontend import LOOK, LOOK_LENGTH, PLACE, RAY, RAY_LENGTH, SHADE, SPARE

_RIG, _FLOW = SPARE.start, slice(SPARE.start + 1, SPARE.start + 4)
# Logits for two patches that look the same, and that lie in one direction; and the gain of their rays' difference.
_LIKENESS, _NEARNESS, _FLOW_GAIN = 8.0, 20.0, 5.0
_SHADES = 16


@torch.no_grad()
def start_matching(backend: Backend, calibration: Tensor) -> None:
    """`calibration` is the small front-end's, [C, patches, channels]."""
    sizes, places = backend.sizes, calibration[0, :, PLACE]
    if sizes.latents != len(places) or sizes.heads < 2 or sizes.width // sizes.heads < LOOK.stop + 4:
        raise InputError(
            f"`start: matching` needs sizes.latents of {len(places)}, one for each patch, and at least 2 heads "
            f"of {LOOK.stop + 4} channels. Change the sizes, or start fresh."
        )
    _copy_patches(backend, places)
    _match_patches(backend)
    head = backend.pose_head
    head.pose_queries.normal_(0, 0.3)
    # A step is small, so the poses start at the identity, and move slowly.
    for hidden, last, gain in ((head.rot_mlp, head.rotation_head, 0.15), (head.trans_mlp, head.translation_head, 0.6)):
        hidden.get_parameter("5.weight").fill_(gain)
        last.weight.zero_()


def _copy_patches(backend: Backend, places: Tensor) -> None:
    """Each latent reads the patch at its own place."""
    resampler, (q, k, v), out = backend.resampler, *_attention(backend, "resampler.layers.0.cross_attn")
    heads, channels, width = q.shape
    resampler.latents.zero_()[:, PLACE] = places / 2
    wanted = F.pad(12 * F.normalize(places), (0, channels - places.shape[1]))
    q.copy_((torch.linalg.pinv(F.layer_norm(resampler.latents, (width,)), rtol=1e-3) @ wanted).T)
    k.zero_()[:, : places.shape[1], PLACE] = torch.eye(places.shape[1]) * 2 * channels**0.5 / places.norm(dim=1).mean()
    v.copy_(torch.eye(width).view(heads, channels, width))
    out.copy_(torch.diag(torch.arange(width) < RAY.stop).view(width, heads, channels))
    for name, weight in resampler.layers.named_parameters():
        if name.endswith(("fc2.weight", "fc2.bias", "proj.weight")) and name != "0.cross_attn.proj.weight":
            weight.mul_(0.1)


def _match_patches(backend: Backend) -> None:
    """Two heads look nearby for a patch: one in the other rig, one in its own. Their difference is its flow."""
    (q, k, v), out = _attention(backend, "bridge.merged_layers.0.attn")
    backend.bridge.group_embed[:, 0, _RIG] = torch.tensor([2.0, -2.0])
    looks, root = LOOK.stop, q.shape[1] ** 0.25
    v.mul_(0.2)
    out.mul_(0.3)
    for head, sign in ((0, 1), (1, -1)):
        for side, rig in ((q[head], 1), (k[head], -sign)):
            side.zero_()
            side[:looks, LOOK] = torch.eye(looks) * root * _LIKENESS**0.5 / LOOK_LENGTH
            side[looks : looks + 3, RAY] = torch.eye(3) * root * _NEARNESS**0.5 / RAY_LENGTH
            side[looks + 3, _RIG] = rig * 1.1 * root
        v[head, : 3 + _SHADES], out[:, head, : 3 + _SHADES] = 0, 0
        v[head, :3, RAY], out[_FLOW, head, :3] = torch.eye(3), sign * _FLOW_GAIN * torch.eye(3)
        # What the match leaves of the shades' difference tells shifts of less than a patch.
        v[head, 3 : 3 + _SHADES, SHADE.start : SHADE.start + _SHADES] = torch.eye(_SHADES)
        out[PLACE, head, 3 : 3 + _SHADES] = sign * 1.5 * torch.eye(_SHADES)


def _attention(backend: Backend, name: str) -> tuple[Tensor, Tensor]:
    """Views of its weights: queries, keys and values [3, heads, channels, width], and out [width, heads, channels]."""
    heads, width = backend.sizes.heads, backend.sizes.width
    qkv, out = (backend.get_parameter(f"{name}.{part}.weight") for part in ("qkv", "proj"))
    return qkv.view(3, heads, -1, width), out.view(width, heads, -1)
