"""The calibration files of NCLT, KITTI, KITTI-360 and EuRoC. A body with z down is turned into REP 103's."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.files import parsing, read_lines, read_yaml
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.sensors.camera_info import CameraInfo
from streamrig_ros.sensors.kalibr import Camchain, kalibr_lens

# From x forward, y right and z down to x forward, y left and z up, and back.
FLIP = Pose(np.diag([1.0, -1, -1]))
LADYBUG_SIZE = 1616, 1232
_T_BODY_LADYBUG = Pose.from_rpy(np.radians([-179.93, -0.23, 0.50]), (0.035, 0.002, -1.23))


def on_body(path: Path, cameras: Sequence[Camera]) -> Camchain:
    """From cameras that are posed in the body."""
    return Camchain(path, Rig.of(cameras), ("",) * len(cameras), cameras[0].T_cam0_cam)


def read_nclt(folder: Path) -> Camchain:
    """The five side cameras, as they are after undistortion. `folder` holds K_camN.csv and x_lb3_cN.csv."""
    cameras = []
    for number in range(1, 6):
        with parsing(folder / f"K_cam{number}.csv", "NCLT's cam_params.zip"):
            K = _numbers(folder / f"K_cam{number}.csv").reshape(3, 3)
            lens = Lens(*LADYBUG_SIZE, K[0, 0], K[1, 1], K[0, 2], K[1, 2])
        with parsing(folder / f"x_lb3_c{number}.csv", "NCLT's cam_params.zip"):
            position, angles_deg = _numbers(folder / f"x_lb3_c{number}.csv").reshape(2, 3)
        cameras.append(
            Camera(f"Cam{number}", lens, FLIP @ _T_BODY_LADYBUG @ Pose.from_rpy(np.radians(angles_deg), position))
        )
    return on_body(folder, cameras)


def read_kitti360(folder: Path) -> Camchain:
    """The rectified pair and the two fisheyes."""
    cameras, what = [], "KITTI-360's calibration.zip"
    mounts, pair = _table(folder / "calib_cam_to_pose.txt"), _table(folder / "perspective.txt")
    for number in ("00", "01", "02", "03"):
        with parsing(folder / "calib_cam_to_pose.txt", what):
            T_body_cam = FLIP @ Pose.from_matrix(mounts[f"image_{number}"].reshape(3, 4))
        if number in ("00", "01"):
            with parsing(folder / "perspective.txt", what):
                lens, _ = _rectified(pair[f"P_rect_{number}"], pair[f"S_rect_{number}"])
                T_body_cam @= Pose.from_matrix(np.c_[pair[f"R_rect_{number}"].reshape(3, 3), np.zeros(3)]).inverse()
        else:
            lens = read_mei(folder / f"image_{number}.yaml")
        cameras.append(Camera(f"image_{number}", lens, T_body_cam))
    return on_body(folder, cameras)


def read_mei(path: Path) -> Lens:
    document = read_yaml(path)
    with parsing(path, "KITTI-360's image_02.yaml"):
        fx, fy, cx, cy = (float(document["projection_parameters"][key]) for key in ("gamma1", "gamma2", "u0", "v0"))
        distortion = tuple(float(document["distortion_parameters"][key]) for key in ("k1", "k2", "p1", "p2"))
        size, xi = (int(document["image_width"]), int(document["image_height"])), document["mirror_parameters"]["xi"]
        return Lens(*size, fx, fy, cx, cy, "omni", (float(xi),), distortion)


def read_kitti(path: Path, image_size: tuple[int, int] | None = None) -> Camchain:
    """The rectified cameras of the raw data's calib_cam_to_cam.txt, or of an odometry sequence's calib.txt."""
    table, cameras = _table(path), []
    if "P0" in table and not image_size:
        raise InputError(f"{path}: holds no image size. Give the sequence's folder, with its images, as the input.")
    for number in range(4):
        with parsing(path, "KITTI's calibration files"):
            raw = "P0" not in table
            P, size = (
                (table[f"P_rect_0{number}"], table[f"S_rect_0{number}"]) if raw else (table[f"P{number}"], image_size)
            )
            cameras.append(Camera(f"image_{number}", *_rectified(P, size)))
    return Camchain(path, Rig.of(cameras), ("",) * 4)


def read_euroc(path: Path) -> Camchain:
    """One camera's sensor.yaml."""
    document = read_yaml(path)
    with parsing(path, "EuRoC's cam0/sensor.yaml"):
        lens = kalibr_lens(document | {"distortion_coeffs": document["distortion_coefficients"]})
        T_body_cam = Pose.from_matrix(np.reshape([float(x) for x in document["T_BS"]["data"]], (4, 4)))
    return on_body(path, [Camera("cam0", lens, T_body_cam)])


def _rectified(P: Array, size: Sequence[float] | Array | None) -> tuple[Lens, Pose]:
    assert size is not None
    width, height = map(int, size)
    info = CameraInfo("", width, height, "", (), (), (), tuple(P.reshape(12).tolist()))
    return info.lens(True, (width, height)), info.T_stereo_frame()


def _numbers(path: Path) -> Array:
    return np.array([float(word) for _, line in read_lines(path) for word in line.replace(",", " ").split()])


def _table(path: Path) -> dict[str, Array]:
    """Lines of `key: numbers`."""
    table = {}
    for number, line in read_lines(path):
        key, _, values = line.partition(":")
        if key != "calib_time":
            with parsing(f"{path}, line {number}", "the dataset's own file"):
                table[key.strip()] = np.array([float(word) for word in values.split()])
    return table
