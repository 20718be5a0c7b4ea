"""The time for a rig and the memory through Python, the command line and the node."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from streamrig_ros.benchmark.figures import Figure, latencies
from streamrig_ros.benchmark.inputs import Inputs, read_clip
from streamrig_ros.benchmark.processes import peak_mib, run_command
from streamrig_ros.benchmark.samples import folders
from streamrig_ros.benchmark.trial import run_trial
from streamrig_ros.config import Config
from streamrig_ros.recordings.folder import Folder

_log = logging.getLogger(__name__)


def measure(inputs: Inputs) -> Iterator[Figure]:
    config = inputs.config
    for name, folder, _ in folders(inputs):
        label = f"{config.chosen_estimator}, {name}"
        python_ms = run_trial(read_clip(Folder(folder)), config).each_ms
        yield from latencies(f"{label}, Python", python_ms)
        command = run_command(folder, config)
        ways = {"command line": (command.each_ms, command.peak_mib)}
        if find_spec("rclpy"):
            ways["node"] = _through_node(folder, config)
        else:
            _log.warning("The node is left out, since there is no ROS here.")
        for way, (each_ms, memory_mib) in ways.items():
            yield from latencies(f"{label}, {way}", each_ms, "Python", python_ms)
            yield Figure(f"{label}, {way}", "memory, MiB", memory_mib)


def _through_node(folder: Path, config: Config) -> tuple[list[float], float]:
    """Each rig's time from when it was complete until its pose was sent, in lockstep; and the node's memory."""
    from streamrig_ros.ros.demo import through_node

    each_ms: dict[int, float] = {}
    memory_mib = [0.0]

    def on_status(status: Any, pid: int) -> None:
        if status.rigs:
            each_ms[status.rigs] = status.latency_ms
            memory_mib[0] = peak_mib(Path(f"/proc/{pid}/status").read_text())

    through_node(Folder(folder), config, on_status)
    return list(each_ms.values()), memory_mib[0]
