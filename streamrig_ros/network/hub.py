"""From what a user names to a weights file on this disk."""

from __future__ import annotations

import hashlib
import logging
import re
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from streamrig_ros.errors import InputError
from streamrig_ros.network.folder import SHIPPED, WEIGHTS, read_folder
from streamrig_ros.network.models import BARE, RELEASED, Model

_log = logging.getLogger(__name__)

_BACKEND_REPOSITORY = "feixue22/StreamRig"
_RIGHT_FRONTEND = "Use facebook/map-anything-v1."


def find_backend(name: str) -> tuple[Path, Model]:
    """A released file is known by its checksum, so one that was downloaded by hand is no bare file."""
    if released := RELEASED.get(name.lower()):
        return verified(download(_BACKEND_REPOSITORY, released.file, "model"), released.sha256), released
    path = SHIPPED.get(name.lower()) or Path(name).expanduser()
    if path.is_dir():
        model = read_folder(path, name)
        if not (path / WEIGHTS).is_file() or sha256(path / WEIGHTS) != model.sha256:
            raise InputError(
                f"{path / WEIGHTS}: missing, or not the file that model.yaml names. Copy the folder again."
            )
        return path / WEIGHTS, model
    if path.name == WEIGHTS and path.with_name("model.yaml").exists():
        return find_backend(str(path.parent))
    if not path.is_file():
        raise InputError(f"model {name}: no such file. Give {', '.join(RELEASED | SHIPPED)}, a folder or a .pth file.")
    checksum = sha256(path)
    return path, next((model for model in RELEASED.values() if model.sha256 == checksum), BARE)


def find_frontend(name: str) -> Path:
    path = Path(name).expanduser()
    # Its tensors have the right shapes, so only the name gives it away.
    if any(re.search("map.?anything.?apache", text.lower()) for text in (name, str(path.resolve()))):
        raise InputError(
            f"frontend {name}: the Apache MapAnything is not what StreamRig was trained on. {_RIGHT_FRONTEND}"
        )
    if name.lower() == "facebook/map-anything" and not path.exists():
        raise InputError(f"frontend {name}: this has been the giant model since December 2025. {_RIGHT_FRONTEND}")
    return _safetensors(name, ("config.json",), free=False)


def find_dinov2(name: str) -> Path:
    return _safetensors(name or "facebook/dinov2-small", (), free=True)


def _safetensors(name: str, beside: tuple[str, ...], *, free: bool) -> Path:
    """A front-end's weights, from a file, a folder, or a repository from which those `beside` them are fetched too."""
    path = Path(name).expanduser()
    if path.is_dir():
        path /= "model.safetensors"
    elif (
        not path.exists() and not path.suffix and re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not path.parent.is_dir()
    ):
        return [download(name, file, "frontend", free=free) for file in (*beside, "model.safetensors")][-1]
    if not path.is_file():
        raise InputError(
            f"frontend {path}: no such file. Give a Hugging Face name, or a folder with model.safetensors."
        )
    return path


def download(repository: str, file: str, setting: str, *, revision: str | None = None, free: bool = False) -> Path:
    """What is in the cache is used without asking the network, so that a robot starts offline.

    `free` says that the licence allows commercial use.
    """
    try:
        if isinstance(cached := try_to_load_from_cache(repository, file, revision=revision), str):
            return Path(cached)
        terms = "" if free else " The released weights are for non-commercial use."
        _log.warning("Downloading %s from %s.%s", file, repository, terms)
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # The client's errors share no base class with those of its HTTP library.
        reason = (str(error.__cause__ or error).strip().splitlines() or [type(error).__name__])[0].rstrip(".:")
        raise InputError(
            f"could not download {file} from huggingface.co/{repository}: {reason}. "
            f"Check the name and the connection, or download it elsewhere and set `{setting}` to its path."
        ) from error


def verified(path: Path, checksum: str) -> Path:
    if sha256(path) != checksum:
        raise InputError(f"{path.resolve()}: its SHA-256 is not that of {path.name}. Delete it and run again.")
    return path


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
