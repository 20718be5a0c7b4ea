"""Recordings that keep each image in a file: our folders, and the datasets."""

from __future__ import annotations

import os
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from streamrig_ros.arrays import Array
from streamrig_ros.config import BASE_FRAME, Config
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory, read_tum
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.recordings.base import Recording, chosen
from streamrig_ros.sensors.assembler import Assembler
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.sensors.encodings import decode_compressed
from streamrig_ros.sensors.feed import Feed
from streamrig_ros.sensors.kalibr import Camchain
from streamrig_ros.sensors.prior import Prior
from streamrig_ros.sensors.robot import Robot
from streamrig_ros.sensors.synchroniser import Instant, Synchroniser

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp")


class ImageFiles(Recording):
    """`cameras` picks camera numbers, in the order that the rig is to have; by default all are used."""

    has_body: ClassVar[bool] = False
    """Whether the layout's truth is that of a body, which is then the base, and not of its first camera."""
    downloads_in_parts: ClassVar[bool] = True
    """Whether it is usual for calibrated cameras to have no images."""

    def __init__(self, path: Path, config: Config | None = None, cameras: Sequence[int] | None = None) -> None:
        # Layouts look above their folder, which may be a link to another disk.
        config, self.path = config or Config(), Path(os.path.normpath(path.absolute()))
        files, present = read_calibration(config), self._cameras()
        if not present:
            raise InputError(f"{path}: has no camera's folder of images. Check that it is unpacked whole.")
        numbers = chosen(path, {number: number for number in present}, cameras)
        feeds = [Feed(present[number], frame_id=present[number]) for number in numbers]
        self.robot, self.base_frame = Robot(files.urdf), config.base_frame or BASE_FRAME * self.has_body
        own = self._calibration() if self.has_body or not files.has_lenses else None
        chain = files.camchain or own
        self._T_truth_cam0 = Pose()
        if files.infos:
            if len(files.infos) == len(present):
                files = replace(files, infos=dict(list(files.infos.items())[list(present).index(n)] for n in numbers))
            files.describe(feeds)
        else:
            assert chain
            by_number = self._numbered(chain, present, cameras)
            self._T_truth_cam0 = by_number[numbers[0]].T_cam0_cam
            chain = Camchain(chain.path, Rig.of([by_number[number] for number in numbers]), ("",) * len(numbers))
        self.assembler = Assembler(feeds, None if files.infos else chain, self.robot.tree, self.base_frame, config)
        if self.has_body:
            assert own and own.T_body_cam0
            self._T_truth_cam0 = own.T_body_cam0 @ own.rig.cameras[numbers[0]].T_cam0_cam
            self.robot.mount(BASE_FRAME, feeds[0].name, self._T_truth_cam0)
        self._instants = _synchronised([self._images(feed.name) for feed in feeds], config.sync_tolerance_ms)
        if file := self._prior_file():
            poses = read_tum(file).of(self._T_truth_cam0)
            self.prior = Prior.of_cam0(str(file), poses.stamps_ns, poses.poses)
        elif config.prior_topic:
            self._warn(f"{path}: has no prior.tum, so prior_topic has no effect.")

    @abstractmethod
    def _cameras(self) -> dict[int, str]:
        """The number and name of each camera that has images here."""

    @abstractmethod
    def _calibration(self) -> Camchain:
        """Of all the cameras that the layout can have, in the order of their numbers."""

    @abstractmethod
    def _images(self, name: str) -> dict[int, Path]:
        """A camera's files, by stamp."""

    @abstractmethod
    def _truth(self) -> Trajectory | None: ...

    def _prior_file(self) -> Path | None:
        """Other odometry, of the same frame as the truth."""
        return None

    def __len__(self) -> int:
        return len(self._instants)

    def instants(self) -> Iterator[Instant[Path]]:
        return iter(self._instants)

    def decode(self, camera: int, item: Path) -> Array:
        return read_image(item)

    def truth(self) -> Trajectory | None:
        return self._of_base(truth) if (truth := self._truth()) else None

    def _of_base(self, truth: Trajectory) -> Trajectory:
        return truth.of(self._T_truth_cam0 @ self.first.T_base_cam0.inverse())

    def _numbered(self, chain: Camchain, present: dict[int, str], cameras: Sequence[int] | None) -> dict[int, Camera]:
        named = all(camera.name.startswith("cam") for camera in chain.rig.cameras)
        by_number = {int(c.name[3:]) if named else index: c for index, c in enumerate(chain.rig.cameras)}
        unexplained = not (cameras or self.downloads_in_parts) and len(present) < len(by_number)
        if unexplained or not set(cameras or present) <= by_number.keys():
            raise InputError(
                f"{self.path} has images of cameras {list(present)}, but {chain.path} calibrates {list(by_number)}. "
                "Use this rig's calibration, or choose cameras with --cameras."
            )
        return by_number


def read_image(path: Path) -> Array:
    try:
        return decode_compressed(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Make it readable, or remove it.") from error


def numbered_images(folder: Path, meaning: str) -> dict[int, Path]:
    """The images in a folder, by the number that each name is, or starts with before an underscore."""
    images: dict[int, Path] = {}
    for file in folder.iterdir():
        if file.name.startswith(".") or file.suffix.lower() not in IMAGE_SUFFIXES:
            continue
        if not re.fullmatch(r"[0-9]{1,19}", digits := file.stem.partition("_")[0]):
            raise InputError(f"{file}: an image's name must be {meaning}. Rename or remove it.")
        if (other := images.setdefault(int(digits), file)) != file:
            raise InputError(f"{file} and {other.name} have the same number. Remove one.")
    if not images:
        raise InputError(f"{folder}: holds no images. Add them, or leave the camera out with --cameras.")
    return images


def _synchronised(cameras: list[dict[int, Path]], tolerance_ms: float) -> list[Instant[Path]]:
    synchroniser = Synchroniser[Path](len(cameras), tolerance_ms)
    files = sorted((stamp, camera, file) for camera, images in enumerate(cameras) for stamp, file in images.items())
    return list(synchroniser.group((camera, stamp, file) for stamp, camera, file in files))
