"""One run of the pipeline over rigs whose true poses are known."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.estimators import create_estimator
from streamrig_ros.evaluation.metrics import ate
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.odometry import Odometry
from streamrig_ros.state import Health, State


@dataclass(frozen=True, eq=False)
class Clip:
    """Frames, and cam0's true pose at each [N, 4, 4]. Only frames that are already in memory give true times."""

    frames: Iterable[RigFrame]
    truth: Array

    def picked(self, indices: Sequence[int]) -> Clip:
        frames = list(self.frames)
        return Clip([frames[index] for index in indices], self.truth[list(indices)])


@dataclass(frozen=True, eq=False)
class Trial:
    """`poses` [N, 4, 4] are cam0's as first published, NaN where there was none. Times are for one rig."""

    truth: Array
    poses: Array
    tracked: Array
    ms: float
    cpu_ms: float
    states: Sequence[State] = ()

    @property
    def ate_m(self) -> float:
        given = np.isfinite(self.poses[:, 0, 0])
        return ate(self.truth[given], self.poses[given])[0] if given.any() else np.inf

    @property
    def coverage(self) -> float:
        return float(self.tracked.mean())


def median(trials: Sequence[Trial], name: str) -> float:
    """Of one of the trials' figures."""
    return float(np.median([getattr(trial, name) for trial in trials]))


def run_trial(clip: Clip, config: Config | None = None) -> Trial:
    """Rigs follow each other without a pause, so every wait for slow work is in the wall time."""
    config, states, wall_s = config or Config(), [], 0.0
    with closing(create_estimator(config, realtime=False)) as estimator:
        odometry, start_cpu_s = Odometry(estimator, config), time.process_time()
        for frame in clip.frames:
            start_s = time.perf_counter()
            state = odometry.track(frame)
            wall_s += time.perf_counter() - start_s
            assert state is not None, "only the paper's protocol skips rigs"
            states.append(state)
    cpu_s = time.process_time() - start_cpu_s
    poses = np.array([(state.T_odom_base @ state.T_base_cam0).matrix for state in states])
    tracked = np.array([state.health is Health.TRACKING for state in states])
    return Trial(clip.truth, poses, tracked, 1e3 * wall_s / len(states), 1e3 * cpu_s / len(states), states)
