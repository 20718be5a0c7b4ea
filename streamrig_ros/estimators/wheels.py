"""Other odometry, from wheels or legs, as a prior."""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame

# Drivers fill their covariances with zeros or with constants, so the errors are assumed. Lengths are off by a steady
# share. The rest grows with the root of time: a floor in m and rad, and shares of the speed and of the rate of turn.
_SCALE_SIGMA = 0.02
_FLOOR_SIGMA = np.array([0.001] * 3 + [0.003] * 3)
_ALONG_SHARE, _ACROSS_SHARE, _TURN_SHARE = 0.01, 0.05, 0.05
# Radians for each metre. Wheels know nothing of slopes, so their tilt is loose.
_TILT_PER_M, _HEADING_PER_M = 0.05, 0.01
# A twist that changes by more than a step, plus an acceleration, is the other odometry being reset: m/s, then rad/s.
_MAX_TWIST_STEP, _MAX_ACCELERATION = np.array([2.0, 3.0]), np.array([10.0, 10.0])


class WheelPrior:
    name, slips, awaited, busy, late_results = "the prior odometry", True, False, False, 0

    def __init__(self) -> None:
        self.problem = ""
        self._last: tuple[int, Pose, Pose] | None = None  # the stamp, T_prior_base and T_base_cam0
        self._twist: Array | None = None

    def collect(self, frame: RigFrame) -> list[Motion]:
        if frame.T_prior_base is None:
            self.problem = "prior_topic has no pose at the images' stamps"
            return []
        last, self._last, self.problem = self._last, (frame.stamp_ns, frame.T_prior_base, frame.T_base_cam0), ""
        if last is None:
            return []
        start_ns, T_prior_start, T_start_cam0 = last
        step, seconds = T_prior_start.inverse() @ frame.T_prior_base, (frame.stamp_ns - start_ns) / 1e9
        twist = step.log() / seconds
        if self._twist is not None and _jumped(twist - self._twist, seconds):
            self._twist, self.problem = None, "the prior odometry jumped"
            return []
        self._twist, adjoint = twist, frame.T_base_cam0.inverse().adjoint()
        T_start_end = T_start_cam0.inverse() @ step @ frame.T_base_cam0
        covariance = adjoint @ _covariance_rate(twist, frame.T_prior_base.R[2]) @ adjoint.T * seconds
        return [Motion(start_ns, frame.stamp_ns, T_start_end, covariance, scale_sigma=_SCALE_SIGMA)]

    def offer(self, frame: RigFrame, moved_m: float, *, urgent: bool) -> None:
        pass

    def restart(self) -> None:
        self._last = self._twist = None

    def close(self) -> None:
        pass


def _jumped(change: Array, seconds: float) -> bool:
    return bool((np.linalg.norm(change.reshape(2, 3), axis=1) > _MAX_TWIST_STEP + _MAX_ACCELERATION * seconds).any())


def _covariance_rate(twist: Array, up: Array) -> Array:
    """[6, 6] for each second. `up` [3] is in the base, which may be an optical frame."""
    speed, turn = np.linalg.norm(twist.reshape(2, 3), axis=1)
    tilt, heading = _TURN_SHARE * turn + speed * np.array([_TILT_PER_M, _HEADING_PER_M])
    rate = np.diag(_FLOOR_SIGMA**2 + np.repeat([_ACROSS_SHARE * speed, tilt], 3) ** 2)
    rate[3:, 3:] -= (tilt**2 - heading**2) * np.outer(up, up)
    rate[:3, :3] -= (_ACROSS_SHARE**2 - _ALONG_SHARE**2) * np.outer(twist[:3], twist[:3])
    return rate
