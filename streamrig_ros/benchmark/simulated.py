"""Drift, scale and the honesty of the twist's covariance, on the simulator's rigs. Targets bind the worst walk."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.benchmark.trial import Clip, Trial, run_trial
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.simulation import Simulation
from streamrig_ros.state import Health

_MOST_DRIFT_PERCENT = {"ring": 3.0, "humanoid": 1.0, "car": 1.0}
# A step that is called metric is false if it errs by this share of its length, and this much more.
_FALSE_SHARE, _FALSE_M = 0.1, 0.02


def measure(inputs: Inputs) -> Iterator[Figure]:
    for rig in (*_MOST_DRIFT_PERCENT, "ladybug"):
        walks = (Simulation(rig, world=seed, seed=seed, seconds=inputs.seconds) for seed in inputs.each_seed)
        trials, name = [run_trial(Clip(walk.frames(), walk.truth.matrices)) for walk in walks], f"simulated {rig}"
        if rig == "ladybug":
            turns = [trial.drift().deg_per_100m for trial in trials]
            yield from _mean_and_worst(name, "rotation drift, deg/100 m", turns, 1.0, inputs.each_seed)
            yield Figure(name, "steps with a false scale", sum(map(false_steps, trials)), most=0)
        else:
            percents = [trial.drift(first=first_metric(trial) if rig == "ring" else 0).percent for trial in trials]
            yield from _mean_and_worst(name, "drift, %", percents, _MOST_DRIFT_PERCENT[rig], inputs.each_seed)
            tracked = [trial.coverage for trial in trials]
            yield Figure(name, "tracked, mean", float(np.mean(tracked)))
            yield Figure(name, f"tracked, worst (seed {inputs.each_seed[np.argmin(tracked)]})", min(tracked), least=0.8)
        scores = np.concatenate([twist_scores(trial) for trial in trials])
        for part, own in (("linear", scores[:, :3]), ("angular", scores[:, 3:])):
            if (own := own[np.isfinite(own)]).size:
                yield Figure(name, f"{part} twist, RMS of error over sigma", float(np.sqrt(np.mean(own**2))), 0.33, 1.5)


def first_metric(trial: Trial) -> int:
    """The first rig whose motion was measured in metres. One at rest is tracked without that."""
    return int(np.argmax([state.metres_per_unit is not None for state in trial.states]))


def false_steps(trial: Trial) -> int:
    true_m, given_m = (np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1) for poses in (trial.truth, trial.poses))
    return int(np.count_nonzero(trial.tracked[1:] & (np.abs(given_m - true_m) > _FALSE_SHARE * true_m + _FALSE_M)))


def twist_scores(trial: Trial) -> Array:
    """[N - 1, 6]: each twist's error over its stated sigma. NaN where it is not offered as a measurement."""
    scores = np.full((len(trial.states) - 1, 6), np.nan)
    for index, (before, state) in enumerate(zip(trial.states, trial.states[1:], strict=False)):
        step = Pose.from_matrix(trial.truth[index]).inverse() @ Pose.from_matrix(trial.truth[index + 1])
        error = state.twist - step.log() * 1e9 / (state.stamp_ns - before.stamp_ns)
        first = {Health.TRACKING: 0, Health.UNSCALED: 3, Health.LOST: 6}[state.health]
        scores[index, first:] = (error / np.sqrt(np.diag(state.twist_covariance)))[first:]
    return scores


def _mean_and_worst(name: str, quantity: str, values: Sequence[float], most: float, seeds: range) -> Iterator[Figure]:
    yield Figure(name, f"{quantity}, mean", float(np.mean(values)))
    yield Figure(name, f"{quantity}, worst (seed {seeds[np.argmax(values)]})", float(np.max(values)), most=most)
