"""The arguments that several commands take."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from streamrig_ros.config import Config, read_settings
from streamrig_ros.errors import InputError


def add_recording(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a folder with cam0/, cam1/, ... and camchain.yaml")
    parser.add_argument(
        "--calibration", action="append", metavar="FILE", help="a Kalibr camchain or a URDF; repeatable"
    )
    parser.add_argument("--cameras", type=_numbers, metavar="0,1", help="the cameras to use (default: all)")
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings in YAML; a ROS parameter file will do")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting; repeatable")


def config_from(args: argparse.Namespace) -> Config:
    """`--set` beats the named options, which beat `--config`."""
    values: dict[str, Any] = read_settings(args.config) if args.config else {}
    for name in ("calibration", "estimator", "model", "frontend"):
        if value := getattr(args, name, None):
            values[name] = value
    for assignment in args.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: has no value. Write --set key=value.")
        values[name.removesuffix(":").strip()] = value  # ROS users type `:=`.
    return Config.from_mapping(values)


def _numbers(text: str) -> list[int]:
    try:
        return [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a list of camera numbers, such as 0,1") from None
