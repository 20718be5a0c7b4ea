"""Many poses in little memory."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from typing import overload

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose


class Poses(Sequence[Pose]):
    """A pose takes 96 bytes here, and five times that in a list."""

    def __init__(self, poses: Iterable[Pose] = ()) -> None:
        self._values = array("d")  # for each pose, the rows of R and then t
        for pose in poses:
            self.append(pose)

    @staticmethod
    def of(R: Array, t: Array) -> Poses:
        """From rotations [N, 3, 3] and translations [N, 3]."""
        poses = Poses()
        poses._values.frombytes(np.concatenate([R, t[:, None]], axis=1, dtype=float).tobytes())
        return poses

    def append(self, pose: Pose) -> None:
        self._values.extend(pose.R.ravel().tolist() + pose.t.tolist())

    @property
    def matrices(self) -> Array:
        """[N, 4, 4]."""
        rows, matrices = np.frombuffer(self._values).reshape(-1, 4, 3), np.zeros((len(self), 4, 4))
        matrices[:, :3, :3], matrices[:, :3, 3], matrices[:, 3, 3] = rows[:, :3], rows[:, 3], 1
        return matrices

    def __len__(self) -> int:
        return len(self._values) // 12

    @overload
    def __getitem__(self, index: int) -> Pose: ...

    @overload
    def __getitem__(self, index: slice) -> list[Pose]: ...

    def __getitem__(self, index: int | slice) -> Pose | list[Pose]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        start = 12 * range(len(self))[index]
        rows = np.frombuffer(self._values[start : start + 12]).reshape(4, 3)
        return Pose(rows[:3], rows[3])
