"""Stamped poses, and the TUM, KITTI and EuRoC files that hold them."""

from __future__ import annotations

import bisect
import re
from array import array
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.columns import Columns, commented_order, named_order
from streamrig_ros.evaluation.poses import Poses
from streamrig_ros.files import read_lines
from streamrig_ros.geometry.pose import Pose

TUM_HEADER = "# t x y z qx qy qz qw\n"
_UNSCALED = "# unscaled: lengths are not in metres\n"


class Trajectory:
    """A KITTI file has no stamps."""

    def __init__(self, stamps_ns: list[int], poses: Iterable[Pose]) -> None:
        self.stamps_ns, self.poses = stamps_ns, poses if isinstance(poses, Poses) else Poses(poses)

    @property
    def matrices(self) -> Array:
        """[N, 4, 4]."""
        return self.poses.matrices

    def of(self, T_own_other: Pose) -> Trajectory:
        """That of another frame on the same body."""
        return Trajectory(self.stamps_ns, (pose @ T_own_other for pose in self.poses))

    def in_order(self) -> Trajectory:
        if (stamps_ns := sorted(self.stamps_ns)) == self.stamps_ns:
            return self
        return Trajectory(stamps_ns, (self.poses[index] for index in np.argsort(self.stamps_ns, kind="stable")))

    def at(self, stamp_ns: int) -> Pose | None:
        """The pose at a stamp, or None outside the trajectory and in its gaps. Stamps must increase."""
        after = bisect.bisect_left(self.stamps_ns, stamp_ns)
        around = range(max(after - 1, 0), min(after + 1, len(self.poses)))
        nearest = min(around, key=lambda i: abs(self.stamps_ns[i] - stamp_ns))
        if abs(self.stamps_ns[nearest] - stamp_ns) <= 500_000:  # Files round their stamps, some to milliseconds.
            return self.poses[nearest]
        start, end = self.stamps_ns[around[0]], self.stamps_ns[around[-1]]
        if not 0 < end - start <= self._max_gap_ns:
            return None
        return self.poses[after - 1].interpolate(self.poses[after], (stamp_ns - start) / (end - start))

    @cached_property
    def _max_gap_ns(self) -> int:
        return 3 * int(np.median(np.diff(self.stamps_ns))) if len(self.stamps_ns) > 1 else 0


def tum_line(stamp_ns: int, pose: Pose) -> str:
    values = " ".join(f"{value:.9f}" for value in pose.t.tolist() + pose.quaternion.tolist())
    return f"{Decimal(stamp_ns).scaleb(-9):.9f} {values}\n"


def write_tum(path: Path, trajectory: Trajectory, *, scaled: bool = True) -> None:
    with path.open("w") as file:
        file.write(_UNSCALED * (not scaled) + TUM_HEADER)
        file.writelines(map(tum_line, trajectory.stamps_ns, trajectory.poses))


def labelled_unscaled(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100) == _UNSCALED.encode()


def read_trajectory(path: Path) -> Trajectory:
    """A file in any of three formats, which its header or first row decides. Poses come in the order of the stamps."""
    order, columns, stamps_ns, values = commented_order(path), None, list[int](), array("d")
    for number, line in read_lines(path):
        separator = r"\s*;\s*" if ";" in line.rstrip("; \t") else r"\s*,\s*|\s+"  # so that decimal commas are refused
        if not any(cells := re.split(separator, line.replace('"', "").rstrip(",; \t"))):
            continue
        if not columns and [cell[-1:].lower() for cell in cells[1:4]] == list("xyz") and (named := named_order(line)):
            order = named
            continue
        columns = columns or Columns.of(cells, order, commas="," in line or ";" in line)
        try:
            values.extend(columns.pose(cells))
            stamps_ns += [columns.stamp_ns(cells[0])] if columns.order else []
        except (ValueError, ArithmeticError) as error:
            raise InputError(
                f"{path}, line {number}: expected {columns}, and found {line[:100]!r}. Correct or remove the line."
            ) from error
    if not values:
        raise InputError(f"{path}: holds no poses. Give a TUM, KITTI or EuRoC trajectory.")
    if 2 * len(np.unique(stamps_ns)) < len(stamps_ns):
        raise InputError(f"{path}: most of its stamps repeat, so they were rounded. Save it again with all digits.")
    rows = np.frombuffer(values).reshape(-1, 7)
    return Trajectory(stamps_ns, Poses.of(Rotation.from_quat(rows[:, 3:]).as_matrix(), rows[:, :3])).in_order()


def read_tum(path: Path) -> Trajectory:
    if not (trajectory := read_trajectory(path)).stamps_ns:
        raise InputError(f"{path}: has no stamps. Give lines of `t x y z qx qy qz qw`.")
    return trajectory
