import json
import shutil
from dataclasses import replace

import bagging
import numpy as np
import pytest
import yaml
from support import LENS, STEREO, streamrig

from streamrig_ros.cli.check import text
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.inspection.findings import Findings
from streamrig_ros.network.models import RELEASED
from streamrig_ros.sensors.kalibr import camchain_text
from streamrig_ros.simulation import Simulation

BENT = replace(LENS, distortion=(-0.28, 0.07, 0.0, 0.0))
TOED_IN = Rig((Camera("cam0", BENT), Camera("cam1", BENT, Pose.from_rpy((0.02, -0.1, 0.03), (0.2, 0.03, 0)))))


@pytest.fixture
def check(capsys):
    def check(*args):
        assert streamrig("check", *args, "--json") == 0
        findings = json.loads(capsys.readouterr().out)
        assert all(camera["name"] in text(Findings(**findings)) for camera in findings["cameras"])
        return findings

    return check


def saved(rig, folder):
    (folder / "rig.yaml").write_text(camchain_text(rig))
    return folder / "rig.yaml"


@pytest.fixture(scope="module")
def toed_in(tmp_path_factory):
    Simulation(TOED_IN, seconds=2, stamp_jitter_ms=0).write(folder := tmp_path_factory.mktemp("toed") / "walk")
    return folder


def test_a_calibration_its_overlap_and_its_drawing(check, tmp_path, capsys):
    assert streamrig("check", saved(STEREO, tmp_path)) == 0 and "0.200 m right" in capsys.readouterr().out
    findings = check(saved(STEREO, tmp_path), "--svg", tmp_path / "rig.svg")
    assert [(c["name"], c["model"], c["width"], c["height"]) for c in findings["cameras"]] == [
        (f"cam{i}", "pinhole", 320, 240) for i in (0, 1)
    ]
    assert findings["cameras"][1]["T_cam0_cam"][0][3] == 0.2 and not findings["problems"]
    assert findings["overlap"][0][1] == pytest.approx(1 - 220 * 0.2 / 4.3 / 320, abs=0.015)
    assert [c["view_deg"] for c in findings["from_above"]] == pytest.approx([72, 72], abs=1)
    assert (tmp_path / "rig.svg").read_text().count("<polygon") == 2


def test_whether_a_model_fits_needs_no_download(check, tmp_path):
    findings = check(saved(RELEASED["nclt"].rig, tmp_path), "--model", "nclt")
    assert findings["model_fits"] and not findings["problems"]
    assert np.diff(np.unwrap([c["heading_deg"] for c in findings["from_above"]], period=360)) == pytest.approx(
        [72] * 4, abs=1
    )
    findings = check(saved(STEREO, tmp_path), "--model", "nclt")
    assert findings["model_fits"] is False and "exactly 5 cameras" in findings["problems"][0]


def test_rates_offsets_and_drops(check, stereo_walk, tmp_path):
    walk = shutil.copytree(stereo_walk, tmp_path / "walk")
    for index, file in enumerate(sorted((walk / "cam1").iterdir())):
        file.unlink() if index % 6 == 3 else file.rename(file.with_stem(str(int(file.stem) + 2_000_000)))
    findings = check(walk)
    assert [(c["images"], c["dropped"], c["rate_hz"], c["stamp_offset_ms"]) for c in findings["cameras"]] == [
        (60, 0, 20, 0),
        (50, 10, 20, 2),
    ]
    assert (findings["rigs"], findings["duration_s"], findings["ground_truth"]) == (60, 2.95, True)
    assert findings["problems"] == [findings["problems"][0]] and "cam1 is missing from 17%" in findings["problems"][0]


def test_a_right_calibration_has_a_small_epipolar_error(check, toed_in):
    findings = check(toed_in)
    assert findings["epipolar"][0]["error_px"] < 0.3 and not findings["problems"]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (replace(TOED_IN.cameras[1], T_cam0_cam=TOED_IN.cameras[1].T_cam0_cam.inverse()), "extrinsics are inverted"),
        (replace(TOED_IN.cameras[1], lens=LENS), "raw images with a rectified calibration"),
    ],
)
def test_a_wrong_calibration_is_caught(check, toed_in, tmp_path, second, cause):
    rig = Rig((replace(TOED_IN.cameras[0], lens=second.lens), second))
    assert cause in check(toed_in, "--calibration", saved(rig, tmp_path))["problems"][0]


@pytest.mark.parametrize("error_deg", [0, 1])
def test_a_run_also_warns_of_it(toed_in, tmp_path, caplog, error_deg):
    first, second = TOED_IN.cameras
    second = replace(second, T_cam0_cam=second.T_cam0_cam @ Pose.from_rpy((np.radians(error_deg), 0, 0)))
    bag = bagging.write(tmp_path / "bag", list(bagging.tidy(toed_in))[:9])
    assert streamrig("run", bag, "-o", tmp_path / "out", "--calibration", saved(Rig((first, second)), tmp_path)) == 0
    assert ("do not fit the calibration" in caplog.text) == bool(error_deg)


def swapped(folder, copy):
    copy.mkdir()
    for name, target in (("cam0", "cam1"), ("cam1", "cam0"), ("camchain.yaml", "camchain.yaml")):
        (copy / name).symlink_to(folder / target)
    return copy


def test_swapped_cameras_are_caught_even_when_rectified(check, stereo_walk, tmp_path):
    assert "swapped" in check(swapped(stereo_walk, tmp_path / "walk"))["problems"][0]


def test_real_images_with_each_mistake(check, shared, tmp_path, monkeypatch):
    monkeypatch.setattr("streamrig_ros.inspection.findings._SAMPLED_RIGS", 2)
    euroc = shared / "recordings/euroc_mh01_handheld"
    assert not check(euroc)["problems"]
    assert "the cameras are swapped. " in check(swapped(euroc, tmp_path / "swapped"))["problems"][0]
    chain = yaml.safe_load((euroc / "camchain.yaml").read_text())
    chain["cam1"]["T_cn_cnm1"] = np.linalg.inv(chain["cam1"]["T_cn_cnm1"]).tolist()
    (tmp_path / "inverted.yaml").write_text(yaml.safe_dump(chain))
    assert "their extrinsics are inverted. " in check(euroc, tmp_path / "inverted.yaml")["problems"][0]
    infos = [shared / f"calibrations/camera_info/euroc_{side}.yaml" for side in ("left", "right")]
    assert not check(euroc, *infos)["problems"]
    assert "raw images" in check(euroc, *infos, "--set", "rectified=true")["problems"][0]


def test_a_frame_that_is_not_optical_is_noticed(check, stereo_walk, tmp_path):
    links = [("base_link", "optical0", Pose()), ("base_link", "optical1", Pose(t=np.array([0, -0.2, 0])))]
    bag = bagging.write(
        tmp_path / "bag", [(0, "/tf_static", *bagging.transforms(0, links)), *list(bagging.tidy(stereo_walk))[1:41]]
    )
    assert "optical_frames=false" in check(bag)["problems"][0]
    assert not check(bag, "--set", "optical_frames=false")["problems"]


def test_the_real_bags(check, shared):
    t265, raspicam = (
        check(shared / f"calibrations/bags/{name}.bag") for name in ("t265_stereo_fisheye", "raspicam_compressed")
    )
    assert [(c["width"], c["height"], c["model"], c["images"]) for c in t265["cameras"]] == [(848, 800, None, 3)] * 2
    assert all("has no calibration" in problem for problem in t265["problems"]) and len(t265["problems"]) == 2
    assert [(c["width"], c["height"], c["model"], c["images"]) for c in raspicam["cameras"]] == [
        (1280, 960, "pinhole", 1)
    ]
    assert not raspicam["problems"]


@pytest.mark.parametrize(
    ("names", "models", "baseline_m"),
    [
        ("kalibr/euroc_radtan.yaml", ["pinhole"] * 2, 0.110),
        ("kalibr/tum_vi_equidistant.yaml", ["equidistant"] * 2, 0.101),
        ("kalibr/tum_vi_omni.yaml", ["omni"] * 2, 0.101),
        ("kalibr/realsense_t265_equidistant.yaml", ["equidistant"] * 2, 0.063),
        ("kalibr/hilti2022", ["equidistant"] * 5, -0.108),
        ("camera_info/euroc_left.yaml camera_info/euroc_right.yaml", ["pinhole"] * 2, 0.110),
        ("camera_info/ps4eye_left.yaml camera_info/ps4eye_right.yaml", ["pinhole"] * 2, 0.078),
        ("camera_info/alphasense_equidistant.yaml", ["equidistant"], None),
        ("camera_info/tier4_rational_polynomial.yaml", ["pinhole"], None),
        ("kitti360/perspective.txt", ["pinhole", "pinhole", "omni", "omni"], 0.594),
        ("kitti360/image_03.yaml", ["omni"], None),
        ("kitti_raw/calib_cam_to_cam.txt", ["pinhole"] * 4, 0.537),
        ("urdf/unitree_go1.urdf", [None] * 5, None),
    ],
)
def test_real_calibrations_are_read(check, shared, names, models, baseline_m):
    findings = check(*(shared / "calibrations" / name for name in names.split()))
    assert [camera["model"] for camera in findings["cameras"]] == models and not findings["problems"]
    assert baseline_m is None or findings["cameras"][1]["T_cam0_cam"][0][3] == pytest.approx(baseline_m, abs=1e-3)


def test_the_real_kitti360_calibration_gives_the_authors_extrinsics(check, shared):
    ours = [camera["T_cam0_cam"] for camera in check(shared / "calibrations/kitti360")["cameras"]]
    np.testing.assert_allclose(
        ours, [camera.T_cam0_cam.matrix for camera in RELEASED["kitti360"].rig.cameras], atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("kalibr/d2slam_quadcam_omni.yaml", "contradict each other"),
        ("kalibr/shuttum_fisheye_fov.yaml", "contradict each other"),
        ("nclt/ladybug_maplab.yaml", "no format that is known"),
        ("other/euroc_double_sphere.json", "no format that is known"),
        ("kitti_raw/calib_velo_to_cam.txt", "describes no camera"),
    ],
)
def test_real_calibrations_that_cannot_be_used_are_refused(shared, capsys, name, cause):
    assert streamrig("check", shared / "calibrations" / name) == 2 and cause in capsys.readouterr().err
