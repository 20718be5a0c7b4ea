"""What more cameras cost, on the recordings that have more than two."""

from __future__ import annotations

from collections.abc import Iterator

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs, read_clip
from streamrig_ros.benchmark.trial import median, run_trial
from streamrig_ros.recordings.folder import Folder

_QUANTITIES = (("ate_m", "ATE, m", 1.5), ("ms", "wall time, ms a rig", 2.0), ("cpu_ms", "CPU time, ms a rig", 2.0))


def measure(inputs: Inputs) -> Iterator[Figure]:
    for path in inputs.recordings:
        if len((folder := Folder(path)).rig) > 2:
            clips = read_clip(folder), read_clip(Folder(path, cameras=(0, 1)))
            every, pair = zip(*([run_trial(clip) for clip in clips] for _ in range(inputs.repeats)), strict=True)
            for field, quantity, most in _QUANTITIES:
                value, baseline = median(every, field), median(pair, field)
                yield Figure(path.resolve().name, quantity, value, most=most, against="cameras 0, 1", baseline=baseline)
