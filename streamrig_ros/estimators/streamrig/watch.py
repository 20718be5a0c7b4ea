"""Keeps images from the network that it would turn into a wrong pose. It cannot ignore a camera, or say no."""

from __future__ import annotations

import itertools

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.streamrig.stillness import Glimpse
from streamrig_ros.geometry.rig import RigFrame

# Images that repeat exactly are a stop, as in a simulator without noise, only if the rig could brake that hard.
_BRAKING_M_S2, _CRAWL_M_S = 2.0, 0.1


class Watch:
    def __init__(self, min_contrast: float) -> None:
        self._min_contrast = min_contrast
        self._last: tuple[int, Glimpse] | None = None
        self._before_last: Glimpse | None = None
        self._frozen = np.zeros(0, bool)

    def fault(self, frame: RigFrame, glimpse: Glimpse, speed_m_s: float) -> str:
        """What is wrong with this complete rig, if anything. `speed_m_s` is the last that was measured."""
        self._frozen = self._repeating(frame.stamp_ns, glimpse, speed_m_s)
        self._before_last, self._last = self._last[1] if self._last else None, (frame.stamp_ns, glimpse)
        if glimpse.contrast < self._min_contrast:
            return "the images are blank, or darker than any that the network has learnt from"
        for cameras, cause in ((glimpse.blind, "is covered or saturated"), (self._frozen, "repeats one image")):
            if names := ", ".join(camera.name for camera in itertools.compress(frame.rig.cameras, cameras)):
                return f"the network needs every camera, and {names} {cause}"
        return ""

    def _repeating(self, now_ns: int, glimpse: Glimpse, speed_m_s: float) -> Array:
        """The cameras that show exactly their last image although the rig moves, or that have ever since it did."""
        if self._last is None or self._last[1].grey.shape != glimpse.grey.shape:
            return np.zeros(len(glimpse.grey), bool)
        then_ns, before = self._last
        same = (before.grey == glimpse.grey).all(axis=(1, 2))
        if same.all():
            # The network's speed is noisy, so images that had all but settled overrule it.
            fast = speed_m_s > _CRAWL_M_S + _BRAKING_M_S2 * abs(now_ns - then_ns) / 2e9
            moves = fast and not (self._before_last and self._before_last.matches(before))
        else:
            moves = bool(same.any()) and not before.of_cameras(~same).matches(glimpse.of_cameras(~same))
        return same & (self._frozen | moves)
