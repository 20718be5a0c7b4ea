"""How wrong a model's steps are. The network itself gives no confidence."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose

Sigmas = tuple[float, float, float, float, float, float]
"""Along, then about, the axes of the first view: metres and radians."""


def _sigmas(translation: float, rotation: float) -> Sigmas:
    return translation, translation, translation, rotation, rotation, rotation


@dataclass(frozen=True)
class Noise:
    """The white error of one step, as four independent parts, and the relative scale error that many steps share.

    `train` measures them. The defaults are assumed, for the released models: about twice the published drift.
    """

    floor: Sigmas = _sigmas(0.01, math.radians(0.1))
    per_metre: Sigmas = _sigmas(0.05, 0.0)
    per_radian: Sigmas = _sigmas(0.0, 0.05)
    over_contrast: Sigmas = _sigmas(0.0, 0.0)
    scale_sigma: float = 0.0

    def variances(self, step: Pose, contrast: float) -> Array:
        return causes(step, contrast) @ np.square(astuple(self)[:4])


def causes(step: Pose, contrast: float) -> Array:
    """What each of the four parts' variances is multiplied by. `contrast` is that of the views, in grey levels."""
    return np.square([1, step.distance_m, math.radians(step.angle_deg), 1 / max(contrast, 0.1)])
