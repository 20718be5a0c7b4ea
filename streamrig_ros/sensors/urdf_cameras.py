"""The cameras of a robot's URDF."""

from __future__ import annotations

import re
from pathlib import Path

from streamrig_ros.errors import InputError
from streamrig_ros.files import read_bytes
from streamrig_ros.geometry.frame_tree import FrameTree
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.sensors.urdf import parse_urdf

# Depth cameras give their inertial sensors optical frames too.
_OPTICAL = re.compile(r"(?!.*(imu|gyro|accel)).*optical", re.IGNORECASE)
_CAMERA = re.compile(r"(?!.*(imu|gyro|accel)).*(cam|d4[0-9]5|realsense|zed|rgbd)", re.IGNORECASE)


def urdf_cameras(path: Path, *, optical: bool = True) -> dict[str, Pose]:
    """Each camera's frame and its optical pose in the base, in the file's order, with every joint at zero.

    Without `optical`, it looks for links that are named like cameras, and takes them to have x forward.
    """
    links = parse_urdf(read_bytes(path), str(path)).links
    frames = list(filter((_OPTICAL if optical else _CAMERA).match, links))
    if not frames:
        return {}
    for link in links.values():
        if not link.fixed:
            link.add(0, 0.0)
    tree, parents = FrameTree(links), [link.parent for link in links.values()]
    base = (
        "base_link" if "base_link" in (*links, *parents) else next((p for p in parents if p not in links), parents[0])
    )
    cameras: dict[str, Pose] = {}
    for frame in frames:
        if not tree.connected(base, frame):
            raise InputError(f"{path}: no joints lead from '{base}' to '{frame}'. Join them, or remove that frame.")
        T_base_cam = tree.lookup(base, frame, 0) @ (Pose() if optical else T_BODY_OPTICAL)
        # One imager often has several frames, as for its depth and its infrared image.
        if not any(T_base_cam.near(other, 1e-3, 0.1) for other in cameras.values()):
            cameras[frame] = T_base_cam
    return cameras
