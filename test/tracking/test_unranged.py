"""Rigs without a stereo pair: how they start, and what holds their unit."""

import numpy as np
import pytest
from tracking.scenery import waiting

from streamrig_ros.benchmark.about_turn import AboutTurn
from streamrig_ros.benchmark.trial import Clip, run_trial
from streamrig_ros.geometry.pose import Pose


def passer_by(step_px, width_px):
    def cover(index, camera, pixels):
        left = step_px * index % (pixels.shape[1] - width_px)
        pixels[:, left : left + width_px] = pixels[::-1, :width_px].copy()
        return pixels

    return cover


def units(clip, motions):
    """The length of each step in the map's unit, over its true length."""
    true_m = np.linalg.norm(np.diff(clip.truth[:, :3, 3], axis=0), axis=1)
    return np.array([m.T_start_end.distance_m / m.metres_per_unit for m in motions[1:]]) / np.maximum(true_m, 1e-9)


@pytest.mark.parametrize("cameras", [[0], range(4)], ids=["one camera", "ring"])
def test_a_start_at_rest_beside_something_that_moves_is_rest_and_leaves_a_steady_unit(walk, estimator, cameras):
    clip = waiting(walk("ring", 6).picked(range(30)).with_cameras(cameras), 0, 12, passer_by(3, 60))
    motions = [estimator.step(frame)[0] for frame in clip.frames]
    assert all(motion.scaled and motion.net.distance_m == 0 for motion in motions[:12])
    unit = units(clip, motions)[12:]
    assert 0.2 < unit[-1] < 5 and np.abs(unit / unit[-1] - 1).max() < 1
    assert np.abs(unit[5:] / unit[-1] - 1).max() < 0.03
    true_steps = np.linalg.inv(clip.truth[:-1]) @ clip.truth[1:]
    assert all(
        Pose(m.T_start_end.R).near(Pose(T[:3, :3]), 1, 0.2) for m, T in zip(motions[1:], true_steps, strict=True)
    )


def test_a_slow_camera_that_has_moved_off_is_not_taken_to_rest_again(walk):
    tracked = run_trial(walk("ladybug", 3.2, world=503, seed=503)).tracked
    assert tracked[:10].all() and not tracked[11:].any()


def test_a_long_wait_in_a_crowd_keeps_the_unit(walk, estimator):
    clip = waiting(walk("ring", 6).picked(range(30)).with_cameras([0, 2]), 20, 40, passer_by(47, 100))
    unit = units(clip, [estimator.step(frame)[0] for frame in clip.frames])
    assert np.median(unit[-5:]) == pytest.approx(np.median(unit[14:19]), rel=0.05)


def test_one_camera_that_turns_on_the_spot_takes_a_new_scale_from_its_wheels():
    walk = AboutTurn(world=4, seconds=12)
    trial = run_trial(Clip(walk.frames(), walk.truth.matrices))
    true_m, given_m = (np.linalg.norm(np.diff(T[80::10, :3, 3], axis=0), axis=1) for T in (trial.truth, trial.poses))
    assert trial.tracked.all() and given_m == pytest.approx(true_m, rel=0.03) and trial.end_percent < 1.5
