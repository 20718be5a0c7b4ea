"""What a platform's own odometry makes of its walk."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from scipy.interpolate import make_interp_spline

from streamrig_ros.geometry.pose import Pose
from streamrig_ros.simulation.settings import Settings
from streamrig_ros.simulation.walk import Walk

PERIOD_S = 0.02
_SCALE_ERROR = 0.01
_DRIFT_RAD_PER_M = np.radians(5) / 100
# While it slips, one wheel spins: the distance reads too long, and the heading swings.
_SLIP_PERIOD_S, _SLIP_GAIN, _SLIP_RAD_PER_M = 10.0, 1.5, np.radians(10)


class Wheels:
    """Wheels count the distance rolled, on a floor that they take to be level. Legs also know tilt and height."""

    def __init__(self, walk: Walk, settings: Settings, rng: Generator, *, legs: bool) -> None:
        times_s = np.arange(-2, round(settings.seconds / PERIOD_S) + 5) * PERIOD_S
        roll, pitch, yaw, *position = walk.states(times_s).T
        steps = np.diff(position, prepend=np.array(position)[:, :1])
        lengths_m = np.linalg.norm(steps, axis=0)
        scale_sign, drift_sign, slip_sign = rng.choice([-1, 1], 3)
        slipping = np.abs(times_s / _SLIP_PERIOD_S % 1 - 0.5) < settings.slip / 2
        gain = (1 + scale_sign * settings.wheels * _SCALE_ERROR) * np.where(slipping, _SLIP_GAIN, 1)
        drift = drift_sign * settings.wheels * _DRIFT_RAD_PER_M + slip_sign * slipping * _SLIP_RAD_PER_M
        error = np.cumsum(drift * lengths_m) - yaw[0]
        ahead = steps[0] + 1j * steps[1] if legs else lengths_m * np.exp(1j * (yaw - np.diff(yaw, prepend=yaw[0]) / 2))
        place = np.cumsum(gain * ahead * np.exp(1j * error))
        states = legs * roll, legs * pitch, yaw + error, place.real, place.imag, legs * np.cumsum(gain * steps[2])
        self._spline = make_interp_spline(times_s, np.column_stack(states), k=1)

    def T_prior_body(self, time_s: float) -> Pose:
        return Pose.from_rpy(*self._spline(time_s).reshape(2, 3))
