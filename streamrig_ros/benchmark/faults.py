"""Where a stereo run ends if a camera dies for 2 s, if one image in seven is lost, or if the robot is in view."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.benchmark.trial import Clip, run_trial
from streamrig_ros.simulation import Simulation

_DEAD_NS, _LOST_SHARE, _DRIVE_S = 2 * 10**9, 1 / 7, 8.0
_BONNET_SHARE, _BONNET_M, _BONNET_BASELINES = 0.3, 0.6, 4


def measure(inputs: Inputs) -> Iterator[Figure]:
    drive = Simulation("car", world=inputs.first_seed, seed=inputs.first_seed, seconds=min(inputs.seconds, _DRIVE_S))
    simulated = "simulated car", Clip(drive.frames(), drive.truth.matrices).with_cameras([0, 1])
    for name, clip in (simulated, *inputs.stereo_clips()):
        stamps_ns = np.array([frame.stamp_ns for frame in clip.frames])
        since_ns = stamps_ns - stamps_ns[len(stamps_ns) // 3]
        dead = [np.outer((since_ns >= 0) & (since_ns < _DEAD_NS), which) for which in np.eye(2, dtype=bool)]
        lost = [np.random.default_rng(seed).random((len(stamps_ns), 2)) < _LOST_SHARE for seed in inputs.each_seed]
        for fault, cases, most in (("a camera dead for 2 s", dead, 8.0), ("one image in 7 lost", lost, 3.0)):
            worst = max(run_trial(_without(clip, missing)).end_percent for missing in cases)
            yield Figure(name, f"{fault}: end error, % of the path, worst", worst, most=most)
        hidden = run_trial(with_bonnet(clip, _BONNET_SHARE))
        yield Figure(name, "a bonnet in 30 % of the view: end error, % of the path", hidden.end_percent, most=3.0)


def with_bonnet(clip: Clip, share: float) -> Clip:
    """The bottom of each image shows a part of the robot, with the texture of the last image upside down."""
    *_, last = clip.frames
    texture = next(image.pixels for image in last.images if image)[::-1]
    range_m = max(_BONNET_M, _BONNET_BASELINES * max(camera.T_cam0_cam.distance_m for camera in last.rig.cameras))

    def covered(_: int, index: int, pixels: Array) -> Array:
        camera, top = last.rig.cameras[index], round((1 - share) * len(pixels))
        shifted = np.roll(texture, -round(camera.lens.fx * camera.T_cam0_cam.t[0] / range_m), axis=1)
        return np.concatenate([pixels[:top], np.resize(shifted, pixels.shape)[top:]])

    return clip.edited(covered)


def _without(clip: Clip, missing: Array) -> Clip:
    return clip.edited(lambda index, camera, pixels: None if missing[index, camera] else pixels)
