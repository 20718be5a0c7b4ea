"""`streamrig simulate`"""

from __future__ import annotations

import argparse
from dataclasses import fields
from pathlib import Path

import numpy as np

from streamrig_ros.simulation import Simulation
from streamrig_ros.simulation.platforms import PRESETS
from streamrig_ros.simulation.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="DIR", help="the recording folder to write")
    parser.add_argument(
        "--rig", default="ring", metavar="R", help=f"{', '.join(PRESETS)}, a Kalibr camchain or a URDF (default: ring)"
    )
    for option in fields(Settings):
        parser.add_argument(
            "--" + option.name.replace("_", "-"),
            type=type(option.default),
            default=option.default,
            metavar="N" if isinstance(option.default, int) else "X",
            help=f"{option.metadata['doc']} (default: {option.default:g})",
        )
    parser.add_argument("--depth", action="store_true", help="also write each pixel's distance")


def main(args: argparse.Namespace) -> None:
    simulation = Simulation(args.rig, **{option.name: getattr(args, option.name) for option in fields(Settings)})
    simulation.write(args.out, depth=args.depth)
    path_m = np.linalg.norm(np.diff(simulation.truth.matrices[:, :3, 3], axis=0), axis=1).sum()
    print(f"Wrote {args.out}: {len(simulation)} simulated rigs of {len(simulation.rig)} cameras, over {path_m:.1f} m")
