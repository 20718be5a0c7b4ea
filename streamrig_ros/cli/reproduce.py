"""`streamrig reproduce`"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from tqdm.contrib.logging import logging_redirect_tqdm

from streamrig_ros.cli.options import add_network, add_settings, config_from
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.paper import PROTOCOLS, Row, Sequence
from streamrig_ros.evaluation.trajectory import read_tum
from streamrig_ros.recordings.inputs import open_recording, recording_inside
from streamrig_ros.recordings.runner import run_recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", choices=PROTOCOLS)
    parser.add_argument("root", type=Path, metavar="ROOT", help="the folder into which the dataset was unpacked")
    parser.add_argument("-o", "--out", type=Path, required=True, help="the folder for each sequence's run")
    add_network(parser)
    add_settings(parser)


def main(args: argparse.Namespace) -> None:
    from streamrig_ros.network.hub import find_backend  # These load torch, which --help need not.
    from streamrig_ros.network.models import RELEASED

    protocol, config = PROTOCOLS[args.dataset], config_from(args)
    config = replace(config, estimator="streamrig", protocol="paper", model=config.model or args.dataset)
    found = {name: recording_inside(args.root, name) for name in protocol.test_sequences}
    recordings = {name: open_recording(path, config, args.cameras) for name, path in found.items() if path}
    if not recordings:
        raise InputError(f"{args.root}: has no folder {' or '.join(found)}. Unpack the test sequences into it.")
    labels = {name: recording.labels() for name, recording in recordings.items()}
    if unlabelled := [name for name in recordings if not labels[name].keys() >= protocol.labels]:
        raise InputError(f"{found[unlabelled[0]]}: its ground truth is missing. Unpack that into {args.root} too.")
    model, released = find_backend(config.model)[1], RELEASED[args.dataset]
    # A bare file says nothing of itself, and the rigs that are scored must be the paper's with any model.
    block_rigs = config.block_rigs or (model if model.rig else released).block_rigs
    config = replace(config, block_rigs=block_rigs, rig_stride=config.rig_stride or released.rig_stride)
    sequences = []
    for name, recording in recordings.items():
        with logging_redirect_tqdm():
            run_recording(recording, config, args.out / name)
        estimate = read_tum(args.out / name / "trajectory.tum")
        sequences.append(Sequence.of_cam0(estimate, labels[name], recording.first.T_base_cam0))
    print(table({"published": protocol.published} | protocol.score(sequences)))
    if model is not released:
        plain = "" if model.rig else " A bare file gets plain square crops, and not the authors' preprocessing."
        print(f"Ours is of {config.model}, which is not the released {released.file}.{plain}")
    if len(recordings) < len(found):
        print(f"Ours is of {', '.join(recordings)} alone. The published row needs {' and '.join(found)}.")


def table(rows: dict[str, Row]) -> str:
    lines = [f"{'':34}{'t_rel %':>9}{'r_rel deg/100 m':>17}{'ATE m':>9}"]
    for name, row in rows.items():
        drift = f"{row.drift.percent:9.2f}{row.drift.deg_per_100m:17.2f}" if row.drift else f"{'too short':>26}"
        lines.append(f"{name:34}{drift}{row.ate_m:9.1f}")
    return "\n".join(lines)
