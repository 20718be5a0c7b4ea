"""The robot around the cameras: frames that are wrong, doubled or moving, and its wheels."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from support import LENS, STEREO, mounted

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from nav_msgs.msg import Odometry
from ros.samples import LATCHED, MOUNT, URDF, filtered, odometry_message, shifted, stamped, tf_message
from sensor_msgs.msg import JointState
from streamrig_ros.msg import Status
from tf2_msgs.msg import TFMessage

from streamrig_ros.evaluation.metrics import evaluate
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.geometry.rig import Camera, Rig, StampedImage
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.simulation import Simulation

NECK = '<joint name="neck" type="continuous"><parent link="{}"/><child link="{}"/><axis xyz="0 0 1"/></joint></robot>'


def test_each_missing_input_is_named_and_waiting_rigs_are_not_lost(robot, frames):
    robot.restart()
    robot.told("nobody publishes /cam0/image_raw, /cam1/image_raw")
    robot.advertise(STEREO)
    infos, robot.infos = robot.infos, []
    robot.send(frames[0], wait=False)
    robot.told("nothing came on /cam0/camera_info")
    robot.infos = infos
    robot.send(frames[1], wait=False)
    robot.told("/cam1/image_raw has no extrinsics")
    robot.until(lambda: "no extrinsics" in robot.status.problem)
    assert robot.status.state == Status.WAITING and not robot.got["/odom"]
    robot.describe(URDF)
    assert robot.trajectory(2).stamps_ns == [frame.stamp_ns for frame in frames[:2]]


def test_a_frame_that_is_not_optical_is_named_and_the_offered_setting_mends_it(robot, frames, assert_follows):
    links = Rig.of([replace(c, T_cam0_cam=c.T_cam0_cam @ T_BODY_OPTICAL.inverse()) for c in STEREO.cameras])
    urdf = mounted(links, MOUNT @ T_BODY_OPTICAL.inverse(), ["optical0", "optical1"])
    robot.ready(urdf=urdf)
    robot.send(frames[0])
    coming = (shifted(frames[0], n * 10**8) for n in itertools.count(1))  # Silent cameras would rank first.
    robot.told("its frame 'optical0' may be no optical frame")
    robot.until(lambda: "optical_frames=false" in robot.status.problem or robot.play([next(coming)]) is None)
    robot.ready(urdf=urdf, optical_frames=False)
    assert_follows(robot.play(frames[:20]))
    assert "optical frame" not in robot.log


@pytest.mark.parametrize("base", ["base_footprint", "optical0"])
def test_a_base_frame_that_has_a_parent_is_told_and_still_tracked(robot, frames, base):
    foot = '<joint name="f" type="fixed"><parent link="base_link"/><child link="base_footprint"/></joint></robot>'
    robot.ready(urdf=URDF.replace("</robot>", foot), base_frame=base)
    assert len(robot.play(frames[:5]).poses) == 5
    robot.told(f"'{base}' already has the parent")
    assert "optical frame" not in robot.log


@pytest.mark.parametrize(
    ("parent", "warning"), [("odom", "another node also broadcasts 'odom'"), ("wheels", "has the parent 'wheels'")]
)
def test_another_broadcaster_of_the_base_is_told_unless_ours_is_off(robot, frames, assert_follows, parent, warning):
    for publish_tf in (True, False):
        robot.ready(publish_tf=publish_tf)
        rival = robot.publisher(TFMessage, "/tf")
        robot.play(frames[:10])
        robot.pause(0.3)
        assert warning not in robot.log
        for frame in frames[10:20]:
            rival.publish(tf_message(frame.stamp_ns, [(parent, "base_link", Pose())]))
            robot.send(frame)
        robot.told(warning) if publish_tf else robot.pause(0.3)
        assert (warning in robot.log) == publish_tf
        assert_follows(robot.trajectory(20))


@pytest.fixture(scope="module")
def looking_around():
    simulation = Simulation("humanoid", seconds=4, rate_hz=15, head_turn_deg=45)
    return simulation, list(simulation.frames())


@pytest.mark.parametrize("source", ["joint_states", "tf"])
def test_a_humanoid_that_turns_its_head_while_standing_has_a_base_at_rest(robot, looking_around, source):
    simulation, frames = looking_around
    rig, start_ns = simulation.rig, frames[0].stamp_ns
    urdf = mounted(rig, simulation.T_body_cam0(start_ns), [f"optical{i}" for i in range(4)])
    robot.ready(rig, urdf.replace("</robot>", NECK.format("pelvis", "base_link")), base_frame="pelvis")
    joints = robot.publisher(*((TFMessage, "/tf") if source == "tf" else (JointState, "/joint_states")))
    stamp = start_ns - 13 * 10**6
    for frame in frames:
        while stamp < frame.stamp_ns + 20 * 10**6:  # at 50 Hz, and never at an image's stamp
            angle = simulation.neck_rad(stamp)
            as_tf = tf_message(stamp, [("pelvis", "base_link", Pose.from_rpy((0, 0, angle)))])
            joints.publish(as_tf if source == "tf" else stamped(JointState(name=["neck"], position=[angle]), stamp))
            stamp += 20 * 10**6
        robot.send(frame)
    poses = robot.trajectory(len(frames)).poses
    worst_m, worst_deg = max(pose.distance_m for pose in poses), max(pose.angle_deg for pose in poses)
    print(f"the base strays by {1e3 * worst_m:.1f} mm and {worst_deg:.2f} degrees")
    assert worst_m < 0.01 and worst_deg < 0.5 and robot.status.state == Status.TRACKING


def test_rigs_wait_for_a_moving_joint_that_comes_late_and_one_that_stops_is_told(robot, frames):
    """The cameras stand still while the neck turns, so the pelvis must be turning the other way."""
    robot.ready(urdf=URDF.replace("</robot>", NECK.format("pelvis", "base_link")), base_frame="pelvis")
    joints, ticks = robot.publisher(JointState, "/joint_states"), [shifted(frames[0], n * 10**8) for n in range(18)]
    for n, frame in enumerate(ticks[:4]):
        joints.publish(stamped(JointState(name=["neck"], position=[0.1 * n]), frame.stamp_ns))
        robot.send(frame)
    robot.send(ticks[4], wait=False)
    robot.pause(0.4)
    joints.publish(stamped(JointState(name=["neck"], position=[0.4]), ticks[4].stamp_ns))
    assert robot.trajectory(5).poses[-1].near(Pose.from_rpy((0, 0, -0.4)), 1e-3, 0.05)
    for frame in ticks[5:]:
        robot.send(frame, wait=False)
    robot.told("'neck' in joint_states (or /tf), which moves the frame 'base_link', has no value")
    assert len(robot.got["/odom"]) == 5


def test_a_camera_that_a_joint_moves_against_the_others_is_named_and_left_out(robot, frames, assert_follows):
    rig = Rig((*STEREO.cameras, Camera("wrist", LENS)))
    arm = '<joint name="arm" type="fixed"><parent link="bracket"/><child link="arm"/><origin xyz="0.4 0 0"/></joint>'
    robot.ready(rig, URDF.replace("</robot>", arm + NECK.format("arm", "optical2")))
    joints = robot.publisher(JointState, "/joint_states")
    for index, frame in enumerate(frames[:20]):
        joints.publish(stamped(JointState(name=["neck"], position=[0.02 * index]), frame.stamp_ns))
        elsewhere = StampedImage(frame.stamp_ns, frames[-1 - index].images[0].pixels * bool(index))
        robot.send(replace(frame, images=(*frame.images, elsewhere), rig=rig))
    assert_follows(robot.trajectory(20))
    robot.told("the rig is not rigid: a joint moves optical2")
    assert not robot.status.breaks


def test_wheels_carry_the_base_through_darkness(robot, frames, stereo_walk):
    """They are of another frame than the base, and each pose comes after the images that need it."""
    T_base_foot, truth = Pose.from_rpy((0, 0, 0.4), (0.1, 0, -0.3)), Folder(stereo_walk).truth().of(MOUNT.inverse())
    robot.ready(prior_topic="wheel/odom")
    robot.publisher(TFMessage, "/tf_static", LATCHED).publish(tf_message(0, [("base_link", "foot", T_base_foot)]))
    wheels = robot.publisher(Odometry, "/wheel/odom")
    for index, frame in enumerate(frames):
        robot.send(filtered(frame, np.zeros_like) if index >= 12 else frame, wait=False)
        wheels.publish(odometry_message(frame.stamp_ns, "foot", truth.poses[index] @ T_base_foot))
        robot.trajectory(index + 1)
    figures = evaluate(truth, robot.trajectory(60))
    assert figures["end_m"] < 0.05 * figures["path_m"]


def test_missing_wheels_are_named_and_hold_nothing_up(robot, frames, assert_follows):
    robot.ready(prior_topic="wheel/odom")
    assert_follows(robot.play(frames[:20]))
    robot.told("/wheel/odom is not used: nothing has come on it")
