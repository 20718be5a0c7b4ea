"""The protocols, around a stand-in for the network that knows the true poses and records what it is shown."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import assert_same_pose

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.streamrig.live import LiveProtocol
from streamrig_ros.estimators.streamrig.paper import PaperProtocol
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig, RigFrame, StampedImage
from streamrig_ros.network.models import BARE, RELEASED
from streamrig_ros.network.noise import Noise
from streamrig_ros.odometry import Odometry
from streamrig_ros.state import Health

NCLT = RELEASED["nclt"]
TEXTURE = cv2.resize(
    np.random.default_rng(0).integers(30, 200, (20, 400), dtype=np.uint8), (4480, 224), interpolation=cv2.INTER_CUBIC
)


class Bench:
    def __init__(self, model=NCLT, protocol="live", rig=NCLT.rig):
        self.cameras, self.block_rigs, self.kept, self.rig = 5, model.block_rigs, 0, rig
        self.T_cam0_view, self.T_world_anchor, self.intra = Pose(), Pose(), [c.T_cam0_cam for c in rig.cameras[1:]]
        self.shown, self.admitted, self.anchors, self.calibrations = [], [], [], 0
        estimator = (LiveProtocol if protocol == "live" else PaperProtocol)(self, model)
        self.odometry = Odometry(estimator, Config(model="m", protocol=protocol))

    def calibrate(self, rig):
        self.calibrations += 1

    def step(self, views):
        self.shown.append(self.seconds)
        return self.T_world_anchor.inverse() @ self.truth @ self.T_cam0_view, self.intra

    def keep(self):
        self.kept += 1
        assert self.kept < self.block_rigs
        self.admitted.append(self.seconds)

    def anchor(self):
        self.kept, self.T_world_anchor = 1, self.truth @ self.T_cam0_view
        self.admitted.append(self.seconds)
        self.anchors.append(self.seconds)

    def see(self, seconds, travelled_m, alter=lambda camera, image: image):
        self.seconds, self.truth = seconds, Pose.exp([0, 0, travelled_m, 0, 0.01 * travelled_m, 0])
        stamp_ns, left = round(seconds * 1e9), round(travelled_m * 300) % 4000
        pixels = [alter(camera, TEXTURE[:, left : left + 224]) for camera in range(len(self.rig))]
        images = tuple(None if image is None else StampedImage(stamp_ns, image) for image in pixels)
        return self.odometry.track(RigFrame(stamp_ns, images, self.rig))

    def drive(self, seconds, speed_m_s, rate_hz=10):
        return [self.see(i / rate_hz, speed_m_s * i / rate_hz) for i in range(round(seconds * rate_hz) + 1)]


def test_the_paper_takes_every_third_rig_and_re_anchors_every_block():
    bench = Bench(replace(NCLT, block_rigs=4), "paper")
    states = bench.drive(2.1, 1.0)
    assert [state is not None for state in states] == [i % 3 == 0 for i in range(22)]
    assert bench.shown == bench.admitted == pytest.approx(np.arange(8) * 0.3) and bench.anchors == [0, 0.9, 1.8]
    assert_same_pose(states[-1].T_odom_base, bench.truth)
    assert bench.calibrations == 1


def test_the_paper_refuses_an_incomplete_rig():
    with pytest.raises(InputError, match=r"Cam3 has no image at 0\.000 s"):
        Bench(protocol="paper").see(0, 0, lambda camera, image: None if camera == 2 else image)


def test_the_paper_needs_no_images_of_the_rigs_that_its_sampler_leaves_out():
    bench = Bench(replace(NCLT, run_gap_s=0.5), "paper")
    takes = bench.odometry.estimator.sampler()
    for seconds in (0, 0.1, 0.2, 0.3, 0.4, 1.1, 1.2, 1.3, 1.4):
        taken = takes(round(seconds * 1e9))
        bench.see(seconds, seconds, lambda _, image, taken=taken: image if taken else None)
    assert bench.shown == [0, 0.3, 1.1, 1.4]


def test_a_wrong_camera_count_is_refused():
    with pytest.raises(InputError, match="nclt takes exactly 5 cameras, and the rig has 4"):
        Bench(rig=RELEASED["kitti360"].rig).see(0, 0)


@pytest.mark.parametrize(
    ("speed_m_s", "rate_hz", "spacing_s"),
    [(1.0, 5, 0.6), (1.0, 30, 0.6), (0.105, 5, 2.0), (7.5, 10, 0.2)],
    ids=["as trained", "fast cameras", "slow platform", "fast platform"],
)
def test_live_gives_every_pose_and_admits_at_the_trained_spacing(speed_m_s, rate_hz, spacing_s):
    bench = Bench()
    states = bench.drive(6, speed_m_s, rate_hz)
    assert np.diff(bench.admitted) == pytest.approx(np.full(round(6 / spacing_s), spacing_s))
    assert all(state.health is Health.TRACKING for state in states)
    assert all(state.twist[2] == pytest.approx(speed_m_s) for state in states[1:])
    assert_same_pose(states[-1].T_odom_base, bench.truth)


def test_live_re_anchors_at_the_blocks_end_or_before_the_reach():
    slow, fast = Bench(), Bench()
    slow.drive(15, 1.0, rate_hz=5)
    fast.drive(12, 7.5, rate_hz=5)
    assert slow.anchors == pytest.approx([0, 23 * 0.6])
    assert len(fast.anchors) > 2 and 20 < 7.5 * np.diff(fast.anchors).max() < 0.8 * NCLT.reach_m


def test_at_rest_nothing_moves_and_the_network_idles_despite_noise_exposure_and_a_passer_by():
    bench, rng = Bench(), np.random.default_rng(0)
    before = bench.drive(1, 1.0)[-1]

    def disturbed(camera, image):
        image = image * rng.uniform(0.9, 1.1) + rng.normal(0, 3, image.shape)
        if camera == 1:
            image[:, 40:130] = rng.uniform(0, 255)
        return image.clip(0, 255).astype(np.uint8)

    admitted = len(bench.admitted)
    for tick in range(11, 60):
        state = bench.see(tick / 10, 1.0, disturbed)
        assert_same_pose(state.T_odom_base, before.T_odom_base)
        assert np.abs(state.twist).max() < 1e-9 and state.health is Health.TRACKING
    assert max(bench.shown) < 1 + NCLT.spacing_s + 0.01 and len(bench.admitted) == admitted
    assert_same_pose(bench.see(6.0, 1.1).T_odom_base, bench.truth)


def test_a_creep_too_slow_for_one_frame_still_adds_up():
    bench = Bench()
    assert bench.drive(10, 0.004)[-1].T_odom_base.distance_m == pytest.approx(0.04, abs=0.004)
    assert bench.admitted == [0]


def test_a_slow_rig_has_a_steady_twist_though_single_frames_look_still():
    speeds = [state.twist[2] for state in Bench().drive(3, 0.02, rate_hz=30)]
    assert speeds[5:] == pytest.approx([0.02] * 86)


def test_the_paper_starts_afresh_after_a_gap_in_kitti360_alone():
    for model, anchors in ((NCLT, [0]), (replace(NCLT, run_gap_s=0.5), [0, 1.1])):
        bench = Bench(model, "paper")
        for seconds in (0, 0.1, 0.2, 0.3, 0.4, 1.1, 1.2, 1.3, 1.4):
            bench.see(seconds, seconds)
        assert bench.anchors == anchors and bench.shown == ([0, 0.3, 1.1, 1.4] if anchors[1:] else [0, 0.3, 1.2])


def test_after_a_gap_it_starts_afresh_and_reports_the_break():
    bench = Bench()
    bench.drive(1, 1.0)
    state = bench.see(4.0, 4.0)
    assert state.health is Health.LOST and "starts afresh" in state.problem
    assert bench.anchors == [0, 4.0] and bench.odometry.breaks == 1
    after = bench.see(4.1, 4.1)
    assert after.health is Health.TRACKING and (
        state.T_odom_base.inverse() @ after.T_odom_base
    ).distance_m == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("alter", "cause"),
    [
        (lambda camera, image: None if camera == 2 else image, "Cam3 gave no image"),
        (lambda _, image: 0 * image, "blank"),
        (lambda _, image: np.random.default_rng(0).normal(3, 2, image.shape).clip(0).astype(np.uint8), "blank"),
        (lambda camera, image: image // 80 if camera == 1 else image, "Cam2 is covered"),
        (lambda camera, image: 0 * image + 128 if camera == 1 else image, "Cam2 is covered"),
        (lambda camera, image: TEXTURE[:, 300:524] if camera == 4 else image, "Cam5 repeats one image"),
        (lambda _, image: TEXTURE[:, 300:524], "Cam1, Cam2, Cam3, Cam4, Cam5 repeats one image"),
    ],
    ids=["missing", "black", "noise", "covered", "grey", "frozen", "all frozen"],
)
def test_the_network_is_never_shown_a_rig_that_it_would_get_wrong(alter, cause):
    bench = Bench()
    bench.drive(1, 1.0)
    for seconds in (1.1, 1.2, 1.3):
        state = bench.see(seconds, seconds, alter)
        assert state.health is Health.LOST and cause in state.problem and seconds not in bench.shown
    assert_same_pose(bench.see(1.4, 1.5).T_odom_base, bench.truth)


def test_a_gentle_stop_without_noise_and_a_blank_wall_are_no_faults():
    bench, rng = Bench(), np.random.default_rng(0)

    def wall(camera, image):
        return rng.normal(200, 2, image.shape).astype(np.uint8) if camera == 1 else image

    states = [bench.see(i / 10, min(i, 10) * 0.015) for i in range(25)]
    states += [bench.see(2.5 + i / 10, 0.3 + i / 10, wall) for i in range(5)]
    assert all(state.health is Health.TRACKING for state in states)


def test_a_motion_carries_the_models_noise_with_the_scale_apart():
    noise = Noise((0.01,) * 6, (0, 0, 0.1, 0, 0, 0), (0,) * 6, (0,) * 6, scale_sigma=0.03)
    (bench := Bench(replace(NCLT, noise=noise))).see(0, 0)
    estimator, motions = bench.odometry.estimator, []
    estimator.step = lambda frame, step=estimator.step: motions.extend(step(frame)) or motions
    bench.see(0.5, 0.5)
    assert np.diag(motions[0].covariance) == pytest.approx(1e-4 + np.eye(6)[2] * 0.05**2, rel=1e-3)
    assert motions[0].scale_sigma == 0.03


def test_a_bare_file_that_knows_another_rig_gives_no_motion():
    fitting, foreign = Bench(BARE), Bench(BARE)
    foreign.intra = foreign.intra[::-1]
    assert fitting.drive(1, 1.0)[-1].health is Health.TRACKING
    for state in foreign.drive(1, 1.0)[1:]:
        assert state.health is Health.LOST and "places Cam2 far from" in state.problem
        assert_same_pose(state.T_odom_base, Pose())


@pytest.mark.parametrize("protocol", ["live", "paper"])
def test_motions_are_of_cam0_even_if_its_view_is_turned(protocol):
    roll, wide = Pose.from_rpy((0, 0, np.pi / 2)), Lens(224, 224, 90, 90, 111.5, 111.5)
    bench = Bench(protocol=protocol, rig=Rig.of([Camera(c.name, wide, c.T_cam0_cam @ roll) for c in NCLT.rig.cameras]))
    bench.T_cam0_view = roll.inverse()
    assert_same_pose(bench.drive(0.9, 1.0)[-1].T_odom_base, bench.truth, atol=1e-6)


def test_a_new_calibration_is_embedded_and_starts_a_new_block():
    bench = Bench()
    bench.drive(1, 1.0)
    bench.rig = Rig(bench.rig.cameras)
    bench.see(1.1, 1.1)
    assert bench.calibrations == 2 and bench.anchors == [0, 1.1]
