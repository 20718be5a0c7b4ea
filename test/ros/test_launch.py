"""The launch files under a real `ros2 launch`, from a sourced workspace."""

import shutil

import bagging
import numpy as np
import published
import pytest
import synthetic
from support import STEREO, mounted, streamrig

from streamrig_ros.evaluation.trajectory import read_tum
from streamrig_ros.geometry.pose import T_BODY_OPTICAL
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.simulation import Simulation

pytestmark = [
    pytest.mark.distribution,
    pytest.mark.skipif(
        not shutil.which("ros2"), reason="needs `ros2 launch`, and a sourced workspace with the package"
    ),
]
CONFIGURE, ACTIVATE = 1, 3  # lifecycle_msgs/Transition


def launch(client, name, *arguments):
    client.process = client.spawn("ros2", "launch", "streamrig_ros", f"{name}.launch.py", *arguments)


def replay(client, name, recording, *arguments, topic="/odom"):
    """A short replay could be over before DDS has introduced the node to the client, so the client starts it."""
    launch(client, name, f"input:={recording}", "lockstep:=true", "autostart:=false", *arguments)
    assert client.change(CONFIGURE)
    client.meet(topic)
    assert client.change(ACTIVATE)


@pytest.mark.parametrize(
    ("name", "file", "cameras", "protocol"),
    [
        ("nclt", "NCLT-StreamRig.pth", [f"Cam{i}" for i in range(1, 6)], "live"),
        ("kitti360", "KITTI360-StreamRig.pth", [f"image_0{i}" for i in range(4)], "paper"),
    ],
)
def test_a_released_models_launch_file_publishes_odometry(client, full_size, tmp_path, name, file, cameras, protocol):
    from ros.samples import MOUNT

    synthetic.write_recording(tmp_path / "rig", *synthetic.recording("", cameras=len(cameras), rigs=2))
    recording = Folder(tmp_path / "rig")
    launch(client, name, f"model:={full_size / file}", f"frontend:={full_size / 'frontend'}", f"protocol:={protocol}")
    client.describe(mounted(recording.rig, MOUNT, [f"optical{i}" for i in range(len(cameras))]))
    client.advertise(recording.rig, names=cameras)
    for frame in recording.frames():
        client.send(frame)
    # Random weights know no rig, which the live protocol finds out: it then holds the pose.
    assert (client.trajectory(2).poses[-1].distance_m > 0.01) == (protocol == "paper")
    assert client.interrupt() == 0 and "finished cleanly" in client.log


def test_the_general_launch_file_in_a_namespace_with_a_users_settings(client, stereo_walk, tmp_path):
    from nav_msgs.msg import Odometry

    (tmp_path / "my robot.yaml").write_text("odom_frame: 'on'\nimage_topics: [/cam0/image_raw, /cam1/image_raw]")
    client.listen(Odometry, "/robot/odom")
    launch(client, "odometry", "namespace:=robot", f"config:={tmp_path / 'my robot.yaml'}", "max_speed_m_s:=5")
    client.meet("/robot/odom")
    client.streamrig("replay", stereo_walk, "--lockstep")
    client.until(lambda: len(client.got["/robot/odom"]) == 60)
    last = client.got["/robot/odom"][-1]
    assert last.header.frame_id == "on" and last.pose.pose.position.x > 0.3


def test_a_launch_file_replays_a_bag_itself_and_gives_the_poses_of_run(client, stereo_walk, tmp_path):
    bag = bagging.write(tmp_path / "my bag", bagging.untidy(stereo_walk))
    replay(client, "odometry", bag)
    live = client.trajectory(60).of(T_BODY_OPTICAL)
    assert client.interrupt() == 0, client.log
    assert streamrig("run", bag, "-o", tmp_path) == 0
    offline = read_tum(tmp_path / "trajectory.tum")
    np.testing.assert_allclose(T_BODY_OPTICAL.inverse().matrix @ live.matrices, offline.matrices, rtol=0, atol=1e-8)


def test_a_dataset_its_bag_and_the_node_give_the_same_poses(client, full_size, tmp_path):
    date = published.nclt(tmp_path / "nclt")
    settings = [
        f"model={full_size / 'NCLT-StreamRig.pth'}",
        f"frontend={full_size / 'frontend'}",
        "protocol=paper",
        "rig_stride=3",
    ]
    options = [f"--set={setting}" for setting in settings]
    assert streamrig("convert", date, "-o", tmp_path / "bag") == 0
    assert (
        streamrig("run", date, "-o", tmp_path / "a", *options)
        == streamrig("run", tmp_path / "bag", "-o", tmp_path / "b", *options)
        == 0
    )
    launch(client, "nclt", f"input:={tmp_path / 'bag'}", *(setting.replace("=", ":=", 1) for setting in settings))
    expected = read_tum(tmp_path / "a/trajectory.tum")
    assert expected.poses[1].distance_m > 0.1
    for ours in (read_tum(tmp_path / "b/trajectory.tum"), client.trajectory(2)):
        np.testing.assert_allclose(ours.matrices, expected.matrices, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ["humanoid", "gct"])
def test_other_launch_files_with_wheels_a_moved_output_and_rviz(client, tmp_path, monkeypatch, tiny_file, name):
    """RViz needs a display, so a script in its place notes how it was called."""
    from nav_msgs.msg import Odometry

    (tmp_path / "share/ament_index/resource_index/packages").mkdir(parents=True)
    (tmp_path / "share/ament_index/resource_index/packages/rviz2").touch()
    (tmp_path / "lib/rviz2").mkdir(parents=True)
    (tmp_path / "lib/rviz2/rviz2").write_text('#!/bin/sh\ntest -f "$2" && echo rviz got "$@"')
    (tmp_path / "lib/rviz2/rviz2").chmod(0o755)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path), prepend=":")
    Simulation.moving(STEREO, seconds=2, wheels=1).write(tmp_path / "walk")
    client.listen(Odometry, "/visual")
    options = "rviz:=true", "odom_topic:=visual", "odom_frame:=start", "config:=robot_localization"
    replay(client, name, tmp_path / "walk", *options, *[f"model:={tiny_file}"] * (name == "gct"), topic="/visual")
    client.until(lambda: client.got["/streamrig/status"] and client.status.rigs == 20, timeout_s=240)
    assert client.status.estimator == {"humanoid": "geometric"}.get(name, name) and not client.got["/tf"]
    client.until(lambda: client.got["/visual"] and client.got["/visual"][-1].pose.pose.position.x > 0.2)
    assert "streamrig.rviz -f start" in client.log and "odom:=visual" in client.log


def test_the_wheels_can_keep_the_topic_odom_and_with_no_image_topics_it_reads_whole_rigs(client):
    from nav_msgs.msg import Odometry

    launch(client, "odometry", "image_topics:=[]", "prior_topic:=/odom", "odom_topic:=/visual_odom")
    client.meet("/visual_odom")
    client.node.create_publisher(Odometry, "/odom", 10)
    client.until(lambda: "streamrig" in [s.node_name for s in client.node.get_subscriptions_info_by_topic("/odom")])
    client.told("Ready, and reading /rig")


def test_a_file_that_includes_ours_keeps_its_own_arguments_and_a_replay_ends_with_the_node(
    client, stereo_walk, tmp_path
):
    (tmp_path / "robot.launch.xml").write_text(f"""<launch>
      <include file="$(find-pkg-share streamrig_ros)/launch/odometry.launch.py">
        <arg name="input" value="{stereo_walk}"/> <arg name="masks" value="absent.png,none"/>
      </include>
      <arg name="use_sim_time" default="false"/> <executable cmd="echo sim=$(var use_sim_time)" output="screen"/>
    </launch>""")
    client.may_crash = True  # The replayer may be interrupted while Python starts.
    client.spawn("ros2", "launch", tmp_path / "robot.launch.xml").wait(240)
    assert "sim=false" in client.log and "absent.png" in client.log


def test_prepare_runs_from_the_install_space(client):
    assert client.spawn("ros2", "run", "streamrig_ros", "streamrig", "prepare").wait(600) == 0, client.log
    assert "keeps up with" in client.log


def test_a_misspelt_argument_is_named(client):
    launch(client, "nclt", "modle:=x")
    assert client.process.wait(60) != 0 and "Did you mean 'model'" in client.log
