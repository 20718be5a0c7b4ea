"""ORB-SLAM3 as a peer, in a process of its own."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.benchmark.trial import Clip, Trial
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.rig import Rig, StampedImage

NAME = "ORB-SLAM3"


def run_orbslam3(python: Path, clip: Clip) -> Trial:
    """On a clip of two cameras. Its times are wall time inside the tracking call, and the whole process's CPU time."""
    frames = list(clip.frames)
    complete = np.flatnonzero([all(frame.images) for frame in frames])
    images = np.array([[_grey(image) for image in frames[index].images if image] for index in complete])
    times_s = np.array([frames[index].stamp_ns - frames[0].stamp_ns for index in complete]) / 1e9
    T_rectified_cam0, calibration = _rectification(frames[0].rig)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "input.npz", images=images, times_s=times_s, **calibration)
        # -I keeps this folder and our own PYTHONPATH out of its imports.
        command = [str(python), "-I", str(Path(__file__).with_name("orbslam3_process.py")), name]
        process = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=name, check=False)
        if not (folder / "output.npz").exists():
            cause = (process.stderr.strip().splitlines() or [f"exit code {process.returncode}"])[-1]
            raise InputError(f"{python}: ORB-SLAM3 failed ({cause}). It needs pyorbslam3, numpy and opencv-python.")
        output = dict(np.load(folder / "output.npz"))
    poses = np.full((len(frames), 4, 4), np.nan)
    poses[complete] = output["poses"] @ T_rectified_cam0
    ms, cpu_ms = (1e3 * float(output[name]) / len(complete) for name in ("wall_s", "cpu_s"))
    return Trial(clip.truth, poses, np.isfinite(poses[:, 0, 0]), ms, cpu_ms)


def _grey(image: StampedImage) -> Array:
    return cv2.cvtColor(image.pixels, cv2.COLOR_RGB2GRAY) if image.pixels.ndim == 3 else image.pixels


def _rectification(rig: Rig) -> tuple[Array, dict[str, Any]]:
    """The pose [4, 4] of cam0 in the rectified frame, and what the peer needs. A rectified pair needs no maps."""
    lenses, T = [camera.lens for camera in rig.cameras], rig.cameras[1].T_cam0_cam.inverse()
    size = lenses[0].width, lenses[0].height
    if any(lens.model != "pinhole" or (lens.width, lens.height) != size for lens in lenses) or T.t[0] >= 0:
        raise InputError("ORB-SLAM3 is run on pinhole cameras of one size, cam0 on the left. Leave out --orbslam3.")
    Ks = [np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]]) for lens in lenses]
    Ds = [np.array((*lens.distortion, *[0.0] * 12)[:12]) for lens in lenses]
    T_rectified_cam0, K, maps = np.eye(4), Ks[0], []
    if lenses[0] != lenses[1] or not lenses[0].undistorted or T.angle_deg > 1e-3:
        R0, R1, P0, P1, *_ = cv2.stereoRectify(Ks[0], Ds[0], Ks[1], Ds[1], size, T.R, T.t[:, None], alpha=0)
        T_rectified_cam0[:3, :3], K = R0, P0[:, :3]
        for own_K, D, R, P in zip(Ks, Ds, (R0, R1), (P0, P1), strict=True):
            maps.append(cv2.initUndistortRectifyMap(own_K, D, R, P, size, cv2.CV_32FC1))
    return T_rectified_cam0, {"K": K, "baseline_m": T.distance_m, "maps": np.array(maps)}
