"""Rigid transforms.

`T_a_b` maps points from frame b into frame a, so it is the pose of b in a, and `T_a_b @ T_b_c` is `T_a_c`.
Tangent vectors and covariances are ordered as in ROS: translation, then rotation.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from streamrig_ros.arrays import Array
from streamrig_ros.geometry import rotations

# Six printed digits pass, and so do four; a mistyped entry or a scaled matrix does not.
_ROTATION_TOLERANCE = 2e-3


@dataclass(frozen=True, eq=False)
class Pose:
    """A rotation matrix `R` [3, 3] and a translation `t` [3] in metres. `Pose()` is the identity."""

    R: Array = field(default_factory=lambda: np.eye(3))
    t: Array = field(default_factory=lambda: np.zeros(3))

    @staticmethod
    def from_matrix(matrix: ArrayLike) -> Pose:
        """From [4, 4] or [3, 4], with the rotation made exact. Raises ValueError if it is no rigid transform."""
        T = np.array(matrix, dtype=float)
        if T.shape not in ((4, 4), (3, 4)) or not np.isfinite(T).all():
            raise ValueError("it must be a 4x4 matrix of finite numbers")
        if not np.allclose(T[3:], (0, 0, 0, 1), atol=1e-6):
            raise ValueError("its last row must be 0 0 0 1 (is it transposed?)")
        R = T[:3, :3]
        if np.abs(R.T @ R - np.eye(3)).max() > _ROTATION_TOLERANCE or np.linalg.det(R) < 0:
            raise ValueError("its upper left 3x3 is not a rotation")
        return Pose(R, T[:3, 3].copy()).normalised()

    @staticmethod
    def from_quaternion(xyzw: ArrayLike, t: ArrayLike = (0, 0, 0)) -> Pose:
        """Raises ValueError for a zero quaternion or a value that is not finite."""
        q, translation = np.array(xyzw, dtype=float), np.array(t, dtype=float)
        if not (np.isfinite(q).all() and np.isfinite(translation).all() and q.any()):
            raise ValueError("a pose needs finite numbers and a quaternion that is not zero")
        return Pose(rotations.from_quaternion(*(q / math.hypot(*q)).tolist()), translation)

    @staticmethod
    def from_rpy(roll_pitch_yaw: ArrayLike, t: ArrayLike = (0, 0, 0)) -> Pose:
        """Radians about the fixed x, y and z axes, as in URDF."""
        return Pose(Rotation.from_euler("xyz", roll_pitch_yaw).as_matrix(), np.array(t, dtype=float))

    @staticmethod
    def exp(tangent: ArrayLike) -> Pose:
        """The pose reached by following the constant body twist `tangent` [6] for unit time."""
        v, w = np.array(tangent, dtype=float).reshape(2, 3)
        return Pose(rotations.from_vector(w), _left_jacobian(w) @ v)

    def log(self) -> Array:
        w = rotations.to_vector(self.R)
        return np.concatenate([np.linalg.solve(_left_jacobian(w), self.t), w])

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.R @ other.R, self.R @ other.t + self.t)

    def inverse(self) -> Pose:
        return Pose(self.R.T.copy(), -(self.t @ self.R))

    def apply(self, points: Array) -> Array:
        """Transform points [..., 3]."""
        return points @ self.R.T + self.t

    def adjoint(self) -> Array:
        """[6, 6], for which `T @ exp(x) == exp(T.adjoint() @ x) @ T`."""
        A = np.zeros((6, 6))
        A[:3, :3] = A[3:, 3:] = self.R
        A[:3, 3:] = hat(self.t) @ self.R
        return A

    def interpolate(self, other: Pose, fraction: float) -> Pose:
        """Linear in position and spherical in rotation, as tf2 does it."""
        turn = rotations.to_vector(self.R.T @ other.R)
        return Pose(self.R @ rotations.from_vector(fraction * turn), self.t + fraction * (other.t - self.t))

    def normalised(self) -> Pose:
        """With the nearest exact rotation, which stops round-off from growing along a chain."""
        u, _, vt = np.linalg.svd(self.R)
        return Pose(u @ vt, self.t)

    def rounded(self) -> Pose:
        """To a grid of 2e-10, so that one pose which came by different ways is the same to the last bit."""
        w = rotations.to_vector(self.R)
        # Half a turn has two vectors, and round-off picks between them.
        if (angle := np.linalg.norm(w)) > np.pi - 1e-6 and w[np.abs(w) > 0.1][0] < 0:
            w = w * (1 - 2 * np.pi / angle)
        t, w = (np.round(values * 2.0**32) / 2.0**32 + 0.0 for values in (self.t, w))
        return Pose(rotations.from_vector(w), t)

    def near(self, other: Pose, distance_m: float, angle_deg: float) -> bool:
        difference = self.inverse() @ other
        return difference.distance_m <= distance_m and difference.angle_deg <= angle_deg

    @property
    def matrix(self) -> Array:
        T = np.eye(4)
        T[:3, :3], T[:3, 3] = self.R, self.t
        return T

    @property
    def quaternion(self) -> Array:
        """(x, y, z, w), with w >= 0."""
        return rotations.to_quaternion(self.R)

    @property
    def distance_m(self) -> float:
        return float(np.linalg.norm(self.t))

    @property
    def angle_deg(self) -> float:
        sine = np.linalg.norm(self.R - self.R.T) / np.sqrt(8)
        return float(np.degrees(np.arctan2(sine, (np.trace(self.R) - 1) / 2)))


# A camera at the body's origin that looks along the body's x axis (REP 103).
T_BODY_OPTICAL = Pose(np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]))


def hat(w: Array) -> Array:
    """The matrix [3, 3] of the cross product with `w`."""
    return np.array([[0, -w[2], w[1]], [w[2], 0, -w[0]], [-w[1], w[0], 0]])


def best_rotation(source: Array, target: Array) -> Array:
    """The rotation [3, 3] that takes the vectors `source` [N, 3] closest to `target`, in least squares."""
    u, _, vt = np.linalg.svd(target.T @ source)
    return u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt


def _left_jacobian(w: Array) -> Array:
    angle, W = float(np.linalg.norm(w)), hat(w)
    if angle < 1e-4:
        return np.eye(3) + W / 2 + W @ W / 6
    return np.eye(3) + (1 - np.cos(angle)) / angle**2 * W + (angle - np.sin(angle)) / angle**3 * W @ W
