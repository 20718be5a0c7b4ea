"""What training keeps on disk: versioned files of tensors, and TensorBoard's log."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar
from torch import Tensor

from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory, read_tum, write_tum
from streamrig_ros.files import replacing

VERSION = 1


def digest(*values: Any) -> str:
    """A short name for values whose `repr` says all about them."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:20]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a full disk into one message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror or error}. What was saved before is intact. "
            "Make room or correct the path, and run the same command to go on."
        ) from error


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], notes: Mapping[str, Any]) -> None:
    """Whole or not at all, also if the power fails."""
    metadata = {"format": f"streamrig {kind}", "version": str(VERSION), "notes": json.dumps(notes)}
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary, temporary.open("wb") as file:
            file.write(save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, metadata))
            file.flush()
            os.fsync(file.fileno())


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, which are mapped and so read only when they are used, and the notes."""
    try:
        with safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            if metadata["format"] != f"streamrig {kind}":
                raise KeyError
            if int(metadata["version"]) > VERSION:
                raise InputError(f"{path}: a later release wrote this {kind}. Update streamrig_ros, or delete it.")
            return {name: file.get_tensor(name) for name in names}, json.loads(metadata["notes"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path}: damaged, or not a {kind}. Delete it, and it will be made again.") from error


def kept(path: Path, make: Callable[[], Trajectory]) -> Trajectory:
    """Made once, and from then on read from `path`."""
    if not path.exists():
        made = make()
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as temporary:
                write_tum(temporary, made)
    return read_tum(path)


class Log:
    """Writes in the caller's thread. `SummaryWriter`'s own would die on a full disk, and leave training blocked."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._folder = folder
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            self._writer = EventsWriter(str(folder / "events"), f".{time.time_ns()}")
        # This makes TensorBoard drop what a killed run logged after its last checkpoint.
        self._write(Event(step=first_step, session_log=SessionLog(status=SessionLog.START)))

    def add(self, step: int, group: str, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._write(Event(step=step, summary=scalar(f"{group}/{name}", value)))

    def close(self) -> None:
        with writing(self._folder):
            self._writer.close()

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        with writing(self._folder):
            self._writer.write_event(event)
            self._writer.flush()
