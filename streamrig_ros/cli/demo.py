"""`streamrig demo`"""

from __future__ import annotations

import argparse
import logging
from pathlib import Path
from typing import Any

from streamrig_ros.cli.report import write_report
from streamrig_ros.config import Config
from streamrig_ros.evaluation.metrics import evaluate
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.recordings.runner import run_recording
from streamrig_ros.ros.demo import through_node
from streamrig_ros.simulation import Simulation

_ESTIMATORS = {"network": "streamrig", "geometry": "geometric", "hybrid": "hybrid"}
_NEXT = """
Next, after `source .venv/bin/activate`:
  streamrig check {walk}
  streamrig simulate --rig humanoid --seconds 20 -o out/humanoid
  streamrig run out/humanoid -o out/result
A bag of your own can take the place of either walk."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--out", type=Path, default=Path("out/demo"), help="the folder (default: out/demo)")
    parser.add_argument("--seconds", type=float, default=40.0, help="the walk's duration (default: 40)")
    parser.add_argument("--seed", type=int, default=1000, help="which walk; none from 1000 on was trained on")


def main(args: argparse.Namespace) -> None:
    simulation, rows = Simulation("ring", seconds=args.seconds, seed=args.seed), {}
    logging.getLogger("streamrig_ros.report").setLevel(logging.ERROR)  # The table says who had no scale.
    print(f"Simulating a walk of {len(simulation.rig)} cameras that do not overlap", flush=True)
    simulation.write(walk := args.out / "simulated_walk")
    for name, estimator in _ESTIMATORS.items():
        print(f"Running it offline: {name}", flush=True)
        rows[name] = run_recording(Folder(walk), Config(estimator=estimator, model="demo"), args.out / name)
    print("Replaying it over DDS into odometry_node, whose log follows", flush=True)
    published = through_node(Folder(walk), Config(model="demo"))
    rows["hybrid, on /odom"] = evaluate(simulation.truth, published) | {
        "tracked": len(published.poses) / len(simulation)
    }
    print(f"\n{rows['hybrid']['path_m']:.0f} m of a simulated walk. The demo model was trained in simulation.\n")
    print(f"{'':18}{'drift':>10}{'ATE':>10}{'tracked':>12}")
    for name, figures in rows.items():
        print(f"{name:18}{_drift(figures):>10}{figures['ate_m']:>8.2f} m{figures['tracked']:>12.0%}")
    print("\nDrift is the error for the distance travelled, and ATE that of the positions after alignment.")
    print("Geometry alone holds its position, untracked, until a turn has shown it the scale.")
    write_report([args.out / name for name in _ESTIMATORS], args.out / "report.html")
    print(_NEXT.format(walk=walk))


def _drift(figures: dict[str, Any]) -> str:
    return f"{figures['drift_percent']:.2f} %" if "drift_percent" in figures else "too short"
