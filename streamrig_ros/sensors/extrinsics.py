"""The cameras' poses in the rig, from the frame tree and from the baselines in camera_info."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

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
    _turn_drawn_pairs(cameras, in_tree)
    poses = [Pose()]  # of each camera's frame in the first's
    for index, camera in enumerate(cameras[1:], 1):
        own = in_tree[index]
        # Its partner is an earlier camera that the tree does not tell it apart from.
        twins = [i for i in range(index) if own is None or ((other := in_tree[i]) and own.near(other, 1e-6, 1e-4))]
        partners = [i for i in twins if _by_p(cameras[i], camera).distance_m]
        partners = [i for i in partners if cameras[i].stereo_key == camera.stereo_key] or partners
        places = [poses[i] @ _by_p(cameras[i], camera) for i in partners]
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


def at_odds_with_p(cameras: Sequence[Placement], poses: Sequence[Pose]) -> Iterator[str]:
    """The right cameras that these T_cam0_cam put elsewhere than their P does, beside any left camera."""
    placed = [(camera, pose @ camera.T_frame_image.inverse()) for camera, pose in zip(cameras, poses, strict=True)]
    for right, T_right in (entry for entry in placed if entry[0].T_stereo_frame.t.any()):
        lefts = [(c, T) for c, T in placed if c.stereo_key == right.stereo_key and not c.T_stereo_frame.t.any()]
        if lefts and not any(agree(T.inverse() @ T_right, _by_p(left, right)) for left, T in lefts):
            yield right.name


def agree(a: Pose, b: Pose) -> bool:
    """As two accounts of one camera's pose in another should."""
    return a.near(b, 0.005 + 0.02 * b.distance_m, 1.0)


def _by_p(a: Placement, b: Placement) -> Pose:
    """The frame of b in that of a, if the two are a stereo pair."""
    to_a = a.T_stereo_frame.R.T
    return Pose(to_a @ b.T_stereo_frame.R, to_a @ (b.T_stereo_frame.t - a.T_stereo_frame.t))


def _turn_drawn_pairs(cameras: Sequence[Placement], in_tree: list[Pose | None]) -> None:
    """A tree that has a pair exactly parallel, where R says that it is not, is a drawing: only its length counts."""
    for i, j in itertools.combinations(range(len(cameras)), 2):
        if (first := in_tree[i]) and (second := in_tree[j]) and cameras[i].stereo_key == cameras[j].stereo_key:
            drawn, measured = first.inverse() @ second, _by_p(cameras[i], cameras[j])
            if measured.distance_m and drawn.distance_m > 1e-6 and drawn.angle_deg < 1e-3 and measured.angle_deg > 0.02:
                in_tree[j] = first @ Pose(measured.R, measured.t * drawn.distance_m / measured.distance_m)


def looks_up(T_base_cam: Pose) -> bool:
    """As a level or tilted camera seems to, if its frame has x forward and z up and is taken for an optical frame."""
    return bool(T_base_cam.R[2, 2] > 0.5 and abs(T_base_cam.R[2, 1]) < 0.2)
