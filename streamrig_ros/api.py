"""What other programs may rely on. It needs no ROS. `docs/python.md` shows it in use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from os import PathLike, fspath
from pathlib import Path

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators import create_estimator
from streamrig_ros.evaluation.metrics import evaluate
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig, RigFrame, StampedImage
from streamrig_ros.odometry import Odometry
from streamrig_ros.recordings import inputs
from streamrig_ros.recordings.base import Recording
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.state import Health, State

__all__ = [
    "Camera",
    "Config",
    "Health",
    "InputError",
    "Lens",
    "Odometry",
    "Pose",
    "Recording",
    "Rig",
    "RigFrame",
    "StampedImage",
    "State",
    "Trajectory",
    "evaluate",
    "open_odometry",
    "open_recording",
    "read_rig",
]


@contextmanager
def open_odometry(config: Config | None = None, *, realtime: bool = False) -> Iterator[Odometry]:
    """Loaded and warmed up. With `realtime`, `track` never waits for slow work; without, a run repeats exactly."""
    config = config or Config()
    with closing(create_estimator(config, realtime=realtime)) as estimator:
        yield Odometry(estimator, config)


def open_recording(
    path: str | PathLike[str], config: Config | None = None, cameras: Sequence[int] | None = None
) -> Recording:
    """Anything that `streamrig run` reads."""
    return inputs.open_recording(Path(path).expanduser(), config, cameras)


def read_rig(*paths: str | PathLike[str]) -> Rig:
    """From files that hold both lenses and extrinsics: Kalibr's, or a dataset's."""
    names = tuple(fspath(path) for path in paths)
    if (camchain := read_calibration(Config(calibration=names)).camchain) is None:
        raise InputError(f"{', '.join(names)}: no whole rig is described. Give a Kalibr camchain, or build a Rig.")
    return camchain.rig
