"""Accuracy and coverage on real recordings thinned to irregular gaps, beside ORB-SLAM3."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.benchmark.orbslam3 import NAME, run_orbslam3
from streamrig_ros.benchmark.trial import Clip, run_trial

_LONGEST_GAP_S = 7.0


def measure(inputs: Inputs) -> Iterator[Figure]:
    """Means over one thinning for each seed. Our ATE counts every rig; the peer's only those that it gave a pose."""
    for name, whole in inputs.stereo_clips():
        clips = [thinned(whole, seed) for seed in inputs.each_seed]
        ours = np.array([(trial.ate_m, trial.coverage) for trial in map(run_trial, clips)])
        peers = [run_orbslam3(inputs.orbslam3, clip) for clip in clips] if inputs.orbslam3 else []
        theirs = np.array([(trial.ate_m, trial.coverage) for trial in peers])
        ate_m, coverage = theirs.mean(axis=0).tolist() if peers else (None, None)
        yield Figure(name, "mean ATE, m", float(ours[:, 0].mean()), most=1.0, against=NAME, baseline=ate_m)
        yield Figure(name, "mean coverage", float(ours[:, 1].mean()), least=1.0, against=NAME, baseline=coverage)
        if peers:
            worse = (ours[:, 0] > theirs[:, 0]) | (ours[:, 1] < theirs[:, 1])
            yield Figure(name, f"of {len(clips)} thinnings, worse in either", int(worse.sum()))


def thinned(clip: Clip, seed: int) -> Clip:
    """With gaps that are spread evenly in their logarithm, from one frame to 7 s, and the last rig kept."""
    stamps_ns = np.array([frame.stamp_ns for frame in clip.frames])
    times_s, random = (stamps_ns - stamps_ns[0]) / 1e9, np.random.default_rng([seed, len(stamps_ns)])
    shortest_s, kept = min(float(np.median(np.diff(times_s))), _LONGEST_GAP_S), [0]
    while kept[-1] < len(times_s) - 1:
        gap_s = np.exp(random.uniform(np.log(shortest_s), np.log(_LONGEST_GAP_S)))
        kept.append(max(int(np.searchsorted(times_s, times_s[kept[-1]] + gap_s, "right")) - 1, kept[-1] + 1))
    return clip.picked(kept)
