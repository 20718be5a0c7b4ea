"""Fusion, on scripted estimators that tell a known walk."""

import logging
import threading
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STEREO, assert_same_pose

from streamrig_ros.api import open_odometry
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.base import Estimator, Scene
from streamrig_ros.estimators.fusion.spans import stretched
from streamrig_ros.estimators.hybrid import HybridEstimator, NetworkPrior
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.odometry import Odometry
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.state import Health

TICK = 100_000_000
MOUNT = Pose(t=np.array([0.2, 0.0, 1.0])) @ T_BODY_OPTICAL


def walk(ticks, speed=lambda tick: 1 + 0.3 * np.sin(tick / 15)):
    poses = [Pose()]
    for tick in range(ticks):
        poses.append(poses[-1] @ Pose.exp(0.1 * speed(tick) * np.array([1, 0, 0, 0, 0, 0.4 * np.sin(tick / 20)])))
    return poses


WALK = walk(120)


class Teller(Estimator):
    """Tells the walk in a unit of its own. It is `blind` at some ticks, and then either recovers or starts afresh."""

    def __init__(self, poses=WALK, *, unit=None, sigma=1e-4, bias=0.0, blind=(), recovers=False, spoil=None):
        self.poses, self.unit, self.sigma, self.bias = poses, unit, sigma, bias
        self.blind, self.recovers, self.spoil = blind, recovers, spoil or {}
        self.last, self.problem, self.restarts, self.ticks = None, "", 0, []

    def step(self, frame):
        tick = frame.stamp_ns // TICK
        self.ticks.append(tick)
        self.problem = "it is dark" if tick in self.blind else ""
        if self.problem:
            self.last = self.last if self.recovers else None
            return []
        last, self.last = self.last, tick
        if last is None:
            self.unit = self.unit and self.unit * 1.3
            return [Motion.beginning(frame.stamp_ns)]
        step = self.between(last, tick)
        step = Pose() if step.distance_m < 1e-9 else step
        covariance = self.sigma**2 * np.eye(6)
        motion = Motion(last * TICK, frame.stamp_ns, step @ self.spoil.get(tick, Pose()), covariance, scale_sigma=0.02)
        motion = stretched(motion, (1 + self.bias) / (self.unit or 1))
        return [replace(motion, scaled=not (self.unit and motion.net.distance_m), metres_per_unit=1.0)]

    def between(self, start, end):
        return (self.poses[start] @ MOUNT).inverse() @ self.poses[end] @ MOUNT

    def scene(self):
        return Scene(landmarks=np.array([[0, 0, 2 / (self.unit or 1)]]))

    def restart(self):
        self.last, self.restarts = None, self.restarts + 1


def network(**options):
    return Teller(**{"sigma": 0.005} | options)


def hybrid(vision, net, realtime=False):
    return HybridEstimator(vision, NetworkPrior(net, 0.4, 5.0, realtime=realtime))


def drive(estimator, wheels=None, ticks=121):
    with closing(estimator):
        odometry = Odometry(estimator, Config())
        frames = (RigFrame(t * TICK, (1, 1), STEREO, MOUNT, wheels and wheels[t]) for t in range(ticks))
        return [odometry.track(frame) for frame in frames], odometry


def errors_m(states, poses=WALK):
    return np.array([np.linalg.norm(s.T_odom_base.t - pose.t) for s, pose in zip(states, poses, strict=False)])


def tracking(states):
    return np.array([state.health is Health.TRACKING for state in states])


def rolled(speed):
    """The wheels' account of the walk, in a frame of their own."""
    origin, steps = Pose.from_rpy((0, 0, 2), (5, -3, 0)), (a.inverse() @ b for a, b in pairwise(WALK))
    poses = [origin]
    for tick, step in enumerate(steps):
        poses.append(poses[-1] @ Pose(step.R, speed(tick) * step.t))
    return poses


quick = settings(max_examples=15)
spells = st.lists(st.tuples(st.integers(5, 100), st.integers(1, 12)), max_size=4).map(
    lambda spans: {tick for start, length in spans for tick in range(start, start + length)}
)


@quick
@given(spells, st.booleans(), st.sampled_from([None, 0.2, 7.0]))
def test_the_network_gives_the_scale_and_bridges_every_loss_of_geometry(blind, recovers, unit):
    states, odometry = drive(hybrid(Teller(unit=unit, blind=blind, recovers=recovers), network()))
    assert_same_pose(states[-1].T_odom_base, WALK[-1], 1e-4)
    assert errors_m(states)[2:].max() < 0.02 and tracking(states)[2:].all() and not odometry.breaks


@quick
@given(spells, st.booleans())
def test_geometry_keeps_the_scale_while_the_network_is_blind(blind, recovers):
    states, odometry = drive(hybrid(Teller(unit=3.0), network(blind=blind, recovers=recovers)))
    assert errors_m(states)[4:].max() < 1e-4 and tracking(states)[2:].all() and not odometry.breaks


@quick
@given(spells, spells, st.booleans(), st.booleans(), st.booleans())
def test_whatever_fails_the_twist_is_true_while_tracking_and_tracking_returns(dark, blind, again, too, wheels):
    vision, net = Teller(unit=3.0, blind=dark, recovers=again), network(blind=blind, recovers=too)
    states, _ = drive(hybrid(vision, net), rolled(lambda tick: 1) if wheels else None)
    for before, after, state in zip(WALK[1:], WALK[2:], states[2:], strict=False):
        if state.health is Health.TRACKING and not state.twist_age_ns:
            assert state.twist[0] == pytest.approx(10 * (before.inverse() @ after).log()[0], abs=0.4)
    assert tracking(states)[-3:].all()
    assert_same_pose(states[-3].T_odom_base.inverse() @ states[-1].T_odom_base, WALK[-3].inverse() @ WALK[-1], 2e-3)
    if wheels:
        assert tracking(states).all() and errors_m(states).max() < 0.02


def test_nothing_is_published_between_moving_off_and_the_first_scale():
    poses = walk(40, lambda tick: tick >= 10)
    states, odometry = drive(hybrid(Teller(poses, unit=3.0), network(poses=poses)), ticks=41)
    published = [(state, pose) for state, pose in zip(states, poses, strict=True) if odometry.publishable(state)]
    assert len(published) == 40 and errors_m(*zip(*published, strict=True)).max() < 1e-3
    assert not any(state.twist.any() for state in states[:11])


def test_when_both_are_blind_the_state_says_so():
    states, odometry = drive(hybrid(Teller(unit=3.0, blind=range(30, 50)), network(blind=range(30, 50))))
    assert {(state.health, state.problem) for state in states[31:50]} == {(Health.LOST, "it is dark")}
    assert odometry.breaks == 1


def test_the_network_sees_a_rig_each_spacing_and_every_rig_that_geometry_fails():
    net = network()
    drive(hybrid(Teller(blind=range(10, 14), recovers=True), net), ticks=23)
    assert net.ticks == [0, 4, 8, 10, 11, 12, 13, 17, 21]


def test_each_guards_against_the_others_gross_errors():
    wild = {tick: Pose.from_rpy((0, 0.3, 0), (0.4, 0, 0)) for tick in (30, 31, 32, 33)}
    states, _ = drive(hybrid(Teller(unit=3.0), network(spoil=wild)))
    assert errors_m(states)[4:].max() < 1e-3
    states, _ = drive(hybrid(Teller(unit=3.0, spoil={30: wild[30]}), network()))
    assert errors_m(states)[30] > 0.2 and errors_m(states)[38:].max() < 1e-3


def test_a_network_that_is_steady_and_wrong_never_overrules_and_is_warned_of(caplog):
    class Lost(Teller):
        def between(self, start, end):
            return Pose.from_rpy((0, 0.05 * (end - start), 0), (0, 0, 0.1 * (end - start)))

    swerving = [pose @ Pose.from_rpy((0, 0, 0.8 * (tick > 60))) for tick, pose in enumerate(WALK)]
    vision = Teller(swerving)
    with caplog.at_level(logging.WARNING):
        states, _ = drive(hybrid(vision, Lost(sigma=0.005)))
    assert errors_m(states, swerving).max() < 1e-3 and not vision.restarts
    assert ["Doubting the network" in message for message in caplog.messages] == [True]


def test_a_correction_of_earlier_steps_does_not_set_the_scale():
    class Revising(Teller):
        def step(self, frame):
            correction = Pose(t=np.array([0, 0, 0.008 * (frame.stamp_ns == 2 * TICK)]))
            return [replace(motion, correction=correction) for motion in super().step(frame)]

    states, _ = drive(Revising(unit=3.0), rolled(lambda tick: 1))
    assert errors_m(states)[10:].max() < 0.02


def test_a_network_that_gives_no_pose_spoils_nothing():
    spoil = dict.fromkeys(range(30, 40), Pose(t=np.full(3, np.nan)))
    states, _ = drive(hybrid(Teller(unit=3.0), network(spoil=spoil)))
    assert errors_m(states)[4:].max() < 1e-4 and tracking(states)[2:].all()


def test_geometry_that_stays_wrong_starts_afresh():
    class Captured(Teller):
        def between(self, start, end):
            return Pose(t=np.array([0.2, 0, 0])) if end > 30 and not self.restarts else super().between(start, end)

    vision = Captured(unit=3.0)
    states, _ = drive(hybrid(vision, network()))
    assert vision.restarts == 1 and errors_m(states)[-1] < 0.02


def test_a_scale_that_geometry_measures_outweighs_and_calibrates_a_biased_network():
    class Stereo(Teller):
        def step(self, frame):
            return [replace(motion, scale_sigma=0.002) for motion in super().step(frame)]

    states, _ = drive(hybrid(Stereo(blind=range(80, 121)), network(bias=0.03)))
    assert errors_m(states)[79] < 0.001 * 8 and errors_m(states)[-1] < 0.005 * 4


def test_the_scene_is_in_metres():
    estimator = hybrid(Teller(unit=3.0), network())
    drive(estimator)
    np.testing.assert_allclose(estimator.scene().landmarks, [[0, 0, 2]], atol=1e-4)


def test_live_a_late_result_applies_late_and_is_counted():
    class Slow(Teller):
        def step(self, frame):
            assert frame.stamp_ns < 20 * TICK or go.wait(60)
            return super().step(frame)

    go, states = threading.Event(), []
    with closing(hybrid(Teller(unit=3.0, blind=range(24, 26)), Slow(sigma=0.005), realtime=True)) as estimator:
        odometry = Odometry(estimator, Config())
        for tick in range(40):
            if tick == 27:
                go.set()
            while estimator.busy and not 20 < tick < 27:
                threading.Event().wait(0.001)
            states.append(odometry.track(RigFrame(tick * TICK, (1, 1), STEREO, MOUNT)))
    assert estimator.late_results == 1 and errors_m(states)[35:].max() < 1e-3 and not odometry.breaks


def test_the_networks_refusal_reaches_the_user():
    class Refusing(Teller):
        def step(self, frame):
            raise InputError("another rig")

    with pytest.raises(InputError, match="another rig"):
        drive(hybrid(Teller(), Refusing()))


@quick
@given(spells, st.booleans())
def test_wheels_give_the_scale_and_carry_on_through_darkness(blind, recovers):
    states, odometry = drive(Teller(unit=3.0, blind=blind, recovers=recovers), rolled(lambda tick: 1))
    assert errors_m(states).max() < 1e-4 and tracking(states).all() and not odometry.breaks


@pytest.mark.parametrize("unit", [None, 3.0])
@pytest.mark.parametrize("slip", [0.0, 0.8, 1.2, 2.0])
def test_slip_does_not_drag_vision(unit, slip):
    states, _ = drive(Teller(unit=unit), rolled(lambda tick: slip if 40 <= tick < 70 else 1))
    assert errors_m(states).max() < 0.01


def test_wheels_that_spin_up_just_after_the_first_scale_do_not_replace_it():
    states, _ = drive(Teller(unit=3.0), rolled(lambda tick: 1.5 if 6 <= tick < 26 else 1))
    assert errors_m(states).max() < 0.01


def test_slip_does_not_drag_vision_that_is_noisier_than_the_wheels():
    states, _ = drive(Teller(sigma=0.02), rolled(lambda tick: 1.5 if 40 <= tick < 60 else 1))
    slipped_m = 0.5 * np.linalg.norm(WALK[60].t - WALK[40].t)
    assert errors_m(states).max() < 0.35 * slipped_m


def test_wheels_that_spin_against_a_wall_move_nothing():
    poses = walk(120, lambda tick: tick < 30)
    shaking = {tick: Pose(t=np.array([0, 0, (-1) ** tick * 1e-4])) for tick in range(31, 121)}
    states, _ = drive(Teller(poses, unit=3.0, spoil=shaking), walk(120, lambda tick: 1))
    assert errors_m(states, poses).max() < 1e-3


def test_a_first_scale_taken_during_slip_is_given_up():
    states, _ = drive(Teller(unit=3.0), rolled(lambda tick: 1.5 if tick < 10 else 1))
    assert states[-1].twist[0] == pytest.approx(10 * (WALK[-2].inverse() @ WALK[-1]).log()[0], rel=1e-3)


@pytest.mark.parametrize("error", [0.1, 10.0])
def test_a_scale_from_a_maps_first_wrong_steps_is_soon_given_up(error):
    class Young(Teller):
        def between(self, start, end):
            step = super().between(start, end)
            return Pose(step.R, step.t * (error if end <= 3 else 1))

    states, _ = drive(hybrid(Young(unit=3.0), network()))
    assert not any(state.twist_age_ns for state in states[20:])
    assert_same_pose(states[20].T_odom_base.inverse() @ states[-1].T_odom_base, WALK[20].inverse() @ WALK[-1], 1e-3)


def test_a_rig_that_creeps_gets_its_scale_from_a_longer_span():
    poses = walk(120, lambda tick: 0.1)
    states, _ = drive(hybrid(Teller(poses, unit=0.1), network(poses=poses)))
    assert not any(state.twist_age_ns for state in states[40:]) and errors_m(states, poses)[-1] < 1e-3


def test_wheels_that_are_reset_in_the_dark_cause_no_jump():
    wheels = rolled(lambda tick: 1)
    wheels[45:] = [Pose(t=np.array([2.0, 0, 0])) @ pose for pose in wheels[45:]]
    states, _ = drive(Teller(unit=3.0, blind=range(40, 50)), wheels)
    assert errors_m(states).max() < 0.03


def test_wheels_may_come_late_and_go_and_their_silence_is_warned_of_once(caplog):
    wheels = [pose if 10 <= tick < 40 else None for tick, pose in enumerate(rolled(lambda tick: 1))]
    with caplog.at_level(logging.WARNING):
        states, odometry = drive(Teller(), wheels)
    assert errors_m(states).max() < 1e-4 and tracking(states).all() and not odometry.breaks
    assert ["prior_topic" in message for message in caplog.messages] == [True]


def test_wheels_carry_a_rig_whose_images_froze_at_rest(stereo_walk):
    frame = Folder(stereo_walk).first
    images = [image.pixels for image in frame.images]
    wheels = [Pose(t=np.array([0.1 * max(0, tick - 5), 0, 0])) for tick in range(20)]
    with open_odometry() as odometry:
        frames = (RigFrame.of(t * TICK, images, frame.rig, T_prior_base=pose) for t, pose in enumerate(wheels))
        assert errors_m([odometry.track(frame) for frame in frames], wheels).max() < 1e-3


def test_wheels_that_never_turn_do_not_pass_for_a_rig_at_rest():
    states, _ = drive(Teller(unit=2.0), [Pose()] * 121)
    assert not tracking(states)[4:].any() and "stands still" in states[-1].problem
