from types import SimpleNamespace as Fields

import numpy as np
import pytest
from support import assert_same_pose

from streamrig_ros.errors import InputError, MissingError
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.sensors.robot import Robot

SECOND = 10**9
URDF = """
<?xml version="1.0"?>
<robot name="r">
  <joint name="neck" type="revolute"><parent link="base"/><child link="head"/>
    <origin xyz="0 0 1"/><axis xyz="0 0 2"/></joint>
  <joint name="eye" type="fixed"><parent link="head"/><child link="camera"/>
    <origin xyz="0.1 0 0" rpy="0.1 0.2 0.3"/></joint>
  <joint name="lift" type="prismatic"><parent link="base"/><child link="tray"/>
    <mimic joint="neck" multiplier="2" offset="0.5"/></joint>
  <transmission><joint name="neck"/></transmission>
</robot>"""


def described():
    robot = Robot()
    robot.set_description(URDF, "/robot_description")
    return robot


def stamped(parent, child, x, seconds=0):
    transform = Fields(translation=Fields(x=x, y=0, z=0), rotation=Fields(x=0, y=0, z=0, w=1))
    return Fields(
        header=Fields(frame_id=parent, stamp=Fields(sec=seconds, nanosec=0)), child_frame_id=child, transform=transform
    )


def test_rpy_turns_about_fixed_x_then_y_then_z():
    Rx, Ry, Rz = (Pose.exp([0, 0, 0, *w]).R for w in np.diag([0.1, 0.2, 0.3]))
    assert_same_pose(described().tree.lookup("head", "camera", 0), Pose(Rz @ Ry @ Rx, np.array([0.1, 0, 0])))


def test_joints_are_interpolated_to_the_stamp():
    robot = described()
    robot.add_joint_positions(2 * SECOND, [("neck", np.pi / 2), ("unknown", 1.0)])
    robot.add_joint_positions(2 * SECOND - 400, [("neck", 0.0)])
    robot.add_joint_positions(2 * SECOND - 300, [("neck", np.nan)])
    half = 0.1 * np.sqrt(0.5)
    np.testing.assert_allclose(robot.tree.lookup("base", "camera", 2 * SECOND - 200).t, [half, half, 1])
    np.testing.assert_allclose(robot.tree.lookup("base", "tray", 2 * SECOND).t, [np.pi + 0.5, 0, 0])


def test_a_joint_without_a_recent_position_is_named_and_never_assumed():
    robot = described()
    with pytest.raises(MissingError, match="'neck' in joint_states"):
        robot.tree.lookup("base", "camera", 0, hold_ns=SECOND)
    robot.add_joint_positions(0, [("neck", 0.0)])
    assert robot.tree.lookup("base", "head", SECOND, hold_ns=SECOND).t[2] == 1
    with pytest.raises(MissingError):
        robot.tree.lookup("base", "head", SECOND + 1, hold_ns=SECOND)


@pytest.mark.parametrize("turned_ms_ago", [None, 50])
def test_the_last_position_of_a_joint_that_moves_never_stands_in(turned_ms_ago):
    robot = described()
    for ms in range(-500, 1, 10):
        robot.add_joint_positions(ms * 10**6, [("neck", abs(ms + (turned_ms_ago or 500)) / 1e3)])
    expected = Pose.from_rpy((0, 0, (10 + (turned_ms_ago or 500)) / 1e3), (0, 0, 1))
    assert_same_pose(robot.tree.lookup("base", "head", 10 * 10**6, hold_ns=SECOND), expected)
    for ms in (100, -600):
        with pytest.raises(MissingError, match="has no value"):
            robot.tree.lookup("base", "head", ms * 10**6, hold_ns=SECOND)


def test_a_head_that_turns_round_slowly_is_never_held_half_a_degree_off():
    robot, neck_rad = described(), lambda ms: np.radians(30) * np.cos(np.pi * ms / 2000)
    for ms in range(-500, 500, 2):
        robot.add_joint_positions(ms * 10**6, [("neck", neck_rad(ms))])
        for late_ms in (60, 90) if ms > -300 else ():
            if pose := robot.tree.link("head").at((ms + late_ms) * 10**6, SECOND):
                assert abs(pose.angle_deg - np.degrees(neck_rad(ms + late_ms))) < 0.5


def test_joint_states_take_over_from_a_tf_that_has_stopped():
    robot = described()
    robot.add_transform(stamped("base", "head", 0.0, seconds=1), static=False)
    robot.add_joint_positions(5 * SECOND, [("neck", 0.0)])
    assert [robot.tree.lookup("base", "head", seconds * SECOND).t[2] for seconds in (1, 5)] == [0, 1]


def test_tf_beats_the_description_and_a_named_file_beats_tf(tmp_path):
    (tmp_path / "r.urdf").write_text(URDF.lstrip(), encoding="utf-8-sig")
    for robot, x in ((described(), 0.5), (Robot(tmp_path / "r.urdf"), 0.1)):
        robot.add_transform(stamped("/head", "/camera", 0.5), static=True)
        robot.add_transform(stamped("base", "head", 0.0, seconds=7), static=False)
        assert robot.tree.lookup("base", "camera", 7 * SECOND).t[0] == pytest.approx(x)


def test_history_is_bounded_and_survives_a_reset_of_the_clock():
    robot = Robot()
    for seconds in [*range(100, 200), 3]:
        robot.add_transform(stamped("a", "b", float(seconds), seconds), static=False)
        assert len(robot.tree.link("b").samples) <= 12
    assert robot.tree.lookup("a", "b", 3 * SECOND).t[0] == 3


def test_a_loop_and_an_invalid_transform_are_errors_and_no_hang():
    robot = Robot()
    for parent, child, x in (("a", "b", 1.0), ("b", "a", -1.0), ("c", "d", np.nan)):
        robot.add_transform(stamped(parent, child, x), static=True)
    with pytest.raises(MissingError, match="no transform"):
        robot.tree.lookup("a", "c", 0)
    with pytest.raises(MissingError, match="invalid"):
        robot.tree.lookup("c", "d", 0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</robot>", "", "not valid XML"),
        ("0.1 0 0", "0,1 0 0", "decimal points"),
        ("0.1 0 0", "0.1 0", "3 numbers"),
        ('"fixed"', '"welded"', "not a type of joint"),
        ('<child link="tray"/>', '<child link="camera"/>', "already has a parent"),
        ('<parent link="head"/>', "", "no <parent"),
        ('name="r">', 'xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:include/>', "Expand it"),
    ],
)
def test_a_broken_description_is_refused_with_its_cause(old, new, cause):
    with pytest.raises(InputError, match=cause):
        Robot().set_description(URDF.replace(old, new), "/robot_description")


def test_real_descriptions(shared):
    trees = {path.stem: Robot(path).tree for path in (shared / "calibrations/urdf").glob("*.urdf")}
    T_trunk_face = trees["unitree_go1"].lookup("trunk", "camera_optical_face", 0)
    assert T_trunk_face.t == pytest.approx([0.2785, 0.0125, 0.0167])
    assert T_trunk_face.R[:, 2] == pytest.approx([1, 0, 0])
    with pytest.raises(MissingError, match="joint_states"):
        trees["talos"].lookup("base_link", "rgbd_optical_frame", 0)
