"""The time for a rig from Python, with 1 to 8 simulated cameras, or a model's own, and small to large images."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import cv2
import numpy as np

from streamrig_ros.benchmark.figures import Figure, latencies
from streamrig_ros.benchmark.inputs import MODEL_SIZE, Inputs
from streamrig_ros.benchmark.trial import Clip, run_trial
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.simulation import Simulation

_log = logging.getLogger(__name__)

_RATE_HZ, _LONGEST_S, _VGA = 30, 5.0, (640, 480)
# Of eight cameras around a circle. Four have no overlap, so each follows its own features; neighbours are stereo pairs.
_CASES = [
    ((0,), _VGA),
    ((0, 1), _VGA),
    ((0, 2, 4, 6), _VGA),
    (tuple(range(8)), _VGA),
    ((0, 2, 4, 6), (320, 240)),
    ((0, 1), (1600, 1200)),
]


def measure(inputs: Inputs) -> Iterator[Figure]:
    seed, seconds = inputs.first_seed, min(inputs.seconds, _LONGEST_S)
    rig, geometric = inputs.model_rig, not inputs.config.uses_network
    walk = Simulation(rig or _circle(), world=seed, seed=seed, seconds=seconds, rate_hz=_RATE_HZ)
    whole = Clip(walk.frames(), walk.truth.matrices)
    whole = whole.edited(lambda _, __, rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) if geometric else rgb)
    cases = [(tuple(range(len(rig))), size) for size in (MODEL_SIZE, (1024, 1024))] if rig else _CASES
    for cameras, size in cases:
        name = f"{inputs.config.chosen_estimator}, {len(cameras)} x {size[0]}x{size[1]}"
        try:
            clip = whole.with_cameras(cameras).resized(*size)
            with _one_core() if geometric else nullcontext():
                trial = run_trial(clip, inputs.config)
        except InputError as error:  # A bare file is made for one number of cameras.
            _log.warning("%s is left out: %s", name, error)
            continue
        least = _RATE_HZ if geometric and len(cameras) == 4 and size == _VGA else None
        yield Figure(name, "rigs a second" + " on one core" * geometric, 1e3 / trial.ms, least=least)
        yield from latencies(name, trial.each_ms)


def _circle() -> Rig:
    lens, outwards = Lens(*_VGA, 320, 320, 319.5, 239.5), Pose(t=np.array([0, 0, 0.15]))
    return Rig.of([Camera(f"cam{n}", lens, Pose.from_rpy([0, n * np.pi / 4, 0]) @ outwards) for n in range(8)])


@contextmanager
def _one_core() -> Iterator[None]:
    def confine(cores: set[int]) -> None:
        for thread in Path("/proc/self/task").iterdir():  # OpenCV's and BLAS's threads may be there already.
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)

    allowed, threads = os.sched_getaffinity(0), cv2.getNumThreads()
    confine({max(allowed)})
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
        confine(allowed)
