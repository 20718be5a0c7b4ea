"""Loads the released weight files into our modules: strictly, and without running any code of theirs."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from streamrig_ros.errors import InputError
from streamrig_ros.files import read_bytes
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.frontend import MapAnything
from streamrig_ros.network.sizes import Encoding, Sizes
from streamrig_ros.network.small_frontend import SmallFrontend

_log = logging.getLogger(__name__)

_MAPPED_BYTES = 128 << 20

# From our names to the files'.
FRONTEND_NAMES = {
    r"^encoder\.patch_embed\.": "encoder.patch_embed.proj.",
    r"^encoder\.": "encoder.model.",
    r"^conditioning\.": "",
    r"\.layers\.0\.": ".encoder.0.0.0.0.",
    r"\.layers\.1\.": ".encoder.0.0.1.",
    r"\.layers\.2\.": ".encoder.0.1.",
    r"\.layers\.3\.": ".encoder.1.",
}
_DINOV2_NAMES = {
    r"^patch_embed\.": "embeddings.patch_embeddings.projection.",
    r"^cls_token": "embeddings.cls_token",
    r"^pos_embed": "embeddings.position_embeddings",
    r"^blocks\.": "encoder.layer.",
    r"\.attn\.qkv\.": ".attention.attention.query.",
    r"\.attn\.proj\.": ".attention.output.dense.",
    r"\.ls(\d)\.gamma": r".layer_scale\1.lambda1",
}
BACKEND_NAMES = {
    r"\.attn\.": ".self_attn.",
    r"\.qkv\.": ".in_proj_",
    r"\.proj\.": ".out_proj.",
    r"\.mlp\.fc1\.": ".ffn.0.",
    r"\.mlp\.fc2\.": ".ffn.3.",
}
# What the files hold beyond what odometry needs: depth in and out, MapAnything's own poses, and two constants.
_FRONTEND_UNUSED = ("dense_head.", "dpt_feature_head.", "dpt_regressor_head.", "scale_head.", "depth_", "pose_head.")
_BACKEND_UNUSED = ("_img_mean", "_img_std", "backbone.")
# MapAnything drops its geometric inputs at random unless it is configured so. We always give them.
_ALWAYS_CONDITIONED = {
    "overall_prob": 1,
    "ray_dirs_prob": 1,
    "cam_prob": 1,
    "dropout_prob": 0,
    "pose_scale_norm_all_prob": 0,
}


def load_frontend(path: Path, device: torch.device, dtype: torch.dtype) -> MapAnything:
    tensors = read_weights(path)
    if tensors.get("encoder.model.cls_token", torch.zeros(0)).shape[-1:] == (1536,):
        raise InputError(f"{path}: this is the giant MapAnything of December 2025. Use facebook/map-anything-v1.")
    with torch.device("meta"):
        frontend = MapAnything()
    frontend.set_precision(dtype)
    fill(frontend, tensors, FRONTEND_NAMES, _FRONTEND_UNUSED, device, f"{path}: not MapAnything v1", path)
    _check_configuration(path.with_name("config.json"))
    return frontend


def load_dinov2(path: Path, encoding: Encoding, device: torch.device, dtype: torch.dtype) -> SmallFrontend:
    """From a file as `transformers` writes it."""
    tensors = read_weights(path)
    for name in [name for name in tensors if ".query." in name]:
        parts = (tensors.pop(name.replace("query", part), None) for part in ("query", "key", "value"))
        tensors[name] = torch.cat([part for part in parts if part is not None])
    unused = "embeddings.mask_token", "layernorm.", *(f"encoder.layer.{n}." for n in range(encoding.layers, 12))
    frontend = SmallFrontend(encoding.side, encoding.layers).to(device)
    frontend.set_precision(dtype)
    fill(frontend.encoder, tensors, _DINOV2_NAMES, unused, device, f"{path}: not DINOv2-small")
    return frontend


def load_backend(path: Path, device: torch.device, dtype: torch.dtype) -> Backend:
    tensors, refusal = read_weights(path), f"{path}: not a StreamRig back-end"
    cameras = tensors.get("bridge.frame_embed", torch.zeros(0)).shape[:1]
    if not any(cameras):
        raise InputError(f"{refusal}: it has no bridge.frame_embed. Give a file such as NCLT-StreamRig.pth.")
    with torch.device("meta"):
        backend = Backend(cameras[0], Sizes())
    backend.set_precision(dtype)
    fill(backend, tensors, BACKEND_NAMES, _BACKEND_UNUSED, device, refusal, path)
    return backend


def read_weights(path: Path) -> dict[str, Tensor]:
    """Maps the file into memory, so that a tensor is read only when it is used."""
    damaged = InputError(f"{path}: cut off, or not a weights file ({path.stat().st_size} bytes). Download it again.")
    if path.suffix == ".safetensors":
        try:
            return load_file(path)
        except SafetensorError as error:
            raise damaged from error
    # Before torch 2.6, code could run despite `weights_only`: from TorchScript, and from the format before ZIP.
    try:
        records = torch._C.PyTorchFileReader(str(path)).get_all_records()
    except (RuntimeError, ValueError) as error:
        raise damaged from error
    if "constants.pkl" in records:
        raise InputError(f"{path}: TorchScript, which holds code and is never loaded. Save the state dictionary alone.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:  # What the unpickler raises depends on the damage.
        raise InputError(
            f"{path}: damaged, or holds Python objects beside its tensors, which are never loaded. "
            "Download it again, or save the state dictionary alone."
        ) from error
    for key in ("model_state_dict", "state_dict", "model"):
        if isinstance(content, Mapping) and isinstance(content.get(key), Mapping):
            content = content[key]
    if not isinstance(content, Mapping) or not all(isinstance(value, Tensor) for value in content.values()):
        raise InputError(f"{path}: not a dictionary of tensors. Give a released weights file.")
    return {str(name): tensor for name, tensor in content.items()}


def fill(
    module: nn.Module,
    tensors: dict[str, Tensor],
    renames: dict[str, str],
    unused: tuple[str, ...],
    device: torch.device,
    refusal: str,
    path: Path | None = None,
) -> None:
    """With the `path` that `tensors` were read from, they are mapped anew as they are copied, to keep memory low."""
    wanted = {renamed(ours, renames): (ours, blank) for ours, blank in module.state_dict().items()}
    faults = [
        f"it has an unknown tensor {name}" for name in tensors if name not in wanted and not name.startswith(unused)
    ]
    for name, (_, blank) in wanted.items():
        if name not in tensors:
            faults.append(f"it lacks {name}")
        elif tensors[name].shape != blank.shape:
            faults.append(f"its {name} is {list(tensors[name].shape)}, not {list(blank.shape)}")
    if faults:
        more = f", and {len(faults) - 1} more differ" if len(faults) > 1 else ""
        raise InputError(f"{refusal}: {faults[0]}{more}. Check that `model` and `frontend` name the released files.")
    state, touched_bytes = {}, 0
    for name, (ours, blank) in wanted.items():
        state[ours] = tensors[name].to(device, blank.dtype, copy=True)
        touched_bytes += tensors[name].nbytes
        if path and touched_bytes > _MAPPED_BYTES:
            tensors.update(read_weights(path))  # Dropping the old mapping lets go of its pages.
            touched_bytes = 0
    module.load_state_dict(state, assign=True)
    module.requires_grad_(False).eval()


def renamed(name: str, renames: dict[str, str]) -> str:
    for pattern, replacement in renames.items():
        name = re.sub(pattern, replacement, name)
    return name


def _check_configuration(path: Path) -> None:
    if not path.exists():
        return
    try:
        found = json.loads(read_bytes(path)).get("geometric_input_config", {})
        differing = [
            f"{key} is {found[key]}" for key, value in _ALWAYS_CONDITIONED.items() if found.get(key, value) != value
        ]
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path}: not MapAnything's configuration. Download it again, or remove it.") from error
    if differing:
        _log.warning(
            "%s: %s. The calibration is always used here, as StreamRig's authors require.", path, ", ".join(differing)
        )
