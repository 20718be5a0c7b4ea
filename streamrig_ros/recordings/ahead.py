"""Reads and decodes on a thread of its own, a few rigs ahead of their use."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from tqdm import tqdm

from streamrig_ros.estimators.base import Estimator
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.recordings.base import Recording

_RIGS_AHEAD = 4


class Ahead:
    """A context that iterates over a recording's frames, with a progress bar. `cpu_s` is what reading them took.

    Given an `estimator`, it prepares only the rigs and pixels that this looks at.
    """

    def __init__(self, recording: Recording, estimator: Estimator | None = None) -> None:
        self.cpu_s = 0.0
        recording.windows = estimator.windows(recording.rig) if estimator else None
        self._recording = recording
        self._frames = recording.frames(estimator.sampler() if estimator else None)
        self._reader = ThreadPoolExecutor(1, thread_name_prefix="reading")
        self._bar = tqdm(total=len(recording), unit="rig", leave=False, disable=None)

    def __enter__(self) -> Ahead:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.shutdown(cancel_futures=True)
        self._bar.close()
        self._recording.windows = None

    def __iter__(self) -> Iterator[RigFrame]:
        coming = deque(self._reader.submit(self._read) for _ in range(_RIGS_AHEAD))
        while frame := coming.popleft().result():
            coming.append(self._reader.submit(self._read))
            yield frame
            self._bar.update()

    def _read(self) -> RigFrame | None:
        start_s = time.thread_time()
        frame = next(self._frames, None)
        self.cpu_s += time.thread_time() - start_s
        return frame
