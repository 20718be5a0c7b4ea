"""Where a stereo run ends if a camera dies for 2 s, or if one image in seven is lost."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.benchmark.trial import Clip, run_trial
from streamrig_ros.simulation import Simulation

_DEAD_NS, _LOST_SHARE, _DRIVE_S = 2 * 10**9, 1 / 7, 8.0


def measure(inputs: Inputs) -> Iterator[Figure]:
    drive = Simulation("car", world=inputs.first_seed, seed=inputs.first_seed, seconds=min(inputs.seconds, _DRIVE_S))
    simulated = "simulated car", Clip(drive.frames(), drive.truth.matrices).with_cameras([0, 1])
    for name, clip in (simulated, *inputs.stereo_clips()):
        stamps_ns = np.array([frame.stamp_ns for frame in clip.frames])
        since_ns = stamps_ns - stamps_ns[len(stamps_ns) // 3]
        dead = [np.outer((since_ns >= 0) & (since_ns < _DEAD_NS), which) for which in np.eye(2, dtype=bool)]
        lost = [np.random.default_rng(seed).random((len(stamps_ns), 2)) < _LOST_SHARE for seed in inputs.each_seed]
        for fault, cases, most in (("a camera dead for 2 s", dead, 8.0), ("one image in 7 lost", lost, 3.0)):
            worst = max(run_trial(_without(clip, missing)).end_percent for missing in cases)
            yield Figure(name, f"{fault}: end error, % of the path, worst", worst, most=most)


def _without(clip: Clip, missing: Array) -> Clip:
    return clip.edited(lambda index, camera, pixels: None if missing[index, camera] else pixels)
