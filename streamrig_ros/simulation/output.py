"""Writes a simulation as a recording folder, whole or not at all."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory, write_tum
from streamrig_ros.files import read_bytes
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.sensors.kalibr import camchain_text

LABEL = "simulation.json"
_FORMAT = "streamrig simulation"
_VERSION = 1
_OURS = re.compile(r"simulation\.json|camchain\.yaml|(groundtruth|prior)\.tum|depth|(depth/)?cam\d+(/\d+\.(jpg|npy))?")


def write_folder(
    folder: Path,
    settings: dict[str, Any],
    rig: Rig,
    truth: Trajectory,
    prior: Trajectory | None,
    frames: Iterable[RigFrame],
    depth: Callable[[int, int], Array] | None,
) -> None:
    """`depth` gives the depth image of a frame's index and a camera's."""
    with _replacing_folder(folder) as new:
        names = [camera.name for camera in rig.cameras]
        label = {"format": _FORMAT, "version": _VERSION, "simulated": True, "cameras": names, "settings": settings}
        (new / LABEL).write_text(json.dumps(label, indent=2) + "\n")
        (new / "camchain.yaml").write_text(camchain_text(rig))
        for name, poses in (("groundtruth.tum", truth), ("prior.tum", prior)):
            if poses:
                write_tum(new / name, poses)
        for index, frame in enumerate(tqdm(frames, total=len(truth.poses), unit="rig", disable=None, leave=False)):
            for camera, image in enumerate(frame.images):
                if image is None:
                    continue
                bgr = cv2.cvtColor(image.pixels, cv2.COLOR_RGB2BGR)
                _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 95])
                _file(new / f"cam{camera}", f"{image.stamp_ns}.jpg").write_bytes(jpeg.tobytes())
                if depth:
                    np.save(_file(new / "depth" / f"cam{camera}", f"{image.stamp_ns}.npy"), depth(index, camera))


def _file(folder: Path, name: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


@contextmanager
def _replacing_folder(folder: Path) -> Iterator[Path]:
    """A new folder to fill, which takes the place of `folder` only if the block ends well."""
    target = folder.resolve()
    _check_replaceable(folder)
    if target == Path.cwd():
        raise InputError(f"{folder}: is the current folder, which cannot be replaced. Name a folder inside it.")
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    new, old = scratch / "new", scratch / "old"
    try:
        new.mkdir()
        yield new
        _check_replaceable(folder)  # Rendering takes long enough for someone to have put a file there.
        if target.exists():
            target.rename(old)
        new.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(scratch)


def _check_replaceable(folder: Path) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not _is_labelled(folder):
        raise InputError(f"{folder}: exists and is not a simulation, so it is left alone. Name a new or empty folder.")
    for path in folder.rglob("*"):
        if not _OURS.fullmatch(path.relative_to(folder).as_posix()):
            raise InputError(f"{path}: is no part of the simulation, and would be lost. Move it, or name a new folder.")


def _is_labelled(folder: Path) -> bool:
    try:
        return bool(json.loads(read_bytes(folder / LABEL))["format"] == _FORMAT)
    except (InputError, ValueError, LookupError, TypeError):
        return False
