import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LENS, poses, streamrig

from streamrig_ros.errors import InputError
from streamrig_ros.estimators.base import DepthImage
from streamrig_ros.evaluation.maps import placed
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.mapping.cloud import Cloud, unproject
from streamrig_ros.mapping.ply import read_ply, write_ply
from streamrig_ros.mapping.voxels import VoxelMap


def grey(points):
    return Cloud(points, np.full(points.shape, 100, np.uint8))


def test_points_lie_on_their_pixels_and_none_hangs_between_two_surfaces():
    z = np.where(np.arange(320) < 100, 2.0, 6.0) * np.ones((240, 1))
    z[:, 100], z[:9] = 4.0, np.nan
    colours = np.dstack([LENS.pixel_grid() // 2, np.zeros_like(z)]).astype(np.uint8)
    a, b = Pose.exp(np.arange(6) / 9), Pose.from_rpy((1, 2, 3), (4, 5, 6))
    cloud = unproject([DepthImage(0, 0, LENS, z, colours, b)], a, most_points=z.size)
    points = (a @ b).inverse().apply(cloud.points)
    assert set(points[:, 2].round(6)) == {2, 6} and len(points) == 231 * 317
    assert np.array_equal(LENS.project(points).round() // 2, cloud.colours[:, :2])
    assert len(unproject([DepthImage(0, 0, LENS, z, colours, b)], a, most_points=5000).points) <= 5000


@given(st.integers(0, 99), st.integers(1, 9))
def test_fusion_gives_each_voxels_mean_however_the_points_arrive(seed, parts):
    points, voxels = np.random.default_rng(seed).uniform(-1, 1, (300, 3)), VoxelMap(0.5, 100)
    for part in np.array_split(points, parts):
        voxels.add(grey(part))
    cells = np.floor(points / 0.5)
    means = [points[(cells == cell).all(axis=1)].mean(axis=0) for cell in np.unique(cells, axis=0)]
    np.testing.assert_allclose(voxels.cloud().points, means)
    assert (voxels.cloud().colours == 100).all()


def test_a_map_that_outgrows_its_bound_gets_coarser_and_loses_no_place():
    rng, voxels = np.random.default_rng(0), VoxelMap(1e-6, 500)
    for metre in range(200):
        voxels.add(grey(rng.random((100, 3)) + np.array([metre, 0, 0])))
        assert voxels._sums.shape[1] + voxels._waiting <= 750
    assert np.diff(np.r_[0, np.sort(voxels.cloud().points[:, 0]), 200]).max() < 3


@given(poses, st.floats(0.1, 10))
def test_a_map_is_aligned_by_its_poses_even_along_a_straight_path(T_own_world, scale):
    truth, points = [Pose(t=np.array([0, 0, z])) for z in np.arange(5.0)], np.eye(3)
    own = np.array([Pose((T := T_own_world @ pose).R, T.t / scale).matrix for pose in truth])
    moved = placed(T_own_world.apply(points) / scale, np.array([pose.matrix for pose in truth]), own, scale)
    np.testing.assert_allclose(moved, points, atol=1e-9)


def test_eval_scores_one_ply_against_another(tmp_path, capsys):
    truth = np.c_[np.arange(100.0), np.zeros((100, 2))]
    rows = "".join(f"{x} 7 {y} {z}\n" for x, y, z in truth)
    header = "ply\nformat ascii 1.0\nelement vertex 100\nproperty double x\nproperty uchar n\nproperty float32 y\n"
    faces = "property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
    (tmp_path / "truth.ply").write_text(f"{header}{faces}{rows}3 0 1 2\n")
    write_ply(tmp_path / "map.ply", grey(truth[:50] + np.repeat([[0, 0.01, 0], [0, 0.2, 0]], (40, 10), 0)), scaled=True)
    assert streamrig("eval", tmp_path / "truth.ply", tmp_path / "map.ply", "--json") == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["precision_percent"], figures["recall_percent"]) == (80, 40)
    assert figures["f1_percent"] == pytest.approx(160 / 3) and figures["accuracy_m"] == pytest.approx(0.048)
    assert streamrig("eval", tmp_path / "truth.ply", tmp_path) == 2


@given(st.integers(0, 240), st.binary(max_size=3))
def test_a_damaged_ply_is_read_or_refused(tmp_path_factory, at, noise):
    write_ply(file := tmp_path_factory.getbasetemp() / "damaged.ply", grey(np.ones((2, 3))), scaled=False)
    content = file.read_bytes()
    file.write_bytes(content[:at] + noise + (content[at + len(noise) :] if noise else b""))
    try:
        assert read_ply(file).shape[1] == 3
    except InputError as error:
        assert "damaged.ply" in str(error)
