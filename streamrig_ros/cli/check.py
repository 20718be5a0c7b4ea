"""`streamrig check`"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from streamrig_ros.cli.options import add_settings, config_from
from streamrig_ros.errors import InputError
from streamrig_ros.files import replacing
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.inspection.findings import Findings, inspect_calibration, inspect_recording
from streamrig_ros.recordings.inputs import is_recording, open_recording, recording_inside
from streamrig_ros.report.rig_view import rig_svg, rig_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", type=Path, nargs="+", metavar="FILE|INPUT", help="calibration files, or a recording")
    add_settings(parser)
    parser.add_argument("--model", metavar="M", help="say whether this model fits the rig")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="also draw the rig into this file")


def main(args: argparse.Namespace) -> None:
    config, recordings = config_from(args), list(filter(is_recording, args.paths))
    if len(recordings) > 1:
        raise InputError(f"{recordings[0]} and {recordings[1]} are both recordings. Check one at a time.")
    files = [str(path) for path in args.paths if path not in recordings]
    config = replace(config, calibration=(*files, *config.calibration))
    if recordings:
        findings = inspect_recording(open_recording(recordings[0], config, args.cameras), config)
    else:
        try:
            findings = inspect_calibration(config)
        except InputError as error:
            meant = recording_inside(args.paths[0])
            raise InputError(f"{error} Did you mean {meant}?" if meant else str(error)) from error
    if args.svg and findings.from_above:
        with replacing(args.svg) as temporary:
            temporary.write_text(rig_svg(findings.from_above), encoding="utf-8", errors="replace")
    print(json.dumps(asdict(findings)) if args.json else text(findings))


def text(findings: Findings) -> str:
    return "\n\n".join(filter(None, _paragraphs(findings)))


def _paragraphs(findings: Findings) -> Iterator[str]:
    if findings.rigs is not None:
        truth = {True: ", with ground truth", False: ", without ground truth", None: ""}[findings.ground_truth]
        rigs = "1 rig" if findings.rigs == 1 else f"{findings.rigs} rigs"
        yield f"{findings.kind}: {rigs} over {findings.duration_s:.2f} s{truth}"
    yield "\n".join(findings.notes)
    for index, camera in enumerate(findings.cameras):
        yield "\n   ".join([f"{index}  {camera['name']}", *_camera(findings, index, camera)])
    yield rig_text(findings.from_above) if findings.from_above and len(findings.cameras) > 1 else ""
    yield "\n".join(
        "Cameras {} and {}: ".format(*pair["cameras"])
        + f"epipolar error {pair['error_px']:.2f} px over {pair['matches']} matches"
        for pair in findings.epipolar
    )
    yield "\n".join(f"PROBLEM: {problem}" for problem in findings.problems) or "No problem found."


def _camera(findings: Findings, index: int, camera: dict[str, Any]) -> Iterator[str]:
    if camera["model"]:
        coefficients = " ".join(f"{value:.4g}" for value in (*camera["parameters"], *camera["distortion"]))
        yield "lens     {width}x{height} {model}, f {fx:.1f} {fy:.1f}, c {cx:.1f} {cy:.1f}".format(**camera) + (
            coefficients and f", coefficients {coefficients}"
        )
    elif camera["width"]:
        yield f"lens     {camera['width']}x{camera['height']}, not calibrated"
    if index and camera["T_cam0_cam"]:
        pose = Pose.from_matrix(camera["T_cam0_cam"])
        x, y, z = np.round(pose.t, 3) + 0.0
        yield f"in cam0  {x:.3f} m right, {y:.3f} m down, {z:.3f} m ahead, turned {pose.angle_deg:.1f} deg"
    if findings.overlap and len(findings.cameras) > 1:
        shares = [
            f"{share:.0%} with {other}"
            for other, share in enumerate(findings.overlap[index])
            if other != index and share >= 0.01
        ]
        yield f"overlap  {', '.join(shares) or 'none'}"
    if camera.get("images"):
        rate = f" at {camera['rate_hz']:.1f} Hz" if camera["rate_hz"] else ""
        offset = f"{camera['stamp_offset_ms']:+.2f} ms from the rig's stamp"
        yield f"images   {camera['images']}{rate}, {camera['dropped']} dropped, {offset}"
