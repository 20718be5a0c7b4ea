"""How far the pose wanders while the rig stands: where a recording does, and on one of its rigs, shaken."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.benchmark.trial import Clip, run_trial
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame, StampedImage

_REST_NS, _MOST_MM = 5 * 10**9, 3.0
# Ground truth that stays this close to one place stands, within its own noise.
_STANDING_MM = 2.0
_SHAKE_DEG, _NOISE_LEVELS, _RATE_HZ = 0.05, 2.0, 20


def measure(inputs: Inputs) -> Iterator[Figure]:
    for name, clip in inputs.stereo_clips():
        frames = list(clip.frames)
        span = longest_stand(clip.truth)
        if (stand_ns := frames[span.stop - 1].stamp_ns - frames[span.start].stamp_ns) > _REST_NS / 2:
            wander_mm = _wander_mm(run_trial(clip).poses[span])
            yield Figure(name, f"motion while it stands for {stand_ns / 1e9:.1f} s, mm", wander_mm, most=_MOST_MM)
        trial = run_trial(shaken(frames[0]))
        wander_mm = _wander_mm(trial.poses) if trial.tracked.all() else np.inf
        yield Figure(name, "motion in 5 s of its first rig, shaken, mm", wander_mm, most=_MOST_MM)


def longest_stand(truth: Array) -> slice:
    best = slice(0, 1)
    for start in range(len(truth)):
        stop = start + best.stop - best.start + 1
        while stop <= len(truth) and _wander_mm(truth[start:stop]) < _STANDING_MM:
            best, stop = slice(start, stop), stop + 1
    return best


def shaken(frame: RigFrame) -> Clip:
    """One rig's images with fresh noise, turned at random as if on a stand that vibrates."""
    random, frames, turns = np.random.default_rng(0), [], []
    rays = [camera.lens.unproject(camera.lens.pixel_grid()) for camera in frame.rig.cameras]
    for index in range(_REST_NS * _RATE_HZ // 10**9 + 1):
        turn = Pose.exp(np.r_[0, 0, 0, random.normal(0, np.radians(_SHAKE_DEG), 3)])
        stamp_ns, images = frame.stamp_ns + index * 10**9 // _RATE_HZ, list(frame.images)
        for number, (camera, image) in enumerate(zip(frame.rig.cameras, frame.images, strict=True)):
            if image is not None:
                own = camera.T_cam0_cam.R.T @ turn.R @ camera.T_cam0_cam.R
                source = np.nan_to_num(camera.lens.project(rays[number] @ own.T)).astype(np.float32)
                moved = cv2.remap(
                    image.pixels, source[..., 0], source[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE
                )
                noisy = np.rint(moved + random.normal(0, _NOISE_LEVELS, moved.shape)).clip(0, 255)
                images[number] = StampedImage(stamp_ns, noisy.astype(np.uint8))
        frames.append(replace(frame, stamp_ns=stamp_ns, images=tuple(images)))
        turns.append(turn.matrix)
    return Clip(frames, np.array(turns))


def _wander_mm(poses: Array) -> float:
    """The farthest that any pose is from the first."""
    return 1e3 * float(np.linalg.norm(poses[:, :3, 3] - poses[0, :3, 3], axis=1).max())
