"""What the tracker's tests share: exact sightings of random landmarks, and ways to spoil a clip."""

from dataclasses import replace

import numpy as np

from streamrig_ros.benchmark.trial import Clip
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import StampedImage
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.mounting import Mounting
from streamrig_ros.tracking.sightings import LANDMARK, SIGHTING, bearings

FOCAL_PX = 400
STEREO = [Pose(t=np.array([-0.1, 0, 0])), Pose(t=np.array([0.1, 0, 0]))]
RING = [Pose.from_rpy([0, turn, 0]) @ Pose(t=np.array([0, 0, 0.15])) for turn in np.arange(4) * np.pi / 2]


def window_of(cameras, twist, *, keyframes=5, count=300, bendable=(), scale_sigma=3.0):
    """A rig that moves by `twist` between keyframes, and sees exactly all that is within 45 degrees of an axis."""
    random = np.random.default_rng(0)
    landmarks = np.zeros(count, LANDMARK)
    directions = random.normal([0, 0, 3 if cameras is STEREO else 0], size=(count, 3))
    landmarks["direction"] = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    landmarks["nearness"], landmarks["sigma"] = random.uniform(0.05, 0.4, count), 1e-4
    rigs = [Pose.exp(np.multiply(twist, keyframe)) for keyframe in range(keyframes)]
    rows = []
    for keyframe, T_world_rig in enumerate(rigs):
        for camera, T_rig_cam in enumerate(cameras):
            T = T_world_rig @ T_rig_cam
            for index, ray in enumerate(bearings(landmarks, T.t)[0] @ T.R):
                if ray[2] > 0.7:
                    across = FOCAL_PX / ray[2] * np.c_[np.eye(2), -ray[:2] / ray[2]]
                    rows.append((keyframe, camera, index, ray, across))
    mounting = Mounting.calibrated(np.array([camera.matrix for camera in cameras]), bendable, scale_sigma)
    return replace(
        LocalMap.empty(mounting, 0.2),
        T_world_rigs=np.array([rig.matrix for rig in rigs]),
        delays=np.tile(np.eye(4), (keyframes, len(cameras), 1, 1)),
        landmarks=landmarks,
        sightings=np.array(rows, SIGHTING),
    )


def error(trial, start=0, end=-1):
    """Of the motion between two rigs, as a pose."""
    true, given = (np.linalg.inv(poses[start]) @ poses[end] for poses in (trial.truth, trial.poses))
    return Pose.from_matrix(np.linalg.inv(true) @ given)


def error_share(trial, start=0):
    return error(trial, start).distance_m / np.linalg.norm(trial.truth[-1, :3, 3] - trial.truth[start, :3, 3])


def waiting(clip, at, rigs, cover):
    """With a stop of that many rigs at rig `at`, during which `cover(index, camera, pixels)` changes the images."""
    order = [*range(at), *[at] * rigs, *range(at, len(clip.frames))]
    random, frames = np.random.default_rng(0), []
    for index, frame in enumerate(clip.picked(order).frames):
        stamp_ns, images = index * 10**8, [image.pixels for image in frame.images]
        if at <= index < at + rigs:
            noisy = (pixels ^ random.integers(0, 2, pixels.shape, np.uint8) for pixels in images)
            images = [cover(index - at, *numbered) for numbered in enumerate(noisy)]
        frames.append(replace(frame, stamp_ns=stamp_ns, images=tuple(StampedImage(stamp_ns, i) for i in images)))
    return Clip(frames, clip.truth[order])
