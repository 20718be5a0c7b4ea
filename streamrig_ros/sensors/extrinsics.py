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
    """Where a camera says it is: its optical frame in the tree's link `frame`, then the poses of `CameraInfo`."""

    name: str
    frame: str
    T_link_frame: Pose
    T_frame_image: Pose = field(default_factory=Pose)
    T_stereo_frame: Pose = field(default_factory=Pose)
    stereo_key: tuple[float, ...] = ()


def locate_cameras(cameras: Sequence[Placement], tree: FrameTree, stamp_ns: int, hold_ns: int) -> list[Pose]:
    """Each camera's T_cam0_cam. P places a camera only if the tree does not, so a baseline never counts twice."""
    first = cameras[0]
    in_tree = [
        first.T_link_frame.inverse() @ tree.lookup(first.frame, camera.frame, stamp_ns, hold_ns) @ camera.T_link_frame
        if tree.connected(first.frame, camera.frame)
        else None
        for camera in cameras
    ]
    poses = [Pose()]  # of each camera's frame in the first's
    for index, camera in enumerate(cameras[1:], 1):
        own = in_tree[index]
        # Its partner is an earlier camera that the tree does not tell it apart from.
        twins = [i for i in range(index) if own is None or ((other := in_tree[i]) and own.near(other, 1e-6, 1e-4))]
        partners = [i for i in twins if np.any(cameras[i].T_stereo_frame.t != camera.T_stereo_frame.t)]
        partners = [i for i in partners if cameras[i].stereo_key == camera.stereo_key] or partners
        places = [poses[i] @ cameras[i].T_stereo_frame.inverse() @ camera.T_stereo_frame for i in partners]
        agreed = places and all(place.near(places[0], 1e-3, 0.1) for place in places)
        if agreed and (own or camera.T_stereo_frame.t.any() or index == 1):
            poses.append(places[0])
        elif own and not twins:
            poses.append(own)
        else:
            where = f"shares its place with {cameras[twins[0]].name}" if own else f"is not joined to '{first.frame}'"
            raise MissingError(
                f"{camera.name} has no extrinsics: its frame '{camera.frame}' {where}, and its P pairs it with no "
                "one camera. Give a URDF or TF with each camera's optical frame, or a calibration file."
            )
    T_cam0_frame = first.T_frame_image.inverse()
    return [T_cam0_frame @ pose @ camera.T_frame_image for camera, pose in zip(cameras, poses, strict=True)]


def looks_up(T_base_cam: Pose) -> bool:
    """As a level or tilted camera seems to, if its frame has x forward and z up and is taken for an optical frame."""
    return bool(T_base_cam.R[2, 2] > 0.5 and abs(T_base_cam.R[2, 1]) < 0.2)
