"""What a run stores for its report."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamrig_ros.errors import InputError
from streamrig_ros.files import read_bytes

FORMAT = 1
MAP = "map.ply"


@dataclass(frozen=True)
class Run:
    """The contents of `metrics.json` and of `details.json`, which `Journal.details` describes."""

    name: str
    metrics: dict[str, Any]
    details: dict[str, Any]


def read_run(folder: Path) -> Run:
    metrics, details = (json.loads(read_bytes(folder / name)) for name in ("metrics.json", "details.json"))
    if metrics["format"] != FORMAT:
        raise InputError(f"{folder}: has format {metrics['format']}, which a later release wrote. Upgrade.")
    return Run(folder.absolute().name, metrics, details)
