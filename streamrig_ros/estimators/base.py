"""What the pipeline asks of an estimator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame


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


@dataclass(frozen=True, eq=False)
class DepthImage:
    """`z` [H, W] is along the optical axis, and NaN where it is not trusted. `colours` is RGB uint8 [H, W, 3]."""

    stamp_ns: int
    camera: int
    lens: Lens
    z: Array
    colours: Array
    T_cam0_cam: Pose


@dataclass(frozen=True, eq=False)
class Scene:
    """What an estimator sees. Places are in cam0 at the end of its last motion, and lengths in that motion's units.

    `tracks` has pixels [N, 2] of the last rig's images, by camera. `depths` are those that the last step gave.
    `metres_per_unit` is what the lengths were multiplied by, or None while they are in an unknown unit.
    """

    tracks: dict[int, Array] = field(default_factory=dict)
    landmarks: Array = field(default_factory=lambda: np.empty((0, 3)))
    depths: Sequence[DepthImage] = ()
    metres_per_unit: float | None = None


class Estimator(Protocol):
    """Construction compiles and warms up all that it can, so that the first rig is as quick as any other."""

    problem: str
    """Why the last step gave no trustworthy motion, in words for the user; empty if it did."""

    @property
    def late_results(self) -> int:
        """How often slow work missed the rig that it was due at."""

    @property
    def busy(self) -> bool:
        """Whether slow work that is due at the next rig is still running."""

    def step(self, frame: RigFrame) -> list[Motion]:
        """Stamps increase between restarts. Each motion starts where the last ended, or later after a loss."""

    def scene(self) -> Scene:
        """For display and mapping. Nothing is computed for it until it is asked for."""

    def restart(self) -> None:
        """Forget all earlier rigs."""

    def close(self) -> None:
        """End any thread."""


@runtime_checkable
class Batching(Protocol):
    """An estimator that is faster offline if it is told of each rig `lookahead` rigs before its step."""

    lookahead: int

    def expect(self, frame: RigFrame) -> None: ...


@runtime_checkable
class Deferring(Protocol):
    """An estimator that holds rigs back until it has enough of them."""

    def finish(self) -> list[Motion]:
        """The motions that are still held when no more rigs will come."""
