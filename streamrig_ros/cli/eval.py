"""`streamrig eval`"""

from __future__ import annotations

import argparse
import json
from collections.abc import Mapping

from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.metrics import AUC_DEG, evaluate
from streamrig_ros.recordings.inputs import read_poses_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("truth", metavar="TRUTH", help="a TUM, KITTI or EuRoC file, BAG:TOPIC, or a recording")
    parser.add_argument(
        "estimate", metavar="ESTIMATE", help="likewise, or a run's folder, with poses of the same frame"
    )
    parser.add_argument("--fit-scale", action="store_true", help="also fit the estimate's scale")
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(args: argparse.Namespace) -> None:
    truth, estimate = read_poses_of(args.truth), read_poses_of(args.estimate)
    try:
        figures = evaluate(truth, estimate, fit_scale=args.fit_scale)
    except InputError as error:
        raise InputError(f"{args.truth} and {args.estimate}: {error}") from error
    print(json.dumps(figures) if args.json else summary(figures))


def summary(figures: Mapping[str, float]) -> str:
    lines = [
        f"ATE        {figures['ate_m']:.4f} m over {figures['poses']} poses and {figures['path_m']:.1f} m",
        f"end error  {figures['end_m']:.4f} m",
        f"RPE        {figures['rpe_m']:.4f} m and {figures['rpe_deg']:.3f} deg from each pose to the next",
        "pose AUC   " + ", ".join(f"{figures[f'auc_{deg}']:.1f} % at {deg} deg" for deg in AUC_DEG),
    ]
    if "drift_percent" in figures:
        span = f"over {figures['drift_from_m']} to {figures['drift_to_m']} m"
        lines.append(
            f"drift      {figures['drift_percent']:.2f} % and {figures['drift_deg_per_100m']:.2f} deg/100 m {span}"
        )
    if "scale" in figures:
        lines.append(f"scale      {figures['scale']:.4f}, fitted")
    return "\n".join(lines)
