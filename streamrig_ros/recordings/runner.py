"""Runs the pipeline over a recording, and writes the trajectory, the metrics and the report."""

from __future__ import annotations

import json
import logging
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TextIO

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators import create_estimator
from streamrig_ros.evaluation.metrics import evaluate
from streamrig_ros.evaluation.trajectory import TUM_HEADER, Trajectory, tum_line
from streamrig_ros.files import replacing
from streamrig_ros.odometry import Odometry
from streamrig_ros.recordings.ahead import Ahead
from streamrig_ros.recordings.base import Recording
from streamrig_ros.report.journal import Journal
from streamrig_ros.report.page import page
from streamrig_ros.report.run import FORMAT, Run

_log = logging.getLogger(__name__)


def run_recording(recording: Recording, config: Config, out: Path, truth: Trajectory | None = None) -> dict[str, Any]:
    """Returns the metrics. Nothing is replaced until the run is whole; its poses wait in `trajectory.partial.tum`."""
    journal = Journal(recording.rig)  # A calibration that does not fit is found here, before a model is loaded.
    truth = truth or (None if recording.truth_in_stream else recording.truth())
    partial = out / "trajectory.partial.tum"
    with closing(create_estimator(config, realtime=False, cameras=len(recording.rig))) as estimator:
        out.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("w", buffering=1) as file:
                metrics = _track(recording, Odometry(estimator, config), journal, file)
        except BaseException:
            if journal.trajectory.poses:
                _log.warning("The run ended early. Its poses so far are in %s.", partial)
            raise
    try:
        if truth := truth or (recording.truth() if recording.truth_in_stream else None):
            metrics |= _scores(truth, journal.trajectory, recording, config)
    except InputError as error:  # The run is worth keeping all the same.
        _log.warning("Not scored: %s", error)
        truth = None
    details = journal.details(truth) | {"input": recording.path.name, "base_frame": recording.base_frame}
    run = Run(out.absolute().name, metrics | {"settings": config.as_mapping()}, details)
    texts = {
        "metrics.json": json.dumps(run.metrics, indent=2),
        "details.json": json.dumps(details),
        "report.html": page([run]),
    }
    with ExitStack() as stack:
        for name, text in texts.items():
            stack.enter_context(replacing(out / name)).write_text(text + "\n", encoding="utf-8", errors="replace")
        partial.replace(out / "trajectory.tum")
    return metrics


def _track(recording: Recording, odometry: Odometry, journal: Journal, file: TextIO) -> dict[str, Any]:
    file.write(TUM_HEADER)
    wall_s, start_cpu_s = 0.0, time.process_time()
    with Ahead(recording) as frames:
        for frame in frames:
            start_s = time.perf_counter()
            state = odometry.track(frame)
            wall_s += (took_s := time.perf_counter() - start_s)
            if state:
                file.write(tum_line(state.stamp_ns, state.T_odom_base))
                journal.add(frame, state, 1e3 * took_s, odometry.estimator.scene)
    rigs = len(journal.trajectory.poses)
    return {
        "format": FORMAT,
        "rigs": rigs,
        "tracked": journal.tracked / rigs,
        "breaks": odometry.breaks,
        "ms_per_rig": 1e3 * wall_s / rigs,
        "cpu_ms_per_rig": 1e3 * (time.process_time() - start_cpu_s - frames.cpu_s) / rigs,
    }


def _scores(truth: Trajectory, estimate: Trajectory, recording: Recording, config: Config) -> dict[str, float]:
    if config.verbatim and not recording.mount_moves:  # The paper scores cam0.
        truth, estimate = truth.of(recording.first.T_base_cam0), estimate.of(recording.first.T_base_cam0)
    return evaluate(truth, estimate)
