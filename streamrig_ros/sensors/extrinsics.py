"""The cameras' poses in the rig, from the frame tree and from the baselines in camera_info."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamrig_ros.errors import MissingError
from streamrig_ros.geometry.frame_tree import FrameTree
from streamrig_ros.geometry.pose import Pose


@dataclass(frozen=True)
class Placement:
    """What a camera's own messages say about where it is. The poses are those of `CameraInfo`."""

    name: str
    frame: str
    T_frame_image: Pose = field(default_factory=Pose)
    T_stereo_frame: Pose = field(default_factory=Pose)


def locate_cameras(cameras: Sequence[Placement], tree: FrameTree, stamp_ns: int, hold_ns: int) -> list[Pose]:
    """Each camera's T_cam0_cam. P places a camera only if the tree does not, so a baseline never counts twice."""
    first = cameras[0]
    in_tree = [
        tree.lookup(first.frame, camera.frame, stamp_ns, hold_ns) if tree.connected(first.frame, camera.frame) else None
        for camera in cameras
    ]
    poses = [Pose()]  # of each camera's frame in the first's
    for index, camera in enumerate(cameras[1:], 1):
        own = in_tree[index]
        # Its partner is an earlier camera that the tree does not tell it apart from.
        twins = [i for i in range(index) if own is None or ((other := in_tree[i]) and own.near(other, 1e-6, 1e-4))]
        partners = [i for i in twins if np.any(cameras[i].T_stereo_frame.t != camera.T_stereo_frame.t)]
        if partners and (own or camera.T_stereo_frame.t.any() or index == 1):
            partner = partners[-1]
            poses.append(poses[partner] @ cameras[partner].T_stereo_frame.inverse() @ camera.T_stereo_frame)
        elif own and not twins:
            poses.append(own)
        else:
            where = f"shares its place with {cameras[twins[0]].name}" if own else f"is not joined to '{first.frame}'"
            raise MissingError(
                f"{camera.name} has no extrinsics: its frame '{camera.frame}' {where}, and its P holds no baseline. "
                "Give a URDF or TF with each camera's optical frame, or a calibration file."
            )
    T_cam0_frame = first.T_frame_image.inverse()
    return [T_cam0_frame @ pose @ camera.T_frame_image for camera, pose in zip(cameras, poses, strict=True)]
