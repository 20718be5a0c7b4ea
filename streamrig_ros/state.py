"""The base's pose and twist, and how motions and the passing of time change them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose

# Without a measurement the last twist is followed for this long; then the pose is held.
COAST_NS = 1_000_000_000
# How fast a twist that nobody measures becomes unknown: m/s², then rad/s².
_ACCELERATION_SIGMA = np.array([3.0] * 3 + [2.0] * 3)
# Filters read a zero variance as total trust, and overflow on a huge one.
_MIN_VARIANCE = 1e-8
_MAX_VARIANCE = np.array([1e4] * 3 + [10.0] * 3)


class Health(Enum):
    TRACKING = 0
    LOST = 1
    UNSCALED = 2


@dataclass(frozen=True, eq=False)
class State:
    """The base at one stamp. `twist` [6] and both covariances [6, 6] are in the base frame.

    `metres_per_unit` is that of the last motion that measured a length in metres, if there was one.
    """

    stamp_ns: int
    T_base_cam0: Pose
    T_odom_base: Pose = field(default_factory=Pose)
    covariance: Array = field(default_factory=lambda: _MIN_VARIANCE * np.eye(6))
    twist: Array = field(default_factory=lambda: np.zeros(6))
    twist_covariance: Array = field(default_factory=lambda: np.diag(_MAX_VARIANCE))
    twist_age_ns: int = 0
    health: Health = Health.TRACKING
    problem: str = ""
    metres_per_unit: float | None = None

    @property
    def odom_covariance(self) -> Array:
        """The pose's covariance along and about the odom frame's axes, as ROS messages have it."""
        axes = np.kron(np.eye(2), self.T_odom_base.R)
        return bounded(axes @ self.covariance @ axes.T)

    def at(self, stamp_ns: int) -> State:
        """Carried on to a later stamp without a measurement."""
        elapsed_ns = stamp_ns - self.stamp_ns
        if elapsed_ns <= 0:
            return self
        age_ns = self.twist_age_ns + elapsed_ns
        coast_s = max(0, min(elapsed_ns, COAST_NS - self.twist_age_ns)) / 1e9
        twist = self.twist if age_ns <= COAST_NS else np.zeros(6)
        forgotten = (_ACCELERATION_SIGMA * elapsed_ns / 1e9) ** 2 + (self.twist - twist) ** 2
        twist_covariance = bounded(self.twist_covariance + np.diag(forgotten))
        moved = self._moved(Pose.exp(self.twist * coast_s), twist_covariance * (elapsed_ns / 1e9) ** 2)
        return replace(moved, stamp_ns=stamp_ns, twist=twist, twist_covariance=twist_covariance, twist_age_ns=age_ns)

    def advanced(self, motion: Motion, T_base_cam0: Pose, *, translate: bool = True) -> State:
        """After a motion of cam0, which ends at `T_base_cam0`. Without `translate`, only its rotation is used."""
        start = self.at(motion.start_ns)
        correction = start.T_base_cam0 @ motion.correction @ start.T_base_cam0.inverse()
        if motion.end_ns == motion.start_ns:
            correction = correction if translate else Pose(correction.R)
            return replace(start, T_odom_base=start.T_odom_base @ correction, T_base_cam0=T_base_cam0)
        seconds, adjoint = motion.seconds, T_base_cam0.adjoint()
        step = start.T_base_cam0 @ motion.T_start_end @ T_base_cam0.inverse()
        covariance, age_ns = adjoint @ motion.whole_covariance @ adjoint.T, 0
        if not translate:
            coasted = start.at(motion.end_ns)
            correction = Pose(correction.R)
            step = Pose(step.R, (start.T_odom_base.inverse() @ coasted.T_odom_base).t)
            covariance[:3], covariance[:, :3] = 0, 0
            covariance[:3, :3], age_ns = coasted.twist_covariance[:3, :3] * seconds**2, coasted.twist_age_ns
        return replace(
            start._moved(correction @ step, covariance),
            stamp_ns=motion.end_ns,
            T_base_cam0=T_base_cam0,
            twist=step.log() / seconds,
            twist_covariance=bounded(covariance / seconds**2),
            twist_age_ns=age_ns,
            metres_per_unit=motion.metres_per_unit if motion.measures_metres else self.metres_per_unit,
        )

    def doubting_twist(self, seconds: float) -> State:
        """For a twist that was measured this long ago."""
        stale = np.diag((_ACCELERATION_SIGMA * seconds) ** 2)
        return replace(self, twist_covariance=bounded(self.twist_covariance + stale))

    def placed(self, T_odom_base: Pose, odom_covariance: Array) -> State:
        """Moved to a given pose, whose covariance is as ROS messages have it."""
        axes = np.kron(np.eye(2), T_odom_base.R)
        return replace(self, T_odom_base=T_odom_base, covariance=bounded(axes.T @ odom_covariance @ axes))

    def _moved(self, step: Pose, step_covariance: Array) -> State:
        adjoint = step.inverse().adjoint()
        covariance = bounded(adjoint @ self.covariance @ adjoint.T + step_covariance)
        return replace(self, T_odom_base=(self.T_odom_base @ step).normalised(), covariance=covariance)


def bounded(covariance: Array) -> Array:
    """Symmetric and positive definite, with each variance capped."""
    values, vectors = np.linalg.eigh((covariance + covariance.T) / 2)
    definite = (vectors * np.maximum(values, max(_MIN_VARIANCE, 1e-12 * values[-1]))) @ vectors.T
    shrink = np.sqrt(np.minimum(1, _MAX_VARIANCE / np.diag(definite)))
    return (definite + definite.T) / 2 * np.outer(shrink, shrink)
