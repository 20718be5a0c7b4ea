"""Geometry fused with a stand-in for the released network, and with simulated wheels."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from streamrig_ros.benchmark.about_turn import AboutTurn
from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs, read_clip
from streamrig_ros.benchmark.stand_in import SPACING_S, StandIn
from streamrig_ros.benchmark.trial import Clip, run_trial
from streamrig_ros.estimators.geometric import GeometricEstimator
from streamrig_ros.estimators.hybrid import HybridEstimator, NetworkPrior
from streamrig_ros.evaluation.metrics import KITTI_LENGTHS_M, SHORT_LENGTHS_M, Drift, drift, path_lengths
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.simulation import Simulation

_LONG_WALKS, _LONG_M, _NOISES = 3, 1000.0, 10


def measure(inputs: Inputs) -> Iterator[Figure]:
    for path in inputs.recordings:
        clip = read_clip(Folder(path, cameras=(0,)))
        if path_lengths(clip.truth)[-1] > 2 * SHORT_LENGTHS_M[0]:
            stamps_ns = [frame.stamp_ns for frame in clip.frames]
            pairs = [_beside_prior(clip, stamps_ns, seed, SHORT_LENGTHS_M) for seed in range(_NOISES)]
            yield from _compared(f"{path.resolve().name}, cam0", pairs, most_translation=1.0)

    for name, slip in (("simulated ladybug, wheels", 0.0), ("simulated ladybug, slipping wheels", 0.2)):
        walks = (
            Simulation("ladybug", world=n, seed=n, seconds=inputs.seconds, wheels=1, slip=slip) for n in _some(inputs)
        )
        trials = [run_trial(Clip(walk.frames(), walk.truth.matrices)) for walk in walks]
        yield Figure(name, "drift, %, worst", max(trial.drift().percent for trial in trials), most=1.5)
        yield Figure(name, "tracked, worst", min(trial.coverage for trial in trials))

    turns = (run_trial(Clip(walk.frames(), walk.truth.matrices)) for walk in map(AboutTurn, inputs.each_seed))
    yield Figure(
        "one camera and wheels, turning back", "end error, %, worst", max(t.end_percent for t in turns), most=1.5
    )

    long_walks = ((seed, _walk_of(_LONG_M, seed)) for seed in _some(inputs))
    pairs = [
        _beside_prior(Clip(walk.frames(), walk.truth.matrices), walk.truth.stamps_ns, seed, KITTI_LENGTHS_M)
        for seed, walk in long_walks
    ]
    yield from _compared("simulated ladybug, 1 km", pairs, most_translation=0.5)


def _some(inputs: Inputs) -> range:
    return inputs.each_seed[:_LONG_WALKS]


def _walk_of(length_m: float, seed: int) -> Simulation:
    """A longer walk continues a shorter one, so a long one tells how long this takes."""
    truth = Simulation("ladybug", world=seed, seed=seed, seconds=2 * length_m).truth
    last = min(int(np.searchsorted(path_lengths(truth.matrices), length_m)), len(truth.poses) - 1)
    return Simulation("ladybug", world=seed, seed=seed, seconds=(truth.stamps_ns[last] - truth.stamps_ns[0]) / 1e9)


def _beside_prior(clip: Clip, stamps_ns: Sequence[int], seed: int, lengths_m: Sequence[float]) -> tuple[Drift, Drift]:
    """The hybrid's drift at every rig, and the prior's at its own poses only, which favours the prior."""
    truth = dict(zip(stamps_ns, map(Pose.from_matrix, clip.truth), strict=True))
    network = StandIn(truth, seed)
    hybrid = HybridEstimator(
        GeometricEstimator(realtime=False), NetworkPrior(network, SPACING_S, math.inf, realtime=False)
    )
    fused = run_trial(clip, estimator=hybrid).drift(lengths_m)
    true_poses = np.array([truth[stamp_ns].matrix for stamp_ns in network.told.stamps_ns])
    return fused, drift(true_poses, network.told.matrices, lengths_m) or Drift(math.nan, math.nan, 0)


def _compared(name: str, pairs: Sequence[tuple[Drift, Drift]], most_translation: float) -> Iterator[Figure]:
    for quantity, field, most in (("drift, %", "percent", most_translation), ("drift, deg/100 m", "deg_per_100m", 0.5)):
        fused, prior = np.mean([[getattr(found, field) for found in pair] for pair in pairs], axis=0).tolist()
        yield Figure(name, f"{quantity}, mean", fused, most=most, against="the stand-in", baseline=prior)
