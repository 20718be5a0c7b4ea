"""The estimator through the pipeline, on simulated walks."""

import subprocess
import sys
import threading
from concurrent.futures import Future
from dataclasses import replace

import cv2
import numpy as np
import pytest
from tracking.scenery import error, error_share

from streamrig_ros.benchmark.rest import shaken
from streamrig_ros.benchmark.simulated import false_steps, first_metric, twist_scores
from streamrig_ros.benchmark.trial import Clip, run_trial
from streamrig_ros.estimators.geometric import GeometricEstimator
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.state import Health
from streamrig_ros.tracking.adjustment import adjust


@pytest.mark.parametrize(("rig", "seconds"), [("humanoid", 5), ("car", 3)])
def test_rigs_with_a_stereo_pair_are_metric_from_the_start_with_an_honest_twist(walk, rig, seconds):
    trial = run_trial(walk(rig, seconds))
    assert trial.tracked.all() and error_share(trial) < 0.005 and error(trial).angle_deg < 0.1
    assert 0.33 < np.sqrt(np.mean(twist_scores(trial) ** 2)) < 1.5


def test_a_ring_has_no_scale_until_it_turns(walk):
    trial = run_trial(walk("ring", 6))
    first = first_metric(trial)
    assert trial.states[1].health is Health.UNSCALED and 1 < first < 35
    assert trial.tracked[first:].all() and error_share(trial, first) < 0.03


@pytest.mark.parametrize(("rig", "cameras"), [("ladybug", range(5)), ("ring", [1])], ids=["ladybug", "one camera"])
def test_a_rig_that_is_nearly_a_point_gives_its_turn_and_claims_no_scale(walk, rig, cameras):
    trial = run_trial(walk(rig, 6).with_cameras(cameras))
    assert not trial.tracked[1:].any() and false_steps(trial) == 0 and error(trial).angle_deg < 0.3


@pytest.mark.parametrize(
    "flaw", [{"stamp_jitter_ms": 10}, {"dropped": 0.15}, {"calibration_error_deg": 0.3}], ids=lambda flaw: min(flaw)
)
def test_flawed_cameras_cost_little(walk, flaw):
    trial = run_trial(walk("car", 3, **flaw).with_cameras([0, 1]))
    assert trial.coverage > 0.9 and error_share(trial) < 0.01


@pytest.mark.parametrize("size", [(224, 144), (2240, 1440)])
def test_small_and_large_grey_images_with_unlike_exposures(stereo, size):
    def resized(index, camera, pixels):
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
        return cv2.convertScaleAbs(cv2.resize(grey, size, interpolation=cv2.INTER_CUBIC), None, 1 - 0.5 * camera)

    clip = stereo.picked(range(20)).edited(resized)
    rig = Rig(tuple(replace(camera, lens=camera.lens.resized(*size)) for camera in clip.frames[0].rig.cameras))
    trial = run_trial(Clip([replace(frame, rig=rig) for frame in clip.frames], clip.truth))
    assert trial.tracked.all() and error_share(trial) < 0.02


def test_an_object_that_crosses_a_third_of_the_view_is_not_followed(stereo):
    board = stereo.frames[-1].images[0].pixels[::-1, 100:250]

    def crossed(index, camera, pixels):
        padded, left = np.concatenate([board, pixels, board], axis=1), max(8 * index - 12 * camera, 0)
        padded[:, left : left + 150] = board
        return padded[:, 150:-150].copy()

    trial = run_trial(stereo.edited(crossed))
    assert trial.tracked.all() and error_share(trial) < 0.02


@pytest.mark.parametrize("cameras", [[0, 1], [0]], ids=["stereo", "one camera"])
def test_at_rest_the_motion_is_exactly_zero_and_scaled(stereo, estimator, cameras):
    first, random = stereo.with_cameras(cameras).frames[0], np.random.default_rng(0)
    still = Clip([replace(first, stamp_ns=first.stamp_ns + n * 10**8) for n in range(10)], None)
    noisy = still.edited(
        lambda index, _, pixels: (
            pixels if index < 4 else cv2.add(pixels, random.integers(0, 5, pixels.shape, np.uint8))
        ),
    )
    for frame in noisy.frames:
        (motion,) = estimator.step(
            replace(frame, images=tuple(replace(i, stamp_ns=frame.stamp_ns) for i in frame.images))
        )
        assert motion.scaled and not estimator.problem
        assert ((motion.correction @ motion.T_start_end).matrix == np.eye(4)).all()


def test_vibration_is_followed_as_a_turn_and_moves_nothing(stereo):
    trial = run_trial(shaken(stereo.frames[0]))
    assert trial.tracked.all() and np.abs(trial.poses[:, :3, 3]).max() < 1e-3 and error(trial).angle_deg < 0.04


def test_a_run_repeats_bit_for_bit(stereo):
    assert (run_trial(stereo).poses == run_trial(stereo).poses).all()


def test_a_new_calibration_starts_afresh(stereo, estimator):
    for frame in stereo.frames[:3]:
        (motion,) = estimator.step(frame)
    assert motion.start_ns == stereo.frames[1].stamp_ns
    (marker,) = estimator.step(stereo.with_cameras([1]).frames[3])
    assert marker.start_ns == marker.end_ns == stereo.frames[3].stamp_ns


def test_live_a_late_adjustment_is_counted_and_applied_when_it_comes(stereo, monkeypatch):
    jobs = []

    def submit(_, function, *arguments):
        jobs.append((future := Future(), function(*arguments)))
        return future

    monkeypatch.setattr("concurrent.futures.ThreadPoolExecutor.submit", submit)
    estimator, pose, corrected = GeometricEstimator(realtime=True), Pose(), 0
    for index, frame in enumerate(stereo.frames):
        if index % 4 == 3 and not jobs[-1][0].done():
            jobs[-1][0].set_result(jobs[-1][1])
        (motion,) = estimator.step(frame)
        pose, corrected = (
            pose @ motion.correction @ motion.T_start_end,
            corrected + (motion.correction.distance_m > 1e-6),
        )
    assert 1 < estimator.late_results <= len(jobs) and 0 < corrected <= len(jobs)
    assert pose.near(Pose.from_matrix(np.linalg.inv(stereo.truth[0]) @ stereo.truth[-1]), 0.03, 0.2)


def test_busy_is_true_only_while_an_adjustment_runs(stereo, estimator, monkeypatch):
    free = threading.Event()
    monkeypatch.setattr("streamrig_ros.estimators.geometric.adjust", lambda window: free.wait(60) and adjust(window))
    assert not estimator.busy
    estimator.step(stereo.frames[0])
    assert estimator.busy
    free.set()
    estimator.step(stereo.frames[1])
    assert not estimator.busy


def test_neither_torch_nor_ros_is_imported():
    program = "import sys, streamrig_ros.estimators.geometric; sys.exit(bool({'torch', 'rclpy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", program], check=True)
