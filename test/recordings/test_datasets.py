import json
import shutil

import cv2
import numpy as np
import published
import pytest
from published import put, row
from support import LENS, assert_same_frames, assert_same_pose, streamrig

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.network.models import RELEASED
from streamrig_ros.network.preprocessing import fit_rig
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.recordings.inputs import open_recording


def assert_survives_conversion(recording, folder):
    assert streamrig("convert", recording.path, "-o", folder / "bag") == 0
    bag = open_recording(folder / "bag")
    assert bag.base_frame == recording.base_frame
    assert_same_frames(bag.frames(), recording.frames())
    assert bag.labels().keys() == recording.labels().keys()
    for name, poses in recording.labels().items():
        np.testing.assert_allclose(bag.labels()[name].matrices, poses.matrices, rtol=0, atol=1e-9)
    return bag


def assert_the_authors_extrinsics(recording, model):
    for ours, theirs in zip(fit_rig(recording.rig, model, exact=True).rig.cameras, model.rig.cameras, strict=True):
        assert_same_pose(ours.T_cam0_cam, theirs.T_cam0_cam, atol=1e-6)


def test_nclt(tmp_path):
    recording = open_recording(published.nclt(tmp_path / "nclt"))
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
    with pytest.raises(InputError, match=f"Did you mean {recording.path}"):
        open_recording(tmp_path / "nclt")
    shutil.rmtree(tmp_path / "nclt/U2D_ALL_1616X1232")
    with pytest.raises(InputError, match="Unpack NCLT's U2D_ALL"):
        _ = open_recording(recording.path).first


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
