"""Which files make up a bag."""

from __future__ import annotations

import re
from pathlib import Path

_STORAGE = re.compile(r"[^.].*\.(mcap|db3|bag)(\.zstd|\.active)?")


def bag_files(path: Path) -> list[Path]:
    """In the order of recording, and whether or not metadata.yaml lists them: a crash leaves none."""
    folder = path.parent if path.name == "metadata.yaml" else path
    files = {file for file in (folder.iterdir() if folder.is_dir() else [path]) if _STORAGE.fullmatch(file.name)}
    # A recorder that is stopped while it compresses leaves both, and only the plain one is whole.
    whole = (
        file for file in files if file.is_file() and not (file.suffix == ".zstd" and file.with_suffix("") in files)
    )
    return sorted(whole, key=lambda file: natural(file.name))


def storage_of(file: Path) -> str:
    """`mcap`, `db3` or `bag`."""
    match = _STORAGE.fullmatch(file.name)
    assert match
    return match[1]


def natural(name: str) -> list[str]:
    """A key that sorts `cam2` before `cam10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
