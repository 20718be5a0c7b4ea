"""A date of NCLT (Carlevaris-Bianco, Ushani and Eustice, 2016): the folder that holds `lb3`."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.poses import Poses
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.files import parsing
from streamrig_ros.recordings.image_files import ImageFiles, read_image
from streamrig_ros.recordings.listing import Listing, numbered_images
from streamrig_ros.sensors.dataset_calibrations import FLIP, LADYBUG_SIZE, read_nclt
from streamrig_ros.sensors.kalibr import Camchain

_NAMES = [f"Cam{number}" for number in range(1, 6)]  # Cam0 looks up.


class Nclt(ImageFiles):
    """It keeps the frames that StreamRig's authors keep, and undistorts them with the dataset's tables."""

    kind = "nclt"
    has_body = True

    def decode(self, camera: int, item: Path) -> Array:
        image = read_image(item)
        if image.shape[1::-1] != LADYBUG_SIZE:
            raise InputError(f"{item}: is not 1616x1232, as NCLT's images are. Use the dataset's own files.")
        undistorted, window = np.zeros(image.shape, image.dtype), self.windows[camera] if self.windows else np.s_[:, :]
        columns, rows = self._tables[camera]
        cv2.remap(image, columns[window], rows[window], cv2.INTER_LINEAR, dst=undistorted[window])
        return undistorted

    def labels(self) -> dict[str, Trajectory]:
        # StreamRig's authors compose the angles in the reverse of NCLT's order, and trained on those labels.
        authors = self._poses("XYZ")
        return super().labels() | ({"groundtruth_authors": self._of_base(authors)} if authors else {})

    def _cameras(self) -> dict[int, str]:
        return {number: name for number, name in enumerate(_NAMES) if (self.path / "lb3" / name).is_dir()}

    def _calibration(self) -> Camchain:
        return read_nclt(self._need("K_cam1.csv", "cam_params.zip").parent)

    def _images(self, name: str) -> Listing:
        by_ms = {stamp_us // 1000: file for stamp_us, file in self._files(name).items()}
        return Listing(self.path / "lb3" / name, {us * 1000: by_ms[us // 1000] for us in self._kept_us.tolist()})

    def _truth(self) -> Trajectory | None:
        return self._poses("xyz")

    def _files(self, name: str) -> dict[int, str]:
        return numbered_images(self.path / "lb3" / name, "its stamp in microseconds")

    @cached_property
    def _kept_us(self) -> Array:
        """The first camera's stamps that lie within the truth, and for whose millisecond every camera has an image."""
        kept_us, *others = (np.array(sorted(self._files(name))) for name in self._cameras().values())
        for other_us in others:
            kept_us = kept_us[np.isin(kept_us // 1000, other_us // 1000)]
        first_us, last_us = (0, 2**63 // 1000) if self._rows is None else self._rows[[0, -1], 0]
        if not len(kept_us := kept_us[(first_us <= kept_us) & (kept_us <= last_us)]):
            raise InputError(f"{self.path}: no stamp has every image and a true pose. Unpack all of the date's files.")
        return kept_us

    @cached_property
    def _rows(self) -> Array | None:
        """Microseconds, x, y, z, roll, pitch and yaw."""
        if not (path := self._find(f"groundtruth_{self.path.name}.csv")):
            return None
        with parsing(path, "NCLT's ground truth"):
            rows = np.loadtxt(path, delimiter=",", usecols=range(7), ndmin=2)
            rows = rows[np.isfinite(rows).all(axis=1)]
            if len(rows) < 2:
                raise ValueError("it holds fewer than two poses")
            return rows[np.unique(rows[:, 0], return_index=True)[1]]

    def _poses(self, order: str) -> Trajectory | None:
        if (rows := self._rows) is None:
            return None
        stamps_us = self._kept_us.astype(float)
        rotations = Slerp(rows[:, 0], Rotation.from_euler(order, rows[:, 4:]))(stamps_us).as_matrix()
        positions = np.transpose([np.interp(stamps_us, rows[:, 0], rows[:, axis]) for axis in (1, 2, 3)])
        return Trajectory((1000 * self._kept_us).tolist(), Poses.of(FLIP.R @ rotations @ FLIP.R, positions @ FLIP.R))

    @cached_property
    def _tables(self) -> list[Array]:
        """For each camera, the source column and row [2, H, W] of every undistorted pixel."""
        tables = []
        for name in self.names:
            path = self._need(f"U2D_{name}_1616X1232.txt", "U2D_ALL_1616X1232.tar.gz")
            table = np.full((2, *LADYBUG_SIZE[::-1]), -9, np.float32)
            with parsing(path, "NCLT's U2D_ALL_1616X1232.tar.gz"):
                row, column, source_row, source_column = np.loadtxt(path, skiprows=1, ndmin=2).T
                if len(row) != table[0].size:
                    raise ValueError(f"it has {len(row)} of {table[0].size} pixels, and may be cut off")
                table[:, row.astype(int), column.astype(int)] = source_column, source_row
            tables.append(table)
        return tables

    def _find(self, name: str) -> Path | None:
        """The downloads have no fixed places, so look in and beside the date's folder."""
        folders = self.path, *list(self.path.parents)[:2]
        return next(
            (file for folder in folders for depth in range(3) for file in folder.glob("*/" * depth + name)), None
        )

    def _need(self, name: str, archive: str) -> Path:
        if not (path := self._find(name)):
            raise InputError(f"{self.path}: found no {name} near it. Unpack NCLT's {archive} beside the date's folder.")
        return path
