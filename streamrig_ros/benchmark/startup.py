"""How long a new process takes until it can track, once the kernels are in numba's cache."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs

_PROGRAM = """
from streamrig_ros.config import Config
from streamrig_ros.estimators import create_estimator
from streamrig_ros.odometry import Odometry
Odometry(create_estimator(Config(), realtime=True), Config())
"""


def measure(inputs: Inputs) -> Iterator[Figure]:
    environment, seconds = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, []
    for _ in range(1 + inputs.repeats):  # The first may have to compile.
        start_s = time.perf_counter()
        subprocess.run([sys.executable, "-c", _PROGRAM], env=environment, check=True)
        seconds.append(time.perf_counter() - start_s)
    yield Figure("geometric", "start-up, s", float(np.median(seconds[1:])), most=2.0)
