"""Images in, odometry out, over real DDS."""

import numpy as np
import pytest
from support import assert_same_pose

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from nav_msgs.msg import Path
from ros.samples import (
    MOUNT,
    URDF,
    assert_positive_definite,
    image_message,
    info_message,
    pose_of,
    stamped,
    twist_of,
)
from sensor_msgs.msg import CompressedImage
from streamrig_ros.msg import Rig

from streamrig_ros.evaluation.metrics import evaluate
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.recordings.folder import Folder


def base_truth(recording):
    truth = recording.truth()
    return Trajectory(truth.stamps_ns, [pose @ MOUNT.inverse() for pose in truth.poses])


def drive(robot, recording, **publishers):
    """As a client that knows only image_topics, camera_info and /robot_description."""
    robot.ready(recording.rig, publishers=publishers, suffix="/compressed" * publishers.get("compressed", False))
    for frame in recording.frames():
        robot.send(frame)
    return robot.trajectory(len(recording))


@pytest.mark.parametrize("publishers", [{}, {"reliable": False, "compressed": True}], ids=str)
def test_odometry_and_tf_are_those_of_the_base(robot, stereo_walk, publishers):
    recording = Folder(stereo_walk)
    trajectory, truth = drive(robot, recording, **publishers), base_truth(recording)
    figures = evaluate(truth, trajectory)
    assert trajectory.stamps_ns == truth.stamps_ns and figures["end_m"] < 0.03 * figures["path_m"]
    assert_same_pose(trajectory.poses[0], Pose())

    robot.until(lambda: len(robot.got["/tf"]) == len(recording))
    for odometry, tf, pose in zip(robot.got["/odom"], robot.got["/tf"], trajectory.poses, strict=True):
        (transform,) = tf.transforms
        assert (odometry.header.frame_id, odometry.child_frame_id) == ("odom", "base_link")
        assert (transform.header, transform.child_frame_id) == (odometry.header, "base_link")
        assert_same_pose(pose_of(transform.transform.translation, transform.transform.rotation), pose)
        assert_positive_definite(odometry.pose.covariance)
        assert_positive_definite(odometry.twist.covariance)
    twists = list(map(twist_of, robot.got["/odom"]))
    true_twists = [20 * (a.inverse() @ b).log() for a, b in zip(truth.poses, truth.poses[1:], strict=False)]
    assert (
        np.median(np.linalg.norm(np.subtract(twists[1:], true_twists), axis=1))
        < 0.1 * np.linalg.norm(true_twists, axis=1).mean()
    )

    robot.listen(Path, "/streamrig/path")
    robot.until(lambda: robot.got["/streamrig/path"] and len(robot.got["/streamrig/path"][-1].poses) > 5)
    assert (robot.status.rigs, robot.status.dropped_rigs) == (60, 0)


@pytest.mark.parametrize(
    ("name", "reliable", "opencv_ate_m"),
    [("euroc_mh01_handheld", True, 0.0054), ("kitti_raw_0001_four_cameras", False, 0.37)],
)
def test_real_recordings_against_plain_opencv(robot, shared, name, reliable, opencv_ate_m):
    """The bounds are those of frame-to-frame stereo odometry, from the recordings' README."""
    recording = Folder(shared / "recordings" / name)
    ours = evaluate(base_truth(recording), drive(robot, recording, reliable=reliable))
    assert ours["poses"] == len(recording) and ours["ate_m"] <= opencv_ate_m


def test_files_can_stand_in_for_camera_info_and_the_description_and_tf_can_be_off(robot, stereo_walk, tmp_path):
    (tmp_path / "robot.urdf").write_text(URDF)
    recording = Folder(stereo_walk)
    robot.restart(calibration=stereo_walk / "camchain.yaml", urdf=tmp_path / "robot.urdf", publish_tf=False)
    robot.advertise(recording.rig, info=False)
    for frame in recording.frames():
        robot.send(frame)
    figures = evaluate(base_truth(recording), robot.trajectory(60))
    assert figures["end_m"] < 0.03 * figures["path_m"] and not robot.got["/tf"]


def test_whole_rigs_in_one_message(robot, stereo_walk):
    robot.restart(0)
    robot.describe(URDF)
    robot.meet()
    recording, publisher = Folder(stereo_walk), robot.publisher(Rig, "/rig", 10)
    for index, frame in enumerate(recording.frames()):
        images = [stamped(image_message(i.pixels, True), i.stamp_ns, f"optical{c}") for c, i in enumerate(frame.images)]
        images[1] = CompressedImage() if index == 20 else images[1]
        infos = [info_message(camera.lens) for camera in frame.rig.cameras]
        publisher.publish(stamped(Rig(images=images, camera_infos=infos), frame.stamp_ns))
        trajectory = robot.trajectory(index + 1)
    figures = evaluate(base_truth(recording), trajectory)
    assert figures["end_m"] < 0.03 * figures["path_m"]
