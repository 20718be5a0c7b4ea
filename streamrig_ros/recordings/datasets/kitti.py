"""A sequence of the KITTI odometry benchmark (Geiger, Lenz and Urtasun, 2012): a folder in `sequences`."""

from __future__ import annotations

from decimal import Decimal
from functools import cached_property

from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory, read_trajectory
from streamrig_ros.files import parsing, read_lines
from streamrig_ros.recordings.image_files import ImageFiles, read_image
from streamrig_ros.recordings.listing import Listing, numbered_images
from streamrig_ros.sensors.dataset_calibrations import read_kitti
from streamrig_ros.sensors.kalibr import Camchain


class Kitti(ImageFiles):
    kind = "kitti"

    def _cameras(self) -> dict[int, str]:
        return {number: f"image_{number}" for number in range(4) if (self.path / f"image_{number}").is_dir()}

    def _calibration(self) -> Camchain:
        height, width = read_image(next(iter(self._images(min(self._cameras().values()))))[1]).shape[:2]
        return read_kitti(self.path / "calib.txt", (width, height))

    def _images(self, name: str) -> Listing:
        images = numbered_images(self.path / name, "its frame number")
        if max(images) >= len(self._stamps_ns):
            raise InputError(f"{self.path / 'times.txt'}: has no line for {images[max(images)]}. Unpack it again.")
        return Listing(self.path / name, {self._stamps_ns[frame]: file for frame, file in images.items()})

    def _truth(self) -> Trajectory | None:
        if not (path := self.path.parent.parent / "poses" / f"{self.path.name}.txt").exists():
            return None
        if len(poses := read_trajectory(path).poses) != len(self._stamps_ns):
            raise InputError(f"{path}: has {len(poses)} poses for {len(self._stamps_ns)} frames. Unpack it again.")
        return Trajectory(self._stamps_ns, poses)

    @cached_property
    def _stamps_ns(self) -> list[int]:
        with parsing(self.path / "times.txt", "KITTI's times.txt"):
            return [int(Decimal(line).scaleb(9)) for _, line in read_lines(self.path / "times.txt")]
