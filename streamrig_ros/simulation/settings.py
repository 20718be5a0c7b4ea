"""Everything that decides a simulation, apart from the rig."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from streamrig_ros.errors import InputError


def _option(default: float, meaning: str, low: float, high: float) -> Any:
    return field(default=default, metadata={"meaning": meaning, "within": (low, high)})


@dataclass(frozen=True)
class Settings:
    """Each is a keyword of `Simulation` and an option of `streamrig simulate`."""

    world: int = _option(0, "which world: rooms if even, streets if odd or for a car", 0, 2**32 - 1)
    seed: int = _option(0, "which walk through it", 0, 2**32 - 1)
    seconds: float = _option(60.0, "the length of the walk", 0.001, 20_000)
    rate_hz: float = _option(0.0, "rigs a second; 0 is the rig's own rate", 0, 200)
    noise: float = _option(1.0, "sensor noise and changes of exposure, as a multiple of the usual", 0, 5)
    blur_ms: float = _option(0.0, "the exposure time, over which motion blurs", 0, 200)
    darkness: float = _option(0.0, "the share of the time spent in stretches of near darkness", 0, 1)
    rolling_shutter_ms: float = _option(0.0, "the delay from an image's first row to its last", 0, 100)
    stamp_jitter_ms: float = _option(0.0, "the most by which a camera fires early or late", 0, 25)
    dropped: float = _option(0.0, "the chance that an image is lost", 0, 0.9)
    calibration_error_deg: float = _option(0.0, "how far the stated calibration is from the true one", 0, 10)
    head_turn_deg: float = _option(0.0, "stand still, and turn the rig this far to each side", 0, 180)
    wheels: float = _option(0.0, "add wheel odometry, with errors of this multiple of the usual; 0 adds none", 0, 20)
    slip: float = _option(0.0, "the share of the time in which a wheel spins", 0, 1)

    def __post_init__(self) -> None:
        for option in fields(self):
            value, (low, high) = getattr(self, option.name), option.metadata["within"]
            whole = isinstance(option.default, int)
            fits = isinstance(value, int | np.integer) or (not whole and isinstance(value, float | np.floating))
            if not (fits and low <= value <= high):
                kind = "a whole number" if whole else "a number"
                raise InputError(
                    f"{option.name} is {value!r}, which is out of range. Give {kind} from {low} to {high}."
                )
            object.__setattr__(self, option.name, int(value) if whole else float(value))
        if self.slip and not self.wheels:
            raise InputError("slip is set, and there are no wheels to slip. Set wheels to 1.")
