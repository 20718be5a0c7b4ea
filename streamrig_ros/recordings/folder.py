"""A recording as a folder: `camN/<stamp in ns>.png`, `camchain.yaml`, perhaps `groundtruth.tum` and `prior.tum`."""

from __future__ import annotations

import re
from pathlib import Path

from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory, read_tum
from streamrig_ros.recordings.image_files import ImageFiles
from streamrig_ros.recordings.listing import Listing, numbered_images
from streamrig_ros.sensors.kalibr import Camchain, read_camchain


def camera_folders(path: Path) -> dict[int, str]:
    names = (folder.name for folder in path.glob("cam*") if re.fullmatch(r"cam\d+", folder.name) and folder.is_dir())
    return dict(sorted((int(name[3:]), name) for name in names))


class Folder(ImageFiles):
    kind = "folder"
    downloads_in_parts = False

    def _cameras(self) -> dict[int, str]:
        return camera_folders(self.path)

    def _calibration(self) -> Camchain:
        if not (self.path / "camchain.yaml").exists():
            raise InputError(f"{self.path}: has no camchain.yaml. Add Kalibr's file, or give it with --calibration.")
        return read_camchain(self.path / "camchain.yaml")

    def _images(self, name: str) -> Listing:
        images = numbered_images(self.path / name, "its stamp in whole nanoseconds")
        if len(images) > 1 and max(images) - min(images) < 500_000 * (len(images) - 1):
            raise InputError(
                f"{self.path / name}: the names are under 0.5 ms apart, so not stamps in nanoseconds. Rename them."
            )
        return Listing(self.path / name, images)

    def _prior_file(self) -> Path | None:
        return self.path / "prior.tum" if (self.path / "prior.tum").exists() else None

    def _truth(self) -> Trajectory | None:
        return read_tum(self.path / "groundtruth.tum") if (self.path / "groundtruth.tum").exists() else None
