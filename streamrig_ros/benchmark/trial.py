"""One run of the pipeline over rigs whose true poses are known."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.estimators import create_estimator
from streamrig_ros.estimators.base import Estimator
from streamrig_ros.evaluation.metrics import SHORT_LENGTHS_M, Drift, ate, drift, path_lengths, relative_errors
from streamrig_ros.geometry.rig import Rig, RigFrame, StampedImage
from streamrig_ros.odometry import Odometry
from streamrig_ros.state import Health, State


@dataclass(frozen=True, eq=False)
class Clip:
    """Frames, and cam0's true pose at each [N, 4, 4]. Only frames that are already in memory give true times."""

    frames: Iterable[RigFrame]
    truth: Array

    def picked(self, indices: Sequence[int]) -> Clip:
        frames = list(self.frames)
        return Clip([frames[index] for index in indices], self.truth[list(indices)])

    def with_cameras(self, cameras: Sequence[int]) -> Clip:
        """The first of them becomes cam0."""
        frames = list(self.frames)
        rig = Rig.of([frames[0].rig.cameras[camera] for camera in cameras])
        fewer = [replace(frame, rig=rig, images=tuple(frame.images[c] for c in cameras)) for frame in frames]
        return Clip(fewer, self.truth @ frames[0].rig.cameras[cameras[0]].T_cam0_cam.matrix)

    def edited(self, change: Callable[[int, int, Array], Array | None]) -> Clip:
        """With each image's pixels replaced by `change(index, camera, pixels)`, or the image lost if that is None."""

        def changed(index: int, camera: int, image: StampedImage | None) -> StampedImage | None:
            pixels = change(index, camera, image.pixels) if image else None
            return StampedImage(image.stamp_ns, pixels) if image and pixels is not None else None

        frames = [
            replace(frame, images=tuple(changed(index, *entry) for entry in enumerate(frame.images)))
            for index, frame in enumerate(self.frames)
        ]
        return Clip(frames, self.truth)

    def resized(self, width: int, height: int) -> Clip:
        frames = list(self.edited(lambda _, __, pixels: cv2.resize(pixels, (width, height))).frames)
        rig = Rig(tuple(replace(camera, lens=camera.lens.resized(width, height)) for camera in frames[0].rig.cameras))
        return Clip([replace(frame, rig=rig) for frame in frames], self.truth)


@dataclass(frozen=True, eq=False)
class Trial:
    """`poses` [N, 4, 4] are cam0's as first published, NaN where there was none. Times are for one rig."""

    truth: Array
    poses: Array
    tracked: Array
    ms: float
    cpu_ms: float
    states: Sequence[State] = ()
    each_ms: Sequence[float] = ()

    @property
    def ate_m(self) -> float:
        given = np.isfinite(self.poses[:, 0, 0])
        return ate(self.truth[given], self.poses[given])[0] if given.any() else np.inf

    @property
    def coverage(self) -> float:
        return float(self.tracked.mean())

    @property
    def end_percent(self) -> float:
        """The last position's error with the first poses aligned, as a share of the distance travelled."""
        end_m, _ = relative_errors(self.truth, self.poses, np.array([0]), np.array([-1]))
        return 100 * float(end_m[0] / max(path_lengths(self.truth)[-1], 1e-3))

    def drift(self, lengths_m: Sequence[float] = SHORT_LENGTHS_M, first: int = 0) -> Drift:
        """From rig `first` on. NaN if the path is too short."""
        return drift(self.truth[first:], self.poses[first:], lengths_m) or Drift(np.nan, np.nan, 0)


def median(trials: Sequence[Trial], name: str) -> float:
    """Of one of the trials' figures."""
    return float(np.median([getattr(trial, name) for trial in trials]))


def run_trial(clip: Clip, config: Config | None = None, estimator: Estimator | None = None) -> Trial:
    """Rigs follow each other without a pause, so every wait for slow work is in the wall time.

    An `estimator` stands in for the one that `config` names, and is closed at the end.
    """
    config, states, each_ms = config or Config(), [], []
    with closing(estimator or create_estimator(config, realtime=False)) as running:
        odometry, start_cpu_s = Odometry(running, config), time.process_time()
        for frame in clip.frames:
            start_s = time.perf_counter()
            state = odometry.track(frame)
            each_ms.append(1e3 * (time.perf_counter() - start_s))
            assert state is not None, "only the paper's protocol skips rigs"
            states.append(state)
    cpu_s = time.process_time() - start_cpu_s
    poses = np.array([(state.T_odom_base @ state.T_base_cam0).matrix for state in states])
    tracked = np.array([state.health is Health.TRACKING for state in states])
    return Trial(clip.truth, poses, tracked, float(np.mean(each_ms)), 1e3 * cpu_s / len(states), states, each_ms)
