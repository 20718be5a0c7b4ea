"""What the pipeline asks of an estimator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig, RigFrame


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


class Estimator(ABC):
    """Construction compiles and warms up all that it can, so that the first rig is as quick as any other."""

    problem = ""
    """Why the last step gave no trustworthy motion, in words for the user; empty if it did."""
    lookahead = 0
    """Offline, it is faster if it can `expect` each rig this many rigs before its step."""

    @property
    def late_results(self) -> int:
        """How often slow work missed the rig that it was due at."""
        return 0

    @property
    def busy(self) -> bool:
        """Whether slow work that is due at the next rig is still running."""
        return False

    @abstractmethod
    def step(self, frame: RigFrame) -> list[Motion]:
        """Stamps increase between restarts. Each motion starts where the last ended, or later after a loss."""

    @abstractmethod
    def restart(self) -> None:
        """Forget all earlier rigs."""

    def finish(self) -> list[Motion]:
        """The motions that are still held back when no more rigs will come."""
        return []

    def scene(self) -> Scene:
        """For display and mapping. Nothing is computed for it until it is asked for."""
        return Scene()

    def close(self) -> None:
        """End any thread."""
        return

    def expect(self, frame: RigFrame) -> None:
        return

    def sampler(self) -> Callable[[int], bool] | None:
        """For a reader: given each stamp in turn, whether that rig's images are needed. None if all are."""
        return None

    def windows(self, rig: Rig) -> list[tuple[slice, slice]] | None:
        """For a reader: the rows and columns that are needed of each camera's image. None if all are."""
        return None
