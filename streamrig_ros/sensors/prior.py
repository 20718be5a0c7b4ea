"""Other odometry, from wheels or legs, as the pose of the base at each rig's stamp."""

from __future__ import annotations

import bisect
from dataclasses import replace
from typing import Any

from streamrig_ros.errors import MissingError
from streamrig_ros.geometry.frame_tree import Link
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.sensors.assembler import Assembler
from streamrig_ros.sensors.robot import JOINT_HOLD_NS, message_pose

# Poses further apart than this are not interpolated.
MAX_GAP_NS = 250_000_000


class Prior:
    """`name` is its topic or file. `problem` says why the last rig got no pose, and is empty if it got one."""

    def __init__(self, name: str) -> None:
        self.name, self.problem = name, ""
        self._link = Link("", name, lambda pose: message_pose(pose.position, pose.orientation))
        self._child: str | None = ""  # None: cam0

    @staticmethod
    def of_cam0(name: str, stamps_ns: list[int], poses: list[Pose]) -> Prior:
        prior = Prior(name)
        prior._link, prior._child = Link("", name, lambda pose: pose, False, stamps_ns, poses), None
        return prior

    def add(self, stamp_ns: int, odometry: Any) -> None:
        """`odometry` is a `nav_msgs/Odometry`, or any object with the same fields."""
        if (child := odometry.child_frame_id.lstrip("/")) != self._child:
            self.forget()
        self._child = child
        self._link.add(stamp_ns, odometry.pose.pose)

    def forget(self) -> None:
        self._link.stamps_ns, self._link.samples = [], []

    def reaches(self, stamp_ns: int, within_ns: int = 0) -> bool:
        return self._link.reaches(stamp_ns, within_ns)

    def joined(self, frame: RigFrame, assembler: Assembler) -> RigFrame:
        """The frame with its `T_prior_base`, if that is known."""
        try:
            pose, self.problem = self._at(frame.stamp_ns) @ self._T_child_base(frame, assembler), ""
        except MissingError as error:
            self.problem = f"{self.name} is not used: {error}"
            return frame
        return replace(frame, T_prior_base=pose.rounded())

    def _at(self, stamp_ns: int) -> Pose:
        stamps_ns = self._link.stamps_ns
        if not stamps_ns:
            raise MissingError("nothing has come on it. Start the other odometry, or correct prior_topic")
        if not self.reaches(stamp_ns):
            raise MissingError("it has no pose at the images' stamp. Check that it runs, promptly and on their clock")
        index = bisect.bisect_left(stamps_ns, stamp_ns)
        exact = stamps_ns[index] == stamp_ns
        if not exact and stamps_ns[index] - stamps_ns[index - 1] > MAX_GAP_NS:
            raise MissingError(f"its poses are over {MAX_GAP_NS / 1e9:g} s apart. Send them more often")
        try:
            pose = self._link.to_pose(self._link.samples[index]) if exact else self._link.at(stamp_ns, 0)
        except ValueError as error:
            raise MissingError(f"{error}. Check the other odometry") from error
        assert pose
        return pose

    def _T_child_base(self, frame: RigFrame, assembler: Assembler) -> Pose:
        if self._child is None:
            return frame.T_base_cam0.inverse()
        if assembler.base_frame and self._child in ("", assembler.base_frame):
            return Pose()
        if not (T_child_cam0 := assembler.mount(self._child, frame.rig, frame.stamp_ns, JOINT_HOLD_NS)):
            raise MissingError(
                f"no transform joins its child_frame_id '{self._child}' to the cameras. Give a URDF or TF with both"
            )
        return T_child_cam0 @ frame.T_base_cam0.inverse()
