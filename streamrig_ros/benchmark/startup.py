"""How long a new process takes to print its help, and until it can track, with compiled kernels cached."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.benchmark.processes import STREAMRIG, run_python

_TRACKER = """
from streamrig_ros.config import Config
from streamrig_ros.estimators import create_estimator
from streamrig_ros.odometry import Odometry
Odometry(create_estimator(Config(), realtime=True), Config())
"""


def measure(inputs: Inputs) -> Iterator[Figure]:
    for name, command, most_s in (("streamrig --help", (STREAMRIG, "--help"), 0.3), ("geometric", (_TRACKER,), 2.0)):
        _, *runs = (run_python(*command) for _ in range(1 + inputs.repeats))  # The first may have to compile.
        yield Figure(name, "start-up, s", median(run.wall_s for run in runs), most=most_s)
        yield Figure(name, "memory, MiB", median(run.peak_mib for run in runs))
