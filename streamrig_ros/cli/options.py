"""The arguments that several commands take."""

from __future__ import annotations

import argparse
import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamrig_ros.config import BASE_FRAME, Config, read_settings
from streamrig_ros.errors import InputError
from streamrig_ros.recordings.base import Recording
from streamrig_ros.sensors.calibration import read_calibration

if TYPE_CHECKING:  # The libraries for bags load only with a recording, so that `bench gpu` runs without them.
    from streamrig_ros.recordings.broadcast import Broadcast

_log = logging.getLogger(__name__)


def add_recording(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a bag, a dataset's sequence or a folder of images")
    add_settings(parser)


def add_network(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="M", help="nclt, kitti360, demo, lingbot-map, a folder or a weights file")
    parser.add_argument("--frontend", metavar="F", help="a Hugging Face name, a folder or a weights file")


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--calibration", action="append", metavar="FILE", help="Kalibr, camera_info, URDF; repeatable")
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


def recording_from(args: argparse.Namespace, config: Config, truth: str = "") -> Recording:
    """Says what was chosen wherever a bag leaves a choice."""
    from streamrig_ros.recordings.inputs import open_recording

    recording = open_recording(args.input, config, args.cameras, truth)
    for choice in recording.choices():
        _log.info("%s", choice)
    return recording


def broadcast_from(args: argparse.Namespace) -> tuple[Recording, Broadcast]:
    from streamrig_ros.recordings.broadcast import Broadcast

    config = config_from(args)
    if read_calibration(config).urdf:
        config = replace(config, base_frame=config.base_frame or BASE_FRAME)
    recording = recording_from(args, config)
    return recording, Broadcast(recording, config)


def _numbers(text: str) -> list[int]:
    try:
        return [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a list of camera numbers, such as 0,1") from None
