"""From poses in the map to motions of cam0 in metres: whether the scale is known, and whether the rig moves at all."""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.cameras import Cameras
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.rig_pose import Fix

# A scale found by turning is claimed once it is this good. Any scale is given up once it is this bad.
_CLAIMED_SIGMA, _ABANDONED_SIGMA = 0.03, 0.25
# The rig rests once the image has stayed within this distance for this long.
_REST_PX, _REST_NS = 0.3, 200_000_000


class _Stillness:
    """Tells whether a point has stayed near one place. It is still until it is seen to move."""

    def __init__(self, place: Array, stamp_ns: int) -> None:
        self._place, self._since_ns = place, stamp_ns - _REST_NS
        self.still = True

    def update(self, place: Array, tolerance: float, stamp_ns: int) -> None:
        if np.linalg.norm(place - self._place) > tolerance:
            self._place, self._since_ns, self.still = place, stamp_ns, False
        elif not self.still and stamp_ns - self._since_ns >= _REST_NS:
            self._place, self.still = place, True


class MetricPath:
    def __init__(self, cameras: Cameras, window: LocalMap, stamp_ns: int) -> None:
        self._T_rig_cam0 = cameras.T_rig_cam0
        self._rest_rad = _REST_PX / max(optics.focal_px for optics in cameras.optics)
        self._scaled = window.mounting.scale_sigma < _ABANDONED_SIGMA
        self._T_world_told = Pose()  # where the motions so far have put the rig
        self._position, self._attitude = _Stillness(np.zeros(3), stamp_ns), _Stillness(np.eye(3), stamp_ns)

    @property
    def at_rest(self) -> bool:
        return self._position.still and self._attitude.still

    def advance(self, T_world_start: Pose, fix: Fix, window: LocalMap, stamp_ns: int) -> tuple[Pose, Pose, Array, bool]:
        """The correction, the step and its covariance, as a `Motion` has them, and whether they are in metres."""
        sigma, T_world_end = window.mounting.scale_sigma, fix.T_world_rig
        self._scaled = sigma < (_ABANDONED_SIGMA if self._scaled else _CLAIMED_SIGMA)
        self._position.update(T_world_end.t, self._rest_rad / window.nearness, stamp_ns)
        self._attitude.update(T_world_end.R, np.sqrt(2) * self._rest_rad, stamp_ns)

        metres = 1 / window.mounting.units_per_m if self._scaled else 1.0
        correction, step = Pose(), Pose()
        if not self.at_rest:
            correction = self._of_cam0(self._T_world_told.inverse() @ T_world_start, metres)
            step = self._of_cam0(T_world_start.inverse() @ T_world_end, metres)
            self._T_world_told = T_world_end
        to_cam0 = self._T_rig_cam0.inverse().adjoint() * ([metres] * 3 + [1.0] * 3)
        covariance = 2 * to_cam0 @ fix.covariance @ to_cam0.T
        covariance[:3, :3] += np.outer(step.t, step.t) * min(sigma, 1.0) ** 2
        return correction, step, covariance, self._scaled or self._position.still

    def _of_cam0(self, step: Pose, metres: float) -> Pose:
        return self._T_rig_cam0.inverse() @ Pose(step.R, step.t * metres) @ self._T_rig_cam0
