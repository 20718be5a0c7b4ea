from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LENS, assert_same_pose, poses

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.sensors.kalibr import camchain_text, read_camchain

TEXT = """cam0:
  camera_model: pinhole
  intrinsics: [400, 401, 320, 240]
  distortion_model: radtan
  distortion_coeffs: [-0.2, 0.05, 1e-5, 0]
  resolution: [640, 480]
cam1:
  camera_model: pinhole
  intrinsics: [300, 301, 320, 240]
  distortion_model: equidistant
  distortion_coeffs: [0.1, 0.2, 0.3, 0.4]
  resolution: [640, 480]
  T_cn_cnm1:
  - [0, 0, -1, -0.1]
  - [0, 1, 0, 0]
  - [1, 0, 0, 0]
  - [0, 0, 0, 1]
"""
LENSES = [
    replace(LENS, distortion=(0.1, 0.2, 0.0, 0.0, 0.3)),
    replace(LENS, model="equidistant", parameters=(0.1, 0.2, 0.3, 0.4)),
    replace(LENS, model="omni", parameters=(1.2,), distortion=(0.1, 0.2, 0.0, 0.0)),
    replace(LENS, model="double_sphere", parameters=(-0.2, 0.6)),
    replace(LENS, model="extended_unified", parameters=(0.6, 1.1)),
    replace(LENS, model="fov", parameters=(0.9,)),
]


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        b"%YAML:1.0\n" + TEXT.encode(),
    ],
    ids=["plain", "windows", "utf-16", "opencv"],
)
def test_a_camchain_as_people_save_it(tmp_path, content):
    (tmp_path / "c.yaml").write_bytes(content)
    first, second = read_camchain(tmp_path / "c.yaml").rig.cameras
    assert first.lens.distortion == (-0.2, 0.05, 1e-5, 0) and second.lens.parameters == (0.1, 0.2, 0.3, 0.4)
    np.testing.assert_allclose(second.T_cam0_cam.t, [0, 0, -0.1], atol=1e-12)
    np.testing.assert_allclose(second.T_cam0_cam.R[:, 2], [1, 0, 0], atol=1e-12)


@given(st.lists(st.tuples(st.sampled_from(LENSES), poses), min_size=1, max_size=12))
def test_what_is_written_is_read_back(tmp_path_factory, cameras):
    rig, path = Rig.of([Camera("", *camera) for camera in cameras]), tmp_path_factory.getbasetemp() / "written.yaml"
    path.write_text(camchain_text(rig))
    for written, read in zip(rig.cameras, read_camchain(path).rig.cameras, strict=True):
        assert read.lens == written.lens
        assert_same_pose(read.T_cam0_cam, written.T_cam0_cam)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("cam1:", "cam0:", "line 7: 'cam0' appears twice"),
        ("cam1:", "cam2:", "camera numbered before it"),
        ("T_cn_cnm1", "T", "cam1: it has no 'T_cn_cnm1'"),
        ("[0, 1, 0, 0]", "[0, 2, 0, 0]", "not a rotation"),
        ("[400, 401, 320, 240]", "[400,5, 401, 320, 240]", "takes 0 coefficients"),
        ("[0.1, 0.2, 0.3, 0.4]", "[0.1]", "takes 4 coefficients"),
        ("radtan", "brown", "'brown' is not supported"),
        ("[640, 480]", "640x480", "list of numbers"),
        ("  resolution", "\tresolution", "line 6"),
        (TEXT, "", "found none"),
        (TEXT, "image_width: 640", "not a Kalibr camchain"),
    ],
)
def test_a_broken_camchain_is_refused_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "c.yaml").write_text(TEXT.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_camchain(tmp_path / "c.yaml")


def test_real_files_in_both_imu_dialects(shared):
    through_imu = read_camchain(shared / "calibrations/kalibr/euroc_radtan.yaml").rig
    chained = read_camchain(shared / "recordings/euroc_mh01_handheld/camchain.yaml").rig
    assert_same_pose(through_imu.cameras[1].T_cam0_cam, chained.cameras[1].T_cam0_cam, atol=1e-6)
    tum_vi = read_camchain(shared / "calibrations/kalibr/tum_vi_equidistant.yaml").rig
    assert tum_vi.cameras[1].T_cam0_cam.t == pytest.approx([0.101, 0, 0], abs=0.003)
