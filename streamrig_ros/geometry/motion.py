"""A measured step of the rig."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose


@dataclass(frozen=True, eq=False)
class Motion:
    """How cam0's optical frame moved between two stamps.

    The new pose is `old @ correction @ T_start_end`: `correction` revises the pose at `start_ns`, and never enters
    the twist. `covariance` [6, 6] is that of x in `T_start_end @ exp(x)`. Without `scaled`, the translation is in
    unknown units. A motion whose stamps are equal says that tracking starts here.

    An estimator that works in a unit of its own has multiplied all lengths by `metres_per_unit`. That factor's
    relative error, `scale_sigma`, is shared by many motions, and so is not in `covariance`.
    """

    start_ns: int
    end_ns: int
    T_start_end: Pose
    covariance: Array
    scaled: bool = True
    correction: Pose = field(default_factory=Pose)
    metres_per_unit: float = 1.0
    scale_sigma: float = 0.0

    @staticmethod
    def beginning(stamp_ns: int) -> Motion:
        return Motion(stamp_ns, stamp_ns, Pose(), np.zeros((6, 6)))

    @property
    def seconds(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9

    @property
    def net(self) -> Pose:
        """What the pose changes by."""
        return self.correction @ self.T_start_end

    @property
    def is_pose(self) -> bool:
        finite = np.isfinite(self.net.matrix).all() and np.isfinite(self.covariance).all()
        return bool(finite and np.linalg.det(self.net.R) > 0.5)

    @property
    def measures_metres(self) -> bool:
        """Rest counts as scaled, but says nothing of the scale."""
        return self.scaled and self.T_start_end.distance_m > 0

    @property
    def by_scale(self) -> Array:
        """[6]: the derivative of x by the logarithm of the scale."""
        return np.concatenate([self.T_start_end.t @ self.T_start_end.R, np.zeros(3)])

    @property
    def whole_covariance(self) -> Array:
        """With the scale's error."""
        return self.covariance + np.outer(self.by_scale, self.by_scale) * min(self.scale_sigma, 1.0) ** 2
