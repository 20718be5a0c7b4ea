"""Runs the pipeline over a recording, and writes the trajectory, the metrics, the map and the report."""

from __future__ import annotations

import json
import logging
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators import create_estimator
from streamrig_ros.evaluation.metrics import evaluate
from streamrig_ros.evaluation.trajectory import Trajectory, write_tum
from streamrig_ros.files import replacing
from streamrig_ros.mapping.cloud import Cloud
from streamrig_ros.mapping.ply import is_our_map, write_ply
from streamrig_ros.odometry import Odometry
from streamrig_ros.recordings.ahead import Ahead
from streamrig_ros.recordings.base import Recording
from streamrig_ros.recordings.ledger import DenseLedger, Ledger
from streamrig_ros.report.journal import Journal
from streamrig_ros.report.page import page
from streamrig_ros.report.run import FORMAT, MAP, Run
from streamrig_ros.state import Health

_log = logging.getLogger(__name__)


def run_recording(recording: Recording, config: Config, out: Path, truth: Trajectory | None = None) -> dict[str, Any]:
    """Returns the metrics. Nothing is replaced until the run is whole; its poses wait in `trajectory.partial.tum`."""
    journal = Journal(recording.rig, len(recording))  # A calibration that does not fit is found before a model loads.
    if dense := config.chosen_estimator == "gct":
        config = replace(config, allow_unscaled=True)  # A file can be labelled, as TF cannot.
    elif recording.rig.cameras[0].lens.guessed:
        raise InputError(
            f"{recording.path}: has no calibration, and the {config.chosen_estimator} estimator needs one. "
            "Give it with --calibration, or use --estimator gct."
        )
    truth = truth or (None if recording.truth_in_stream else recording.truth())
    ledger = (DenseLedger if dense else Ledger)(journal, out / "trajectory.partial.tum", config.allow_unscaled)
    with ledger:
        with closing(create_estimator(config, realtime=False, cameras=len(recording.rig))) as estimator:
            out.mkdir(parents=True, exist_ok=True)
            metrics = _track(recording, Odometry(estimator, config), journal, ledger)
        try:
            if truth := truth or (recording.truth() if recording.truth_in_stream else None):
                metrics |= _scores(truth, journal.trajectory, recording, config, fit_scale=dense and not ledger.scaled)
        except InputError as error:  # The run is worth keeping all the same.
            _log.warning("Not scored: %s", error)
            truth = None
        details = journal.details(truth, metrics.get("scale", 1.0))
        details |= {"input": recording.path.name, "base_frame": recording.base_frame}
        if cloud := ledger.mapper.cloud():
            metrics["map_points"] = len(cloud.points)
            details["map"] = journal.map_picture(cloud, recording.first.T_base_cam0)
        _save(out, Run(out.absolute().name, metrics | {"settings": config.as_mapping()}, details), journal, cloud)
    return metrics


def _track(recording: Recording, odometry: Odometry, journal: Journal, ledger: Ledger) -> dict[str, Any]:
    with Ahead(recording, odometry.estimator) as frames:
        wall_s, start_cpu_s = 0.0, time.process_time()
        for frame in odometry.announced(frames):
            start_s = time.perf_counter()
            state = odometry.track(frame)
            wall_s += (took_s := time.perf_counter() - start_s)
            ledger.add(odometry, frame.stamp_ns, state, 1e3 * took_s)
            journal.see(frame, odometry.estimator.scene)
    start_s = time.perf_counter()
    odometry.finish()
    wall_s += (took_s := time.perf_counter() - start_s)
    ledger.finish(odometry, 1e3 * took_s)
    rigs = len(journal.trajectory.poses)
    return {
        "format": FORMAT,
        "rigs": rigs,
        "tracked": journal.healths[Health.TRACKING] / rigs,
        "breaks": odometry.breaks,
        "ms_per_rig": 1e3 * wall_s / rigs,
        "cpu_ms_per_rig": 1e3 * (time.process_time() - start_cpu_s - frames.cpu_s) / rigs,
        "scaled": ledger.scaled,
    }


def _scores(
    truth: Trajectory, estimate: Trajectory, recording: Recording, config: Config, *, fit_scale: bool
) -> dict[str, float]:
    if (config.verbatim or fit_scale) and not recording.mount_moves:  # The paper scores cam0, whose unit it also is.
        truth, estimate = truth.of(recording.first.T_base_cam0), estimate.of(recording.first.T_base_cam0)
    return evaluate(truth, estimate, fit_scale=fit_scale)


def _save(out: Path, run: Run, journal: Journal, cloud: Cloud | None) -> None:
    texts = {
        "metrics.json": json.dumps(run.metrics, indent=2) + "\n",
        "details.json": json.dumps(run.details) + "\n",
        "report.html": page([run]) + "\n",
    }
    with ExitStack() as stack:
        trajectory = stack.enter_context(replacing(out / "trajectory.tum"))
        write_tum(trajectory, journal.trajectory, scaled=run.metrics["scaled"])
        for name, text in texts.items():
            stack.enter_context(replacing(out / name)).write_text(text, encoding="utf-8", errors="replace")
        if cloud:
            write_ply(stack.enter_context(replacing(out / MAP)), cloud, scaled=run.metrics["scaled"])
    if not cloud and is_our_map(out / MAP):  # An earlier run's would pass for this one's.
        (out / MAP).unlink()
