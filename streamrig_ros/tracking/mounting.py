"""What the map learns about the rig itself: its size in the map's units, and each camera's small misalignment."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.kernels import solve

EXTRINSIC_SIGMA_RAD = np.radians(0.1)
# Without a stereo pair the map's unit is a guess, good to a factor of a few.
UNKNOWN_SCALE_SIGMA = 3.0
# From one keyframe to the next the map's unit drifts by this share, and a mount may creep by this angle.
_SCALE_DRIFT = 0.002
_CREEP_RAD = np.radians(0.002)
_MIN_UNITS_PER_M = 1e-3


@dataclass(frozen=True, eq=False)
class Mounting:
    """A Gaussian over [1 + 3 C] values: the map's units in a metre, then each camera's turn about its own axes.

    Only the distances between the cameras are known in metres, so their length in the map is the map's scale. A
    stereo pair shows it at once, and other rigs when they turn. At zero, the rig is a single centre of projection.
    """

    T_rig_cams: Array
    values: Array
    covariance: Array

    @staticmethod
    def calibrated(T_rig_cams: Array, scale_sigma: float) -> Mounting:
        turn_sigmas = np.full(3 * len(T_rig_cams), EXTRINSIC_SIGMA_RAD)
        turn_sigmas[:3] = 1e-7  # cam0 defines the rig's axes.
        return Mounting(T_rig_cams, np.r_[1.0, 0 * turn_sigmas], np.diag(np.r_[scale_sigma, turn_sigmas] ** 2))

    @property
    def units_per_m(self) -> float:
        return float(self.values[0])

    @property
    def scale_sigma(self) -> float:
        """As a share of the scale."""
        return float(np.sqrt(self.covariance[0, 0]) / self.values[0])

    def placed(self) -> Array:
        """The cameras' poses [C, 4, 4] in the rig, in the map's units."""
        T = self.T_rig_cams.copy()
        T[:, :3, :3] = T[:, :3, :3] @ np.array([cv2.Rodrigues(turn)[0] for turn in self.values[1:].reshape(-1, 3)])
        T[:, :3, 3] *= self.units_per_m
        return T

    def informed(self, at: Array, H: Array, descent: Array) -> Mounting:
        """After evidence whose cost has this Hessian and negative gradient at the values `at`."""
        identity = np.eye(len(H))
        covariance = solve(solve(self.covariance, identity) + H, identity)
        values = self.values + covariance @ (descent + H @ (at - self.values))
        values[0] = max(values[0], at[0] / 2, _MIN_UNITS_PER_M)  # Noise must not turn the rig inside out.
        return replace(self, values=values, covariance=covariance)

    def aged(self) -> Mounting:
        """One keyframe later."""
        growth = np.r_[_SCALE_DRIFT * self.units_per_m, np.zeros(3), np.full(len(self.values) - 4, _CREEP_RAD)]
        return replace(self, covariance=self.covariance + np.diag(growth**2))
