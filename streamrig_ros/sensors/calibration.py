"""The calibration files that the settings name, each known by its content or by its dataset's name for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.files import parsing, read_yaml
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.sensors.camera_info import CameraInfo
from streamrig_ros.sensors.dataset_calibrations import read_euroc, read_kitti, read_kitti360, read_mei, read_nclt
from streamrig_ros.sensors.feed import Feed
from streamrig_ros.sensors.kalibr import Camchain, join_camchains, read_camchain
from streamrig_ros.sensors.urdf import URDF_SUFFIXES

_FORMATS = "a Kalibr camchain, camera_info YAML, a URDF, or the calibration of NCLT, KITTI, KITTI-360 or EuRoC"


@dataclass(frozen=True)
class CalibrationFiles:
    """A whole rig, or one camera_info for each camera, or neither; and perhaps a URDF."""

    camchain: Camchain | None
    infos: dict[Path, CameraInfo]
    urdf: Path | None

    @property
    def has_lenses(self) -> bool:
        return bool(self.camchain or self.infos)

    def describe(self, feeds: Sequence[Feed]) -> None:
        """Gives the feeds their camera_info files, in order, in place of their topics."""
        if self.infos and len(self.infos) != len(feeds):
            raise InputError(f"there are {len(self.infos)} camera_info files for {len(feeds)} cameras. Give one each.")
        for feed, (path, info) in zip(feeds, self.infos.items(), strict=False):
            feed.info_name, feed.info = str(path), info


def read_calibration(config: Config) -> CalibrationFiles:
    if config.urdf.startswith("<"):
        raise InputError(
            "urdf holds XML, and takes a file's path. Give that, or publish the XML on /robot_description."
        )
    paths = list(dict.fromkeys(file for name in config.calibration for file in _files(Path(name).expanduser())))
    urdfs = [path for path in paths if path.suffix.lower() in URDF_SUFFIXES]
    parts = {path: _read(path) for path in paths if path not in urdfs}
    if config.urdf:
        urdfs.append(Path(config.urdf).expanduser())
    if len(set(urdfs)) > 1:
        raise InputError(f"{urdfs[0]} and {urdfs[1]} are both given as the URDF. Give one, with all the cameras.")
    chains = [part for part in parts.values() if isinstance(part, Camchain)]
    infos = {path: part for path, part in parts.items() if isinstance(part, CameraInfo)}
    if chains and infos:
        raise InputError(f"{chains[0].path} and {next(iter(infos))} both describe lenses. Give one kind of file.")
    return CalibrationFiles(join_camchains(chains) if chains else None, infos, urdfs[0] if urdfs else None)


def _files(path: Path) -> list[Path]:
    """A dataset spreads one calibration over a folder, and any of its files stands for it."""
    if path.name in ("perspective.txt", "calib_cam_to_pose.txt") or path.name.startswith(("K_cam", "x_lb3_c")):
        return [path.parent]
    if not path.is_dir() or (path / "perspective.txt").exists() or (path / "K_cam1.csv").exists():
        return [path]
    if not (files := sorted(path.glob("calib_cam_to_cam.txt")) or sorted(path.glob("*.y*ml"))):
        raise InputError(f"{path}: holds no calibration. Give {_FORMATS}.")
    return files


def _read(path: Path) -> Camchain | CameraInfo:
    if path.is_dir():
        return read_nclt(path) if any(path.glob("K_cam*.csv")) else read_kitti360(path)
    if path.match("calib_*velo*.txt"):
        raise InputError(f"{path}: places a lidar, and describes no camera. Give its folder.")
    if path.name in ("calib.txt", "calib_cam_to_cam.txt"):
        return read_kitti(path)
    document = read_yaml(path)
    if "camera_matrix" in document:
        with parsing(path, "a camera_info file that camera_calibration wrote"):
            return CameraInfo.from_yaml(document)
    if "T_BS" in document:
        return read_euroc(path)
    if "mirror_parameters" in document:
        return Camchain(path, Rig((Camera("cam0", read_mei(path)),)), ("",))
    if any(str(key).startswith("cam") for key in document):
        return read_camchain(path)
    raise InputError(f"{path}: is in no format that is known here. Give {_FORMATS}.")
