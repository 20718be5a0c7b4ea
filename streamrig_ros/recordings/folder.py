"""A recording as a folder: `camN/<stamp in ns>.png`, `camchain.yaml` and, if there is truth, `groundtruth.tum`."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory, read_tum
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.sensors.assembler import Assembler, Feed
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.sensors.encodings import decode_compressed
from streamrig_ros.sensors.kalibr import Camchain, read_camchain
from streamrig_ros.sensors.robot import Robot
from streamrig_ros.sensors.synchroniser import Instant, Synchroniser

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp")


class Folder:
    """`cameras` picks camera numbers, in the order that the rig is to have; by default all are used."""

    def __init__(self, path: Path, config: Config | None = None, cameras: Sequence[int] | None = None) -> None:
        config = config or Config()
        present = _camera_numbers(path)
        files = read_calibration(config)
        if not files.camchain and not (path / "camchain.yaml").exists():
            raise InputError(f"{path}: has no camchain.yaml. Add Kalibr's file, or give it with --calibration.")
        self._whole = files.camchain or read_camchain(path / "camchain.yaml")
        self.path, self.urdf = path, files.urdf
        self.names = _chosen(path, present, self._whole, cameras)
        by_name = {camera.name: camera for camera in self._whole.rig.cameras}
        self.rig = Rig.of([by_name[name] for name in self.names])
        self._T_whole_cam0 = by_name[self.names[0]].T_cam0_cam
        self.instants = _instants([_images(path / name) for name in self.names], config.sync_tolerance_ms)
        self.robot = Robot(files.urdf)
        feeds = [Feed(name, frame_id=name) for name in self.names]
        camchain = Camchain(self._whole.path, self.rig, ("",) * len(feeds))
        self._assembler = Assembler(feeds, camchain, self.robot.tree, config.base_frame, config)

    def __len__(self) -> int:
        return len(self.instants)

    def frames(self) -> Iterator[RigFrame]:
        for instant in self.instants:
            members = tuple(member and (member[0], _read_image(member[1])) for member in instant.members)
            yield self._assembler.assemble(Instant(members))

    def truth(self) -> Trajectory | None:
        """The true poses of the first chosen camera."""
        if not (self.path / "groundtruth.tum").exists():
            return None
        truth = read_tum(self.path / "groundtruth.tum")
        return Trajectory(truth.stamps_ns, [pose @ self._T_whole_cam0 for pose in truth.poses])


def _camera_numbers(path: Path) -> list[int]:
    if not path.is_dir():
        cause = "not a folder" if path.exists() else "no such folder"
        raise InputError(f"{path}: {cause}. Give a recording: a folder with cam0/, cam1/ and camchain.yaml.")
    numbers = sorted(int(f.name[3:]) for f in path.iterdir() if re.fullmatch(r"cam\d+", f.name) and f.is_dir())
    if not numbers:
        raise InputError(f"{path}: has no cam0/. A recording has a folder of images for each camera: cam0/, cam1/, ...")
    return numbers


def _chosen(path: Path, present: list[int], camchain: Camchain, cameras: Sequence[int] | None) -> list[str]:
    calibrated = [int(camera.name[3:]) for camera in camchain.rig.cameras]
    if cameras is None and present != calibrated:
        raise InputError(
            f"{path} has images of cameras {present}, but {camchain.path} calibrates {calibrated}. "
            "Use this rig's calibration, or choose cameras with --cameras."
        )
    usable = [number for number in present if number in calibrated]
    if cameras is not None and (not set(cameras) <= set(usable) or len(set(cameras)) < max(1, len(cameras))):
        raise InputError(f"--cameras {list(cameras)}: {path} has calibrated cameras {usable}. Name each at most once.")
    return [f"cam{number}" for number in cameras or usable]


def _images(folder: Path) -> dict[int, Path]:
    images: dict[int, Path] = {}
    for file in folder.iterdir():
        if file.name.startswith(".") or file.suffix.lower() not in _IMAGE_SUFFIXES:
            continue
        if not re.fullmatch(r"[0-9]{1,19}", file.stem):
            raise InputError(f"{file}: an image's name must be its stamp in whole nanoseconds. Rename or remove it.")
        if (other := images.setdefault(int(file.stem), file)) != file:
            raise InputError(f"{file} and {other.name} have the same stamp. Remove one.")
    if not images:
        raise InputError(f"{folder}: holds no images. Add them, or leave the camera out with --cameras.")
    if len(images) > 1 and max(images) - min(images) < 500_000 * (len(images) - 1):
        raise InputError(
            f"{folder}: the names are under 0.5 ms apart, so not stamps in nanoseconds. Rename the images."
        )
    return images


def _instants(cameras: list[dict[int, Path]], tolerance_ms: float) -> list[Instant[Path]]:
    synchroniser = Synchroniser[Path](len(cameras), tolerance_ms)
    files = sorted((stamp, camera, file) for camera, images in enumerate(cameras) for stamp, file in images.items())
    emitted = (synchroniser.add(camera, stamp, file, stamp / 1e9) for stamp, camera, file in files)
    return [*itertools.chain.from_iterable(emitted), *synchroniser.flush()]


def _read_image(path: Path) -> Array:
    try:
        return decode_compressed(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Make it readable, or remove it.") from error
