"""`streamrig demo`"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from streamrig_ros.cli.eval import summary
from streamrig_ros.config import Config
from streamrig_ros.evaluation.metrics import evaluate
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.ros.demo import through_node
from streamrig_ros.simulation import Simulation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=20.0, help="the walk's duration (default: 20)")
    parser.add_argument("--seed", type=int, default=0, help="which walk (default: 0)")


def main(args: argparse.Namespace) -> None:
    simulation = Simulation("humanoid", seconds=args.seconds, seed=args.seed)
    with tempfile.TemporaryDirectory() as folder:
        print(f"Simulating {len(simulation)} rigs of a humanoid's {len(simulation.rig)} cameras", flush=True)
        simulation.write(Path(folder) / "walk")
        print("Replaying them over DDS into odometry_node, which compiles its tracker on a first run", flush=True)
        trajectory = through_node(Folder(Path(folder) / "walk"), Config())
    print(f"\n/odom against the truth of this simulated walk:\n{summary(evaluate(simulation.truth, trajectory))}")
