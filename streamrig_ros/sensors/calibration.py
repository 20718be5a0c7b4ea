"""The calibration files that the settings name."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.sensors.kalibr import Camchain, read_camchain
from streamrig_ros.sensors.urdf import URDF_SUFFIXES


@dataclass(frozen=True)
class CalibrationFiles:
    camchain: Camchain | None
    urdf: Path | None


def read_calibration(config: Config) -> CalibrationFiles:
    paths = [Path(name).expanduser() for name in config.calibration]
    urdfs = [path for path in paths if path.suffix.lower() in URDF_SUFFIXES]
    chains = [path for path in paths if path not in urdfs]
    if config.urdf.startswith("<"):
        raise InputError(
            "urdf holds XML, and takes a file's path. Give that, or publish the XML on /robot_description."
        )
    if config.urdf:
        urdfs.append(Path(config.urdf).expanduser())
    for kind, found in (("URDF", urdfs), ("camchain", chains)):
        if len(set(found)) > 1:
            raise InputError(f"{found[0]} and {found[1]} are both given as the {kind}. Give one, with all cameras.")
    return CalibrationFiles(read_camchain(chains[0]) if chains else None, urdfs[0] if urdfs else None)
