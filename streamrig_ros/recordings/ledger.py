"""Decides which pose a run writes for each rig."""

from __future__ import annotations

import logging
from collections import deque
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.evaluation.poses import Poses
from streamrig_ros.evaluation.trajectory import TUM_HEADER, tum_line, write_tum
from streamrig_ros.files import replacing
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.mapping.mapper import Mapper
from streamrig_ros.odometry import Odometry
from streamrig_ros.report.journal import Journal
from streamrig_ros.state import Health, State

_log = logging.getLogger(__name__)

_MOST_WAITING = 1000
_OWN_UNIT = "the scale is not known, so lengths are in the network's own unit"


class Ledger(AbstractContextManager["Ledger"]):
    """Each pose as the node would first have published it.

    It is a context. Poses go to the file `partial` as they come, and that is removed only if the block ends well.
    """

    def __init__(self, journal: Journal, partial: Path, allow_unscaled: bool) -> None:
        self.mapper = Mapper()
        self._journal, self._partial, self._allow_unscaled = journal, partial, allow_unscaled
        self._file: TextIO | None = None

    def __exit__(self, failure: object, *_: object) -> None:
        if not self._file:
            return
        with suppress(OSError):  # The disk may be full.
            self._file.close()
            if failure:  # Only now is it known which unit they are in.
                with replacing(self._partial) as temporary:
                    write_tum(temporary, self._journal.trajectory, scaled=self.scaled)
        if failure:
            _log.warning("The run ended early. Its poses so far are in %s.", self._partial)
        else:
            self._partial.unlink(missing_ok=True)

    @property
    def scaled(self) -> bool:
        return not (self._allow_unscaled and self._journal.healths[Health.UNSCALED])

    def add(self, odometry: Odometry, stamp_ns: int, state: State | None, milliseconds: float) -> None:
        if state:
            self._write(state, milliseconds)

    def finish(self, odometry: Odometry, milliseconds: float) -> None:
        pass

    def _write(self, state: State, milliseconds: float) -> None:
        if not self._file:
            self._file = self._partial.open("w", buffering=1)
            self._file.write(TUM_HEADER)
        self._file.write(tum_line(state.stamp_ns, state.T_odom_base))
        self._journal.add(state, milliseconds)


class DenseLedger(Ledger):
    """For `gct`: each pose once the network has given it, and the map. Both are in one unit from first to last."""

    def __init__(self, journal: Journal, partial: Path, allow_unscaled: bool) -> None:
        super().__init__(journal, partial, allow_unscaled)
        self._scaled = False
        self._waiting: deque[tuple[int, State | None, float]] = deque()
        self._written = Poses()  # T_base_cam0 of each row, while the scale is unknown
        self._last: State | None = None
        self._shift = Pose()  # how far the scale, when it came, moved the end of the path

    @property
    def scaled(self) -> bool:
        return self._scaled

    def add(self, odometry: Odometry, stamp_ns: int, state: State | None, milliseconds: float) -> None:
        while self._waiting and (stamp_ns <= self._waiting[-1][0] or len(self._waiting) > _MOST_WAITING):
            self._give_up()
        self._waiting.append((stamp_ns, state, milliseconds))
        self._settle(odometry)

    def finish(self, odometry: Odometry, milliseconds: float) -> None:
        if self._waiting:
            stamp_ns, state, so_far = self._waiting.pop()
            self._waiting.append((stamp_ns, state, so_far + milliseconds))
        self._settle(odometry)
        while self._waiting:
            self._give_up()

    def _settle(self, odometry: Odometry) -> None:
        if not odometry.settled:
            return
        scene = odometry.estimator.scene()
        if not self.scaled and (metres := scene.metres_per_unit or odometry.settled[-1].metres_per_unit):
            self._rescale(metres)
        for state in odometry.settled:
            while self._waiting and self._waiting[0][0] < state.stamp_ns:
                self._give_up()
            if self._waiting and self._waiting[0][0] == state.stamp_ns:
                self._keep(state, self._waiting.popleft()[2])
        self.mapper.add(scene.depths, self._shift @ state.T_odom_base @ state.T_base_cam0)

    def _give_up(self) -> None:
        """The network will never answer for the oldest rig, so the pose before it is carried on."""
        stamp_ns, first_told, milliseconds = self._waiting.popleft()
        if first_told:
            carried = self._last.at(stamp_ns) if self._last and self._last.stamp_ns < stamp_ns else first_told
            self._keep(replace(carried, health=Health.LOST, problem=first_told.problem), milliseconds)

    def _keep(self, state: State, milliseconds: float) -> None:
        self._last = state
        if not self.scaled:
            self._written.append(state.T_base_cam0)
        problem = _OWN_UNIT if state.health is Health.UNSCALED else state.problem
        self._write(replace(state, T_odom_base=self._shift @ state.T_odom_base, problem=problem), milliseconds)

    def _rescale(self, factor: float) -> None:
        """It is the camera's path that was in another unit. Its place on the base never was."""
        self._scaled, poses = True, self._journal.trajectory.poses
        if poses:
            places = np.array([(pose @ mount).t for pose, mount in zip(poses, self._written, strict=True)])
            shifts: Array = (factor - 1) * (places - places[0])
            self._journal.trajectory.poses = Poses(Pose(t=t) @ pose for t, pose in zip(shifts, poses, strict=True))
            self._shift, self._written = Pose(t=shifts[-1]), Poses()
            self.mapper.rescale(factor, places[0])
