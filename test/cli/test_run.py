import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import synthetic
from support import STEREO, assert_same_pose, mounted, streamrig

from streamrig_ros.evaluation.trajectory import labelled_unscaled, read_tum
from streamrig_ros.geometry.pose import Pose


@pytest.fixture
def walk(stereo_walk, tmp_path):
    return shutil.copytree(stereo_walk, tmp_path / "walk")


def image(walk, camera, index):
    return sorted((walk / camera).iterdir())[index]


def test_the_full_size_network_reproduces_the_original_end_to_end(full_size, tmp_path):
    network = "--model", full_size / "KITTI360-StreamRig.pth", "--frontend", full_size / "frontend"
    settings = "--set", "protocol=paper", "--set", "block_rigs=3", "--set", "device=cpu"
    assert (
        streamrig("run", full_size / "recording", "--estimator", "streamrig", *network, *settings, "-o", tmp_path) == 0
    )
    ours, original = read_tum(tmp_path / "trajectory.tum"), read_tum(synthetic.REFERENCE / "end_to_end.tum")
    assert ours.stamps_ns == original.stamps_ns
    np.testing.assert_allclose(ours.matrices, original.matrices, rtol=0, atol=1e-3)


def test_a_geometric_run_writes_its_outputs_without_torch_or_ros_and_eval_agrees(stereo_walk, tmp_path, capsys):
    code = "from sys import *; from streamrig_ros.cli import main; exit(main() or {'torch', 'rclpy'} & {*modules} or 0)"
    subprocess.run([sys.executable, "-c", code, "run", stereo_walk, "-o", tmp_path], check=True)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["rigs"] == len(read_tum(tmp_path / "trajectory.tum").poses) == 60
    assert metrics["tracked"] == 1 and metrics["ate_m"] < 0.02 * metrics["path_m"]
    assert min(metrics["ms_per_rig"], metrics["cpu_ms_per_rig"]) > 0
    assert {file.name for file in tmp_path.iterdir()} == {
        "metrics.json",
        "trajectory.tum",
        "details.json",
        "report.html",
    }
    assert streamrig("eval", stereo_walk / "groundtruth.tum", tmp_path / "trajectory.tum", "--json") == 0
    assert json.loads(capsys.readouterr().out)["ate_m"] == pytest.approx(metrics["ate_m"], abs=1e-8)


def test_with_a_base_frame_the_poses_are_the_bases(stereo_walk, tmp_path):
    mount = Pose.from_rpy((-1.8, 0.1, -1.3), (0.4, -0.2, 1.1))
    (tmp_path / "robot.urdf").write_text(mounted(STEREO, mount, ["left", "right"]))
    (tmp_path / "settings.yaml").write_text("camera_frames: [left, right]\nbase_frame: other")
    options = (
        "--calibration",
        tmp_path / "robot.urdf",
        "--config",
        tmp_path / "settings.yaml",
        "--set",
        "base_frame=base_link",
    )
    assert (
        streamrig("run", stereo_walk, "-o", tmp_path / "cam0")
        == streamrig("run", stereo_walk, "-o", tmp_path / "base", *options)
        == 0
    )
    cam0, base = (read_tum(tmp_path / name / "trajectory.tum").poses[-1] for name in ("cam0", "base"))
    assert_same_pose(base, mount @ cam0 @ mount.inverse(), atol=1e-6)


def test_chosen_cameras_stray_files_and_a_lost_image(walk, tmp_path):
    image(walk, "cam0", 20).unlink()
    (walk / "cam1" / "Thumbs.db").touch()
    (walk / "cam1" / f"._{image(walk, 'cam0', 0).name}").touch()
    assert streamrig("run", walk, "--cameras", "1,0", "-o", tmp_path / "out") == 0
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert metrics["rigs"] == 60 and metrics["end_m"] < 0.04 * metrics["path_m"]


def test_a_failed_run_keeps_the_old_output_and_its_own_poses(walk, tmp_path, capsys):
    assert streamrig("run", walk, "-o", tmp_path / "out") == 0
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    broken = image(walk, "cam1", 30)
    broken.write_bytes(broken.read_bytes()[:500])
    assert streamrig("run", walk, "-o", tmp_path / "out") == 2
    assert f"{broken}: not a readable" in capsys.readouterr().err
    assert {file: file.read_bytes() for file in before} == before
    assert len(read_tum(tmp_path / "out/trajectory.partial.tum").poses) == 30


def test_a_run_that_fails_after_its_last_rig_keeps_its_poses_with_their_label(walk, tmp_path, monkeypatch, caplog):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("streamrig_ros.recordings.runner.page", interrupt)
    assert streamrig("run", walk, "-o", tmp_path / "out", "--cameras", "0", "--set", "allow_unscaled=true") == 130
    (partial,) = (tmp_path / "out").iterdir()
    assert len(read_tum(partial).poses) == 60 and labelled_unscaled(partial) and str(partial) in caplog.text


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (shutil.rmtree, "", "no such file or folder"),
        (lambda walk: (walk / "camchain.yaml").unlink(), "", "has no camchain.yaml"),
        (lambda walk: shutil.rmtree(walk / "cam1"), "", "has images of cameras [0], but"),
        (lambda walk: edit(walk / "camchain.yaml", "[320, 240]", "[640, 480]"), "", "an image is 320x240, but"),
        (lambda walk: (walk / "cam0/frame_1.png").touch(), "", "stamp in whole nanoseconds"),
        (lambda walk: (walk / "groundtruth.tum").write_text("1 2"), "", "groundtruth.tum, line 1"),
        (lambda walk: (walk.parent / "out").touch(), "", "File exists"),
        (None, "--cameras 0,2", "has cameras [0, 1]"),
        (None, "--set protocl=paper", "Did you mean 'protocol'"),
        (None, "--set threads", "key=value"),
        (None, "--set base_frame=base_link", "no transform joins the base frame"),
        (None, "--config absent.yaml", "absent.yaml: No such file"),
        (None, "--estimator streamrig", "needs a model"),
        (None, "--model absent.pth", "model absent.pth: no such file"),
    ],
)
def test_bad_input_gets_one_message_and_code_2(walk, tmp_path, capsys, spoil, options, cause):
    if spoil:
        spoil(walk)
    assert streamrig("run", walk, "-o", tmp_path / "out", *options.split()) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message and not (tmp_path / "out").is_dir()


def test_a_wrong_camera_count_is_found_before_the_front_end_is_fetched(stereo_walk, full_size, tmp_path, capsys):
    network = "--model", full_size / "NCLT-StreamRig.pth", "--frontend", tmp_path / "absent"
    assert streamrig("run", stereo_walk, *network, "-o", tmp_path) == 2
    assert "takes exactly 5 cameras, and the rig has 2" in capsys.readouterr().err
