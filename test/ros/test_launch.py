"""The launch files under a real `ros2 launch`, from a sourced workspace."""

import shutil

import pytest
import synthetic

from streamrig_ros.recordings.folder import Folder

pytestmark = [
    pytest.mark.distribution,
    pytest.mark.skipif(
        not shutil.which("ros2"), reason="needs `ros2 launch`, and a sourced workspace with the package"
    ),
]


def launch(client, name, *arguments):
    client.process = client.spawn("ros2", "launch", "streamrig_ros", f"{name}.launch.py", *arguments)


@pytest.mark.parametrize(
    ("name", "file", "cameras", "protocol"),
    [
        ("nclt", "NCLT-StreamRig.pth", [f"Cam{i}" for i in range(1, 6)], "live"),
        ("nclt", "NCLT-StreamRig.pth", [f"Cam{i}" for i in range(1, 6)], "paper"),
        ("kitti360", "KITTI360-StreamRig.pth", [f"image_0{i}" for i in range(4)], "paper"),
    ],
)
def test_a_released_models_launch_file_publishes_odometry(client, full_size, tmp_path, name, file, cameras, protocol):
    from ros.client import MOUNT
    from support import mounted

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
    client.streamrig("replay", stereo_walk, "--lockstep")
    client.until(lambda: len(client.got["/robot/odom"]) == 60)
    last = client.got["/robot/odom"][-1]
    assert last.header.frame_id == "on" and last.pose.pose.position.x > 0.3


def test_a_misspelt_argument_is_named(client):
    launch(client, "nclt", "modle:=x")
    assert client.process.wait(60) != 0 and "Did you mean 'model'" in client.log
