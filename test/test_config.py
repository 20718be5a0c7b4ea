import runpy
from pathlib import Path

import pytest

from streamrig_ros.config import Config, read_settings
from streamrig_ros.errors import InputError

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("block_rigs", " 3", 3),
        ("block_rigs", 3.0, 3),
        ("spacing_s", "1e-1", 0.1),
        ("spacing_s", 1, 1.0),
        ("publish_tf", "False", False),
        ("rectified", True, "true"),
        ("protocol", "Paper", "paper"),
        ("base_frame", "/base_link", "base_link"),
        ("image_topics", "/a, /b", ("/a", "/b")),
        ("image_topics", "['/a', /b]", ("/a", "/b")),
        ("image_topics", [""], ()),
        ("calibration", "my rig.yaml", ("my rig.yaml",)),
    ],
)
def test_values_as_people_type_them(name, typed, value):
    assert getattr(Config.from_mapping({name: typed}), name) == value


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"blok_rigs": 3}, "unknown setting 'blok_rigs'. Did you mean 'block_rigs'"),
        ({"zzz": 3}, "The settings are: image_topics"),
        ({"block_rigs": 2.5}, "whole number from 0 to 256"),
        ({"block_rigs": True}, "whole number"),
        ({"block_rigs": 1}, "2 or more"),
        ({"spacing_s": "0,3"}, "cannot be '0,3'"),
        ({"spacing_s": "nan"}, "number from"),
        ({"publish_tf": "maybe"}, "true or false"),
        ({"protocol": "fast"}, "one of live, paper"),
        ({"model": ["a"]}, "cannot be this list"),
        ({"estimator": "streamrig"}, "needs a model"),
        ({"image_topics": "a,a"}, "twice"),
        ({"image_topics": "a,b", "camera_info_topics": "c"}, "1 entries for 2"),
        ({"base_frame": "odom"}, "same as base_frame"),
    ],
)
def test_a_bad_setting_is_named_with_what_it_accepts(values, cause):
    with pytest.raises(InputError, match=cause):
        Config.from_mapping(values)


@pytest.mark.parametrize(
    "text",
    [
        "block_rigs: 4",
        "/**:\n  ros__parameters: {block_rigs: 4, use_sim_time: true}",
        "ekf:\n  ros__parameters: {frequency: 30}\n/robot/streamrig:\n  ros__parameters: {block_rigs: 4}",
        "robot:\n  streamrig:\n    ros__parameters: {block_rigs: 4}",
    ],
)
def test_plain_files_and_ros_parameter_files_give_the_same(tmp_path, text):
    (tmp_path / "s.yaml").write_text(text)
    assert Config.from_mapping(read_settings(tmp_path / "s.yaml")) == Config(block_rigs=4)


def test_the_shipped_files_are_valid():
    files = (path for path in (ROOT / "config").glob("*.yaml") if not path.name.startswith(("train_", "robot_local")))
    cameras = {path.stem: len(Config.from_mapping(read_settings(path)).image_topics) for path in files}
    assert cameras == {"odometry": 2, "nclt": 5, "kitti360": 4, "gct": 1, "humanoid": 2, "unitree_g1": 2}
    assert {path.name.removesuffix(".launch.py") for path in (ROOT / "launch").glob("*.py")} <= cameras.keys()


def test_the_table_in_the_docs_is_current(capsys):
    runpy.run_path(str(ROOT / "scripts/settings_table.py"))
    assert capsys.readouterr().out == (ROOT / "docs/settings.md").read_text()
