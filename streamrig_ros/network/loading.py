"""A model's two networks, from their files."""

from __future__ import annotations

from pathlib import Path

import torch

from streamrig_ros.errors import InputError
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.frontend import MapAnything
from streamrig_ros.network.hub import find_dinov2, find_frontend, sha256
from streamrig_ros.network.models import Model
from streamrig_ros.network.sizes import Encoding
from streamrig_ros.network.small_frontend import SmallFrontend
from streamrig_ros.network.weights import fill, load_backend, load_dinov2, load_frontend, read_weights

Frontend = MapAnything | SmallFrontend

PROJECTION = "projection."
"""In a model folder's weights, what belongs to the small front-end begins with this."""


def frontend_file(name: str, encoding: Encoding) -> Path:
    """Without a name, the one that the encoding is meant for."""
    return find_dinov2(name) if encoding.kind == "dinov2" else find_frontend(name or "facebook/map-anything-v1")


def frontend_from(file: Path, encoding: Encoding, device: torch.device, dtype: torch.dtype) -> Frontend:
    """A small front-end's projection is left to be fitted or loaded."""
    return (
        load_dinov2(file, encoding, device, dtype) if encoding.kind == "dinov2" else load_frontend(file, device, dtype)
    )


def load_projection(frontend: Frontend, path: Path) -> None:
    if isinstance(frontend, SmallFrontend):
        tensors = {
            name.removeprefix(PROJECTION): x for name, x in read_weights(path).items() if name.startswith(PROJECTION)
        }
        fill(frontend.projection, tensors, {}, (), frontend.blur.device, f"{path}: not for this front-end")


def backend_of(path: Path, model: Model, device: torch.device, dtype: torch.dtype) -> Backend:
    if not (model.rig and model.measured):
        return load_backend(path, device, dtype)
    with torch.device("meta"):
        backend = Backend(len(model.rig), model.sizes)
    backend.set_precision(dtype)
    fill(backend, read_weights(path), {}, (PROJECTION,), device, f"{path}: not what its model.yaml describes")
    return backend


def frontend_of(path: Path, model: Model, name: str, device: torch.device, dtype: torch.dtype) -> Frontend:
    """`path` is the model's weights file, and `name` what the user gave as `frontend`."""
    file = frontend_file(name, model.encoding)
    if model.frontend_sha256 and sha256(file) != model.frontend_sha256:
        raise InputError(
            f"frontend {file}: {model.name} was trained on other weights, whose SHA-256 is {model.frontend_sha256}. "
            + ("Leave `frontend` empty, or name those." if name else "Set `frontend` to those.")
        )
    load_projection(frontend := frontend_from(file, model.encoding, device, dtype), path)
    return frontend
