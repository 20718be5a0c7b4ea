"""Notes what happens during a run, for its report."""

from __future__ import annotations

import base64
import logging
import math
from array import array
from collections import Counter
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.base import Scene
from streamrig_ros.evaluation.metrics import aligned, drift, drift_lengths, paired
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.mapping.cloud import Cloud
from streamrig_ros.report.map_view import map_from_above
from streamrig_ros.report.mosaic import mosaic
from streamrig_ros.report.rig_view import rig_from_above
from streamrig_ros.state import Health, State

_log = logging.getLogger(__name__)

_POINTS = 1500
_PICTURES = 4


class Journal:
    """It also warns of each new problem, for the first few."""

    def __init__(self, rig: Rig, expected_rigs: int) -> None:
        self.trajectory = Trajectory([], [])
        self.healths = Counter[Health]()
        self._rig = rig
        self._rows = array("d")  # for each pose: seconds, speed, milliseconds, health
        self._problems: dict[str, float] = {}
        self._pictures: list[dict[str, Any]] = []
        self._picture_every = max(16, -(-expected_rigs // _PICTURES))
        self._seen: tuple[int, float, int] | None = None  # rigs, seconds, the last stamp

    def see(self, frame: RigFrame, scene: Callable[[], Scene]) -> None:
        """Every rig, whether or not it gets a pose."""
        count, seconds, last_ns = self._seen or (0, 0.0, frame.stamp_ns)
        seconds += max(0, frame.stamp_ns - last_ns) / 1e9
        self._seen = count + 1, seconds, frame.stamp_ns
        if count >= len(self._pictures) * self._picture_every and any(frame.images):
            self._pictures.append({"time_s": seconds, "jpeg": _jpeg(mosaic(frame, scene().tracks))})
            if len(self._pictures) > _PICTURES:  # The run is longer than expected.
                self._pictures, self._picture_every = self._pictures[::2], 2 * self._picture_every

    def add(self, state: State, milliseconds: float) -> None:
        stamps_ns = self.trajectory.stamps_ns
        seconds = self._rows[-4] + max(0, state.stamp_ns - stamps_ns[-1]) / 1e9 if stamps_ns else 0.0
        if state.problem and state.problem not in self._problems and len(self._problems) < 10:
            _log.warning("At %.1f s: %s.", seconds, state.problem)
            self._problems[state.problem] = seconds
        stamps_ns.append(state.stamp_ns)
        self.trajectory.poses.append(state.T_odom_base)
        self._rows.extend((seconds, math.hypot(*state.twist[:3]), milliseconds, state.health.value))
        self.healths[state.health] += 1

    def map_picture(self, cloud: Cloud, T_base_cam0: Pose) -> str:
        return _jpeg(map_from_above(cloud, self.trajectory.of(T_base_cam0).matrices))

    def details(self, truth: Trajectory | None, scale: float = 1.0) -> dict[str, Any]:
        """Each series is a list of points, thinned to what a plot can show. `scale` was fitted to the truth."""
        seconds, speed, milliseconds, health = np.array(self._rows).reshape(-1, 4).T
        details = {
            "path": _thinned(self.trajectory.matrices[:, :3, 3]),
            "speed_m_s": _thinned(np.c_[seconds, scale * speed][1:]),
            "ms": _worst(seconds, milliseconds),
            "health": _worst(seconds, health),
            "problems": [{"time_s": time_s, "text": text} for text, time_s in self._problems.items()],
            "pictures": self._pictures,
            "cameras": rig_from_above(self._rig),
        }
        if truth is None:
            return details
        true_poses, poses, indices = paired(truth, self.trajectory)
        poses[:, :3, 3] *= scale
        positions, true_positions, times = aligned(true_poses, poses)[0], true_poses[:, :3, 3], seconds[indices]
        true_speed = np.linalg.norm(np.diff(true_positions, axis=0), axis=1) / np.maximum(np.diff(times), 1e-3)
        drifts = {length: drift(true_poses, poses, [length]) for length in drift_lengths(true_poses)}
        return details | {
            "path": _thinned(positions),
            "true_path": _thinned(true_positions),
            "true_speed_m_s": _thinned(np.c_[times[1:], true_speed]),
            "error_m": _worst(times, np.linalg.norm(positions - true_positions, axis=1)),
            "drift_percent": [[length, found.percent] for length, found in drifts.items() if found],
            "drift_deg_per_100m": [[length, found.deg_per_100m] for length, found in drifts.items() if found],
        }


def _thinned(points: Array) -> list[list[float]]:
    return points[np.linspace(0, len(points) - 1, min(len(points), _POINTS)).round().astype(int)].round(5).tolist()


def _worst(seconds: Array, values: Array) -> list[list[float]]:
    """Thinned so that no peak is lost."""
    starts = np.arange(0, len(values), -(-len(values) // _POINTS))
    return np.c_[seconds[starts], np.maximum.reduceat(values, starts)].round(5).tolist()


def _jpeg(bgr: Array) -> str:
    return base64.b64encode(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()).decode()
