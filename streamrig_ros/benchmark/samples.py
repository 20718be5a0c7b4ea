"""Recordings on disk for the benchmarks that read them."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.config import Config
from streamrig_ros.evaluation.trajectory import TUM_HEADER, tum_line
from streamrig_ros.recordings.broadcast import Broadcast
from streamrig_ros.recordings.convert import write_bag
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.simulation import Simulation

_LONGEST_S = 8.0


def folders(inputs: Inputs) -> Iterator[tuple[str, Path, Path]]:
    """The name and path of each recording, or else of a simulated one, with a folder for scratch."""
    for path in inputs.recordings:
        with tempfile.TemporaryDirectory() as name:
            yield path.resolve().name, path, Path(name)
    if not inputs.recordings:
        with tempfile.TemporaryDirectory() as name:
            seed, seconds = inputs.first_seed, min(inputs.seconds, _LONGEST_S)
            rig = inputs.model_rig
            Simulation(rig or "humanoid", world=seed, seed=seed, seconds=seconds).write(Path(name, "walk"))
            yield "the model's rig, simulated" if rig else "simulated humanoid", Path(name, "walk"), Path(name)


def as_bag(folder: Path, out: Path) -> Path:
    """MCAP with raw images and zstd, as `streamrig convert` writes it."""
    write_bag(recording := Folder(folder), Broadcast(recording, Config()), out)
    return out


def lengthened(folder: Path, times: int, out: Path) -> Path:
    """The recording played to and fro, so that a long run has the same images as a short one. They are links."""
    recording = Folder(folder)
    instants, truth = list(recording.instants()), recording.truth()
    for name in recording.names:
        (out / name).mkdir(parents=True)
    shutil.copy(folder / "camchain.yaml", out)
    last, lines = len(instants) - 1, [TUM_HEADER]
    now_ns = was_ns = instants[0].stamp_ns
    for index in range(times * len(instants)):
        instant = instants[last - abs(index % (2 * last) - last)]
        now_ns, was_ns = now_ns + abs(instant.stamp_ns - was_ns), instant.stamp_ns
        for name, member in zip(recording.names, instant.members, strict=True):
            if member:
                (out / name / f"{now_ns + member[0] - was_ns}{member[1].suffix}").symlink_to(member[1])
        if truth and (pose := truth.at(was_ns)):
            lines.append(tum_line(now_ns, pose))
    if truth:
        (out / "groundtruth.tum").write_text("".join(lines))
    return out
