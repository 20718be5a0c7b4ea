"""`streamrig run`"""

from __future__ import annotations

import argparse
from pathlib import Path

from tqdm.contrib.logging import logging_redirect_tqdm

from streamrig_ros.cli.eval import summary
from streamrig_ros.cli.options import add_recording, config_from
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.recordings.runner import run_recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording(parser)
    parser.add_argument("-o", "--out", type=Path, required=True, help="the folder for trajectory.tum and metrics.json")
    parser.add_argument("--estimator", metavar="E", help="geometric or streamrig (default: streamrig, given a model)")
    parser.add_argument("--model", metavar="M", help="nclt, kitti360 or a back-end .pth file")
    parser.add_argument("--frontend", metavar="F", help="a Hugging Face name, a folder or a weights file")


def main(args: argparse.Namespace) -> None:
    config = config_from(args)
    with logging_redirect_tqdm():
        metrics = run_recording(Folder(args.input, config, args.cameras), config, args.out)
    print(f"{metrics['rigs']} rigs, {metrics['tracked']:.0%} tracked, {metrics['ms_per_rig']:.1f} ms each")
    if "ate_m" in metrics:
        print(summary(metrics))
    print(f"Wrote {args.out / 'trajectory.tum'} and {args.out / 'metrics.json'}")
