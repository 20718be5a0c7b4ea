import contextlib

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STEREO, assert_same_pose, mounted, poses

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.inspection.findings import inspect_calibration
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.sensors.kalibr import camchain_text

CHAIN = camchain_text(STEREO)
INFO = """%YAML:1.0
---
image_width: 320
image_height: 240
camera_matrix: !!opencv-matrix
  rows: 3
  data: [220., 0, 160, 0, 220, 120, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients: {data: [0.1, 0, 0, 0, 0]}
rectification_matrix: {data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {data: [200, 0, 160, -20, 0, 200, 120, 0, 0, 0, 1, 0]}
"""


def files(folder, *texts, suffix=".yaml"):
    paths = [folder / f"{index}{suffix}" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return Config(calibration=paths)


def with_imu(T_imu_cams, chained=None):
    entry = yaml.safe_load(CHAIN)["cam0"] | {"rostopic": None}
    chain = {f"cam{i}": entry | {"T_cam_imu": pose.inverse().matrix.tolist()} for i, pose in enumerate(T_imu_cams)}
    if chained:
        chain["cam1"]["T_cn_cnm1"] = chained.matrix.tolist()
    return yaml.safe_dump(chain)


@settings(max_examples=15)
@given(poses, poses, poses)
def test_files_are_tied_by_their_imu(tmp_path_factory, a, b, c):
    config = files(tmp_path_factory.getbasetemp(), with_imu([a, b], b.inverse() @ a), with_imu([c]))
    for camera, pose in zip(read_calibration(config).camchain.rig.cameras, (a, b, c), strict=True):
        assert_same_pose(camera.T_cam0_cam, a.inverse() @ pose)


def test_camera_info_files_give_a_pair(tmp_path):
    findings = inspect_calibration(files(tmp_path, INFO.replace("-20", "0"), INFO))
    assert findings.cameras[1]["T_cam0_cam"][0][3] == pytest.approx(0.1) and findings.cameras[1]["fx"] == 220


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{i}: &a{i} {{<<: [*a{i - 1}, *a{i - 1}]}}\n" for i in range(1, 60))


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ((with_imu([Pose(), Pose(t=np.ones(3))], Pose(t=np.ones(3))),), "contradict each other, by 3.464 m"),
        ((CHAIN, with_imu([Pose()])), "no T_cam_imu to tie it"),
        ((CHAIN, INFO), "both describe lenses"),
        ((INFO.replace("0, 0, 1]\ndist", "1]\ndist"),), "`camera_matrix` has 7 numbers"),
        ((with_imu([Pose()] * 33),), "33 cameras, and the limit is 32"),
        ((BOMB,), "expands to more than"),
        ((MERGE_BOMB,), "expands to more than"),
        (("a: &a [*a]",), "expands to more than"),
        (("a: [" + "1," * 400_000 + "]",), "expands to more than"),
        (("[" * 5000,), "not YAML"),
        (("#" * (2 << 20),), "larger than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_used_is_refused(tmp_path, texts, cause):
    with pytest.raises(InputError, match=cause):
        read_calibration(files(tmp_path, *texts))


def test_xml_that_expands_without_end_is_refused(tmp_path):
    entities = '<!ENTITY e0 "x">' + "".join(f'<!ENTITY e{i} "&e{i - 1};&e{i - 1};">' for i in range(1, 50))
    with pytest.raises(InputError, match="entities"):
        inspect_calibration(files(tmp_path, f"<!DOCTYPE robot [{entities}]><robot>&e49;</robot>", suffix=".urdf"))


@settings(max_examples=300)
@given(
    st.sampled_from([(CHAIN, ".yaml"), (INFO, ".yaml"), (mounted(STEREO, Pose(), ["optical0", "optical1"]), ".urdf")]),
    st.floats(0, 1),
    st.integers(0, 8),
    st.sampled_from(["", "0", "-", ".nan", "1e999", "[", "]", ",", ": ", "\n", " ", "x", "null", '"', "{}", "<", "*a"]),
)
def test_any_slip_of_the_hand_gives_a_rig_or_a_message(tmp_path_factory, sample, where, length, typed):
    (text, suffix), at = sample, int(where * len(sample[0]))
    with contextlib.suppress(InputError):
        findings = inspect_calibration(
            files(tmp_path_factory.getbasetemp(), text[:at] + typed + text[at + length :], suffix=suffix)
        )
        assert all(np.isfinite(camera["T_cam0_cam"]).all() for camera in findings.cameras)
