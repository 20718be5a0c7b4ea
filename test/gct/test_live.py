"""Keyframes, joining, scale and faults, around exact poses and depths that are cut into segments of random scale."""

from dataclasses import replace

import numpy as np
import pytest
from oracle import Oracle

from streamrig_ros.config import Config
from streamrig_ros.estimators.gct.live import LiveGct
from streamrig_ros.evaluation.metrics import evaluate, path_lengths
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig, StampedImage
from streamrig_ros.network.gct.model import Habits
from streamrig_ros.odometry import Odometry
from streamrig_ros.simulation import Simulation
from streamrig_ros.state import Health

LENS = Lens(224, 168, 140.0, 140.0, 111.5, 83.5)
FISHEYE = Lens(280, 210, 130.0, 130.0, 142.0, 103.0, "equidistant", (0.02, 0.0, 0.0, 0.0))
HABITS = Habits(224, anchors=3, window=4, frames=8)


def pair(t, rpy=(0, 0, 0), lenses=(LENS, LENS)):
    return Rig((Camera("cam0", lenses[0]), Camera("cam1", lenses[1], Pose.from_rpy(rpy, t))))


def walk(rig, seconds, world=0, **settings):
    walks = (Simulation(rig, world=world, seconds=seconds, rate_hz=5, seed=seed, **settings) for seed in range(100))
    simulation = next(each for each in walks if path_lengths(each.truth.matrices)[3] > 0.4)
    return simulation, list(simulation.frames())


def follow(simulation, frames, noise=0.0, **settings):
    oracle = Oracle(simulation, frames, HABITS.image_width, noise)
    odometry, states = Odometry(LiveGct(oracle, HABITS), Config(**settings)), []
    for frame in frames:
        odometry.track(frame)
        states += odometry.settled
    return Trajectory([s.stamp_ns for s in states], [s.T_odom_base for s in states]), states, odometry, oracle


@pytest.fixture(scope="module")
def mono():
    return walk(Rig((Camera("cam0", LENS),)), 24)


@pytest.fixture(scope="module")
def stereo():
    return walk(pair((0.2, 0, 0)), 4)


def test_joined_segments_are_one_path_in_one_unit(mono):
    path, states, odometry, oracle = follow(*mono, allow_unscaled=True)
    figures = evaluate(mono[0].truth, path, fit_scale=True)
    assert len(states) == len(mono[1]) and oracle.starts > 5 and oracle.most_stored == HABITS.frames
    assert figures["drift_percent"] < 1e-3 and figures["rpe_m"] < 1e-5 and figures["rpe_deg"] < 1e-4
    assert odometry.breaks == 0 and states[-1].health is Health.UNSCALED
    assert 0.2 < oracle.keyframes / len(states) < 0.9


def test_joining_bears_noisy_depths(mono):
    path, *_ = follow(*mono, noise=0.05, allow_unscaled=True)
    print(drift := evaluate(mono[0].truth, path, fit_scale=True)["drift_percent"])
    assert drift < 1


@pytest.mark.parametrize(
    "rig",
    [
        pair((0.2, 0, 0)),
        pair((0, -0.2, 0), (0.05, 0, 0.3)),
        pair((-0.25, 0.02, -0.05), (0, -0.4, 0), (LENS, FISHEYE)),
        pair((0.25, 0, 0), lenses=(FISHEYE, LENS)),
    ],
    ids=["beside", "above", "turned fisheye", "through a fisheye"],
)
def test_a_second_camera_gives_metres(rig):
    simulation, frames = walk(rig, 5)
    path, states, odometry, oracle = follow(simulation, frames, noise=0.03)
    figures = evaluate(simulation.truth, path)
    print(f"end error {figures['end_m'] / figures['path_m']:.2%} after {oracle.starts} segments")
    assert figures["end_m"] < 0.01 * figures["path_m"] and oracle.starts > 1
    assert all(state.health is Health.TRACKING for state in states)
    scene = odometry.estimator.scene()
    assert scene.metres_per_unit and np.nanmedian(scene.depths[0].z) > 1


@pytest.mark.parametrize("rig", ["ring", "ladybug", pair((0, 0, 0.3)), pair((0.004, 0, 0)), pair((-0.2, 0, 0))])
def test_cameras_that_cannot_tell_the_scale_claim_none(rig):
    simulation, frames = walk(rig, 1.2)
    if isinstance(rig, Rig) and rig.cameras[1].T_cam0_cam.t[0] < 0:  # calibrated the wrong way round
        frames = [replace(frame, rig=pair((0.2, 0, 0))) for frame in frames]
    path, states, odometry, _ = follow(simulation, frames)
    assert not path.matrices[:, :3, 3].any() and not odometry.publishable(states[-1])
    assert odometry.estimator.scene().metres_per_unit is None


def test_rest_is_published_and_stores_few_frames(mono):
    simulation, frames = mono
    rest = [replace(frames[0], stamp_ns=frames[0].stamp_ns - i * 10**8) for i in range(70, 0, -1)]
    oracle = Oracle(simulation, frames[:4], HABITS.image_width)
    odometry = Odometry(LiveGct(oracle, HABITS), Config())
    states = [odometry.track(frame) for frame in rest + frames[:4]]
    assert [state.health for state in states[:3]] == [Health.LOST, Health.LOST, Health.TRACKING]
    assert all(odometry.publishable(state) and not state.twist.any() for state in states[:70])
    assert not odometry.publishable(states[-1]) and oracle.keyframes <= 5


def test_blank_and_lost_images_are_bridged_and_a_long_gap_starts_afresh(stereo):
    simulation, frames = stereo
    black, spoilt = StampedImage(0, np.zeros((168, 224), np.uint8)), list(frames)
    spoilt[1] = replace(frames[1], images=(None, frames[1].images[1]))
    spoilt[6] = replace(frames[6], images=(black, black))
    spoilt[8:12] = [replace(frame, images=(frame.images[0], None)) for frame in frames[8:12]]
    path, states, odometry, _ = follow(simulation, spoilt)
    assert len(states) == len(frames) - 2 and not odometry.breaks and evaluate(simulation.truth, path)["end_m"] < 0.05

    late = [replace(frame, stamp_ns=frame.stamp_ns + 10**10 * (i > 9)) for i, frame in enumerate(frames)]
    path, states, odometry, _ = follow(simulation, late)
    true_m = path_lengths(simulation.truth.matrices[10:])[-1]
    assert odometry.breaks == 1 and path_lengths(path.matrices[10:])[-1] == pytest.approx(true_m, rel=0.02)


def test_an_output_that_is_no_pose_is_never_told(stereo):
    oracle = Oracle(*stereo, HABITS.image_width)
    odometry, states = Odometry(LiveGct(oracle, HABITS), Config()), []
    for index, frame in enumerate(stereo[1]):
        oracle.broken = index == 6
        states.append(odometry.track(frame))
    assert "no pose" in states[6].problem and states[-1].health is Health.TRACKING and odometry.breaks == 1
    assert all(np.isfinite(state.T_odom_base.matrix).all() for state in states)
