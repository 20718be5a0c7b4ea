"""Recognises what a user gives as INPUT."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory, read_trajectory
from streamrig_ros.recordings.bags.bag import Bag
from streamrig_ros.recordings.bags.files import bag_files
from streamrig_ros.recordings.bags.storage import Storage
from streamrig_ros.recordings.bags.truth import PoseLog, pose_topic
from streamrig_ros.recordings.base import Recording
from streamrig_ros.recordings.datasets.euroc import Euroc
from streamrig_ros.recordings.datasets.kitti import Kitti
from streamrig_ros.recordings.datasets.kitti360 import Kitti360
from streamrig_ros.recordings.datasets.nclt import Nclt
from streamrig_ros.recordings.datasets.tartanground import TartanGround
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.recordings.image_files import ImageFiles
from streamrig_ros.recordings.listing import image_names
from streamrig_ros.recordings.single import VIDEO_SUFFIXES, PlainFolder, Video

# What only each layout has, in the order of asking.
_LAYOUTS: dict[str, type[ImageFiles]] = {
    "lb3": Nclt,
    "image_0[0-3]/data_r*": Kitti360,
    "image_[0-3]": Kitti,
    "image_[lr]cam_*": TartanGround,
    "cam[0-9]/data.csv": Euroc,
    "cam[0-9]*": Folder,
}


def layout_of(path: Path) -> tuple[type[ImageFiles], Path] | None:
    path = path / "mav0" if (path / "mav0").is_dir() else path.parent if path.name == "lb3" else path
    marked = (
        layout for mark, layout in _LAYOUTS.items() if any(f.is_dir() or f.name == "data.csv" for f in path.glob(mark))
    )
    return (layout, path) if path.is_dir() and (layout := next(marked, None)) else None


def is_recording(path: Path) -> bool:
    return bool(bag_files(path) or layout_of(path) or _single(path))


def _single(path: Path) -> type[ImageFiles] | None:
    """A stray picture beside some recordings does not make their folder one."""
    if not path.is_dir():
        return Video if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file() else None
    inner = (folder for folder in path.iterdir() if folder.is_dir() and os.access(folder, os.R_OK | os.X_OK))
    return PlainFolder if image_names(path) and not any(bag_files(f) or layout_of(f) for f in inner) else None


def open_recording(
    path: Path, config: Config | None = None, cameras: Sequence[int] | None = None, truth: str = ""
) -> Recording:
    """A folder of images, a dataset's sequence, a bag or a video. `truth` names a bag's topic."""
    if found := layout_of(path):
        return found[0](found[1], config, cameras)
    if bag_files(path):
        return Bag(path, config or Config(), cameras, truth)
    if single := _single(path):
        return single(path, config, cameras)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    fix = f"Did you mean {first}?" if (first := recording_inside(path)) else "See docs/recordings.md for the layouts."
    raise InputError(f"{path}: not a bag, a video, a sequence of a dataset, or a folder of images. {fix}")


def recording_inside(folder: Path, name: str = "*") -> Path | None:
    inner = (path for depth in range(3) for path in sorted(folder.glob("*/" * depth + name + "/")))
    return next(filter(is_recording, inner), None)


def read_poses_of(name: str) -> Trajectory:
    """A trajectory file, a bag's topic as `BAG:TOPIC`, or the ground truth of a recording."""
    bag, colon, topic = name.rpartition(":")
    path, topic = (Path(bag), topic) if colon and not Path(name).exists() else (Path(name), "")
    if bag_files(path):
        storage = Storage(path)
        poses = PoseLog(storage, storage.messages([pose_topic(storage, topic)])).trajectory
        if not topic:  # As `run` scores it: moved to the base, if the bag has the cameras and frames for that.
            with suppress(InputError):
                poses = open_recording(path).truth() or poses
    elif layout_of(path):
        poses = open_recording(path).truth() or Trajectory([], [])
    else:
        poses = read_trajectory(path / "trajectory.tum" if path.is_dir() else Path(name))
    if not poses.poses:
        raise InputError(f"{name}: holds no poses. Give a trajectory file, or a recording with ground truth.")
    return poses
