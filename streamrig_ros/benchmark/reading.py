"""A whole run, with its scores and report, beside reading alone and tracking alone: from a folder and from a bag."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs, read_clip
from streamrig_ros.benchmark.samples import as_bag, folders
from streamrig_ros.benchmark.trial import Clip, run_trial
from streamrig_ros.config import Config
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.recordings.inputs import open_recording
from streamrig_ros.recordings.runner import run_recording


def measure(inputs: Inputs) -> Iterator[Figure]:
    for name, folder, scratch in folders(inputs):
        clip = read_clip(Folder(folder))
        for kind, path in (("folder", folder), ("bag", as_bag(folder, scratch / "bag"))):
            rounds = [_round(path, clip, scratch / "out") for _ in range(inputs.repeats)]
            reading_ms, tracking_ms, whole_ms = np.median(rounds, axis=0).tolist()
            label, larger_ms = f"{name}, {kind}", max(reading_ms, tracking_ms)
            yield Figure(label, "reading and decoding, ms a rig", reading_ms)
            yield Figure(label, "tracking, ms a rig", tracking_ms)
            yield Figure(label, "a whole run, ms a rig", whole_ms, most=1.2, against="the larger", baseline=larger_ms)


def _round(path: Path, clip: Clip, out: Path) -> tuple[float, float, float]:
    """The three in turn, so that a change of load falls on all. Opening the recording is start-up."""
    recording, start_s = open_recording(path), time.perf_counter()
    deque(recording.frames(), maxlen=0)
    reading_s = time.perf_counter() - start_s
    recording, start_s = open_recording(path), time.perf_counter()
    rigs = run_recording(recording, Config(), out)["rigs"]
    whole_s = time.perf_counter() - start_s
    return 1e3 * reading_s / rigs, run_trial(clip).ms, 1e3 * whole_s / rigs
