"""Images in, odometry out, over real DDS."""

import numpy as np
import pytest
import synthetic
from support import assert_same_pose, mounted, streamrig

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from nav_msgs.msg import Path
from ros.samples import (
    MOUNT,
    URDF,
    assert_positive_definite,
    image_message,
    info_message,
    pose_of,
    stamp_ns,
    stamped,
    twist_of,
)
from sensor_msgs.msg import CompressedImage, Image
from streamrig_ros.msg import Rig

from streamrig_ros.evaluation.metrics import evaluate
from streamrig_ros.evaluation.trajectory import Trajectory, read_tum
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.recordings.inputs import open_recording
from streamrig_ros.simulation import Simulation


def base_truth(recording):
    truth = recording.truth()
    return Trajectory(truth.stamps_ns, [pose @ MOUNT.inverse() for pose in truth.poses])


def drive(client, recording, **publishers):
    """As a client that knows only image_topics, camera_info and /robot_description."""
    client.start(len(recording.rig), "/compressed" * publishers.get("compressed", False))
    client.describe(mounted(recording.rig, MOUNT, [f"optical{i}" for i in range(len(recording.rig))]))
    client.advertise(recording.rig, **publishers)
    for frame in recording.frames():
        client.send(frame)
    return client.trajectory(len(recording))


@pytest.mark.parametrize("publishers", [{}, {"reliable": False, "compressed": True}], ids=str)
def test_odometry_and_tf_are_those_of_the_base(client, stereo_walk, publishers):
    recording = Folder(stereo_walk)
    client.listen(Path, "/streamrig/path")
    trajectory, truth = drive(client, recording, **publishers), base_truth(recording)
    figures = evaluate(truth, trajectory)
    assert trajectory.stamps_ns == truth.stamps_ns and figures["end_m"] < 0.03 * figures["path_m"]
    assert_same_pose(trajectory.poses[0], Pose())

    client.until(lambda: len(client.got["/tf"]) == len(recording))
    for odometry, tf, pose in zip(client.got["/odom"], client.got["/tf"], trajectory.poses, strict=True):
        (transform,) = tf.transforms
        assert (odometry.header.frame_id, odometry.child_frame_id) == ("odom", "base_link")
        assert (transform.header, transform.child_frame_id) == (odometry.header, "base_link")
        assert_same_pose(pose_of(transform.transform.translation, transform.transform.rotation), pose)
        assert_positive_definite(odometry.pose.covariance)
        assert_positive_definite(odometry.twist.covariance)
    twists = list(map(twist_of, client.got["/odom"]))
    true_twists = [20 * (a.inverse() @ b).log() for a, b in zip(truth.poses, truth.poses[1:], strict=False)]
    assert (
        np.median(np.linalg.norm(np.subtract(twists[1:], true_twists), axis=1))
        < 0.1 * np.linalg.norm(true_twists, axis=1).mean()
    )

    client.until(lambda: client.got["/streamrig/path"] and len(client.got["/streamrig/path"][-1].poses) > 5)
    assert (client.status.rigs, client.status.dropped_rigs) == (60, 0)
    assert client.interrupt() == 0


@pytest.mark.parametrize(
    ("name", "reliable", "opencv_ate_m"),
    [("euroc_mh01_handheld", True, 0.0054), ("kitti_raw_0001_four_cameras", False, 0.37)],
)
def test_real_recordings_against_plain_opencv(client, shared, name, reliable, opencv_ate_m):
    """The bounds are those of frame-to-frame stereo odometry, from the recordings' README."""
    recording = Folder(shared / "recordings" / name)
    ours = evaluate(base_truth(recording), drive(client, recording, reliable=reliable))
    assert ours["poses"] == len(recording) and ours["ate_m"] <= opencv_ate_m


@pytest.mark.parametrize("estimator", ["geometric", "geometric with wheels", "hybrid", "gct"])
def test_replay_in_lockstep_gives_what_run_gives(client, request, stereo_walk, tmp_path, estimator):
    recording, settings, node_only = stereo_walk, {}, {}
    if estimator == "geometric with wheels":
        Simulation.moving("ladybug", seconds=5, wheels=1, dropped=0.05).write(recording := tmp_path / "walk")
        node_only = {"prior_topic": "/streamrig/prior"}
    if estimator == "hybrid":
        Simulation.moving("ring", seconds=3).write(recording := tmp_path / "walk")
        settings = {"model": "demo"}
    if estimator == "gct":
        settings = {"estimator": "gct", "model": request.getfixturevalue("tiny_file"), "allow_unscaled": True}
        recording = stereo_walk / "cam0"  # a plain folder, without a calibration
        client.listen(Image, "/streamrig/depth/image")
    client.start(len(open_recording(recording).rig), base_frame="cam0", use_sim_time=True, **settings, **node_only)
    client.meet()
    replay = client.streamrig("replay", recording, "--lockstep")
    client.until(lambda: replay.poll() is not None, timeout_s=240)
    options = [f"--set={name}={value}" for name, value in settings.items()]
    assert replay.returncode == streamrig("run", recording, "-o", tmp_path, *options) == 0
    offline = read_tum(tmp_path / "trajectory.tum")
    client.until(lambda: stamp_ns(client.got["/odom"][-1]) == offline.stamps_ns[-1])
    live = client.trajectory(1)
    withheld = len(offline.poses) - len(live.poses)  # until the network has given a scale
    assert withheld <= 3 * (estimator == "hybrid") and offline.poses[-1].distance_m > 0.01
    expected = offline.matrices[[offline.stamps_ns.index(stamp) for stamp in live.stamps_ns]]
    first = 2 * (estimator == "gct")  # Its anchors come out together, and only a file can have them afterwards.
    np.testing.assert_allclose(live.matrices[first:], expected[first:], rtol=0, atol=1e-8)
    if estimator == "gct":
        client.until(lambda: len(client.got["/streamrig/depth/image"]) == len(offline.poses))
        image = client.got["/streamrig/depth/image"][-1]
        assert image.header.frame_id == "cam0" and np.nanmin(np.frombuffer(image.data, np.float32)) > 0
    assert not client.status.late_results and client.status.estimator == estimator.split()[0]


def test_the_full_size_network_reproduces_the_original_from_topics(client, full_size):
    network = {"model": full_size / "KITTI360-StreamRig.pth", "frontend": full_size / "frontend", "device": "cpu"}
    client.start(4, protocol="paper", block_rigs=3, base_frame="cam0", **network)
    client.meet()
    replay = client.streamrig("replay", full_size / "recording")  # It must find out by itself that it has to wait.
    ours, original = client.trajectory(5), read_tum(synthetic.REFERENCE / "end_to_end.tum")
    assert replay.wait(60) == 0 and ours.stamps_ns == original.stamps_ns
    np.testing.assert_allclose(ours.matrices, original.matrices, rtol=0, atol=1e-3)
    assert client.status.needs_every_rig and client.status.estimator == "streamrig"


def test_files_can_stand_in_for_camera_info_and_the_description_and_tf_can_be_off(client, stereo_walk, tmp_path):
    (tmp_path / "robot.urdf").write_text(URDF)
    recording = Folder(stereo_walk)
    client.start(calibration=stereo_walk / "camchain.yaml", urdf=tmp_path / "robot.urdf", publish_tf=False)
    client.advertise(recording.rig, info=False)
    for frame in recording.frames():
        client.send(frame)
    figures = evaluate(base_truth(recording), client.trajectory(60))
    assert figures["end_m"] < 0.03 * figures["path_m"] and not client.got["/tf"]


def test_whole_rigs_in_one_message(client, stereo_walk):
    recording, publisher = Folder(stereo_walk), client.node.create_publisher(Rig, "/rig", 10)
    client.start(0)
    client.describe(URDF)
    client.until(publisher.get_subscription_count)
    for index, frame in enumerate(recording.frames()):
        images = [stamped(image_message(i.pixels, True), i.stamp_ns, f"optical{c}") for c, i in enumerate(frame.images)]
        images[1] = CompressedImage() if index == 20 else images[1]
        infos = [info_message(camera.lens) for camera in frame.rig.cameras]
        publisher.publish(stamped(Rig(images=images, camera_infos=infos), frame.stamp_ns))
        trajectory = client.trajectory(index + 1)
    figures = evaluate(base_truth(recording), trajectory)
    assert figures["end_m"] < 0.03 * figures["path_m"]
