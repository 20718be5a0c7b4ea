"""What the user gives the benchmarks to run on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from streamrig_ros.benchmark.trial import Clip
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators import model_rig
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.recordings.folder import Folder

MODEL_SIZE = 448, 448  # A model's views are square.


@dataclass(frozen=True)
class Inputs:
    """`orbslam3` is a Python that has pyorbslam3. Simulated walk n has seed n, in world n.

    `config` chooses the estimator that is timed. Accuracy is always that of the default settings.
    """

    recordings: Sequence[Path] = ()
    orbslam3: Path | None = None
    repeats: int = 3
    seeds: int = 1
    seconds: float = 60.0
    first_seed: int = 0
    config: Config = field(default_factory=Config)

    @property
    def each_seed(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def model_rig(self) -> Rig | None:
        """The rig that the timed estimator's model was made for, if it names one, at a camera's resolution."""
        rig = model_rig(self.config)
        return rig and Rig(tuple(replace(camera, lens=camera.lens.resized(*MODEL_SIZE)) for camera in rig.cameras))

    def stereo_clips(self) -> Iterator[tuple[str, Clip]]:
        """Each recording's name, and its cameras 0 and 1."""
        for path in self.recordings:
            yield path.resolve().name, read_clip(Folder(path, cameras=(0, 1)))


def read_clip(folder: Folder) -> Clip:
    """The rigs that have truth, decoded into memory."""
    truth = folder.truth()
    known = [(frame, pose) for frame in folder.frames() if truth and (pose := truth.at(frame.stamp_ns))]
    if len(known) < 2:
        raise InputError(f"{folder.path}: has no groundtruth.tum that covers its images. A benchmark needs one.")
    return Clip([frame for frame, _ in known], np.array([pose.matrix for _, pose in known]))
