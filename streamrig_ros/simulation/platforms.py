"""The rigs that can be simulated, and what carries them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.sensors.kalibr import read_camchain
from streamrig_ros.sensors.urdf import URDF_SUFFIXES
from streamrig_ros.sensors.urdf_cameras import urdf_cameras
from streamrig_ros.simulation.walk import DRIVING, ROLLING, WALKING, Gait

# How far from their middle a user's cameras may be, and still clear the doorways or the parked cars.
_REACH_ON_FOOT_M = 0.65
_REACH_BY_CAR_M = 1.8
_MAX_MEGAPIXELS = 16  # Tabulating a lens takes a few hundred bytes a pixel.


@dataclass(frozen=True)
class Platform:
    """The body's origin is the gait's pivot, with x forward and z up."""

    rig: Rig
    T_body_cam0: Pose
    gait: Gait
    rate_hz: float


def load_platform(rig: str | Path | Rig) -> Platform:
    """From a preset's name, a Kalibr camchain, a URDF or a rig."""
    if isinstance(rig, Rig):
        return _carried(_level(rig), "the rig")
    if isinstance(rig, str) and rig in PRESETS:
        return PRESETS[rig]()
    path = Path(rig).expanduser()
    if not path.is_file():
        raise InputError(f"{rig}: no such rig or file. Give one of {', '.join(PRESETS)}, a Kalibr camchain or a URDF.")
    if path.suffix.lower() in URDF_SUFFIXES:
        if not (frames := urdf_cameras(path)):
            raise InputError(
                f"{path}: no link has `optical` in its name, so it shows no camera. "
                "Add each camera's optical frame (z forward, x right), or give a Kalibr camchain."
            )
        return _carried([Camera(name, _pinhole(448, 288, 90), pose) for name, pose in frames.items()], str(path))
    return _carried(_level(read_camchain(path).rig), str(path))


def _ring() -> Platform:
    return _mounted(_circle(_pinhole(320, 320, 90), (0, 90, 180, 270), 0.15, 1.0), ROLLING, 10)


def _ladybug() -> Platform:
    return _mounted(_circle(_pinhole(288, 288, 90), (72, 144, 216, 288, 0), 0.041, 1.4), ROLLING, 5)


def _humanoid() -> Platform:
    lens = _pinhole(448, 288, 90)
    stereo = [_camera(lens, (0.09, 0.035 * side, 0.2), 0, 10) for side in (1, -1)]
    oblique = [_camera(lens, (0.05, 0.08 * side, 0.2), 50 * side, 10) for side in (1, -1)]
    return _mounted(stereo + oblique, WALKING, 20)


def _car() -> Platform:
    """KITTI-360's layout, with the stereo pair at half its resolution and the fisheyes at a quarter."""
    pinhole = Lens(704, 188, 276.3, 276.3, 340.8, 119.1)
    fisheye = Lens(350, 350, 334.0, 334.0, 177.0, 175.0, "omni", (2.21,), (0.017, 1.65, 0.0, 0.0))
    stereo = [_camera(pinhole, (1.58, 0.297 * side, 1.55), 0, 5.8) for side in (1, -1)]
    sideways = [_camera(fisheye, (0.71, 0.447 * side, 1.97), 90 * side, 0) for side in (1, -1)]
    return _mounted(stereo + sideways, DRIVING, 10)


PRESETS: dict[str, Callable[[], Platform]] = {"ring": _ring, "humanoid": _humanoid, "ladybug": _ladybug, "car": _car}


def _pinhole(width: int, height: int, across_deg: float) -> Lens:
    focal = round(float(width / 2 / np.tan(np.radians(across_deg) / 2)), 6)
    return Lens(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


def _camera(lens: Lens, position: tuple[float, ...], left_deg: float, down_deg: float) -> Camera:
    return Camera("", lens, Pose.from_rpy(np.radians([0, down_deg, left_deg]), position) @ T_BODY_OPTICAL)


def _circle(lens: Lens, headings_deg: tuple[float, ...], radius_m: float, height_m: float) -> list[Camera]:
    places = radius_m * np.exp(1j * np.radians(headings_deg))
    return [_camera(lens, (p.real, p.imag, height_m), left, 0) for p, left in zip(places, headings_deg, strict=True)]


def _mounted(cameras: list[Camera], gait: Gait, rate_hz: float) -> Platform:
    """From cameras posed in the body. One without a name gets that of its folder."""
    rig = Rig.of([replace(camera, name=camera.name or f"cam{index}") for index, camera in enumerate(cameras)])
    return Platform(rig, cameras[0].T_cam0_cam, gait, rate_hz)


def _level(rig: Rig) -> list[Camera]:
    """A calibration does not say which way is up, so cam0 is taken to look ahead."""
    return [replace(camera, T_cam0_cam=T_BODY_OPTICAL @ camera.T_cam0_cam) for camera in rig.cameras]


def _carried(cameras: list[Camera], source: str) -> Platform:
    """A user's cameras, upright, on a trolley if they fit through a door and otherwise on a car."""
    if not cameras:
        raise InputError(f"{source} has no cameras. Give a rig with at least one.")
    if any(camera.lens.width * camera.lens.height > _MAX_MEGAPIXELS * 1e6 for camera in cameras):
        raise InputError(f"{source}: a camera has over {_MAX_MEGAPIXELS} megapixels. Scale its calibration down.")
    positions = np.array([camera.T_cam0_cam.t for camera in cameras])
    middle = (positions.min(axis=0) + positions.max(axis=0)) / 2
    reach_m = np.linalg.norm(positions - middle, axis=1).max()
    if reach_m > _REACH_BY_CAR_M:
        raise InputError(
            f"{source}: a camera is {reach_m:.1f} m from the rig's middle, and only {_REACH_BY_CAR_M} m fit between "
            "the parked cars. Check that the translations are in metres."
        )
    gait, height_m = (ROLLING, 1.0) if reach_m <= _REACH_ON_FOOT_M else (DRIVING, 1.2)
    T_body_source = Pose(t=np.array([-middle[0], -middle[1], height_m - positions[:, 2].min()]))
    return _mounted([replace(camera, T_cam0_cam=T_body_source @ camera.T_cam0_cam) for camera in cameras], gait, 10)
