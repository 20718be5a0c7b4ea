"""From poses in the map to motions of cam0 in metres: whether the scale is known, and whether the rig moves at all."""

from __future__ import annotations

import math

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.cameras import Cameras
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.mounting import CLAIMED_SCALE_SIGMA, USELESS_SCALE_SIGMA
from streamrig_ros.tracking.unranged import STEP_SIGMA

# The rig rests once the image has stayed within this distance for this long, and for two steps: one may be chance.
_REST_PX, _REST_NS = 0.1, 200_000_000


class _Stillness:
    """Tells whether a point has stayed near one place. It is still until it is seen to move."""

    def __init__(self, place: Array) -> None:
        self._place, self._since_ns, self._steps, self.still = place, 0, 0, True

    def update(self, place: Array, tolerance: float, stamp_ns: int) -> None:
        self._steps += 1
        if np.linalg.norm(place - self._place) > tolerance:
            self._place, self._since_ns, self._steps, self.still = place, stamp_ns, 0, False
        elif not self.still and self._steps > 1 and stamp_ns - self._since_ns >= _REST_NS:
            self._place, self.still = place, True


class MetricPath:
    """Follows one map from its first keyframe. What it holds back at rest comes out as a correction on moving off."""

    def __init__(self, cameras: Cameras, window: LocalMap) -> None:
        self._size_sigma, self._claimed_sigma = cameras.size_sigma, CLAIMED_SCALE_SIGMA * cameras.levered
        self._rest_rad = _REST_PX / cameras.focal_px
        self.scaled = self._scale_sigma(window) < USELESS_SCALE_SIGMA
        self._T_world_told = _cam0_in_rig(window)  # where the steps so far have put cam0
        self._position, self._attitude = _Stillness(self._T_world_told.t), _Stillness(np.eye(3))
        # Until the window slides, the first scale is revised for the whole path, and not only for what is to come.
        self._first_units_per_m = window.mounting.units_per_m if self.scaled else None

    def advance(
        self, stamps_ns: tuple[int, int], T_world_start: Pose, T_world_end: Pose, covariance: Array, window: LocalMap
    ) -> Motion:
        """Given the rig's poses in the map as it is now, and the covariance of the step between them."""
        sigma, T_rig_cam0 = self._scale_sigma(window), _cam0_in_rig(window)
        self.scaled = sigma < (USELESS_SCALE_SIGMA if self.scaled else self._claimed_sigma)
        self._revise_first_scale(window)
        told, start, end = self._T_world_told, T_world_start @ T_rig_cam0, T_world_end @ T_rig_cam0
        self._position.update(end.t, self._rest_rad / window.nearness, stamps_ns[1])
        self._attitude.update(end.R, np.sqrt(2) * self._rest_rad, stamps_ns[1])

        measured = start.inverse() @ end
        if not self._position.still:
            correction, step = told.inverse() @ start, measured
            self._T_world_told = end
        elif not self._attitude.still:
            correction, step = Pose(told.R.T @ start.R), Pose(measured.R)
            self._T_world_told = Pose(end.R, told.t)
        else:
            correction, step = Pose(), Pose()

        adjoint = T_rig_cam0.inverse().adjoint()
        covariance = adjoint @ covariance @ adjoint.T
        if self._position.still:
            covariance += np.diag((step.inverse() @ measured).log() ** 2)
        metres = self.metres_per_unit(window)
        units = np.array([metres] * 3 + [1.0] * 3)
        return Motion(
            *stamps_ns,
            Pose(step.R, metres * step.t),
            covariance * np.outer(units, units),
            self.scaled or self._position.still,
            Pose(correction.R, metres * correction.t),
            metres,
            sigma,
        )

    def metres_per_unit(self, window: LocalMap) -> float:
        return 1 / window.mounting.units_per_m if self.scaled else 1.0

    def _scale_sigma(self, window: LocalMap) -> float:
        return math.hypot(window.mounting.scale_sigma, self._size_sigma, STEP_SIGMA * window.unranged)

    def _revise_first_scale(self, window: LocalMap) -> None:
        """What has been told was told in metres, so a new scale moves it in the map."""
        before, now = self._first_units_per_m, window.mounting.units_per_m
        self._first_units_per_m = None
        if before and self.scaled and not window.full:
            self._first_units_per_m = now
            self._T_world_told = Pose(self._T_world_told.R, self._T_world_told.t * now / before)


def _cam0_in_rig(window: LocalMap) -> Pose:
    return Pose(t=window.mounting.placed[0, :3, 3])
