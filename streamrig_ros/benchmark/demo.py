"""The `demo` model on simulated walks that it never saw: the network, geometry and the hybrid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.benchmark.trial import Clip, Trial, run_trial
from streamrig_ros.config import Config
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.simulation import Simulation

# Training keeps to smaller seeds and worlds.
_FIRST_SEED, _FIRST_WORLD = 2000, 200
_ESTIMATORS = "streamrig", "geometric", "hybrid"
_DARK_SHARE = 0.1
# In every 10 s, 2 s are smeared over this share of an image's width.
_BLUR_SHARE, _BLUR_S, _BLUR_PERIOD_S = 0.06, 2.0, 10.0


def measure(inputs: Inputs) -> Iterator[Figure]:
    for name, unseen, most in (("default world", False, 3.0), ("unseen worlds", True, 6.0)):
        walks = [_trials(_walk(inputs, number, unseen), blur=False) for number in inputs.each_seed]
        yield Figure(name, "true rotation, mean speed: drift, %", _mean([_steady(walk["hybrid"]) for walk in walks]))
        yield from _figures(name, walks, {"streamrig": most, "hybrid": most / 2}, 1.1)
        yield Figure(name, "hybrid: tracked, worst", min(walk["hybrid"].coverage for walk in walks), least=0.95)
    some = inputs.each_seed[: (inputs.seeds + 1) // 2]
    walks = [_trials(_walk(inputs, number, number % 2 == 1, _DARK_SHARE), blur=True) for number in some]
    yield from _figures("blur and darkness", walks, {}, 1.2)


def _walk(inputs: Inputs, number: int, unseen: bool, darkness: float = 0.0) -> Simulation:
    world = _FIRST_WORLD + number if unseen else 0
    return Simulation("ring", world=world, seed=_FIRST_SEED + number, seconds=inputs.seconds, darkness=darkness)


def _trials(walk: Simulation, *, blur: bool) -> dict[str, Trial]:
    frames = [_blurred(frame, walk.truth.stamps_ns[0]) if blur else frame for frame in walk.frames()]
    clip = Clip(frames, walk.truth.matrices)
    return {name: run_trial(clip, Config(estimator=name, model="demo")) for name in _ESTIMATORS}


def _blurred(frame: RigFrame, first_ns: int) -> RigFrame:
    periods, seconds = divmod((frame.stamp_ns - first_ns) / 1e9 + _BLUR_PERIOD_S / 2, _BLUR_PERIOD_S)
    if not periods or seconds >= _BLUR_S:
        return frame
    size = round(_BLUR_SHARE * frame.rig.cameras[0].lens.width), 1
    return replace(frame, images=tuple(i and replace(i, pixels=cv2.blur(i.pixels, size)) for i in frame.images))


def _steady(trial: Trial) -> Trial:
    """What knowing the rotation and the mean velocity in the rig's frame would give."""
    steps = np.linalg.inv(trial.truth[:-1]) @ trial.truth[1:]
    poses = trial.truth.copy()
    poses[1:, :3, 3] = poses[0, :3, 3] + np.cumsum(poses[:-1, :3, :3] @ steps[:, :3, 3].mean(axis=0), axis=0)
    return replace(trial, poses=poses)


def _mean(trials: Sequence[Trial]) -> float:
    return float(np.mean([trial.drift().percent for trial in trials]))


def _figures(name: str, walks: list[dict[str, Trial]], most: dict[str, float], ratio: float) -> Iterator[Figure]:
    percent = {estimator: _mean([walk[estimator] for walk in walks]) for estimator in _ESTIMATORS}
    for estimator, value in percent.items():
        yield Figure(name, f"{estimator}: drift, %", value, most=most.get(estimator))
    better = min(percent["streamrig"], percent["geometric"])
    yield Figure(name, "hybrid: drift, %", percent["hybrid"], most=ratio, against="its better part", baseline=better)
