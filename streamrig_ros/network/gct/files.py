"""GCT's weight files: the released ones, and those that `streamrig train` writes. Their shapes give the sizes."""

from __future__ import annotations

import json
import re
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from streamrig_ros.errors import InputError
from streamrig_ros.files import parsing, replacing
from streamrig_ros.network.gct.aggregator import HEAD
from streamrig_ros.network.gct.model import Gct, Habits, Sizes
from streamrig_ros.network.hub import download, verified
from streamrig_ros.network.weights import fill, read_weights, renamed

FILE = "gct.safetensors"
FORMAT = 1
_REPOSITORY, _REVISION = "robbyant/lingbot-map", "204754b72bb24f561f8d7e7e1e4e4cd9e809adf9"
_RELEASED = {
    "lingbot-map": "ee665103348e07e6b826d529b8e61de8f413d5432a4f2e84970d6c8fd2e1cd72",
    "lingbot-map-long": "832bc82cbae0bc9bbe946ef5ee1f7226abd8c0e183ccf8beddbb3d133576f409",
}
# From our names to the files'.
_NAMES = {
    r"\.patch_embed\.patch_embed\.": ".patch_embed.patch_embed.proj.",
    r"\.modulation\.": ".poseLN_modulation.1.",
    r"\.levels\.(\d)\.project\.": r".projects.\1.",
    r"\.levels\.(\d)\.resize\.": r".resize_layers.\1.",
    **{rf"\.levels\.{level}\.adapt\.": f".scratch.layer{level + 1}_rn." for level in range(4)},
    **{rf"\.levels\.{level}\.": f".scratch.refinenet{level + 1}." for level in range(4)},
    r"\.lateral\.": ".resConfUnit1.",
    r"\.unit\.": ".resConfUnit2.",
    r"\.output_conv": ".scratch.output_conv",
}
_UNUSED = ("aggregator.patch_embed.mask_token",)


def find_gct(name: str) -> Path:
    if checksum := _RELEASED.get(name.lower()):
        return verified(download(_REPOSITORY, f"{name.lower()}.pt", "model", revision=_REVISION, free=True), checksum)
    path = Path(name).expanduser()
    if not (path := path / FILE if path.is_dir() else path).is_file():
        raise InputError(f"model {path}: no such file. Give {', '.join(_RELEASED)}, or the path of GCT's weights.")
    return path


def load_gct(path: Path, device: torch.device, dtype: torch.dtype) -> tuple[Gct, Habits]:
    tensors = read_weights(path)
    with parsing(f"{path}: not a GCT", "lingbot-map.pt"):
        sizes, habits = _sizes(tensors), _habits(path)
    with torch.device("meta"):
        model = Gct(sizes)
    model.set_precision(dtype)
    fill(model, tensors, _NAMES, _UNUSED, device, f"{path}: not a GCT", path)
    return model, habits


def save_gct(model: Gct, habits: Habits, path: Path) -> None:
    """Under the released names, with the habits beside them."""
    tensors = {renamed(name, _NAMES): tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    with replacing(path) as temporary:
        temporary.write_bytes(save(tensors, {"gct": json.dumps({"format": FORMAT, **asdict(habits)})}))


def _sizes(tensors: dict[str, Tensor]) -> Sizes:
    def blocks(prefix: str) -> int:
        return max(1, sum(bool(re.fullmatch(rf"{prefix}\.\d+\.norm1\.weight", name)) for name in tensors))

    if not (width := tensors["aggregator.scale_token"].shape[-1]) or width % HEAD:
        raise ValueError(f"its width, {width}, is no multiple of {HEAD}")
    return Sizes(
        width,
        blocks("aggregator.patch_embed.blocks"),
        blocks("aggregator.global_blocks"),
        blocks("camera_head.trunk"),
        tuple(len(tensors[f"depth_head.projects.{level}.weight"]) for level in range(4)),
        len(tensors["depth_head.scratch.layer1_rn.weight"]),
        len(tensors["depth_head.scratch.output_conv2.0.weight"]),
    )


def _habits(path: Path) -> Habits:
    if path.suffix != ".safetensors":
        return Habits()
    with safe_open(path, "pt") as file:
        stated = json.loads((file.metadata() or {}).get("gct", "{}"))
    if (found := stated.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"{path}: has format {found}, and this release reads {FORMAT}. Upgrade.")
    Habits(**stated)  # refuses an unknown name
    for name, value in stated.items():
        if type(value) not in (int, type(getattr(Habits, name))) or not 0 < value <= 10_000:
            raise ValueError(f"its {name} is {value!r}")
    return Habits(**stated)
