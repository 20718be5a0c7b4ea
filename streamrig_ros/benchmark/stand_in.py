"""A stand-in for the released network, at its published level of error: true motion, made noisy."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamrig_ros.estimators.base import Estimator
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame

SPACING_S = 0.6
_SCALE_BIAS, _BIAS_PERIOD_S = 0.02, 600.0
_YAW_BIAS_DEG_PER_M = 0.014
_WHITE_SHARE, _WHITE_DEG = 0.02, 0.1


class StandIn(Estimator):
    """Gives a pose every 0.6 s. `truth` has cam0's pose, by stamp, in a world with z up. The seed sets the noise."""

    def __init__(self, truth: Mapping[int, Pose], seed: int) -> None:
        self._truth, self._random = truth, np.random.default_rng(seed)
        self._phase, self._side = self._random.uniform(0, 2 * np.pi), self._random.choice([-1, 1])
        self._last_ns: int | None = None
        self.told = Trajectory([], [])

    def step(self, frame: RigFrame) -> list[Motion]:
        start_ns, end_ns = self._last_ns, frame.stamp_ns
        if start_ns is not None and end_ns - start_ns < 0.95e9 * SPACING_S:
            return []
        self._last_ns = end_ns
        motion = Motion.beginning(end_ns) if start_ns is None else self._noisy(start_ns, end_ns)
        self.told.poses.append(self.told.poses[-1] @ motion.net if self.told.poses else Pose())
        self.told.stamps_ns.append(end_ns)
        return [motion]

    def _noisy(self, start_ns: int, end_ns: int) -> Motion:
        true = self._truth[start_ns].inverse() @ self._truth[end_ns]
        # A sinusoid whose root mean square is the bias.
        bias = np.sqrt(2) * _SCALE_BIAS * np.sin(self._phase + 2 * np.pi * (end_ns / 1e9 / _BIAS_PERIOD_S % 1))
        yaw = self._side * np.radians(_YAW_BIAS_DEG_PER_M) * true.distance_m * self._truth[end_ns].R[2]
        sigma = np.repeat([_WHITE_SHARE * true.distance_m + 1e-4, np.radians(_WHITE_DEG)], 3)
        error = Pose.exp(sigma * self._random.normal(size=6) + np.r_[0, 0, 0, yaw])
        noisy = Pose(true.R, (1 + bias) * true.t) @ error
        return Motion(start_ns, end_ns, noisy, np.diag(sigma**2), scale_sigma=_SCALE_BIAS)

    def restart(self) -> None:
        self._last_ns = None
