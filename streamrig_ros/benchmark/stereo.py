"""Accuracy and time on real stereo recordings, beside ORB-SLAM3."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import geometric_mean

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.benchmark.orbslam3 import NAME, run_orbslam3
from streamrig_ros.benchmark.trial import median, run_trial

_QUANTITIES = (("ate_m", "ATE, m", 1.25), ("ms", "wall time, ms a rig", 0.5), ("cpu_ms", "CPU time, ms a rig", 0.5))


def measure(inputs: Inputs) -> Iterator[Figure]:
    ours_m, theirs_m = [], []
    for name, clip in inputs.stereo_clips():
        ours, theirs = [], []
        for _ in range(inputs.repeats):  # in turns, so that a change of load falls on both
            ours.append(run_trial(clip))
            theirs += [run_orbslam3(inputs.orbslam3, clip)] if inputs.orbslam3 else []
        for field, quantity, most in _QUANTITIES:
            baseline = median(theirs, field) if theirs else None
            yield Figure(name, quantity, median(ours, field), most=most, against=NAME, baseline=baseline)
        ours_m.append(median(ours, "ate_m"))
        theirs_m += [median(theirs, "ate_m")] if theirs else []
    if theirs_m:
        mean_m, baseline_m = geometric_mean(ours_m), geometric_mean(theirs_m)
        yield Figure("geometric mean", "ATE, m", mean_m, most=1.0, against=NAME, baseline=baseline_m)
