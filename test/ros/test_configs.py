"""The files in config/, on the real node."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import LENS, STEREO

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from ros.samples import LATCHED, info_message, shifted, stamped, tf_message
from sensor_msgs.msg import CameraInfo, Image, JointState
from tf2_msgs.msg import TFMessage

from streamrig_ros.config import Config, read_settings
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose

CONFIG = Path(__file__).parents[2] / "config"


@pytest.mark.parametrize(
    "file", [f for f in sorted(CONFIG.glob("*.yaml")) if "train" not in f.name], ids=lambda f: f.stem
)
def test_each_is_valid(file):
    assert Config.from_mapping(read_settings(file)) != Config()


def test_the_g1s_with_its_urdf_and_what_its_camera_driver_publishes(client, frames, shared):
    """The cameras stand still while the waist turns, so the pelvis must be turning the other way."""
    client.start(0, arguments=("--params-file", CONFIG / "unitree_g1.yaml"))
    client.describe((shared / "calibrations/urdf/unitree_g1.urdf").read_text())
    client.meet()
    right = Pose(T_BODY_OPTICAL.R, np.array([0, -0.2, 0]))
    links = [("d435_link", "optical0", T_BODY_OPTICAL), ("d435_link", "optical1", right)]
    client.publisher(TFMessage, "/tf_static", LATCHED).publish(tf_message(0, links))
    joints, names = client.publisher(JointState, "/joint_states"), [f"camera/d435/infra{i}" for i in (1, 2)]
    for name in names:
        info = info_message(LENS)
        info.p = [LENS.fx, 0.0, LENS.cx, -0.2 * LENS.fx * ("2" in name), 0.0, LENS.fy, LENS.cy, 0.0, 0.0, 0.0, 1.0, 0.0]
        client.publisher(CameraInfo, f"/{name}/camera_info", LATCHED).publish(info)
    client.advertise(STEREO, info=False, names=names, topic="image_rect_raw")
    waist = [f"waist_{axis}_joint" for axis in ("yaw", "roll", "pitch")]
    for tick in range(6):
        frame = shifted(frames[0], tick * 10**8)
        joints.publish(stamped(JointState(name=waist, position=[0.1 * tick, 0.0, 0.0]), frame.stamp_ns))
        client.send(frame)
    assert client.trajectory(6).poses[-1].near(Pose.from_rpy((0, 0, -0.5)), 1e-3, 0.05)
    assert client.got["/odom"][-1].child_frame_id == "pelvis" and "optical frame" not in client.log


def test_rviz_reads_topics_that_the_node_has_and_an_absent_package_is_named(client, frames):
    manager = yaml.safe_load((CONFIG / "streamrig.rviz").read_text())["Visualization Manager"]
    client.start(autostart=False)
    client.ready()
    for display in (display for display in manager["Displays"] if "Topic" in display):
        topic, kind = "/" + display["Topic"]["Value"], display["Class"].rpartition("/")[2]
        client.meet(topic)
        assert client.node.get_publishers_info_by_topic(topic)[0].topic_type.endswith(f"/{kind}")
    client.play(frames[:3])
    assert "cv_bridge" not in client.log + client.memory_map()
    client.listen(Image, "/streamrig/tracks")
    for frame in frames[3:]:
        client.send(frame)
        client.pause(0.05)
        if client.got["/streamrig/tracks"] or "RViz need cv_bridge" in client.log:
            break
    assert bool(client.got["/streamrig/tracks"]) == bool(find_spec("cv_bridge")) and frame is not frames[-1]
