"""`streamrig eval`"""

from __future__ import annotations

import argparse
import json
import logging
from collections.abc import Mapping
from pathlib import Path

from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.maps import REACH_M, WITHIN_M, evaluate_map, placed
from streamrig_ros.evaluation.metrics import AUC_DEG, evaluate, paired
from streamrig_ros.evaluation.trajectory import labelled_unscaled
from streamrig_ros.mapping.ply import read_ply
from streamrig_ros.recordings.inputs import layout_of, open_recording, read_poses_of
from streamrig_ros.recordings.true_depth import true_map
from streamrig_ros.report.run import MAP

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("truth", metavar="TRUTH", help="a TUM, KITTI or EuRoC file, BAG:TOPIC, a recording, or a PLY")
    parser.add_argument(
        "estimate", metavar="ESTIMATE", help="likewise, or a run's folder, with poses of the same frame"
    )
    parser.add_argument("--fit-scale", action="store_true", help="also fit the estimate's scale")
    parser.add_argument("--map", type=Path, metavar="PLY", help="the true surfaces in TRUTH's world, for a run's map")
    parser.add_argument("--within", type=float, default=WITHIN_M, metavar="M", help="the threshold of a map's F1")
    parser.add_argument("--reach", type=float, default=REACH_M, metavar="M", help="score a map this near to the path")
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(args: argparse.Namespace) -> None:
    if not (0 < args.within < 1e6 and args.reach > 0):
        raise InputError("--within and --reach are lengths in metres. Give numbers above 0.")
    clouds = [Path(name) for name in (args.truth, args.estimate) if name.lower().endswith(".ply")]
    if clouds and (len(clouds) == 1 or args.fit_scale or args.map):
        raise InputError(
            f"{clouds[0]}: a PLY file is only compared with another, as they stand. To align a run's map first, "
            "give the true trajectory and the run's folder, and the true map with --map."
        )
    figures = evaluate_map(read_ply(clouds[0]), read_ply(clouds[1]), args.within) if clouds else _of_run(args)
    print(json.dumps(figures) if args.json else summary(figures))


def _of_run(args: argparse.Namespace) -> dict[str, float]:
    truth, estimate, run = read_poses_of(args.truth), read_poses_of(args.estimate), Path(args.estimate)
    if not args.fit_scale and labelled_unscaled(run / "trajectory.tum" if run.is_dir() else run):
        _log.warning("%s is unscaled, so its lengths are not metres. Add --fit-scale.", run)
    if args.map and not (run / MAP).is_file():
        raise InputError(f"{run}: holds no {MAP}. Give the folder of a run with --estimator gct.")
    surfaces = read_ply(args.map) if args.map else None
    if surfaces is None and (run / MAP).is_file() and layout_of(Path(args.truth)):
        surfaces = true_map(open_recording(Path(args.truth)), args.within / 2)
    points = None if surfaces is None else read_ply(run / MAP)
    try:
        figures = evaluate(truth, estimate, fit_scale=args.fit_scale)
        if surfaces is not None and points is not None:
            true_poses, poses, _ = paired(truth, estimate)
            points = placed(points, true_poses, poses, figures.get("scale", 1.0))
            figures |= evaluate_map(surfaces, points, args.within, true_poses[:, :3, 3], args.reach)
    except InputError as error:
        raise InputError(f"{args.truth} and {args.estimate}: {error}") from error
    return figures


def summary(figures: Mapping[str, float]) -> str:
    lines = []
    if "ate_m" in figures:
        lines += [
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
    if "f1_percent" in figures:
        lines += [
            f"map        accuracy {figures['accuracy_m']:.4f} m, completeness {figures['completeness_m']:.4f} m",
            f"map F1     {figures['f1_percent']:.1f} % at {figures['within_m']:g} m: "
            f"precision {figures['precision_percent']:.1f} %, recall {figures['recall_percent']:.1f} %",
        ]
    return "\n".join(lines)
