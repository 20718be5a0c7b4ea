"""Recordings that keep each image in a file: our folders, and the datasets."""

from __future__ import annotations

import heapq
import os
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import ClassVar, cast

from streamrig_ros.arrays import Array
from streamrig_ros.config import BASE_FRAME, Config
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory, read_tum
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.recordings.base import Recording, chosen
from streamrig_ros.recordings.listing import Listing
from streamrig_ros.sensors.assembler import Assembler
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.sensors.encodings import decode_compressed
from streamrig_ros.sensors.feed import Feed
from streamrig_ros.sensors.kalibr import Camchain
from streamrig_ros.sensors.prior import Prior
from streamrig_ros.sensors.robot import Robot
from streamrig_ros.sensors.synchroniser import Instant, Synchroniser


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
            if not (own and own.T_body_cam0):
                raise InputError(f"{path}: its calibration has no T_cam_imu. Use the dataset's own file.")
            self._T_truth_cam0 = own.T_body_cam0 @ own.rig.cameras[numbers[0]].T_cam0_cam
            self.robot.mount(BASE_FRAME, feeds[0].name, self._T_truth_cam0)
        self._listings, self._tolerance_ms = [self._images(feed.name) for feed in feeds], config.sync_tolerance_ms
        if file := self._prior_file():
            poses = read_tum(file).of(self._T_truth_cam0)
            self.prior = Prior.of_cam0(str(file), poses.stamps_ns, cast(list[Pose], poses.poses))
        elif config.prior_topic:
            self._warn(f"{path}: has no prior.tum, so prior_topic has no effect.")

    @abstractmethod
    def _cameras(self) -> dict[int, str]:
        """The number and name of each camera that has images here."""

    @abstractmethod
    def _calibration(self) -> Camchain:
        """Of all the cameras that the layout can have, in the order of their numbers."""

    @abstractmethod
    def _images(self, name: str) -> Listing: ...

    @abstractmethod
    def _truth(self) -> Trajectory | None: ...

    def _prior_file(self) -> Path | None:
        """Other odometry, of the same frame as the truth."""
        return None

    def __len__(self) -> int:
        return max(map(len, self._listings))

    def instants(self) -> Iterator[Instant[Path]]:
        cameras = (zip(listing, repeat(camera)) for camera, listing in enumerate(self._listings))
        files = heapq.merge(*cameras, key=lambda entry: entry[0][0])
        return Synchroniser[Path](len(self._listings), self._tolerance_ms).group((c, *file) for file, c in files)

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
