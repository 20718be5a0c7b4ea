"""Follows how many metres the network's unit is, from the rig's other cameras."""

from __future__ import annotations

import math

from streamrig_ros.estimators.gct.sighting import Sighting
from streamrig_ros.estimators.gct.stereo import StereoPair
from streamrig_ros.geometry.rig import Rig, RigFrame

_EXTRINSIC_SIGMA_RAD = math.radians(0.1)
_READING_SIGMA = 0.01  # at the least
_KEYFRAME_SIGMA = 0.005  # how far the unit may wander from one keyframe to the next
_READING_NS = 400_000_000  # between readings, each of which takes a core some tens of milliseconds
_USELESS_SIGMA = 0.25
_USELESS_READING_SIGMA = 0.15  # The two depths then have little to do with each other.


class Scale:
    """A Kalman filter on the logarithm. The calibration's error is the same in all readings, so it never averages."""

    def __init__(self) -> None:
        self._log, self._variance, self._calibration_sigma = 0.0, math.inf, 0.0
        self._due_ns = -math.inf
        self._rig: Rig | None = None
        self._pairs: list[tuple[int, StereoPair]] = []

    @property
    def metres_per_unit(self) -> float:
        """The last that was known, or 1."""
        return math.exp(self._log)

    @property
    def sigma(self) -> float:
        return min(1.0, math.sqrt(self._variance + self._calibration_sigma**2))

    @property
    def known(self) -> bool:
        return self.sigma < _USELESS_SIGMA

    def forget(self) -> None:
        self._variance, self._due_ns = math.inf, -math.inf

    def update(self, frame: RigFrame, sighting: Sighting, neighbour: tuple[int, Sighting]) -> None:
        """At a keyframe. `neighbour`, another frame with its stamp, shows how fast the image moves."""
        self._variance += _KEYFRAME_SIGMA**2
        if frame.stamp_ns < self._due_ns or not (pairs := self._pairs_of(frame.rig, sighting)):
            return
        own, self._due_ns = frame.images[0], frame.stamp_ns + _READING_NS
        shift_rad = sighting.shift_from(neighbour[1]) * sighting.lens.width / sighting.lens.fx
        for camera, pair in pairs:
            if own and (other := frame.images[camera]) and (reading := pair.read(own.pixels, other.pixels, sighting)):
                calibration_sigma = _EXTRINSIC_SIGMA_RAD / reading.parallax_rad
                # Images that were not taken at once take the motion between them for parallax.
                late_rad = shift_rad * abs(other.stamp_ns - own.stamp_ns) / max(1, abs(frame.stamp_ns - neighbour[0]))
                sigma = math.hypot(_READING_SIGMA, reading.sigma, late_rad / reading.parallax_rad)
                if sigma < _USELESS_READING_SIGMA and math.hypot(sigma, calibration_sigma) < _USELESS_SIGMA:
                    self._correct(math.log(reading.metres_per_unit), sigma**2, calibration_sigma)
                    return

    def _correct(self, value: float, variance: float, calibration_sigma: float) -> None:
        surprise, gain = value - self._log, 1.0
        if self._variance < math.inf:
            # Either the reading is wrong or the unit has jumped. Doubting both lets the next readings decide.
            excess = max(0.0, surprise**2 / 9 - self._variance - variance)
            self._variance, variance = self._variance + 0.1 * excess, variance + 0.9 * excess
            gain = self._variance / (self._variance + variance)
        self._log, self._variance = self._log + gain * surprise, gain * variance
        self._calibration_sigma += gain * (calibration_sigma - self._calibration_sigma)

    def _pairs_of(self, rig: Rig, sighting: Sighting) -> list[tuple[int, StereoPair]]:
        """The widest first."""
        if rig is not self._rig:
            own, *others = rig.cameras
            pairs = [(i, pair) for i, c in enumerate(others, 1) if (pair := StereoPair.of(own.lens, sighting.lens, c))]
            self._rig, self._pairs = rig, sorted(pairs, key=lambda entry: -entry[1].baseline_m)
        return self._pairs
