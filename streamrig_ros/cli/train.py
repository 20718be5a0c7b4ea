"""`streamrig train`"""

from __future__ import annotations

import argparse
from importlib import import_module
from pathlib import Path

from streamrig_ros.errors import InputError
from streamrig_ros.files import read_yaml
from streamrig_ros.network.structured import assigned

_NETWORKS = "streamrig", "gct"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", type=Path, metavar="RECIPE", help="a YAML file, such as config/train_own_rig.yaml")
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="recordings to learn from, in place of the recipe's")
    parser.add_argument("-o", "--out", type=Path, required=True, help="the folder for the model; run again to resume")
    parser.add_argument("--labels", metavar="L", help="of each INPUT: groundtruth (default), geometric or a pose topic")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="such as odometry.steps=500")


def main(args: argparse.Namespace) -> None:
    values = assigned(read_yaml(args.recipe), args.set)
    if args.inputs:
        values["walks"] = [{"path": path, "labels": args.labels or "groundtruth"} for path in args.inputs]
        values.pop("validation", None)
    elif args.labels:
        raise InputError("--labels is for the INPUTs, and none is given. Give them, or set each walk's labels.")
    if (network := values.pop("network", "streamrig")) not in _NETWORKS:
        raise InputError(f"{args.recipe}: network cannot be {network!r}. Give {' or '.join(_NETWORKS)}.")
    if network == "streamrig" and "walks" not in values:
        raise InputError(f"{args.recipe}: names no walks. Give the recordings to learn from after it.")
    if written := import_module(f"streamrig_ros.training.{network}").train(values, args.recipe, args.out):
        print(f"Wrote {written}. Use it with --model {written}")
