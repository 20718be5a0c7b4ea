"""What the map learns about the rig itself: its size in the map's units, and the small errors of its calibration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.kernels import solve
from streamrig_ros.tracking.sightings import BEND_TERMS

EXTRINSIC_SIGMA_RAD = np.radians(0.1)
# Of the terms in `bend_terms`: each is about a pixel at the edge of a common lens.
_BEND_SIGMAS = np.array([0.002, 0.004, 0.004, 0.004, 0.004, 0.004])
# Without a stereo pair the map's unit is a guess, good to a factor of a few.
UNKNOWN_SCALE_SIGMA = 3.0
# A scale that motion reveals is claimed once it is this good. A stereo pair's is claimed at once, and any is kept
# until it is this bad.
CLAIMED_SCALE_SIGMA, USELESS_SCALE_SIGMA = 0.045, 0.25
# From one keyframe to the next a turn or a bend may creep by this share of its first sigma.
_CREEP_SHARE = 0.02
_SURPRISE_SIGMAS = 4.0
_MIN_UNITS_PER_M = 1e-3
_FIXED_SIGMA = 1e-7


@dataclass(frozen=True, eq=False)
class Mounting:
    """A Gaussian over the map's units in a metre, each camera's turn [3] about its own axes, and some cameras' bends.

    Only the distances between the cameras are known in metres, so their length in the map is the map's scale. A
    stereo pair shows it at once, and other rigs when they turn. At zero, the rig is a single centre of projection.

    A bend is a smooth error of a lens. Between two cameras with one view, a fraction of a pixel of it is a wrong range
    and so a wrong scale. Camera i's begins at `values[bend_starts[i]]`; zero means that it has none.
    """

    T_rig_cams: Array
    bend_starts: Array
    values: Array
    covariance: Array
    creep: Array

    @staticmethod
    def calibrated(T_rig_cams: Array, bendable: Sequence[int], scale_sigma: float, terms: int = BEND_TERMS) -> Mounting:
        """Only the first `terms` of each bend are free."""
        turns = np.full(3 * len(T_rig_cams), EXTRINSIC_SIGMA_RAD)
        turns[:3] = _FIXED_SIGMA  # cam0 defines the rig's axes.
        bend_starts = np.zeros(len(T_rig_cams), np.int64)
        bend_starts[list(bendable)] = 1 + len(turns) + BEND_TERMS * np.arange(len(bendable))
        bend = np.where(np.arange(BEND_TERMS) < terms, _BEND_SIGMAS, _FIXED_SIGMA)
        sigmas = np.r_[turns, np.tile(bend, len(bendable))]
        covariance = np.diag(np.r_[scale_sigma, sigmas] ** 2)
        return Mounting(T_rig_cams, bend_starts, np.r_[1.0, 0 * sigmas], covariance, _CREEP_SHARE * sigmas)

    @property
    def units_per_m(self) -> float:
        return float(self.values[0])

    @property
    def scale_sigma(self) -> float:
        """As a share of the scale."""
        return float(np.sqrt(self.covariance[0, 0]) / self.values[0])

    @cached_property
    def placed(self) -> Array:
        """The cameras' poses [C, 4, 4] in the rig, in the map's units."""
        T = self.T_rig_cams.copy()
        turns = self.values[1 : 1 + 3 * len(T)].reshape(-1, 3)
        T[:, :3, :3] = T[:, :3, :3] @ np.array([cv2.Rodrigues(turn)[0] for turn in turns])
        T[:, :3, 3] *= self.units_per_m
        return T

    @cached_property
    def bends(self) -> Array:
        """[C, BEND_TERMS], as `observe` takes them."""
        bends = np.zeros((len(self.T_rig_cams), BEND_TERMS))
        bends[self.bend_starts > 0] = self.values[1 + 3 * len(bends) :].reshape(-1, BEND_TERMS)
        return bends

    def informed(self, at: Array, evidence: Array) -> Mounting:
        """After evidence: the Hessian of a cost at the values `at`, with its gradient as one more row and column."""
        H, identity = evidence[:-1, :-1], np.eye(len(at))
        covariance = solve(solve(self.covariance, identity) + H, identity)
        values = self.values + covariance @ (H @ (at - self.values) - evidence[-1, :-1])
        values[0] = max(values[0], at[0] / 2, _MIN_UNITS_PER_M)  # Noise must not turn the rig inside out.
        return replace(self, values=values, covariance=covariance)

    def humbled(self, at: Array, evidence: Array) -> Mounting:
        """Less sure of the scale if the evidence contradicts it, for the map's unit can slip where few tracks hold."""
        measured = self.loosened(UNKNOWN_SCALE_SIGMA).informed(at, evidence)
        surprise = measured.values[0] - self.values[0]
        expected = np.sqrt(measured.covariance[0, 0] + self.covariance[0, 0])
        return self.loosened(surprise / self.units_per_m) if abs(surprise) > _SURPRISE_SIGMAS * expected else self

    def loosened(self, share: float) -> Mounting:
        """After the map's unit may have changed by this share."""
        covariance = self.covariance.copy()
        covariance[0, 0] += (share * self.units_per_m) ** 2
        return replace(self, covariance=covariance)

    def rescaled(self, factor: float) -> Mounting:
        """For a map whose lengths have all been multiplied by this."""
        factors = np.r_[factor, np.ones(len(self.values) - 1)]
        return replace(self, values=self.values * factors, covariance=self.covariance * np.outer(factors, factors))

    def aged(self) -> Mounting:
        """One keyframe later."""
        return replace(self, covariance=self.covariance + np.diag(np.r_[0, self.creep] ** 2))
