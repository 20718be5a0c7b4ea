"""What the pipeline asks of an estimator."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame


@dataclass(frozen=True, eq=False)
class Motion:
    """How cam0's optical frame moved between two stamps.

    The new pose is `old @ correction @ T_start_end`: `correction` revises the pose at `start_ns`, and never enters
    the twist. `covariance` [6, 6] is that of x in `T_start_end @ exp(x)`. Without `scaled`, the translation is in
    unknown units. A motion whose stamps are equal says that tracking starts here.
    """

    start_ns: int
    end_ns: int
    T_start_end: Pose
    covariance: Array
    scaled: bool = True
    correction: Pose = field(default_factory=Pose)


class Estimator(Protocol):
    """Construction compiles and warms up all that it can, so that the first rig is as quick as any other."""

    problem: str
    """Why the last step gave no trustworthy motion, in words for the user; empty if it did."""

    late_results: int
    """How often slow work missed the rig that it was due at."""

    def step(self, frame: RigFrame) -> list[Motion]:
        """Stamps increase between restarts. Each motion starts where the last ended, or later after a loss."""

    def restart(self) -> None:
        """Forget all earlier rigs."""

    def close(self) -> None:
        """End any thread."""
