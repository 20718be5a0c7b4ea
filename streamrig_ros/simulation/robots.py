"""The cameras of a robot's URDF."""

from __future__ import annotations

import re
from pathlib import Path

from streamrig_ros.errors import InputError
from streamrig_ros.files import read_bytes
from streamrig_ros.geometry.frame_tree import FrameTree
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.rig import Camera
from streamrig_ros.sensors.urdf import parse_urdf

# Depth cameras give their inertial sensors optical frames too.
_OPTICAL = re.compile(r"(?!.*(imu|gyro|accel)).*optical", re.IGNORECASE)


def urdf_cameras(path: Path, lens: Lens) -> list[Camera]:
    """One for each optical frame, in the file's order, posed in the base with every joint at zero."""
    links = parse_urdf(read_bytes(path), str(path)).links
    frames = list(filter(_OPTICAL.match, links))
    if not frames:
        raise InputError(
            f"{path}: no link has `optical` in its name, so it shows no camera. "
            "Add each camera's optical frame (z forward, x right), or give a Kalibr camchain."
        )
    for link in links.values():
        if not link.fixed:
            link.add(0, 0.0)
    tree, parents = FrameTree(links), [link.parent for link in links.values()]
    base = (
        "base_link" if "base_link" in (*links, *parents) else next((p for p in parents if p not in links), parents[0])
    )
    cameras: list[Camera] = []
    for frame in frames:
        if not tree.connected(base, frame):
            raise InputError(f"{path}: no joints lead from '{base}' to '{frame}'. Join them, or remove that frame.")
        T_base_cam = tree.lookup(base, frame, 0)
        # One imager often has several frames, as for its depth and its infrared image.
        if not any(T_base_cam.near(camera.T_cam0_cam, 1e-3, 0.1) for camera in cameras):
            cameras.append(Camera(frame, lens, T_base_cam))
    return cameras
