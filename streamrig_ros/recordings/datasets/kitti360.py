"""A drive of KITTI-360 (Liao, Xie and Geiger, 2022): a folder in `data_2d_raw`."""

from __future__ import annotations

from collections.abc import Container
from functools import cached_property
from pathlib import Path

import numpy as np

from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.files import parsing, read_lines
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.recordings.image_files import ImageFiles
from streamrig_ros.recordings.listing import Listing, numbered_images
from streamrig_ros.sensors.dataset_calibrations import FLIP, read_kitti360
from streamrig_ros.sensors.kalibr import Camchain

_FOLDERS = {"image_00": "data_rect", "image_01": "data_rect", "image_02": "data_rgb", "image_03": "data_rgb"}


class Kitti360(ImageFiles):
    """It keeps the frames that StreamRig's authors keep, and gives all of a rig's images the first one's stamp."""

    kind = "kitti360"
    has_body = True

    def labels(self) -> dict[str, Trajectory]:
        """The authors measure drift against poses.txt, and ATE against cam0_to_world.txt."""
        if not self._cam0_poses:
            return super().labels()
        T_body_cam0 = self._calibration().T_body_cam0
        assert T_body_cam0
        of_cam0 = Trajectory(list(self._kept.values()), [self._cam0_poses[frame] for frame in self._kept])
        return super().labels() | {"groundtruth_cam0_to_world": self._of_base(of_cam0.of(T_body_cam0.inverse()))}

    def _cameras(self) -> dict[int, str]:
        return {number: name for number, name in enumerate(_FOLDERS) if (self.path / name / _FOLDERS[name]).is_dir()}

    def _calibration(self) -> Camchain:
        return read_kitti360(self.path.parents[1] / "calibration")

    def _images(self, name: str) -> Listing:
        files = self._files(name)
        return Listing(self.path / name / _FOLDERS[name], {ns: files[frame] for frame, ns in self._kept.items()})

    def _truth(self) -> Trajectory | None:
        if not self._body_poses:
            return None
        return Trajectory(list(self._kept.values()), [self._body_poses[frame] @ FLIP for frame in self._kept])

    def _files(self, name: str) -> dict[int, str]:
        return numbered_images(self.path / name / _FOLDERS[name], "its frame number")

    @cached_property
    def _kept(self) -> dict[int, int]:
        """The stamp of each frame that has every image, every stamp and, where there is truth, both poses."""
        names = self._cameras().values()
        stamps = [_stamps(self.path / name / "timestamps.txt") for name in names]
        poses = filter(None, (self._body_poses, self._cam0_poses))
        needed: list[Container[int]] = [*stamps, *map(self._files, names), *poses]
        return {frame: stamp_ns for frame, stamp_ns in stamps[0].items() if all(frame in each for each in needed)}

    @cached_property
    def _body_poses(self) -> dict[int, Pose]:
        return self._poses("poses.txt")

    @cached_property
    def _cam0_poses(self) -> dict[int, Pose]:
        return self._poses("cam0_to_world.txt")

    def _poses(self, name: str) -> dict[int, Pose]:
        path, poses = self.path.parents[1] / "data_poses" / self.path.name / name, {}
        for number, line in read_lines(path) if path.exists() else ():
            with parsing(f"{path}, line {number}", "KITTI-360's data_poses.zip"):
                frame, *values = map(float, line.split())
                poses[int(frame)] = Pose.from_matrix(np.reshape(values, (-1, 4)))
        return poses


def _stamps(path: Path) -> dict[int, int]:
    """Line i is frame i, and a frame without a stamp has an empty line."""
    with parsing(path, "KITTI-360's timestamps"):
        return {number - 1: int(np.datetime64(line, "ns").astype(np.int64)) for number, line in read_lines(path)}
