"""`streamrig run`"""

from __future__ import annotations

import argparse
import logging
from pathlib import Path

from tqdm.contrib.logging import logging_redirect_tqdm

from streamrig_ros.cli.eval import summary
from streamrig_ros.cli.options import add_network, add_recording, config_from, recording_from
from streamrig_ros.evaluation.trajectory import read_tum
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.inspection.epipolar import misfits
from streamrig_ros.recordings.bags.files import bag_files
from streamrig_ros.recordings.runner import run_recording
from streamrig_ros.report.run import MAP

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording(parser)
    parser.add_argument("-o", "--out", type=Path, required=True, help="the folder for the trajectory and the report")
    parser.add_argument("--estimator", metavar="E", help="geometric, streamrig, hybrid or gct (default: by the model)")
    add_network(parser)
    parser.add_argument("--truth", default="", metavar="T", help="a trajectory file, or a topic of the bag")


def main(args: argparse.Namespace) -> None:
    config = config_from(args)
    topic = args.truth if bag_files(args.input) and not Path(args.truth).is_file() else ""
    truth = read_tum(Path(args.truth)) if args.truth and not topic else None
    recording = recording_from(args, config, topic)
    if bag_files(args.input) or config.calibration:  # Other inputs come with the calibration that was made for them.
        _audit(recording.first)
    with logging_redirect_tqdm():
        metrics = run_recording(recording, config, args.out, truth)
    rigs = "1 rig" if metrics["rigs"] == 1 else f"{metrics['rigs']} rigs"
    print(f"{rigs}, {metrics['tracked']:.0%} tracked, {metrics['ms_per_rig']:.1f} ms each")
    if "ate_m" in metrics:
        print(summary(metrics))
    if not metrics["scaled"]:
        print("Unscaled: lengths are not in metres. A second camera that overlaps the first gives them, as do wheels.")
    written = ["trajectory.tum", *[MAP] * ("map_points" in metrics)]
    print(f"Wrote {', '.join(str(args.out / name) for name in written)} and {args.out / 'report.html'}")


def _audit(frame: RigFrame) -> None:
    """A calibration that is a degree off still tracks, with the wrong scale."""
    for fault in misfits([frame]):
        _log.warning("In the first rig, %s. `streamrig check` tests more rigs.", fault)
