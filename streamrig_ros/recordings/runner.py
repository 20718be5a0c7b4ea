"""Runs the pipeline over a recording, and writes `trajectory.tum` and `metrics.json`."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators import create_estimator
from streamrig_ros.evaluation.metrics import evaluate
from streamrig_ros.evaluation.trajectory import TUM_HEADER, Trajectory, tum_line
from streamrig_ros.files import replacing
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.odometry import Odometry
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.state import Health

FORMAT = 1

_log = logging.getLogger(__name__)


@dataclass
class _Tally:
    cam0: Trajectory = field(default_factory=lambda: Trajectory([], []))
    tracked: int = 0
    wall_s: float = 0.0
    reading_cpu_s: float = 0.0
    problems: set[str] = field(default_factory=set)


def run_recording(recording: Folder, config: Config, out: Path) -> dict[str, Any]:
    """Returns the metrics. Nothing is replaced until the run is whole; its poses wait in `trajectory.partial.tum`."""
    truth = recording.truth()
    next(recording.frames())  # A calibration that does not fit is found before a model is loaded.
    partial, tally = out / "trajectory.partial.tum", _Tally()
    with closing(create_estimator(config, realtime=False, cameras=len(recording.rig))) as estimator:
        out.mkdir(parents=True, exist_ok=True)
        odometry = Odometry(estimator, config)
        start_cpu_s = time.process_time()
        try:
            with partial.open("w", buffering=1) as file:
                file.write(TUM_HEADER)
                file.writelines(_track(recording, odometry, tally))
        except BaseException:
            if not tally.cam0.poses:
                partial.unlink(missing_ok=True)
            raise
        cpu_s = time.process_time() - start_cpu_s - tally.reading_cpu_s
    rigs = len(tally.cam0.poses)
    metrics: dict[str, Any] = {
        "format": FORMAT,
        "rigs": rigs,
        "tracked": tally.tracked / rigs,
        "breaks": odometry.breaks,
        "ms_per_rig": 1e3 * tally.wall_s / rigs,
        "cpu_ms_per_rig": 1e3 * cpu_s / rigs,
    }
    try:
        metrics |= evaluate(truth, tally.cam0) if truth else {}
    except InputError as error:
        _log.warning("Not scored: %s", error)
    with replacing(out / "metrics.json") as temporary:
        temporary.write_text(json.dumps(metrics | {"settings": asdict(config)}, indent=2) + "\n")
        partial.replace(out / "trajectory.tum")
    return metrics


def _track(recording: Folder, odometry: Odometry, tally: _Tally) -> Iterator[str]:
    for frame in tqdm(_metered(recording.frames(), tally), total=len(recording), unit="rig", leave=False, disable=None):
        start_s = time.perf_counter()
        state = odometry.track(frame)
        tally.wall_s += time.perf_counter() - start_s
        if state is None:
            continue
        tally.tracked += state.health is Health.TRACKING
        if state.problem and state.problem not in tally.problems and len(tally.problems) < 10:
            _log.warning("Rig %d: %s.", len(tally.cam0.poses), state.problem)
            tally.problems.add(state.problem)
        tally.cam0.stamps_ns.append(state.stamp_ns)
        tally.cam0.poses.append(state.T_odom_base @ frame.T_base_cam0)
        yield tum_line(state.stamp_ns, state.T_odom_base)


def _metered(frames: Iterator[RigFrame], tally: _Tally) -> Iterator[RigFrame]:
    start_s = time.thread_time()
    for frame in frames:
        tally.reading_cpu_s += time.thread_time() - start_s
        yield frame
        start_s = time.thread_time()
