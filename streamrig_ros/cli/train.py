"""`streamrig train`"""

from __future__ import annotations

import argparse
import sys
from importlib import import_module
from pathlib import Path

from streamrig_ros.cli.options import add_settings
from streamrig_ros.config import read_settings
from streamrig_ros.errors import InputError
from streamrig_ros.files import read_yaml
from streamrig_ros.network.structured import assigned

_NETWORKS = "streamrig", "gct"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", type=Path, metavar="RECIPE", help="a YAML file, such as config/train_own_rig.yaml")
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="recordings to learn from, in place of the recipe's")
    parser.add_argument("-o", "--out", type=Path, required=True, help="the folder for the model; run again to resume")
    parser.add_argument("--labels", metavar="L", help="of each INPUT: groundtruth (default), geometric or a pose topic")
    add_settings(parser)
    parser.epilog = "--set changes the recipe, as in odometry.steps=500. The other options say how to read each INPUT."


def main(args: argparse.Namespace) -> None:
    values, settings = assigned(read_yaml(args.recipe), args.set), read_settings(args.config) if args.config else {}
    settings |= {"calibration": args.calibration} if args.calibration else {}
    given = {key: x for key, x in {"labels": args.labels, "cameras": args.cameras, "settings": settings}.items() if x}
    if args.inputs:
        values["walks"] = [{"path": path, **given} for path in args.inputs]
        values.pop("validation", None)
    elif given:
        raise InputError(f"no INPUT is given to take these {next(iter(given))}. Give some, or set each walk's own.")
    if (network := values.pop("network", "streamrig")) not in _NETWORKS:
        raise InputError(f"{args.recipe}: network cannot be {network!r}. Give {' or '.join(_NETWORKS)}.")
    if network == "streamrig" and "walks" not in values:
        raise InputError(f"{args.recipe}: names no walks. Give the recordings to learn from after it.")
    try:
        written = import_module(f"streamrig_ros.training.{network}").train(values, args.recipe, args.out)
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from the last checkpoint.", file=sys.stderr)
        raise
    if written:
        print(f"Wrote {written}. Use it with --model {written}")
