"""Missing and spoilt images, gaps, and masks."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from tracking.scenery import error, error_share, waiting

from streamrig_ros.benchmark.faults import with_bonnet
from streamrig_ros.benchmark.trial import Clip, run_trial
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators import create_estimator
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.odometry import Odometry
from streamrig_ros.state import Health
from streamrig_ros.tracking.body import off_the_robot
from streamrig_ros.tracking.corners import detect
from streamrig_ros.tracking.optics import Optics
from streamrig_ros.tracking.views import Picture


def spoilt(clip, kind, cameras, indices):
    random = np.random.default_rng(0)

    def change(index, camera, pixels):
        if camera not in cameras or index not in indices:
            return pixels
        return {
            "missing": None,
            "black": np.zeros_like(pixels),
            "saturated": np.full_like(pixels, 255),
            "not finite": np.where(pixels > 128, np.inf, np.nan),
            "noise": random.integers(0, 256, pixels.shape, np.uint8),
            "frozen": clip.frames[max(indices[0] - 1, 0)].images[camera].pixels,
        }[kind]

    return clip.edited(change)


KINDS = ["missing", "black", "saturated", "not finite", "noise", "frozen"]


@pytest.mark.parametrize("kind", KINDS)
def test_bad_images_are_reported_and_the_motion_is_found_again_after_them(stereo, kind):
    trial = run_trial(spoilt(stereo, kind, [0, 1], range(15, 27)))
    assert all(state.health is Health.LOST and state.problem for state in trial.states[15:27])
    assert trial.tracked[27:].all() and error_share(trial) < 0.01


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_may_start_on_bad_images(stereo, kind):
    trial = run_trial(spoilt(stereo, kind, [0, 1], range(5)))
    assert np.abs(trial.poses[:5, :3, 3]).max() == 0 and error_share(trial, 7) < 0.01


def test_after_darkness_the_old_map_is_found_again_although_the_light_returns_slowly(stereo):
    gains, random = np.interp(range(50), [8, 14, 30, 40], np.log([1, 0.03, 0.03, 1])), np.random.default_rng(0)

    def dimmed(index, _, pixels):
        return (pixels * np.exp(gains[index]) + random.normal(8, 2, pixels.shape[:2])[..., None]).clip(0, 255)

    trial = run_trial(stereo.edited(dimmed))
    assert "too little texture" in trial.states[25].problem and not trial.tracked[16:30].any()
    assert not any("afresh" in state.problem for state in trial.states) and error_share(trial) < 0.01


@pytest.mark.parametrize("camera", [0, 1])
@pytest.mark.parametrize("kind", ["missing", "black", "frozen", "noise"])
def test_one_of_a_stereo_pair_may_fail_for_two_seconds(stereo, kind, camera):
    trial = run_trial(spoilt(stereo, kind, [camera], range(5, 45)))
    assert trial.tracked.all() and error_share(trial) < 0.01


def test_scale_comes_with_a_partner_that_starts_late(stereo):
    trial = run_trial(spoilt(stereo, "missing", [1], range(15)))
    assert not trial.tracked[3:15].any() and trial.tracked[25:].all() and error_share(trial, 25) < 0.02


def test_a_gap_of_metres_and_tens_of_degrees_is_bridged_from_the_last_good_stamp(walk, estimator):
    clip = walk("humanoid", 5).picked([*range(20), *range(70, 80)])
    trial = run_trial(clip)
    assert trial.tracked.all() and error(trial, 19, 20).near(error(trial, 0, 0), 0.03, 0.2)
    motions = [estimator.step(frame)[0] for frame in clip.frames[18:21]]
    assert motions[-1].start_ns == clip.frames[19].stamp_ns
    assert motions[-1].T_start_end.distance_m > 1.5 and motions[-1].T_start_end.angle_deg > 30


def test_a_gap_to_another_place_is_a_break_and_no_measurement(walk, stereo):
    elsewhere = walk("humanoid", 1, world=201).with_cameras([0, 1])
    frames = [
        type(frame)(late.stamp_ns, tuple(type(i)(late.stamp_ns, i.pixels) for i in frame.images), late.rig)
        for frame, late in zip(elsewhere.frames, stereo.frames[30:], strict=False)
    ]
    trial = run_trial(Clip(stereo.frames[:10] + frames, stereo.truth))
    assert "afresh" in trial.states[10].problem and trial.tracked[11:].all()


@pytest.mark.parametrize(("cameras", "share"), [([0, 1], 0.4), ([0], 0.3)], ids=["stereo", "one camera and wheels"])
def test_a_part_of_the_robot_in_view_does_not_hold_the_pose_still(walk, cameras, share):
    clip = walk("humanoid", 5, seed=3).with_cameras(cameras)
    assert np.abs(clip.truth[10] - clip.truth[0]).max() < 1e-3, "it must move off from rest"
    if len(cameras) == 1:
        rolling = (replace(f, T_prior_base=Pose.from_matrix(T)) for f, T in zip(clip.frames, clip.truth, strict=True))
        clip = Clip(list(rolling), clip.truth)
    assert error_share(run_trial(with_bonnet(clip, share))) < 0.03


def test_a_rig_that_is_back_where_it_was_does_not_take_the_world_for_the_robot(stereo):
    picture = Picture(Optics(stereo.frames[0].rig.cameras[0].lens, None), stereo.frames[0].images[0].pixels)
    corners = detect(picture, np.empty((0, 2)), 300)
    assert len(off_the_robot(corners, picture, picture, 300)) == len(corners)
    assert len(off_the_robot(corners[:100], picture, picture, 300)) < 5


def test_a_mask_hides_a_part_of_the_robot_that_fills_most_of_the_view(stereo, tmp_path):
    body = np.tile(stereo.frames[-1].images[0].pixels[::-3, ::3], (3, 3, 1)[: stereo.frames[0].images[0].pixels.ndim])
    clip = stereo.edited(lambda _, __, pixels: np.concatenate([pixels[:72], body[72:, :448]]))
    mask = np.zeros((72, 112), np.uint8)
    mask[:18] = 255
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    config = Config(masks=f"{tmp_path}/mask.png,none")
    odometry = Odometry(create_estimator(config, realtime=False), config)
    *_, last = map(odometry.track, clip.frames)
    travelled_m = np.linalg.norm(clip.truth[-1, :3, 3] - clip.truth[0, :3, 3])
    assert error_share(run_trial(clip)) > 0.5
    assert last.T_odom_base.distance_m == pytest.approx(travelled_m, rel=0.03)


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ("absent.png,none", "absent.png: No such file"),
        ("black.png,none", "all black"),
        ("square.png,none", "is 9x9, and its images are 448x288"),
        ("none", "1 entries for 2 cameras"),
    ],
)
def test_a_bad_mask_is_refused_with_the_reason(stereo, tmp_path, monkeypatch, masks, message):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("black.png", np.zeros((288, 448), np.uint8))
    cv2.imwrite("square.png", np.ones((9, 9), np.uint8))
    with pytest.raises(InputError, match=message):
        create_estimator(Config(masks=masks), realtime=False).step(stereo.frames[0])


@pytest.mark.parametrize("length", [0.7, 1.5])
def test_a_bus_that_crosses_the_view_of_a_rig_that_stands_moves_nothing(stereo, length):
    side, focal_px = stereo.frames[-1].images[0].pixels[::-1], stereo.frames[0].rig.cameras[0].lens.fx
    disparity_px = round(focal_px * stereo.frames[0].rig.cameras[1].T_cam0_cam.distance_m / 2)

    def cover(index, camera, pixels):
        front = 40 * (index - 2) - camera * disparity_px
        covered = slice(max(0, front - round(length * pixels.shape[1])), max(0, front))
        pixels[:, covered] = np.roll(side, front, axis=1)[:, covered]
        return pixels

    trial = run_trial(waiting(stereo.picked(range(20)), 10, 34, cover))
    assert np.abs(trial.poses[10:44] - trial.poses[10]).max() < 0.02 and error_share(trial) < 0.02
    assert trial.tracked[-12:].all() and trial.tracked.all() == (length < 1)


def passing(stereo, covered, step_px):
    """For `waiting`: a board 2 m away. `covered(index)` gives its two edges, and it slides `step_px` a rig."""
    side, cameras = stereo.frames[-1].images[0].pixels[::-1], stereo.frames[0].rig.cameras
    disparity_px = round(cameras[0].lens.fx * cameras[1].T_cam0_cam.distance_m / 2)

    def cover(index, camera, pixels):
        columns = slice(*(max(0, edge - camera * disparity_px) for edge in covered(index)))
        pixels[:, columns] = np.roll(side, step_px * index - camera * disparity_px, axis=1)[:, columns]
        return pixels

    return cover


def test_a_dropped_image_does_not_end_a_stop_while_a_bus_crosses(stereo):
    bus = passing(stereo, lambda index: (40 * index - 394, 40 * index - 80), 40)
    trial = run_trial(spoilt(waiting(stereo.picked(range(20)), 10, 24, bus), "missing", [0], [19]))
    assert np.abs(trial.poses[10:34] - trial.poses[10]).max() < 0.02


def test_what_stood_in_a_third_of_the_view_and_leaves_moves_nothing(stereo):
    sliding = passing(stereo, lambda index: (280 + 5 * index, 999), 5)
    clip = waiting(stereo.picked([0]), 0, 20, lambda index, *image: sliding(max(0, index - 3), *image))
    trial = run_trial(clip.picked(range(20)))
    assert np.abs(trial.poses - trial.poses[0]).max() < 0.02
