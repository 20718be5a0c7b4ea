"""What every recording can do."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.sensors.assembler import Assembler
from streamrig_ros.sensors.prior import Prior
from streamrig_ros.sensors.robot import Robot
from streamrig_ros.sensors.synchroniser import Instant

_log = logging.getLogger(__name__)

T = TypeVar("T")


class Recording(ABC):
    """Poses are those of `base_frame`, or of the first camera's optical frame if that is empty."""

    kind: ClassVar[str]
    truth_in_stream: ClassVar[bool] = False
    """Whether the truth comes with the images, so that asking for it before them costs a pass of its own."""
    path: Path
    base_frame: str
    robot: Robot
    assembler: Assembler
    prior: Prior | None = None
    windows: Sequence[tuple[slice, slice]] | None = None
    """If set, the rows and columns of each camera's image that are needed. The rest may be left black."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of rigs. It is an estimate, where images are missing."""

    @abstractmethod
    def instants(self) -> Iterator[Instant[Any]]:
        """Each rig's images, not yet decoded."""

    @abstractmethod
    def decode(self, camera: int, item: Any) -> Array | None: ...

    @abstractmethod
    def truth(self) -> Trajectory | None: ...

    def labels(self) -> dict[str, Trajectory]:
        """The truth, and any variants of it that a published protocol uses, by name."""
        return {"groundtruth": truth} if (truth := self.truth()) else {}

    def choices(self) -> list[str]:
        """What was decided for the user, in words."""
        return [f"Other odometry: {self.prior.name}."] if self.prior else []

    def frames(self, wanted: Callable[[int], bool] | None = None) -> Iterator[RigFrame]:
        """A whole rig whose stamp is not `wanted` comes with no image, which saves decoding it."""
        blank = replace(self.first, images=(None,) * len(self.rig)) if wanted else None
        for instant in self.instants():
            if wanted and blank and not wanted(instant.stamp_ns) and all(instant.members):
                yield replace(blank, stamp_ns=instant.stamp_ns)
            elif frame := self.frame(instant):
                yield frame

    def frame(self, instant: Instant[Any]) -> RigFrame | None:
        """None if no image of the rig could be read."""
        members = []
        for camera, member in enumerate(instant.members):
            pixels = self.decode(camera, member[1]) if member else None
            members.append((member[0], pixels) if member and pixels is not None else None)
        frame = self._assemble(Instant(tuple(members))) if any(members) else None
        if frame and self.prior:
            frame = self.prior.joined(frame, self.assembler)
        for problem in filter(None, (self.assembler.problem, self.prior and self.prior.problem)):
            self._warn(f"In some rigs, {problem}.")
        return frame

    @cached_property
    def first(self) -> RigFrame:
        if (frame := next(self.frames(), None)) is None:
            raise InputError(f"{self.path}: holds no rig that can be used. Run `streamrig check` on it.")
        return frame

    @property
    def rig(self) -> Rig:
        return self.first.rig

    @property
    def names(self) -> list[str]:
        """Each camera's topic or folder."""
        return [feed.name for feed in self.assembler.feeds]

    @property
    def mount_moves(self) -> bool:
        """Whether a joint lies between the base and the cameras."""
        frames = map(self.assembler.frame_id, range(len(self.names)))
        return bool(self.base_frame) and not any(self.robot.tree.rigid(self.base_frame, frame) for frame in frames)

    def _assemble(self, instant: Instant[Array]) -> RigFrame | None:
        return self.assembler.assemble(instant)

    @cached_property
    def _warned(self) -> set[str]:
        return set()

    def _warn(self, text: str) -> None:
        if text not in self._warned and len(self._warned) < 10:
            self._warned.add(text)
            _log.warning("%s", text)


def chosen(path: Path, available: dict[int, T], cameras: Sequence[int] | None) -> list[T]:
    """What `--cameras` picks, in its order."""
    if cameras is None:
        return list(available.values())
    if not cameras or not set(cameras) <= available.keys() or len(set(cameras)) < len(cameras):
        raise InputError(f"--cameras {list(cameras)}: {path} has cameras {list(available)}. Name each at most once.")
    return [available[number] for number in cameras]
