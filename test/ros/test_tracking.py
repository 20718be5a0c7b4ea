"""The output stays continuous and usable at rest, in the dark, with a dead camera and on a clock that jumps."""

import itertools
import signal
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support import assert_same_pose

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from geometry_msgs.msg import PoseWithCovarianceStamped
from ros.samples import MOUNT, assert_positive_definite, filtered, shifted, stamp_ns, stamped, twist_of, without
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from streamrig_ros.msg import Status

from streamrig_ros.evaluation.metrics import evaluate, path_lengths
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.simulation import Simulation

FAULTS = {
    "left dead for 2 s": (lambda n, frame: without(frame, 0) if 20 <= n < 40 else frame, 0.08),
    "right dead for 2 s": (lambda n, frame: without(frame, 1) if 20 <= n < 40 else frame, 0.08),
    "clock back by 100 s": (lambda n, frame: shifted(frame, -(10**11) * (n >= 30)), 0.08),
    "one image in seven dropped": (lambda n, frame: without(frame, *(c for c in (0, 1) if (2 * n + c) % 7 == 6)), 0.03),
}


def moving(rig, least_m, **settings):
    walks = (Simulation(rig, seed=seed, **settings) for seed in range(100))
    return next(walk for walk in walks if np.diff(path_lengths(walk.truth.matrices)).min() > least_m)


@pytest.fixture(scope="module", params=["simulated", "kitti"])
def drive(request):
    """A stereo pair at 10 Hz and driving speed, with its true poses."""
    if request.param == "kitti":
        recording = Folder(request.getfixturevalue("shared") / "recordings/kitti_raw_0001_four_cameras", cameras=(0, 1))
        return list(itertools.islice(recording.frames(), 60)), recording.truth().poses[:60]
    simulation = moving("car", 0.7, seconds=6)
    rig = Rig(simulation.rig.cameras[:2])
    return [replace(frame, images=frame.images[:2], rig=rig) for frame in simulation.frames()], simulation.truth.poses


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_driving_speed_neither_stops_the_output_nor_makes_it_jump(robot, drive, fault):
    (frames, truth), (spoil, share) = drive, FAULTS[fault]
    robot.ready(frames[0].rig)
    ours = robot.play(itertools.starmap(spoil, enumerate(frames))).of(MOUNT).poses
    steps_m = [np.diff(path_lengths(np.array([pose.matrix for pose in poses]))) for poses in (ours, truth)]
    error_m = ((ours[0].inverse() @ ours[-1]).inverse() @ truth[0].inverse() @ truth[-1]).distance_m
    print(f"{fault}: ends {100 * error_m / steps_m[1].sum():.2f} % of {steps_m[1].sum():.0f} m off")
    assert len(ours) == len(frames) and (steps_m[0] < 1.5 * steps_m[1].max()).all()
    assert error_m < share * steps_m[1].sum()
    assert ("clock stepped back" in robot.log) == ("clock" in fault) and robot.status.state == Status.TRACKING


def test_one_late_rig_is_dropped_and_nothing_starts_afresh(robot, frames, assert_follows):
    robot.ready()
    robot.play(frames[:10])
    robot.send(frames[5], wait=False)
    trajectory = robot.play(frames[10:20])
    assert trajectory.stamps_ns == [frame.stamp_ns for frame in frames[:20]] and not robot.status.breaks
    assert_follows(trajectory)


def test_under_overload_the_oldest_rigs_are_dropped_and_counted(robot, frames):
    robot.ready(queue_rigs=2)
    robot.send(frames[0])
    robot.process.send_signal(signal.SIGSTOP)  # so that they all arrive at once
    for frame in frames[1:21]:
        robot.send(frame, wait=False)
    robot.process.send_signal(signal.SIGCONT)
    robot.until(lambda: stamp_ns(robot.status) == frames[20].stamp_ns)
    assert robot.status.dropped_rigs > 0 and robot.status.rigs + robot.status.dropped_rigs == 21
    stamps = robot.trajectory(robot.status.rigs).stamps_ns
    assert stamps == sorted(stamps) and stamps[-2:] == [frame.stamp_ns for frame in frames[19:21]]
    robot.told("rigs are being dropped")


def test_covariance_stays_finite_and_capped_through_years_of_darkness(robot, frames):
    robot.ready()
    robot.play([*frames[:10], *(shifted(filtered(frames[10], np.zeros_like), 10**n) for n in range(9, 18))])
    for odometry in robot.got["/odom"]:
        for covariance in (odometry.pose.covariance, odometry.twist.covariance):
            assert_positive_definite(covariance)
            assert max(covariance) <= 1.001e4
    assert odometry.pose.covariance[0] > 1e3 and not twist_of(odometry).any()


def test_at_rest_the_pose_holds_and_the_twist_is_zero(robot, frames):
    rng = np.random.default_rng(0)

    def noisy(pixels):
        return (pixels + rng.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)

    robot.ready()
    poses = robot.play([*frames[:10], *(shifted(filtered(frames[9], noisy), n * 10**8) for n in range(1, 41))]).poses
    assert all(pose.near(poses[12], 0.002, 0.05) for pose in poses[12:]) and robot.status.state == Status.TRACKING
    twists = np.abs([twist_of(odometry) for odometry in robot.got["/odom"][15:]])
    assert twists.mean() < 0.002 and (twists.max(axis=1) < 1e-9).mean() > 0.7


def test_tracking_comes_back_alone_after_darkness_and_a_view_of_elsewhere(robot, frames, stereo_walk):
    robot.ready()
    robot.play([*frames[:10], *(filtered(frame, np.zeros_like) for frame in frames[10:15])])
    robot.until(lambda: robot.status.state == Status.LOST)
    robot.play(filtered(frame, lambda pixels: pixels[::-1]) for frame in frames[15:25])
    assert robot.status.state == Status.TRACKING and robot.status.breaks == 1
    ours = robot.play(frames[25:])
    assert np.diff(path_lengths(ours.matrices)).max() < 0.5 and robot.status.state == Status.TRACKING
    figures = evaluate(
        Folder(stereo_walk).truth().of(MOUNT.inverse()), Trajectory(ours.stamps_ns[35:], ours.poses[35:])
    )
    assert figures["end_m"] < 0.03 * figures["path_m"]


def test_an_implausible_step_is_refused(robot, frames):
    robot.ready(max_speed_m_s=0.1)
    assert robot.play([frames[0], frames[10]]).poses[-1].distance_m < 1e-9
    robot.told("refused a step")


@pytest.mark.parametrize("when", ["before the first rig", "while tracking", "while lost"])
def test_set_pose_and_reset_always_work(robot, frames, when):
    coming = iter([filtered(frame, np.zeros_like) for frame in frames[:4]] if when == "while lost" else frames)
    robot.ready()
    robot.until(lambda: robot.node.count_subscribers("/streamrig/set_pose"))  # before anyone publishes
    publisher, there = robot.publisher(PoseWithCovarianceStamped, "/streamrig/set_pose"), PoseWithCovarianceStamped()
    if when != "before the first rig":
        robot.play([next(coming)])
    there.pose.pose.position.x = 50.0
    publisher.publish(stamped(there, 0, "odom"))
    publisher.publish(stamped(there, 0, "map"))
    robot.told("its frame is 'map'")
    assert robot.play([next(coming)]).poses[-1].t == pytest.approx([50, 0, 0], abs=0.1)
    assert robot.call(Trigger, "/streamrig/reset").success
    assert_same_pose(robot.play([next(coming)]).poses[-1], Pose())


def test_a_camera_without_a_partner_counts_and_no_length_of_unknown_scale_is_published(robot):
    """Only the camera that looks backwards sees anything but a plain, shaded wall."""
    simulation = moving("ring", 0.05, seconds=2)
    frames = []
    for index, frame in enumerate(simulation.frames()):
        shading = np.linspace(100 + index, 130 + index, 320).astype(np.uint8)[:, None]
        wall = filtered(frame, partial(np.full_like, fill_value=shading)).images
        frames.append(replace(frame, images=(*wall[:2], frame.images[2], wall[3])))
    robot.ready(simulation.rig, allow_unscaled=True)
    ours, truth = robot.play(frames).of(MOUNT).poses, simulation.truth.poses
    step, true_step = (poses[0].inverse() @ poses[-1] for poses in (ours, truth))
    assert step.t @ true_step.t > 0.98 * step.distance_m * true_step.distance_m > 0
    assert (step.inverse() @ true_step).angle_deg < 1
    robot.ready(simulation.rig)
    for frame in frames:
        robot.send(frame)
    assert robot.status.state == Status.UNSCALED and not robot.status.scale_measured and len(robot.got["/odom"]) < 5


def test_a_fast_clock_is_not_even_read_and_all_stamps_are_the_images(robot, frames):
    robot.restart()
    assert robot.set(use_sim_time=True)
    robot.ready()
    clock = robot.node.create_publisher(Clock, "/clock", 10)
    assert robot.play(frames[:5]).stamps_ns == [frame.stamp_ns for frame in frames[:5]]
    robot.until(lambda: robot.got["/diagnostics"] and stamp_ns(robot.got["/diagnostics"][-1]) == frames[4].stamp_ns)
    assert not clock.get_subscription_count() and robot.set(use_sim_time=False)
