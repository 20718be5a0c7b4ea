"""The paper's two ways to start a back-end: afresh, or from a G2G or StreamRig file."""

from __future__ import annotations

import re
from pathlib import Path

import torch
from torch import nn

from streamrig_ros.errors import InputError
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.weights import BACKEND_NAMES, read_weights, renamed


@torch.no_grad()
def initialise(backend: Backend) -> None:
    for name, weight in backend.named_parameters():
        if not name.endswith(("weight", "bias")):
            weight.normal_(0, 0.02)
    for name, layer in backend.named_modules():
        if isinstance(layer, nn.Linear):
            # As torch's own attention starts, which the authors use.
            if name.startswith("pose_head") or name.endswith("qkv"):
                nn.init.xavier_uniform_(layer.weight)
            if name.startswith("pose_head") or name.endswith(("qkv", "proj")):
                layer.bias.zero_()
    backend.pose_head.rotation_head.bias.copy_(torch.eye(3)[:2].flatten())


@torch.no_grad()
def warm_start(backend: Backend, path: Path) -> None:
    """Takes what fits. Further latents are dropped, further bridge layers start as identities, and for another
    camera count the two embeddings that depend on it stay fresh."""
    tensors, taken = read_weights(path), set()
    for name, weight in backend.named_parameters():
        given = tensors.get(name, tensors.get(renamed(name, BACKEND_NAMES)))
        if given is not None and name == "resampler.latents":
            given = given[: len(weight)]
        if given is not None and given.shape == weight.shape:
            weight.copy_(given)
            taken.add(name)
    layers = {int(match[1]) for name in taken if (match := re.match(r"bridge\.merged_layers\.(\d+)\.", name))}
    if not layers or layers != set(range(len(layers))):
        cause = f"its bridge has only the layers {sorted(layers)}" if layers else "no bridge layer fits"
        raise InputError(f"start {path}: {cause}. Give a G2G or StreamRig file of the same sizes.width.")
    if not all(weight.isfinite().all() for weight in backend.parameters()):
        raise InputError(f"start {path}: holds weights that are not finite. Give another file.")
    for name, weight in backend.bridge.merged_layers[len(layers) :].named_parameters():
        if ".attn.proj." in name or ".mlp.fc2." in name:
            weight.zero_()
