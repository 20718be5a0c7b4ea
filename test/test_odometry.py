import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STEREO, assert_same_pose, poses

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.base import Estimator
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.odometry import Odometry
from streamrig_ros.state import Health

TICK = 100_000_000
SMALL = 1e-6 * np.eye(6)
AHEAD = Pose(t=np.array([0, 0, 0.1]))


class Driver(Estimator):
    """Feeds the pipeline, and is the estimator that it asks."""

    def __init__(self, mount=T_BODY_OPTICAL, **settings):
        self.odometry, self.mount, self.restarts = Odometry(self, Config(**settings)), mount, 0
        self.first = self.rig(0, self.motion(0, 0, Pose()))

    def motion(self, start, end, step=AHEAD, covariance=SMALL, **options):
        return Motion(start * TICK, end * TICK, step, covariance, **options)

    def rig(self, tick, *motions, problem="", mount=None):
        self.motions, self.problem = list(motions), problem
        return self.odometry.track(RigFrame(tick * TICK, (None, None), STEREO, mount or self.mount))

    def drive(self, start, end):
        return [self.rig(tick + 1, self.motion(tick, tick + 1)) for tick in range(start, end)][-1]

    def step(self, frame):
        return self.motions

    def restart(self):
        self.restarts += 1


@given(poses, st.lists(st.floats(-2, 2), min_size=6, max_size=6))
def test_the_base_follows_its_own_twist_wherever_the_camera_is_mounted(mount, twist):
    driver, step = Driver(mount), Pose.exp(0.1 * np.array(twist))
    for tick in range(5):
        state = driver.rig(tick + 1, driver.motion(tick, tick + 1, mount.inverse() @ step @ mount))
    assert_same_pose(driver.first.T_odom_base, Pose())
    assert_same_pose(state.T_odom_base, Pose.exp(0.5 * np.array(twist)))
    np.testing.assert_allclose(state.twist, twist, atol=1e-9)
    assert state.health is Health.TRACKING and state.stamp_ns == 5 * TICK


def test_a_turning_head_leaves_the_base_at_rest():
    driver, turned = Driver(), Pose.from_rpy((0, 0, 0.3), (0.02, 0.01, 0)) @ T_BODY_OPTICAL
    state = driver.rig(1, driver.motion(0, 1, T_BODY_OPTICAL.inverse() @ turned), mount=turned)
    assert_same_pose(state.T_odom_base, Pose())


def test_a_correction_moves_the_pose_and_not_the_twist():
    driver = Driver()
    state = driver.rig(1, driver.motion(0, 1, correction=Pose(t=np.array([0, 0, 0.05]))))
    assert (state.T_odom_base.t[0], state.twist[0]) == pytest.approx((0.15, 1.0))


def test_the_covariance_is_that_of_sampled_walks_in_ros_axes():
    rng, mount, sigma = (
        np.random.default_rng(0),
        Pose.from_rpy((-1.4, 0.1, -1.2), (0.5, 0.2, 1)),
        np.arange(1, 7) * 1e-3,
    )
    driver, step = Driver(mount), Pose.exp([0, 0, 0.5, 0, 0.2, 0])
    for tick in range(6):
        state = driver.rig(tick + 1, driver.motion(tick, tick + 1, step, np.diag(sigma**2)))
    errors = []
    for _ in range(1000):
        end = mount
        for noise in rng.normal(0, sigma, (6, 6)):
            end = end @ step @ Pose.exp(noise)
        end = end @ mount.inverse()
        errors.append([*(end.t - state.T_odom_base.t), *Pose(end.R @ state.T_odom_base.R.T).log()[3:]])
    whitened = np.linalg.solve(np.linalg.cholesky(state.odom_covariance), np.transpose(errors))
    np.testing.assert_allclose(np.cov(whitened), np.eye(6), atol=0.15)


@pytest.mark.parametrize("variance", [0.0, 1e-30, 1e30])
def test_covariances_stay_finite_capped_and_positive_definite(variance):
    driver = Driver()
    states = [driver.first]
    states += [driver.rig(t + 1, driver.motion(t, t + 1, covariance=np.full((6, 6), variance))) for t in range(50)]
    states += [driver.rig(10**7, problem="lost")]
    for covariance in (c for state in states for c in (state.odom_covariance, state.twist_covariance)):
        np.linalg.cholesky(covariance)
        assert covariance.max() <= 1.0001e4 and (covariance == covariance.T).all()


def test_when_lost_it_coasts_for_a_second_then_holds_and_says_so():
    driver = Driver()
    before = driver.drive(0, 10)
    states = [driver.rig(tick, problem="dark") for tick in range(11, 40)]
    assert [s.T_odom_base.t[0] for s in states] == pytest.approx(np.minimum(np.arange(11, 40) / 10, 2))
    assert {(s.health, s.problem) for s in states} == {(Health.LOST, "dark")}
    assert states[0].twist_covariance[0, 0] > 100 * before.twist_covariance[0, 0] and not states[-1].twist.any()
    assert driver.rig(40, driver.motion(40, 40, Pose())).health is Health.LOST
    assert driver.drive(40, 41).T_odom_base.t[0] == pytest.approx(2.1) and driver.odometry.breaks == 1


def test_a_motion_across_the_loss_replaces_the_guess():
    driver = Driver()
    driver.drive(0, 10)
    driver.rig(11, problem="dark")
    state = driver.rig(12, driver.motion(10, 12))
    assert state.T_odom_base.t[0] == pytest.approx(1.1) and driver.odometry.breaks == 0


@pytest.mark.parametrize(
    "step",
    [Pose(t=np.array([4e27, 0, 0])), Pose.from_rpy((0, 2, 0)), Pose(t=np.full(3, np.nan)), Pose(np.zeros((3, 3)))],
    ids=["far", "spun", "nan", "degenerate"],
)
def test_an_implausible_step_is_refused(step):
    driver = Driver()
    driver.drive(0, 5)
    state = driver.rig(6, driver.motion(5, 6, step))
    assert state.health is Health.LOST and driver.restarts == 1
    assert_same_pose(state.T_odom_base, Pose(t=np.array([0.6, 0, 0])))


def test_the_pose_is_continuous_when_the_clock_steps_back():
    driver = Driver()
    driver.drive(0, 50)
    assert driver.rig(3, driver.motion(3, 3, Pose())).stamp_ns == 3 * TICK and driver.restarts == 1
    assert driver.drive(3, 13).T_odom_base.t[0] == pytest.approx(6.0)


def test_no_motion_is_guessed_when_the_clock_leaps_forwards():
    driver = Driver()
    driver.drive(0, 10)
    assert driver.rig(600, driver.motion(600, 600, Pose())).T_odom_base.t[0] == pytest.approx(1.0)


@pytest.mark.parametrize("allowed", [False, True])
def test_translation_of_unknown_scale_is_withheld_unless_allowed(allowed):
    driver = Driver(allow_unscaled=allowed)
    assert driver.odometry.publishable(driver.rig(1, driver.motion(0, 1, Pose())))
    state = driver.rig(2, driver.motion(1, 2, Pose.from_rpy((0, -0.1, 0), (0, 0, 5)), scaled=False))
    assert state.health is Health.UNSCALED and driver.odometry.publishable(state) == allowed
    assert state.T_odom_base.distance_m == pytest.approx(5 * allowed) and state.twist[5] == pytest.approx(1)
    assert driver.rig(3, problem="dark").health is Health.UNSCALED
    assert driver.rig(4, driver.motion(4, 4, Pose())).health is Health.UNSCALED
    assert driver.drive(4, 5).health is Health.TRACKING


def test_set_pose_and_reset():
    driver, there = Driver(), Pose.from_rpy((0, 0, np.pi / 2), (10, 20, 0))
    driver.drive(0, 5)
    driver.odometry.set_pose(there, np.diag([4.0, 1, 1, 0, 0, 0]))
    state = driver.drive(5, 6)
    assert state.T_odom_base.t == pytest.approx([10, 20.1, 0]) and state.odom_covariance[0, 0] == pytest.approx(
        4, rel=1e-3
    )
    driver.odometry.reset()
    assert_same_pose(driver.rig(7, driver.motion(7, 7, Pose())).T_odom_base, Pose())


def test_the_papers_protocol_changes_nothing_and_skips_what_the_network_skips():
    driver, wild = Driver(Pose(), model="nclt", protocol="paper"), Pose.from_rpy((0, 3, 0), (500, 0, 0))
    assert driver.rig(1) is None
    assert_same_pose(driver.rig(2, driver.motion(0, 2, wild)).T_odom_base, wild)
    with pytest.raises(InputError, match="no pose"):
        driver.rig(3, driver.motion(2, 3, Pose(t=np.full(3, np.nan))))


def test_late_motions_settle_their_own_rigs_with_the_mount_of_that_time():
    mounts = [Pose.from_rpy((0, 0, 0.1 * tick)) @ T_BODY_OPTICAL for tick in range(4)]
    driver = Driver(mounts[0])
    turns = [driver.motion(tick, tick + 1, mounts[tick].inverse() @ mounts[tick + 1]) for tick in range(3)]
    for tick in (1, 2):
        driver.rig(tick, mount=mounts[tick])
        assert not driver.odometry.settled
    driver.rig(3, *turns[:2], mount=mounts[3])
    settled = driver.odometry.settled
    driver.finish = lambda: turns[2:]
    settled = [*settled, *driver.odometry.finish()]
    assert [state.stamp_ns for state in settled] == [TICK, 2 * TICK, 3 * TICK]
    for state in settled:
        assert_same_pose(state.T_odom_base, Pose())


@pytest.mark.parametrize("lookahead", [0, 2, 9])
def test_an_estimator_that_batches_hears_of_rigs_in_advance(lookahead):
    driver, expected = Driver(), []
    driver.lookahead, driver.expect = lookahead, expected.append
    heard = [(frame, len(expected)) for frame in driver.odometry.announced(range(5))]
    assert heard == [(frame, min(5, frame + 1 + lookahead) * bool(lookahead)) for frame in range(5)]


def test_the_mean_twist_across_a_gap_is_not_sold_as_the_present_one():
    driver = Driver()
    steady = driver.drive(0, 3)
    for tick in range(4, 23):
        driver.rig(tick, problem="dark")
    recovered = driver.rig(23, driver.motion(3, 23))
    assert np.diag(steady.twist_covariance).max() < 1e-3 and np.diag(recovered.twist_covariance).min() > 1


@pytest.mark.parametrize("lost_rigs", [0, 1, 3, 15])
def test_a_step_of_the_clock_moves_nothing_even_while_lost(lost_rigs):
    driver = Driver()
    before = driver.drive(0, 3)
    for tick in range(4, 4 + lost_rigs):
        before = driver.rig(tick, problem="dark")
    for tick in (1000, 1001):
        assert_same_pose(driver.rig(tick, problem="dark").T_odom_base, before.T_odom_base)
