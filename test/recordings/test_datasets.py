import functools
import json
import os
import shutil
from unittest import mock

import cv2
import numpy as np
import published
import pytest
import yaml
from published import put, row
from support import LENS, assert_same_frames, assert_same_pose, streamrig

from streamrig_ros.errors import InputError
from streamrig_ros.estimators.streamrig.live import LiveProtocol
from streamrig_ros.estimators.streamrig.paper import PaperProtocol
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.network.models import RELEASED
from streamrig_ros.network.preprocessing import fit_rig
from streamrig_ros.recordings import runner
from streamrig_ros.recordings.ahead import Ahead
from streamrig_ros.recordings.datasets import nclt as nclt_module
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.recordings.image_files import read_image
from streamrig_ros.recordings.inputs import open_recording


def assert_survives_conversion(recording, folder):
    assert streamrig("convert", recording.path, "-o", folder / "bag", "--storage", "sqlite3") == 0
    bag = open_recording(folder / "bag")
    assert bag.base_frame == recording.base_frame
    assert_same_frames(bag.frames(), recording.frames())
    labels = bag.labels()
    assert labels.keys() == recording.labels().keys()
    for name, poses in recording.labels().items():
        np.testing.assert_allclose(labels[name].matrices, poses.matrices, rtol=0, atol=1e-9)
    return bag


def assert_the_authors_extrinsics(recording, model):
    for ours, theirs in zip(fit_rig(recording.rig, model, exact=True).rig.cameras, model.rig.cameras, strict=True):
        assert_same_pose(ours.T_cam0_cam, theirs.T_cam0_cam, atol=1e-6)


@pytest.fixture(scope="module")
def nclt(tmp_path_factory):
    """Its five tables are links to one, which is parsed once."""
    root, load = tmp_path_factory.mktemp("nclt"), functools.cache(np.loadtxt)
    with mock.patch.object(np, "loadtxt", lambda path, **options: load(path.resolve(), **options)):
        yield open_recording(published.nclt(root))
    shutil.rmtree(root)


def test_nclt(tmp_path, nclt, capsys):
    recording, root = nclt, nclt.path.parent
    stamps_ns = [1000 * (published.NCLT_START_US + 200_000 * frame) for frame in (1, 3, 4, 5)]
    assert [instant.stamp_ns for instant in recording.instants()] == stamps_ns
    assert_the_authors_extrinsics(recording, RELEASED["nclt"])
    source = published.picture(1616, 1232, 51)[..., ::-1]
    np.testing.assert_array_equal(recording.first.images[4].pixels, np.pad(source[:, 3:], ((0, 0), (0, 3), (0, 0))))

    # In REP 103, Cam5 looks ahead and Cam1 71 degrees to the left, from 1.23 m up.
    cam1, cam5 = (recording.first.T_base_cam0 @ recording.rig.cameras[i].T_cam0_cam for i in (0, 4))
    assert np.degrees(np.arctan2(cam1.R[1, 2], cam1.R[0, 2])) == pytest.approx(71, abs=1)
    assert cam5.R[0, 2] > 0.99 and cam1.t[2] == pytest.approx(1.23, abs=0.01)
    right, authors = (recording.labels()[name] for name in ("groundtruth", "groundtruth_authors"))
    assert right.stamps_ns == stamps_ns and right.poses[-1].t == pytest.approx([5, -2, 0.1], abs=1e-4)
    assert right.poses[0].R[:, 0] == pytest.approx([0, -np.cos(np.radians(3)), np.sin(np.radians(3))])
    assert (right.poses[0].inverse() @ authors.poses[0]).angle_deg == pytest.approx(4.2, abs=0.05)

    assert assert_survives_conversion(recording, tmp_path).names == [f"/Cam{i}/image_raw" for i in range(1, 6)]
    assert streamrig("run", root, "-o", tmp_path / "out") == streamrig("check", root) == 2
    assert capsys.readouterr().err.count(f"Did you mean {recording.path}") == 2
    shutil.copytree(root, tmp_path / "a/b", copy_function=os.link, ignore=shutil.ignore_patterns("U2D*"))
    with pytest.raises(InputError, match="Unpack NCLT's U2D_ALL"):
        _ = open_recording(tmp_path / "a/b" / recording.path.name).first


class Watcher:
    """Stands in for the network, and keeps the views that it is shown."""

    cameras, block_rigs, kept = 5, 24, 0

    def __init__(self):
        self.shown = []

    def step(self, views):
        self.shown.append(views)
        return Pose(t=np.array([0, 0, float(len(self.shown))])), []

    def calibrate(self, *_):
        pass

    anchor = keep = calibrate


def test_reproduce_reads_only_what_the_paper_uses_and_prints_our_rows(nclt, tmp_path, monkeypatch, capsys):
    watcher, model, decoded = Watcher(), RELEASED["nclt"], []
    views = fit_rig(nclt.rig, model, exact=True).views
    frames = map(nclt.frame, list(nclt.instants())[::3])
    expected = [[view.render(image.pixels) for view, image in zip(views, f.images, strict=True)] for f in frames]

    def create_estimator(config, **_):
        assert (config.rig_stride, config.block_rigs) == (3, 24)
        return PaperProtocol(watcher, model)

    monkeypatch.setattr(runner, "create_estimator", create_estimator)
    monkeypatch.setattr(nclt_module, "read_image", lambda path: decoded.append(path) or read_image(path))
    (bare := tmp_path / "mine.pth").touch()
    assert streamrig("reproduce", "nclt", nclt.path.parent, "-o", tmp_path / "out", "--model", bare) == 0
    np.testing.assert_array_equal(watcher.shown, expected)
    assert len(set(decoded)) == 2 * 5
    _, theirs, authors, right, other_model, one_date = capsys.readouterr().out.splitlines()
    assert theirs.split() == ["published", "2.77", "1.39", "28.4"] and "2012-02-19 alone" in one_date
    assert "authors' Euler order" in authors and "NCLT's Euler order" in right and float(right.split()[-1]) > 0
    assert "not the released NCLT-StreamRig.pth" in other_model
    assert streamrig("reproduce", "kitti360", nclt.path.parent, "-o", tmp_path / "out") == 2


def test_the_live_views_need_only_their_windows(nclt):
    estimator = LiveProtocol(Watcher(), RELEASED["nclt"])
    with Ahead(nclt, estimator) as frames:
        narrow = next(iter(frames))
    for view, part, whole in zip(
        fit_rig(nclt.rig, estimator.model, exact=False).views, narrow.images, nclt.first.images, strict=True
    ):
        np.testing.assert_array_equal(view.render(part.pixels), view.render(whole.pixels))
        assert part.pixels.any(axis=2).mean() < 0.35
    assert next(nclt.frames()).images[0].pixels[0].any()


def test_kitti360(tmp_path):
    recording = open_recording(published.kitti360(tmp_path / "kitti360"))
    frames = (0, 2, 4, 5, 6)
    assert [i.stamp_ns for i in recording.instants()] == [1369730762_000_000_001 + frame * 10**8 for frame in frames]
    assert_the_authors_extrinsics(recording, RELEASED["kitti360"])
    assert recording.first.T_base_cam0.t == pytest.approx([1.5752681, -0.0043914, 0.65])
    for poses in recording.labels().values():
        np.testing.assert_allclose(
            poses.matrices, [Pose(t=np.array([frame, 0, 0])).matrix for frame in frames], atol=1e-9
        )
    bag = assert_survives_conversion(recording, tmp_path)
    assert bag.names == [f"/image_0{i}/image_raw" for i in range(4)] and bag.rig.cameras[2].lens.model == "omni"
    assert open_recording(recording.path, cameras=[1, 0]).first.T_base_cam0.t[1] == pytest.approx(-0.598, abs=1e-3)


def test_tartanground(tmp_path):
    path = tmp_path / "Office/Data_omni/P0000"
    for name in ("front", "left", "back", "right"):
        for frame in range(3):
            put(path / f"image_lcam_{name}/{frame:06}_lcam_{name}.png", published.picture(640, 640, frame))
    put(path / "pose_lcam_front.txt", "0 0 0 0 0 0 1\n1 2 -3 0 0 0 1\n1 2 -3 0 0 0.7071068 0.7071068\n")
    recording = open_recording(path)
    assert_same_pose(recording.first.T_base_cam0, T_BODY_OPTICAL)
    looks = [(T_BODY_OPTICAL @ camera.T_cam0_cam).R[:, 2] for camera in recording.rig.cameras]
    np.testing.assert_allclose(looks, [[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]], atol=1e-9)
    assert (
        recording.truth().stamps_ns == [instant.stamp_ns for instant in recording.instants()] == [0, 10**8, 2 * 10**8]
    )
    assert_same_pose(recording.truth().poses[2], Pose.from_rpy((0, 0, -np.pi / 2), (1, -2, 3)))
    assert_survives_conversion(recording, tmp_path)


def run(path, out, *options):
    assert streamrig("run", path, "-o", out, *options) == 0
    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["poses"] == 60 and metrics["end_m"] < 0.03 * metrics["path_m"]


@pytest.mark.parametrize("pair", [(0, 1), (2, 3)], ids=["grey", "colour"])
def test_kitti_odometry(tmp_path, stereo_walk, pair):
    walk, path = Folder(stereo_walk), tmp_path / "dataset/sequences/04"
    offsets_m = 0, 0.2, -0.06, 0.14
    lines = (
        f"P{i}: {row([LENS.fx, 0, LENS.cx, -LENS.fx * x, 0, LENS.fy, LENS.cy, 0, 0, 0, 1, 0])}\n"
        for i, x in enumerate(offsets_m)
    )
    put(path / "calib.txt", "".join(lines) + f"Tr: {row(np.eye(3, 4))}\n")
    put(path / "times.txt", "".join(f"{index / 20:e}\n" for index in range(60)))
    truth = walk.truth().of(Pose(t=np.array([-offsets_m[pair[0]], 0, 0])))
    put(tmp_path / "dataset/poses/04.txt", "".join(row(pose.matrix[:3]) + "\n" for pose in truth.poses))
    for index, frame in enumerate(walk.frames()):
        for number, image in zip(pair, frame.images, strict=True):
            put(path / f"image_{number}/{index:06}.png", image.pixels)
    run(path, tmp_path / "out")
    np.testing.assert_allclose(open_recording(path).truth().matrices, walk.truth().matrices, atol=1e-9)
    assert streamrig("eval", tmp_path / "dataset/poses/04.txt", tmp_path / "out") == 0


def test_euroc(tmp_path, stereo_walk):
    walk, path, T_body_cam0 = (
        Folder(stereo_walk),
        tmp_path / "MH_01/mav0",
        Pose.from_rpy((0, 0, 1.55), (-0.02, -0.06, 0.01)),
    )
    for index, camera in enumerate(walk.rig.cameras):
        put(
            path / f"cam{index}/sensor.yaml",
            f"T_BS:\n  cols: 4\n  rows: 4\n  data: [{row((T_body_cam0 @ camera.T_cam0_cam).matrix, ',')}]\n"
            "resolution: [320, 240]\ncamera_model: pinhole\n"
            f"intrinsics: [{row([LENS.fx, LENS.fy, LENS.cx, LENS.cy], ',')}] #fu\n"
            "distortion_model: radial-tangential\ndistortion_coefficients: [0, 0, 0, 0]\n",
        )
        files = sorted((stereo_walk / f"cam{index}").iterdir())
        put(
            path / f"cam{index}/data.csv",
            "#timestamp [ns],filename\r\n" + "".join(f"{f.stem},{f.stem}.png\r\n" for f in files),
        )
        for file in files:
            put(path / f"cam{index}/data/{file.stem}.png", cv2.imread(str(file), cv2.IMREAD_GRAYSCALE))
    truth = walk.truth().of(T_body_cam0.inverse())
    rows = (
        f"{s},{row([*p.t, *np.roll(p.quaternion, 1), *[0] * 9], ',')}\n"
        for s, p in zip(truth.stamps_ns, truth.poses, strict=True)
    )
    put(path / "state_groundtruth_estimate0/data.csv", "#timestamp, p_RS_R_x [m], ...\n" + "".join(rows))
    run(path.parent, tmp_path / "out")
    recording = open_recording(path)
    assert_same_pose(recording.first.T_base_cam0, T_body_cam0)
    np.testing.assert_allclose(recording.truth().matrices, truth.matrices, atol=1e-9)

    # TUM-VI has the same images and lists, but Kalibr's file and another name for the truth.
    chain = yaml.safe_load((stereo_walk / "camchain.yaml").read_text())
    chain["cam0"]["T_cam_imu"] = T_body_cam0.inverse().matrix.tolist()
    put(path.parent / "dso/camchain.yaml", yaml.safe_dump(chain))
    (path / "cam0/sensor.yaml").unlink()
    (path / "state_groundtruth_estimate0").rename(path / "mocap0")
    assert_same_pose(open_recording(path).first.T_base_cam0, T_body_cam0)
    np.testing.assert_allclose(open_recording(path).truth().matrices, truth.matrices, atol=1e-9)
