"""Where training's images and labels come from: recordings, and the simulator."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from tqdm import tqdm

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators import create_estimator
from streamrig_ros.evaluation.trajectory import Trajectory, read_tum
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.odometry import Odometry
from streamrig_ros.recordings.bags.files import bag_files
from streamrig_ros.recordings.inputs import open_recording
from streamrig_ros.sensors.kalibr import camchain_text
from streamrig_ros.state import Health
from streamrig_ros.training.recipe import Walks
from streamrig_ros.training.simulated import SimulatedWalk
from streamrig_ros.training.storage import digest, kept

# Labels and results may lie among a recording's files, and are not what its images come from.
_NOT_IMAGES = ".tum", ".safetensors", ".html", ".json", ".md", ".yaml"


class Source(Protocol):
    name: str
    place: str
    """Walks of one place share a world frame. Empty if the labels may drift, or the frame is the walk's own."""
    every: int
    """Only every n-th of a recording's frames is used."""

    @property
    def rig(self) -> Rig: ...

    @property
    def key(self) -> str:
        """Changes whenever the images may have."""

    def __len__(self) -> int: ...

    def frames(self, wanted: Callable[[int], bool]) -> Iterator[RigFrame]:
        """Those with these numbers. The others cost little."""

    def nearness(self, rig: Rig, grid: int) -> Callable[[RigFrame], Array] | None:
        """From a frame to 1 / range [C, grid²] for the patches of the views `rig`, if the source knows its depth."""

    def labels(self, folder: Path) -> Callable[[int], Array | None]:
        """From a rig's stamp to the base's pose [4, 4]. Labels that take long to make are kept in `folder`."""


def sources_of(entries: tuple[Walks, ...], root: Path, rate_hz: float) -> list[Source]:
    sources: list[Source] = []
    for walks in entries:
        if walks.path:
            sources.append(RecordedWalk(walks, root, rate_hz))
        else:
            ranges = (range(first, last + 1) for first, last in (walks.worlds, walks.seeds))
            sources += (SimulatedWalk(walks, root, world, seed) for world, seed in itertools.product(*ranges))
    return sources


class RecordedWalk:
    """With `rate_hz`, it is thinned to about that rate."""

    def __init__(self, walks: Walks, root: Path, rate_hz: float = 0.0) -> None:
        self._walks, self._path = walks, root / Path(walks.path).expanduser()
        self.name, self.place = str(self._path), walks.place
        self._config = config = Config.from_mapping(walks.settings)
        self._labels_file = root / Path(walks.labels).expanduser()
        self._topic = walks.labels.startswith("/") and bool(bag_files(self._path)) and not self._labels_file.is_file()
        self._recording = open_recording(self._path, config, walks.cameras or None, walks.labels * self._topic)
        periods_s = np.diff([instant.stamp_ns for instant in itertools.islice(self._recording.instants(), 20)]) / 1e9
        self.every = max(1, round(1 / (rate_hz * float(np.median(periods_s))))) if rate_hz and len(periods_s) else 1

    @property
    def rig(self) -> Rig:
        return self._recording.rig

    @cached_property
    def key(self) -> str:
        files = sorted(self._path.rglob("*")) if self._path.is_dir() else bag_files(self._path)
        states = [
            (file.name, (state := file.stat()).st_size, state.st_mtime_ns)
            for file in files
            if file.is_file() and file.suffix not in _NOT_IMAGES and ".tfevents." not in file.name
        ]
        read = self._recording.names, self._recording.base_frame, self.every, self._walks.settings
        return digest(states, read, camchain_text(self.rig), self._recording.first.T_base_cam0.matrix.tolist())

    def __len__(self) -> int:
        return -(-len(self._recording) // self.every)

    def frames(self, wanted: Callable[[int], bool]) -> Iterator[RigFrame]:
        instants = enumerate(itertools.islice(self._recording.instants(), 0, None, self.every))
        rig = self.rig
        for frame in filter(None, (self._recording.frame(instant) for index, instant in instants if wanted(index))):
            if frame.rig is not rig and camchain_text(rig := frame.rig) != camchain_text(self.rig):
                raise InputError(
                    f"{self.name}: its calibration changes at {frame.stamp_ns / 1e9:.3f} s, and a model knows one. "
                    "Give the right one as `calibration` in the walk's settings, or cut the recording there."
                )
            yield frame

    def nearness(self, rig: Rig, grid: int) -> None:
        return None

    def labels(self, folder: Path) -> Callable[[int], Array | None]:
        if self._walks.labels == "geometric":
            # A pose between two that were tracked would bridge a loss, so nothing is interpolated.
            tracked = kept(folder / f"geometric-{self.key}.tum", self._tracked)
            return dict(zip(tracked.stamps_ns, tracked.matrices, strict=True)).get
        given = self._given()
        return lambda stamp_ns: pose.matrix if (pose := given.at(stamp_ns)) else None

    def _given(self) -> Trajectory:
        if self._labels_file.is_file():
            return read_tum(self._labels_file)
        own = self._recording.labels()
        if found := own.get("groundtruth" if self._topic else self._walks.labels):
            return found
        choices = ", ".join([*own, "geometric"])
        raise InputError(
            f"{self.name}: has no labels '{self._walks.labels}'. Set labels to {choices}, a pose topic or a TUM file."
        )

    def _tracked(self) -> Trajectory:
        """The poses of our own geometric run, wherever it was tracking and knew the scale."""
        config = replace(self._config, estimator="geometric", model="", allow_unscaled=False)
        frames = tqdm(self._recording.frames(), "labels", len(self._recording), leave=False, unit="rig", disable=None)
        with closing(create_estimator(config, realtime=False)) as estimator:
            states = [s for s in map(Odometry(estimator, config).track, frames) if s and s.health is Health.TRACKING]
        if not states or np.ptp([state.T_odom_base.t for state in states], axis=0).max() < 0.1:
            raise InputError(
                f"{self.name}: the geometric estimator never followed it at a known scale, so it gives no labels. "
                "It needs motion, and two cameras that overlap or a prior_topic."
            )
        return Trajectory([state.stamp_ns for state in states], [state.T_odom_base for state in states])
