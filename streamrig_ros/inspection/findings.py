"""Gathers the findings, as the JSON that `streamrig check` prints. What is not known is None."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig, RigFrame
from streamrig_ros.inspection.epipolar import check_pairs, words
from streamrig_ros.recordings.base import Recording
from streamrig_ros.report.rig_view import rig_from_above
from streamrig_ros.sensors.assembler import Assembler
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.sensors.extrinsics import looks_up
from streamrig_ros.sensors.feed import Feed
from streamrig_ros.sensors.robot import Robot
from streamrig_ros.sensors.urdf_cameras import urdf_cameras

_OVERLAP_RANGE_M = 5.0
_SAMPLED_RIGS = 4
# For drawing a camera whose lens is not known.
_NOMINAL_LENS = Lens(100, 100, 87, 87, 49.5, 49.5)


@dataclass
class Findings:
    """`overlap[i][j]` is the share of camera i's image that camera j also sees, of things 5 m away."""

    kind: str
    cameras: list[dict[str, Any]] = field(default_factory=list)
    overlap: list[list[float]] | None = None
    from_above: list[dict[str, Any]] | None = None
    rigs: int | None = None
    duration_s: float | None = None
    base_frame: str | None = None
    T_base_cam0: list[list[float]] | None = None
    ground_truth: bool | None = None
    epipolar: list[dict[str, Any]] = field(default_factory=list)
    model_fits: bool | None = None
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Bad input ends one part of the check, and not the whole."""
        try:
            yield
        except InputError as error:
            self.problems += [str(error)] * (str(error) not in self.problems)


def inspect_calibration(config: Config) -> Findings:
    files, findings = read_calibration(config), Findings("calibration")
    if not files.has_lenses:
        assert files.urdf
        return _inspect_urdf(files.urdf)
    names = [camera.name for camera in files.camchain.rig.cameras] if files.camchain else [p.stem for p in files.infos]
    files.describe(feeds := [Feed(name) for name in names])
    assembler = Assembler(feeds, files.camchain, Robot(files.urdf).tree, "", config)
    for camera in range(len(feeds)):
        assembler.lens(camera)  # A file that contradicts itself is refused.
    rig = None
    with findings.noting():
        rig = assembler.rig_at(0)
    _describe(findings, assembler, rig, config)
    return findings


def inspect_recording(recording: Recording, config: Config) -> Findings:
    findings, rig = Findings(recording.kind, notes=recording.choices()), None
    with findings.noting():
        rig, findings.base_frame = recording.rig, recording.base_frame or None
        findings.T_base_cam0 = recording.first.T_base_cam0.matrix.tolist() if recording.base_frame else None
        if recording.base_frame and recording.kind != "euroc" and looks_up(recording.first.T_base_cam0):
            findings.problems.append(
                f"{recording.names[0]} looks straight up, so its frame may be no optical frame. "
                "If it has x forward and z up, set optical_frames=false."
            )
    _describe(findings, recording.assembler, rig, config)
    if len(findings.cameras) == 1 and not (recording.prior or config.model):
        findings.notes.append("One camera gives no scale. Add another, prior_topic or a model, or set allow_unscaled.")
    stamps_ns, frames = [], list[RigFrame]()
    for index, instant in enumerate(recording.instants()):
        stamps_ns.append([member[0] if member else -1 for member in instant.members])
        if rig and all(instant.members) and index >= len(frames) * len(recording) / _SAMPLED_RIGS:
            with findings.noting():
                frames += filter(None, [recording.frame(instant)])
    _time(findings, np.array(stamps_ns).reshape(-1, len(findings.cameras)))
    if rig:
        with findings.noting():
            findings.ground_truth = recording.truth() is not None
    for pair in check_pairs(frames) if frames else ():
        findings.epipolar.append(asdict(pair))
        if pair.fault:
            findings.problems.append(f"In {len(frames)} rigs, {words(pair, frames[0].rig)}.")
    return findings


def _inspect_urdf(path: Path) -> Findings:
    findings = Findings("urdf", notes=["A URDF has no lenses. Poses are given with every joint at zero."])
    if not (frames := urdf_cameras(path)):
        frames = urdf_cameras(path, optical=False)
        findings.problems.append(
            f"{path} has no optical frame. The camera's driver may publish one on /tf_static. If not, name a link that "
            "has x forward in camera_frames, and set optical_frames=false, as is assumed here."
        )
    if frames:
        rig = Rig.of([Camera(name, _NOMINAL_LENS, pose) for name, pose in frames.items()])
        findings.cameras = [_camera(camera.name, None, None, camera.T_cam0_cam) for camera in rig.cameras]
        findings.from_above, findings.T_base_cam0 = rig_from_above(rig), next(iter(frames.values())).matrix.tolist()
    return findings


def _describe(findings: Findings, assembler: Assembler, rig: Rig | None, config: Config) -> None:
    for index, feed in enumerate(assembler.feeds):
        lens = None
        with findings.noting():
            lens = assembler.lens(index)
        pose = rig.cameras[index].T_cam0_cam if rig else None if index else Pose()
        findings.cameras.append(_camera(feed.name, lens, feed.size, pose))
    if rig is None:
        return
    findings.overlap = [[_overlap(a, b) for b in rig.cameras] for a in rig.cameras]
    findings.from_above = rig_from_above(rig)
    if config.model:
        from streamrig_ros.network.preprocessing import check_fit  # It loads torch.

        findings.model_fits = False
        with findings.noting():
            findings.notes.append(check_fit(rig, config.model))
            findings.model_fits = True


def _camera(name: str, lens: Lens | None, size: tuple[int, int] | None, T_cam0_cam: Pose | None) -> dict[str, Any]:
    known = (
        asdict(lens) if lens else dict(zip(("width", "height"), size or (None, None), strict=True)) | {"model": None}
    )
    return {"name": name, **known, "T_cam0_cam": T_cam0_cam.matrix.round(9).tolist() if T_cam0_cam else None}


def _overlap(a: Camera, b: Camera) -> float:
    coarse = a.lens.resized(100, 100)
    rays = coarse.unproject(coarse.pixel_grid()).reshape(-1, 3)
    points = (b.T_cam0_cam.inverse() @ a.T_cam0_cam).apply(_OVERLAP_RANGE_M * rays[np.isfinite(rays[:, 0])])
    return round(float(b.lens.contains(b.lens.project(points)).sum() / max(1, len(points))), 3)


def _time(findings: Findings, stamps_ns: Any) -> None:
    """`stamps_ns` is [rigs, cameras], with -1 for a missed image."""
    present = stamps_ns >= 0
    rig_ns = stamps_ns[np.arange(len(stamps_ns)), present.argmax(axis=1)]
    findings.rigs, findings.duration_s = len(rig_ns), float(np.diff(rig_ns).clip(0).sum() / 1e9)
    for camera, own_ns, here in zip(findings.cameras, stamps_ns.T, present.T, strict=True):
        intervals_ns = np.diff(own_ns[here]).clip(0)
        period_ns = float(np.median(intervals_ns)) if intervals_ns.any() else 0.0
        camera["images"], camera["rate_hz"] = int(here.sum()), 1e9 / period_ns if period_ns else None
        camera["stamp_offset_ms"] = float(np.median((own_ns - rig_ns)[here]) / 1e6) if here.any() else None
        skipped = int(((intervals_ns / period_ns).round() - 1).clip(0).sum()) if period_ns else 0
        camera["dropped"] = max(skipped, int((~here).sum()))
        if (share := float(np.mean(~here))) > 0.1:
            findings.problems.append(
                f"{camera['name']} is missing from {share:.0%} of the rigs. It drops images, runs at another rate, or "
                "fires apart from the others: see sync_tolerance_ms."
            )
