import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.spatial.transform import Rotation
from support import assert_same_pose, poses, tangents

from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose, best_rotation, hat


@given(poses, poses)
def test_composition_and_inverse_are_those_of_the_matrices(a, b):
    np.testing.assert_allclose((a @ b.inverse()).matrix, a.matrix @ np.linalg.inv(b.matrix), atol=1e-12)
    np.testing.assert_allclose(a.apply(b.t), (a @ b).t, atol=1e-12)


@given(tangents)
def test_exp_is_the_matrix_exponential_and_log_undoes_it(x):
    generator = np.block([[hat(x[3:]), x[:3, None]], [np.zeros((1, 4))]])
    np.testing.assert_allclose(Pose.exp(x).matrix, expm(generator), atol=1e-9)
    np.testing.assert_allclose(Pose.exp(x).log(), x, atol=1e-9)
    assert Pose.exp(x).angle_deg == pytest.approx(np.degrees(np.linalg.norm(x[3:])), abs=1e-7)


@given(poses, tangents)
def test_the_adjoint_moves_a_tangent_across_a_pose(T, x):
    assert_same_pose(T @ Pose.exp(x), Pose.exp(T.adjoint() @ x) @ T)


@given(poses)
def test_quaternions_round_trip(T):
    assert T.quaternion[3] >= 0
    assert_same_pose(Pose.from_quaternion(T.quaternion, T.t), T)


@given(poses)
def test_best_rotation_recovers_a_rotation_from_coplanar_vectors(T):
    source = np.array([[1.0, 0, 0], [0, 0, 1], [-0.6, 0, 0.8]])
    np.testing.assert_allclose(best_rotation(source, source @ T.R.T), T.R, atol=1e-9)


def test_the_optical_frame_is_that_of_rep_103():
    assert_same_pose(T_BODY_OPTICAL, Pose.from_rpy((-np.pi / 2, 0, -np.pi / 2)))


@pytest.mark.parametrize(
    "matrix",
    [np.eye(3), 2 * np.eye(4), np.diag([1, 1, -1, 1]), np.full((4, 4), np.nan), Pose(t=np.ones(3)).matrix.T],
    ids=["3x3", "scaled", "mirrored", "nan", "transposed"],
)
def test_a_matrix_that_is_no_rigid_transform_is_refused(matrix):
    with pytest.raises(ValueError):
        Pose.from_matrix(matrix)


@given(st.lists(st.floats(-1, 1), min_size=3, max_size=3), st.sampled_from([0, 1e-9, 0.5, 3, np.pi - 1e-9, np.pi]))
def test_conversions_agree_with_scipy(axis, angle):
    axis = np.array(axis) if np.linalg.norm(axis) > 0.1 else np.ones(3)
    expected = Rotation.from_rotvec(angle * axis / np.linalg.norm(axis))
    pose = Pose.exp(np.r_[0, 0, 0, expected.as_rotvec()])
    np.testing.assert_allclose(pose.R, expected.as_matrix(), atol=1e-12)
    np.testing.assert_allclose(Pose.from_quaternion(3 * expected.as_quat()).R, pose.R, atol=1e-12)
    assert pose.quaternion[3] >= 0 and (Rotation.from_quat(pose.quaternion) * expected.inv()).magnitude() < 1e-12
    assert (Rotation.from_rotvec(pose.log()[3:]) * expected.inv()).magnitude() < 1e-12


@given(st.sampled_from([(0, 1, 0), (0, 0.6, -0.8), (-1, 0, 0)]), st.sampled_from([-1e-13, 1e-13]))
def test_half_a_turn_rounds_to_one_pose_from_either_side(axis, excess):
    exact, near = (Pose.exp(np.r_[0, 0, 0, angle * np.array(axis)]).rounded() for angle in (np.pi, np.pi + excess))
    assert np.array_equal(exact.matrix, near.matrix) and np.array_equal(exact.rounded().matrix, exact.matrix)
