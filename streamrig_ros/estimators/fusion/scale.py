"""How many metres vision's unit is. A Kalman filter on two logarithms: that scale, and the prior's bias in length."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.fusion.spans import difference, stretched, travels
from streamrig_ros.geometry.motion import Motion

# Times count only while the rig moves. A map's unit wanders by this much in a second, and at first, while its ranges
# settle, by more.
_WANDER, _YOUNG_WANDER, _YOUTH_S = 0.004, 0.03, 1.5
# The prior's bias is forgotten over this time, and the error of vision's own scale over this one.
_BIAS_S, _OWN_ERROR_S = 100.0, 20.0
# With a larger sigma a scale is not used, and is too far off to linearise about.
_USABLE_SIGMA = 0.25


class Scale:
    """Vision's spans come in its own unit."""

    def __init__(self) -> None:
        self._mean, self._covariance = np.zeros(2), np.diag([1.0, 0.0])
        self._own: tuple[float, float] | None = None  # vision's own logarithm of the scale, and its variance
        self._age_s = 0.0
        self._bias_variance = 0.0  # before anything is learnt of it

    def forget(self) -> None:
        """Vision has a new unit. The prior's bias stays."""
        self._covariance, self._own = np.diag([1.0, self._covariance[1, 1]]), None
        self._age_s = 0.0

    @property
    def known(self) -> bool:
        return self.self_reliant or not self._unknown

    @property
    def metres_per_unit(self) -> float:
        return math.exp(self._best[0])

    @property
    def self_reliant(self) -> bool:
        """Whether vision measures its scale by itself."""
        return self._own is not None

    def watch(self, motion: Motion) -> None:
        """Follow each of vision's motions, as it gave them."""
        if not motion.T_start_end.distance_m:
            return
        fading = math.exp(-motion.seconds / _BIAS_S)
        wander = _WANDER + _YOUNG_WANDER * math.exp(-self._age_s / _YOUTH_S)
        self._age_s += motion.seconds
        noise = wander**2 * motion.seconds, (1 - fading**2) * self._bias_variance
        self._mean = self._mean * (1, fading)
        self._covariance = self._covariance * np.outer((1, fading), (1, fading)) + np.diag(noise)
        self._own = (math.log(motion.metres_per_unit), max(motion.scale_sigma, 1e-4) ** 2) if motion.scaled else None
        if self._own:
            if self._unknown:
                self._mean[0], self._covariance[0, 0] = self._own[0], 2 * self._own[1]
            # It repeats one error for a long time, so each telling counts for little.
            variance = self._own[1] * max(1.0, _OWN_ERROR_S / motion.seconds)
            self._update(np.array([[1.0, 0.0]]), self._own[0] - self._mean[:1], np.array([[variance]]))

    def vision_in_metres(self, motion: Motion) -> Motion:
        logarithm, variance = self._best
        return replace(stretched(motion, math.exp(logarithm)), scaled=True, scale_sigma=math.sqrt(variance))

    def prior_in_metres(self, motion: Motion) -> Motion:
        return replace(stretched(motion, math.exp(-self._mean[1])), metres_per_unit=self.metres_per_unit)

    def surprise(self, vision: Motion, prior: Motion) -> float:
        """The squared Mahalanobis distance between two spans. An unknown scale is first set to make them as long."""
        self._covariance[1, 1] += max(0.0, prior.scale_sigma**2 - self._bias_variance)
        self._bias_variance = max(self._bias_variance, prior.scale_sigma**2)
        if self._unknown and travels(vision) and travels(prior):
            self._mean[0] = math.log(prior.net.distance_m / vision.net.distance_m) - self._mean[1]
        slopes, residual, noise = self._linearised(vision, prior)
        weight, along = np.linalg.inv(slopes @ self._covariance @ slopes.T + noise), slopes[:, 0]
        # Slip errs in length alone, which the five other dimensions would hide.
        in_length = 3 * (along @ weight @ residual) ** 2 / (along @ weight @ along) if along.any() else 0.0
        return float(max(residual @ weight @ residual, in_length))

    def learn(self, vision: Motion, prior: Motion) -> None:
        self._update(*self._linearised(vision, prior))

    @property
    def _best(self) -> tuple[float, float]:
        """The filter lags vision's own scale, so the two are weighed once more."""
        logarithm, variance = self._mean[0], self._covariance[0, 0]
        if self._own is None:
            return logarithm, variance
        share = variance / (variance + self._own[1])
        return logarithm + share * (self._own[0] - logarithm), min(variance, self._own[1])

    @property
    def _unknown(self) -> bool:
        return bool(self._covariance[0, 0] > _USABLE_SIGMA**2)

    def _linearised(self, vision: Motion, prior: Motion) -> tuple[Array, Array, Array]:
        expected = stretched(vision, math.exp(self._mean.sum()))
        noise = expected.covariance + prior.covariance
        return np.outer(expected.by_scale, (1.0, 1.0)), difference(expected, prior), noise

    def _update(self, slopes: Array, residual: Array, noise: Array) -> None:
        gain = self._covariance @ slopes.T @ np.linalg.inv(slopes @ self._covariance @ slopes.T + noise)
        kept = np.eye(2) - gain @ slopes
        self._mean = self._mean + gain @ residual
        self._covariance = kept @ self._covariance @ kept.T + gain @ noise @ gain.T
