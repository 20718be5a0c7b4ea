"""Other odometry reaches each rig, from a folder and from a bag."""

from dataclasses import replace

import bagging
import numpy as np
import pytest
from support import LENS, STEREO, assert_same_pose, streamrig

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.metrics import path_lengths
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.recordings.inputs import open_recording
from streamrig_ros.simulation import Simulation

MOUNT, FOOT = Pose.from_rpy((-1.6, 0.1, -1.4), (0.3, -0.1, 0.9)), Pose.from_rpy((0, 0, 0.3), (0.1, 0, -0.4))
MS = 10**6


def driven(ms):
    return Pose.from_rpy((0, 0, ms / 4000), (ms / 1000, 0, 0))


def priors(tmp_path, rigs_ms, wheels, child="base_link"):
    """Each rig's prior. `wheels` has (ms, pose). They are recorded after all the images."""
    links = [("base_link", "a", MOUNT), ("base_link", "foot", FOOT)]
    messages = [("/tf_static", *bagging.transforms(0, links)), ("/a/camera_info", *bagging.info(0, "a", LENS))]
    messages += [("/a/image_raw", *bagging.image(ms * MS, "a", np.zeros((240, 320), np.uint8))) for ms in rigs_ms]
    messages += [("/wheel/odom", *bagging.odometry(ms * MS, child, pose)) for ms, pose in wheels]
    bag = bagging.write(tmp_path / "bag", [(number, *message) for number, message in enumerate(messages)])
    assert open_recording(bag).first.T_prior_base is None
    with pytest.raises(InputError, match="It has: /wheel/odom"):
        open_recording(bag, Config(prior_topic="odom"))
    recording = open_recording(bag, Config(prior_topic="wheel/odom"))
    assert recording.first
    return [frame.T_prior_base for frame in recording.frames()]


@pytest.mark.parametrize(("child", "T_base_child"), [("base_link", Pose()), ("", Pose()), ("/foot", FOOT)])
def test_a_bags_odometry_is_interpolated_and_moved_to_the_base(tmp_path, child, T_base_child):
    wheels = [(ms, driven(ms) @ T_base_child) for ms in range(7, 1000, 20)]
    for ms, prior in zip(range(100, 900, 100), priors(tmp_path, range(100, 900, 100), wheels, child), strict=True):
        assert_same_pose(prior, driven(ms), atol=1e-6)


def test_there_is_none_outside_it_in_gaps_and_beside_what_is_no_pose(tmp_path, caplog):
    wheels = {ms: driven(ms) for ms in (*range(150, 320, 20), *range(650, 950, 20))}
    wheels[810] = replace(wheels[810], t=np.full(3, np.nan))
    known = [prior is not None for prior in priors(tmp_path, range(100, 1100, 100), wheels.items())]
    assert known == [False, True, True, False, False, False, True, False, True, False]
    assert caplog.text.count("over 0.25 s apart") == caplog.text.count("finite") == 1


def test_a_child_frame_that_nothing_places_is_named(tmp_path, caplog):
    assert priors(tmp_path, [100], [(100, Pose())], "axle") == [None] and "'axle'" in caplog.text


def test_it_follows_a_clock_that_steps_back(tmp_path):
    wheels = [(ms, driven(ms + later)) for later in (0, 5000) for ms in range(10, 3000, 20)]
    found = priors(tmp_path, [*range(100, 2600, 100)] * 2, wheels)
    assert [prior.t[0] for prior in found] == pytest.approx(
        [s + ms / 1000 for s in (0, 5) for ms in range(100, 2600, 100)]
    )


def test_a_simulation_its_folder_and_its_bag_agree(tmp_path):
    simulation = Simulation(STEREO, seconds=0.5, seed=1, wheels=1, stamp_jitter_ms=5)
    simulation.write(tmp_path / "walk")
    simulation.write(tmp_path / "walk")
    assert streamrig("convert", tmp_path / "walk", "-o", tmp_path / "bag") == 0
    for path in (tmp_path / "walk", tmp_path / "bag"):
        for ours, expected in zip(open_recording(path).frames(), simulation.frames(), strict=True):
            assert_same_pose(ours.T_prior_base, expected.T_prior_base, atol=1e-4)
    right = open_recording(tmp_path / "walk", cameras=[1]).first
    assert_same_pose(right.T_prior_base, simulation.T_prior_cam0(right.stamp_ns) @ STEREO.cameras[1].T_cam0_cam, 1e-4)


@pytest.mark.parametrize(("rig", "slip", "too_far"), [("ladybug", 0, 0.01), ("humanoid", 0, 0.01), ("car", 0.4, 0.2)])
def test_simulated_wheels_have_the_stated_errors(rig, slip, too_far):
    simulation = Simulation(rig, world=1, seconds=60, rate_hz=10, wheels=1, slip=slip)
    truth = simulation.truth.matrices
    wheels = np.array([simulation.T_prior_cam0(stamp_ns).matrix for stamp_ns in simulation.truth.stamps_ns])
    path_m = path_lengths(truth)[-1]
    assert abs(path_lengths(wheels)[-1] / path_m - 1) == pytest.approx(too_far, rel=0.4)
    assert (np.ptp(wheels[:, 2, 3]) < 1e-9) == (rig != "humanoid")
    if not slip:
        first, last = (w[:3, :3] @ t[:3, :3].T for w, t in zip(wheels[[0, -1]], truth[[0, -1]], strict=True))
        drift = np.angle(complex(*last[:2, 0]) / complex(*first[:2, 0]), deg=True)
        assert abs(drift) / path_m == pytest.approx(0.05, rel=0.15)
