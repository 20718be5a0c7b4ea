"""Tests a calibration against images: what two cameras both see must lie on their epipolar curves, and in front."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig, RigFrame

GOOD_PX = 1.0
_NOISE_PX = 0.2
_BENDS = -0.3, -0.2, -0.1, 0.1, 0.2, 0.3
_MIN_MATCHES = 30
_MAX_SIDE_PX = 1280
_MIN_BASELINE_M = 0.01
_MAX_BEHIND = 0.3
# Few enough that tracking does not suffer on a small computer.
_QUICK_CAMERAS = 4


@dataclass(frozen=True)
class PairCheck:
    """`error_px` is the matches' median distance from their epipolar curves. `fault` is empty if they fit."""

    cameras: tuple[int, int]
    matches: int
    error_px: float
    fault: str


def misfits(frames: Sequence[RigFrame]) -> list[str]:
    """What is wrong with the calibration of the first few cameras, in words."""
    rig = Rig(frames[0].rig.cameras[:_QUICK_CAMERAS])
    frames = [replace(frame, images=frame.images[:_QUICK_CAMERAS], rig=rig) for frame in frames]
    return [words(pair, rig) for pair in (check_pairs(frames) if len(rig) > 1 else ()) if pair.fault]


def words(pair: PairCheck, rig: Rig) -> str:
    names = " and ".join(rig.cameras[camera].name for camera in pair.cameras)
    return f"the images of {names} do not fit the calibration: {pair.fault}"


def check_pairs(frames: Sequence[RigFrame]) -> list[PairCheck]:
    """Every pair whose images show the same things, whether or not the calibration says that they should."""
    cameras, checks = frames[0].rig.cameras, []
    features = [[_features(image.pixels) if image else None for image in frame.images] for frame in frames]
    for (i, a), (j, b) in itertools.combinations(enumerate(cameras), 2):
        matches = [_matched(found[i], found[j]) for found in features]
        pixels_a, pixels_b = np.concatenate(matches, axis=1)
        T_a_b = a.T_cam0_cam.inverse() @ b.T_cam0_cam
        if len(pixels_a) < _MIN_MATCHES or T_a_b.distance_m < _MIN_BASELINE_M:
            continue
        error_px, fits = _fit(a.lens, pixels_a, b.lens, pixels_b, T_a_b)
        fault = ""
        # Alike lenses that are both wrong leave a small error, but one that another distortion would mostly remove.
        bent_px = min(_fit(_bent(a.lens, k1), pixels_a, _bent(b.lens, k1), pixels_b, T_a_b)[0] for k1 in _BENDS)
        if not fits or error_px > max(_NOISE_PX, 2 * bent_px):
            swapped = _fit(a.lens, pixels_b, b.lens, pixels_a, T_a_b)[1]
            inverted = _fit(a.lens, pixels_a, b.lens, pixels_b, T_a_b.inverse())[1]
            # Look-alike texture gives cameras that face apart some matches, but only real overlap gives many.
            if not (swapped or inverted) and T_a_b.R[2, 2] < 0.5:
                continue
            fault = _fault(swapped, inverted, a.lens.undistorted and b.lens.undistorted)
        checks.append(PairCheck((i, j), len(pixels_a), error_px, fault))
    return checks


def _bent(lens: Lens, k1: float) -> Lens:
    return replace(lens, distortion=(k1 + sum(lens.distortion[:1]), *lens.distortion[1:]))


def _fault(swapped: bool, inverted: bool, undistorted: bool) -> str:
    if swapped and inverted:
        return "the cameras are swapped, or their extrinsics are inverted. Either change alone would mend it"
    if swapped:
        return "the cameras are swapped. Exchange their images"
    if inverted:
        return "their extrinsics are inverted. Invert the transform between them"
    if undistorted:
        return (
            "the calibration has no distortion, so these may be raw images with a rectified calibration. "
            "Use the rectified images, or the raw calibration (rectified=false). Otherwise calibrate again"
        )
    return (
        "the images may already be rectified (rectified=true), the frames may not be optical (optical_frames=false), "
        "or the calibration is poor"
    )


def _fit(lens_a: Lens, pixels_a: Array, lens_b: Lens, pixels_b: Array, T_a_b: Pose) -> tuple[float, bool]:
    a, b = lens_a.unproject(pixels_a), lens_b.unproject(pixels_b) @ T_a_b.R.T
    known = np.isfinite(a + b).all(axis=1)
    if not known.any():
        return float(max(lens_a.width, lens_a.height)), False
    a, b, baseline = a[known], b[known], T_a_b.t / T_a_b.distance_m
    normals, focal_px = (
        np.cross(baseline, b),
        np.linalg.norm(lens_a.project(np.array([1e-3, 0, 1])) - (lens_a.cx, lens_a.cy)) / 1e-3,
    )
    error_px = float(
        focal_px * np.median(np.abs(np.sum(a * normals, axis=1)) / np.maximum(np.linalg.norm(normals, axis=1), 1e-9))
    )
    # Seen from b, a point in front lies further from the baseline's direction than it does seen from a.
    parallax_px = focal_px * (np.arccos(np.clip(b @ baseline, -1, 1)) - np.arccos(np.clip(a @ baseline, -1, 1)))
    limit_px = GOOD_PX * max(1, max(lens_a.width, lens_a.height) / _MAX_SIDE_PX)
    return error_px, error_px < limit_px and float(np.mean(parallax_px < -2 * limit_px)) < _MAX_BEHIND


def _features(pixels: Array) -> tuple[Array, Array] | None:
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    scale = min(1.0, _MAX_SIDE_PX / max(grey.shape))
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    keypoints, descriptors = cv2.SIFT.create(1500).detectAndCompute(small, None)
    if len(keypoints) < _MIN_MATCHES:
        return None
    return (np.array([keypoint.pt for keypoint in keypoints]) + 0.5) / scale - 0.5, descriptors


def _matched(a: tuple[Array, Array] | None, b: tuple[Array, Array] | None) -> Array:
    """Pixels [2, N, 2] that look alike and agree roughly with some two-view geometry, which need not be ours."""
    if a is None or b is None:
        return np.zeros((2, 0, 2))
    nearest = cv2.BFMatcher(cv2.NORM_L2).knnMatch(a[1], b[1], k=2)
    pairs = np.array(
        [(a[0][m.queryIdx], b[0][m.trainIdx]) for m, rival in nearest if m.distance < 0.7 * rival.distance]
    )
    if len(pairs) < 20 or (mask := cv2.findFundamentalMat(pairs[:, 0], pairs[:, 1], cv2.FM_RANSAC, 10.0)[1]) is None:
        return np.zeros((2, 0, 2))
    return pairs[mask.ravel() > 0].swapaxes(0, 1)
