"""What the columns of a trajectory file mean."""

from __future__ import annotations

import itertools
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from streamrig_ros.geometry.pose import Pose


@dataclass(frozen=True)
class Columns:
    """`order` is that of the quaternion, which follows a stamp and a position. Without one, a row is KITTI's."""

    order: str
    count: int
    in_ns: bool = False

    @staticmethod
    def of(cells: list[str], order: str, *, commas: bool) -> Columns:
        """`order` is the header's. Any two of EuRoC's marks tell it from TUM in nanoseconds, and from KITTI-360."""
        euroc = cells[0].isdigit() and commas + (len(cells) > 12) + (len(cells[0]) > 17) >= 2
        if euroc:
            return Columns(order or "wxyz", max(len(cells), 8), in_ns=True)
        return Columns("", 12) if len(cells) == 12 and not order else Columns(order or "xyzw", 8)

    def stamp_ns(self, cell: str) -> int:
        stamp = Decimal(cell)  # A float has too few digits for a Unix time in nanoseconds.
        in_ns = self.in_ns or stamp >= 10**17
        if not abs(stamp) < (2**63 if in_ns else 9 * 10**9):
            raise ValueError
        return int(stamp if in_ns else stamp.scaleb(9))

    def pose(self, cells: list[str]) -> list[float]:
        """x y z qx qy qz qw."""
        if len(cells) != self.count:
            raise ValueError
        if not self.order:
            pose = Pose.from_matrix(np.reshape([float(cell) for cell in cells], (3, 4)))
            return [*pose.t, *pose.quaternion]
        position, quaternion = [float(cell) for cell in cells[1:4]], [float(cell) for cell in cells[4:8]]
        if not (math.isfinite(sum(position)) and abs(math.hypot(*quaternion) - 1) < 0.05):
            raise ValueError
        return position + [quaternion[self.order.index(axis)] for axis in "xyzw"]

    def __str__(self) -> str:
        if not self.order:
            return "KITTI's 12 numbers: the top three rows of a rigid transform"
        names = " ".join(["t x y z", *(f"q{axis}" for axis in self.order), *["..."] * (self.count > 8)])
        return f"`{names}`: {self.count} finite numbers, with t in seconds or nanoseconds and a unit quaternion"


def commented_order(path: Path) -> str:
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:  # `read_lines` says why not.
        comments = itertools.takewhile(lambda line: line.lstrip('" \t')[:1] in "#\n", file if path.is_file() else ())
        return next(filter(None, map(named_order, comments)), "")
    return ""


def named_order(header: str) -> str:
    """Of the quaternion's columns, if it names them as `qx`, `q_RS_x` or `orientation.x`."""
    axes = "".join(re.findall(r"(?<![a-z])(?:q|orientation)[\w.]*?([wxyz])(?![a-z])", header.lower()))
    return axes if sorted(axes) == list("wxyz") else ""
