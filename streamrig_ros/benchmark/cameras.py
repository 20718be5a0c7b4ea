"""What all of a recording's cameras give and cost, and cam0 alone, beside the first two."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs, read_clip
from streamrig_ros.benchmark.trial import median, run_trial
from streamrig_ros.config import Config
from streamrig_ros.evaluation.metrics import ate, relative_errors
from streamrig_ros.recordings.folder import Folder

_QUANTITIES = (("ate_m", "ATE, m", 1.5), ("ms", "wall time, ms a rig", 2.0), ("cpu_ms", "CPU time, ms a rig", 2.0))


def measure(inputs: Inputs) -> Iterator[Figure]:
    for path in inputs.recordings:
        name, whole = path.resolve().name, read_clip(folder := Folder(path))
        alone = run_trial(whole.with_cameras([0]), Config(allow_unscaled=True))
        yield Figure(name, "cam0 alone: ATE with a fitted scale, m", ate(alone.truth, alone.poses, fit_scale=True)[0])
        _, turn_deg = relative_errors(alone.truth, alone.poses, np.array([0]), np.array([-1]))
        yield Figure(name, "cam0 alone: error of the last attitude, deg", float(turn_deg[0]))
        if len(folder.rig) > 2:
            clips = whole, whole.with_cameras([0, 1])
            every, pair = zip(*([run_trial(clip) for clip in clips] for _ in range(inputs.repeats)), strict=True)
            for field, quantity, most in _QUANTITIES:
                value, baseline = median(every, field), median(pair, field)
                yield Figure(name, quantity, value, most=most, against="cameras 0, 1", baseline=baseline)
