"""CPU time for a rig and memory of `streamrig run` on a recording ten times as long, as a folder and as a bag."""

from __future__ import annotations

from collections.abc import Iterator

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.benchmark.processes import run_command
from streamrig_ros.benchmark.samples import as_bag, folders, lengthened

_TIMES, _SHORT = 10, "the short run"


def measure(inputs: Inputs) -> Iterator[Figure]:
    for name, folder, scratch in folders(inputs):
        longer = lengthened(folder, _TIMES, scratch / "longer")
        bags = as_bag(folder, scratch / "bag"), as_bag(longer, scratch / "longer_bag")
        for kind, paths in (("folder", (folder, longer)), ("bag", bags)):
            short, long = (run_command(path, inputs.config) for path in paths)
            label = f"{inputs.config.chosen_estimator}, {name}, {kind}"
            yield Figure(label, "CPU time, ms a rig", long.cpu_ms, most=1.1, against=_SHORT, baseline=short.cpu_ms)
            yield Figure(label, "memory, MiB", long.peak_mib, most=1.15, against=_SHORT, baseline=short.peak_mib)
