"""Everything that decides a simulation, apart from the rig."""

from __future__ import annotations

from dataclasses import dataclass, fields

from streamrig_ros.errors import InputError
from streamrig_ros.setting import check_settings, setting


@dataclass(frozen=True)
class Settings:
    """Each is a keyword of `Simulation` and an option of `streamrig simulate`."""

    world: int = setting(0, "which world: rooms if even, streets if odd or for a car", within=(0, 2**32 - 1))
    seed: int = setting(0, "which walk through it", within=(0, 2**32 - 1))
    seconds: float = setting(60.0, "the length of the walk", within=(0.001, 20_000))
    rate_hz: float = setting(0.0, "rigs a second; 0 is the rig's own rate", within=(0, 200))
    noise: float = setting(1.0, "sensor noise and changes of exposure, as a multiple of the usual", within=(0, 5))
    blur_ms: float = setting(0.0, "the exposure time, over which motion blurs", within=(0, 200))
    darkness: float = setting(0.0, "the share of the time spent in stretches of near darkness", within=(0, 1))
    rolling_shutter_ms: float = setting(0.0, "the delay from an image's first row to its last", within=(0, 100))
    stamp_jitter_ms: float = setting(0.0, "the most by which a camera fires early or late", within=(0, 25))
    dropped: float = setting(0.0, "the chance that an image is lost", within=(0, 0.9))
    calibration_error_deg: float = setting(0.0, "how far the stated calibration is from the true one", within=(0, 10))
    head_turn_deg: float = setting(0.0, "stand still, and turn the rig this far to each side", within=(0, 180))
    wheels: float = setting(
        0.0, "add wheel odometry, with errors of this multiple of the usual; 0 adds none", within=(0, 20)
    )
    slip: float = setting(0.0, "the share of the time in which a wheel spins", within=(0, 1))

    def __post_init__(self) -> None:
        check_settings(self, {option.name: option for option in fields(self)})
        if self.slip and not self.wheels:
            raise InputError("slip is set, and there are no wheels to slip. Set wheels to 1.")
