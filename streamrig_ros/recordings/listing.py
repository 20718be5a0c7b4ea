"""A folder's images, by number."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from streamrig_ros.errors import InputError

_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp")


class Listing:
    """Files in the order of their stamps. Arrays hold them in a twentieth of the memory that paths take."""

    def __init__(self, folder: Path, names: Mapping[int, str]) -> None:
        stamps_ns = sorted(names)
        self._folder, self._stamps_ns = folder, np.array(stamps_ns, np.int64)
        self._names = np.array([os.fsencode(names[stamp_ns]) for stamp_ns in stamps_ns], bytes)

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[tuple[int, Path]]:
        for stamp_ns, name in zip(self._stamps_ns, self._names, strict=True):
            yield int(stamp_ns), self._folder / os.fsdecode(name)


def image_names(folder: Path) -> list[str]:
    names = os.listdir(folder)  # noqa: PTH208 - A path for each costs ten times as much.
    return [name for name in names if name.lower().endswith(_SUFFIXES) and not name.startswith(".")]


def numbered_images(folder: Path, meaning: str) -> dict[int, str]:
    """The names of a folder's images, by the number that each is, or starts with before an underscore."""
    images: dict[int, str] = {}
    for name in image_names(folder):
        if not (match := re.fullmatch(r"([0-8]?[0-9]{1,18})(_.*)?\.\w+", name)):
            raise InputError(f"{folder / name}: an image's name must be {meaning}. Rename or remove it.")
        if (other := images.setdefault(int(match[1]), name)) != name:
            raise InputError(f"{folder / name} and {other} have the same number. Remove one.")
    if not images:
        raise InputError(f"{folder}: holds no images. Add them, or leave the camera out with --cameras.")
    return images
