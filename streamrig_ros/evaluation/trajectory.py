"""Stamped poses, and the TUM, KITTI and EuRoC files that hold them."""

from __future__ import annotations

import bisect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.files import read_lines
from streamrig_ros.geometry.pose import Pose

TUM_HEADER = "# t x y z qx qy qz qw\n"
_UNSCALED = "# unscaled: lengths are not in metres\n"


@dataclass(frozen=True)
class Trajectory:
    """A KITTI file has no stamps."""

    stamps_ns: list[int]
    poses: list[Pose]

    @property
    def matrices(self) -> Array:
        """[N, 4, 4]."""
        return np.array([pose.matrix for pose in self.poses]).reshape(-1, 4, 4)

    def of(self, T_own_other: Pose) -> Trajectory:
        """That of another frame on the same body."""
        return Trajectory(self.stamps_ns, [pose @ T_own_other for pose in self.poses])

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
    values = " ".join(f"{value:.9f}" for value in (*pose.t, *pose.quaternion))
    return f"{Decimal(stamp_ns).scaleb(-9):.9f} {values}\n"


def tum_text(trajectory: Trajectory, *, scaled: bool = True) -> str:
    return _UNSCALED * (not scaled) + TUM_HEADER + "".join(map(tum_line, trajectory.stamps_ns, trajectory.poses))


def labelled_unscaled(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100) == _UNSCALED.encode()


def read_trajectory(path: Path) -> Trajectory:
    """A file in any of three formats, which its first row decides. Stamped poses come in the order of their stamps."""
    rows: list[tuple[int | None, Pose]] = []
    parse: Callable[[list[str]], tuple[int | None, Pose]] | None = None
    for number, line in read_lines(path):
        cells = re.split(r"\s*[,;]\s*|\s+", line.replace('"', "").rstrip(",; \t"))
        if not any(cells):
            continue
        if not rows and [cell.lower() for cell in cells[4:]] == ["qx", "qy", "qz", "qw"]:
            parse = _tum_row
            continue
        # Some programs write TUM's columns with nanoseconds, so for eight columns it takes EuRoC's commas too.
        euroc = cells[0].isdigit() and (len(cells) > 12 or (len(cells[0]) > 15 and "," in line))
        parse = parse or (_euroc_row if euroc else _kitti_row if len(cells) == 12 else _tum_row)
        try:
            rows.append(parse(cells))
        except (ValueError, ArithmeticError) as error:
            raise InputError(
                f"{path}, line {number}: expected {_EXPECTED[parse]}, and found {line[:100]!r}. "
                "Correct or remove the line."
            ) from error
    if not rows:
        raise InputError(f"{path}: holds no poses. Give a TUM, KITTI or EuRoC trajectory.")
    rows.sort(key=lambda row: row[0] or 0)
    return Trajectory([stamp for stamp, _ in rows if stamp is not None], [pose for _, pose in rows])


def read_tum(path: Path) -> Trajectory:
    if not (trajectory := read_trajectory(path)).stamps_ns:
        raise InputError(f"{path}: has no stamps. Give lines of `t x y z qx qy qz qw`.")
    return trajectory


def _tum_row(cells: list[str]) -> tuple[int, Pose]:
    stamp, x, y, z, qx, qy, qz, qw = cells
    if not abs(float(stamp)) < 1e10:
        raise ValueError
    # A float has too few digits for a Unix time in nanoseconds.
    return int(Decimal(stamp).scaleb(9)), _pose((x, y, z), (qx, qy, qz, qw))


def _euroc_row(cells: list[str]) -> tuple[int, Pose]:
    stamp_ns, x, y, z, qw, qx, qy, qz, *_ = cells
    return int(stamp_ns), _pose((x, y, z), (qx, qy, qz, qw))


def _kitti_row(cells: list[str]) -> tuple[None, Pose]:
    return None, Pose.from_matrix(np.reshape([float(cell) for cell in cells], (3, 4)))


def _pose(position: tuple[str, ...], xyzw: tuple[str, ...]) -> Pose:
    quaternion = [float(cell) for cell in xyzw]
    if not abs(math.hypot(*quaternion) - 1) < 0.05:
        raise ValueError
    return Pose.from_quaternion(quaternion, [float(cell) for cell in position])


_EXPECTED: dict[Callable[[list[str]], tuple[int | None, Pose]], str] = {
    _tum_row: "`t x y z qx qy qz qw`: 8 finite numbers, with t in seconds and a unit quaternion",
    _euroc_row: "EuRoC's `ns,x,y,z,qw,qx,qy,qz,...`, with a unit quaternion",
    _kitti_row: "KITTI's 12 numbers: the top three rows of a rigid transform",
}
