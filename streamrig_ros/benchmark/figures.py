"""What a benchmark reports, and the table and JSON that show it."""

from __future__ import annotations

import math
import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np

FORMAT = 1
_COLUMNS = ("benchmark", "input", "quantity", "value", "baseline", "ratio", "target", "met")


@dataclass(frozen=True)
class Figure:
    """With `against`, the name of a baseline, `least` and `most` bound the ratio to it, and otherwise the value.

    `baseline` is None if it was not run. Then nothing is said about the target.
    """

    input: str
    quantity: str
    value: float
    least: float | None = None
    most: float | None = None
    against: str = ""
    baseline: float | None = None

    @property
    def ratio(self) -> float | None:
        if self.baseline is None:
            return None
        return self.value / self.baseline if self.baseline else math.inf if self.value else 1.0

    @property
    def met(self) -> bool | None:
        judged = self.ratio if self.against else self.value
        if judged is None or (self.least is None and self.most is None):
            return None
        return bool((self.least is None or judged >= self.least) and (self.most is None or judged <= self.most))

    @property
    def target(self) -> str:
        bounds = [f"{sign} {bound:g}" for sign, bound in ((">=", self.least), ("<=", self.most)) if bound is not None]
        if self.against:
            return f"{', '.join(bounds)} x {self.against}" if bounds else f"(beside {self.against})"
        return ", ".join(bounds)


def latencies(
    name: str, each_ms: Sequence[float], against: str = "", baseline_ms: Sequence[float] = ()
) -> list[Figure]:
    """The median and the 99th percentile, each beside the baseline's if there is one."""
    figures = []
    for label, percent in (("median", 50), ("99th percentile", 99)):
        baseline = float(np.percentile(baseline_ms, percent)) if against else None
        value = float(np.percentile(each_ms, percent))
        figures.append(Figure(name, f"{label}, ms", value, against=against, baseline=baseline))
    return figures


def table(results: Mapping[str, Sequence[Figure]]) -> str:
    """In Markdown, with the columns lined up."""
    rows: list[Sequence[str]] = [_COLUMNS]
    for name, figures in results.items():
        for figure in figures:
            numbers = (
                "" if number is None else f"{number:.3g}" for number in (figure.value, figure.baseline, figure.ratio)
            )
            verdict = {True: "yes", False: "NO", None: ""}[figure.met]
            rows.append((name, figure.input, figure.quantity, *numbers, figure.target, verdict))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def document(results: Mapping[str, Sequence[Figure]]) -> dict[str, Any]:
    """For JSON, which has no NaN or infinity: those become null."""
    figures = [
        {"benchmark": name, **asdict(figure), "ratio": figure.ratio, "met": figure.met}
        for name, own in results.items()
        for figure in own
    ]
    finite = [{k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in f.items()} for f in figures]
    return {"format": FORMAT, "machine": machine(), "figures": finite}


def machine() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    versions = {"python": platform.python_version(), "opencv": cv2.__version__}
    versions |= {package: version(package) for package in ("numpy", "numba")}
    return {"cpu": names[0] if names else platform.machine(), "cores": os.cpu_count(), **versions}
