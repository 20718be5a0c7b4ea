"""What separates real cameras from ideal ones: shutters, light, noise and errors of calibration."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.simulation.plan import Waves
from streamrig_ros.simulation.settings import Settings

_SOFTNESS_PX = 0.55
_NOISE_LEVELS = 2.0
_DARK_GAIN = 0.04
_DARK_PERIOD_S = 20.0
_DUSK_S = 0.5
# Drawing normal numbers would take as long as rendering, so random bytes pick from these quantiles.
_NORMAL = ndtri((np.arange(256) + 0.5) / 256).astype(np.float32)


@lru_cache(maxsize=128)
def shutter(settings: Settings, rows: int, count: int) -> tuple[Array, Array]:
    """`count` times around an image's stamp, in seconds, and how much each adds to each row: [count, rows].

    The stamp is the middle of the middle row's exposure. Between two times the image is taken to change linearly.
    """
    readout_s, exposure_s = settings.rolling_shutter_ms / 1000, settings.blur_ms / 1000
    times_s = np.linspace(-0.5, 0.5, count) * (readout_s + exposure_s)
    exposed_s = np.linspace(-0.5, 0.5, rows)[:, None] * readout_s + ((np.arange(64) + 0.5) / 64 - 0.5) * exposure_s
    distance = np.abs(exposed_s - times_s[:, None, None]) / (times_s[1] - times_s[0])
    return times_s, np.maximum(1 - distance, 0).mean(axis=-1)


class Sensor:
    """Turns the light on one camera into 8-bit pixels."""

    def __init__(self, settings: Settings, valid: Array, rng: Generator) -> None:
        self._settings, self._blind = settings, np.nonzero(~valid)
        self._bias, self._drift = rng.uniform(-0.1, 0.1), Waves(rng, 0.1, 8.0)

    def read(self, light: Array, time_s: float, rng: Generator) -> Array:
        light[self._blind] = 0
        soft = cv2.GaussianBlur(light, (3, 3), _SOFTNESS_PX, borderType=cv2.BORDER_REPLICATE)
        gain = np.exp(self._settings.noise * (self._bias + self._drift(time_s))) * _DARK_GAIN ** self._dark(time_s)
        chance = rng.bit_generator.random_raw(light.size // 8 + 1).view(np.uint8)[: light.size]
        noise = cv2.LUT(chance.reshape(light.shape), _NORMAL)
        return cv2.addWeighted(soft, float(gain), noise, self._settings.noise * _NOISE_LEVELS, 0, dtype=cv2.CV_8U)

    def _dark(self, time_s: float) -> float:
        """From 0 in full light to 1. A stretch lies in the middle of each period, so a walk starts in the light."""
        share = self._settings.darkness
        if share in (0, 1):
            return share
        inside_s = (share / 2 - abs(time_s / _DARK_PERIOD_S % 1 - 0.5)) * _DARK_PERIOD_S
        return float(np.clip(0.5 + inside_s / _DUSK_S, 0, 1))


def miscalibrated(rig: Rig, error_deg: float, rng: Generator) -> Rig:
    """Each camera but the first turned by that angle and moved 1 cm a degree; focal lengths off by 0.5 % a degree."""
    if not error_deg:
        return rig
    cameras = []
    for index, camera in enumerate(rig.cameras):
        shift, turn = (v / np.linalg.norm(v) for v in rng.standard_normal((2, 3)))
        error = Pose.exp(error_deg * np.concatenate([0.01 * shift, np.radians(turn)])) if index else Pose()
        zoom = 1 + 0.005 * error_deg * float(rng.choice([-1, 1]))
        lens = replace(camera.lens, fx=zoom * camera.lens.fx, fy=zoom * camera.lens.fy)
        cameras.append(replace(camera, lens=lens, T_cam0_cam=camera.T_cam0_cam @ error))
    return Rig(tuple(cameras))
