"""Stamped poses, and the TUM files that hold them."""

from __future__ import annotations

import bisect
import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.pose import Pose

TUM_HEADER = "# t x y z qx qy qz qw\n"


@dataclass(frozen=True)
class Trajectory:
    stamps_ns: list[int]
    poses: list[Pose]

    @property
    def matrices(self) -> Array:
        """[N, 4, 4]."""
        return np.array([pose.matrix for pose in self.poses]).reshape(-1, 4, 4)

    def at(self, stamp_ns: int, max_gap_ns: int) -> Pose | None:
        """The pose at a stamp, or None outside the trajectory and in a longer gap. Stamps must increase."""
        after = bisect.bisect_left(self.stamps_ns, stamp_ns)
        around = range(max(after - 1, 0), min(after + 1, len(self.poses)))
        nearest = min(around, key=lambda i: abs(self.stamps_ns[i] - stamp_ns))
        if abs(self.stamps_ns[nearest] - stamp_ns) <= 500_000:  # Files round their stamps, some to milliseconds.
            return self.poses[nearest]
        start, end = self.stamps_ns[around[0]], self.stamps_ns[around[-1]]
        if not 0 < end - start <= max_gap_ns:
            return None
        return self.poses[after - 1].interpolate(self.poses[after], (stamp_ns - start) / (end - start))


def tum_line(stamp_ns: int, pose: Pose) -> str:
    values = " ".join(f"{value:.9f}" for value in (*pose.t, *pose.quaternion))
    return f"{Decimal(stamp_ns).scaleb(-9):.9f} {values}\n"


def read_tum(path: Path) -> Trajectory:
    """Lines of `t x y z qx qy qz qw`, with t in seconds, returned in the order of their stamps."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Give a TUM file, saved as UTF-8.") from error
    rows: list[tuple[int, Pose]] = []
    for number, line in enumerate(lines, 1):
        cells = re.findall(r"[^\s,;]+", line.partition("#")[0])
        if not cells or (not rows and [cell.lower() for cell in cells[4:]] == ["qx", "qy", "qz", "qw"]):
            continue
        try:
            rows.append(_row(cells))
        except (ValueError, ArithmeticError) as error:
            raise InputError(
                f"{path}, line {number}: expected `t x y z qx qy qz qw`, 8 finite numbers with a unit quaternion, "
                f"and found {line.strip()[:100]!r}. Correct or remove the line."
            ) from error
    if not rows:
        raise InputError(f"{path}: holds no poses. Give a TUM file, with lines of `t x y z qx qy qz qw`.")
    rows.sort(key=lambda row: row[0])
    return Trajectory([stamp for stamp, _ in rows], [pose for _, pose in rows])


def _row(cells: list[str]) -> tuple[int, Pose]:
    values = [float(cell) for cell in cells]
    if len(values) != 8 or not abs(values[0]) < 1e19 or not abs(np.linalg.norm(values[4:]) - 1) < 0.05:
        raise ValueError
    # A float has too few digits for a Unix time in nanoseconds.
    return int(Decimal(cells[0]).scaleb(9)), Pose.from_quaternion(values[4:], values[1:4])
