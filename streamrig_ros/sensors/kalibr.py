"""Kalibr's camchain files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from streamrig_ros.errors import InputError
from streamrig_ros.files import parsing, read_yaml
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig, check_camera_count

# Kalibr's `camera_model` lists its parameters before fx fy cx cy; its `distortion_model`, as the coefficients.
_CAMERA_MODELS = {"pinhole": "pinhole", "omni": "omni", "ds": "double_sphere", "eucm": "extended_unified"}
_FISHEYES = {"equidistant": "equidistant", "equi": "equidistant", "fov": "fov"}
_PLANAR = ("radtan", "radial-tangential", "plumb_bob", "rational_polynomial", "none")


@dataclass(frozen=True)
class Camchain:
    """A whole rig from files. `topics` has each camera's `rostopic`, or an empty string. The body is often an IMU."""

    path: Path
    rig: Rig
    topics: tuple[str, ...]
    T_body_cam0: Pose | None = None

    def rig_for(self, rectified: dict[str, bool]) -> Rig:
        """The cameras of these image topics: by `rostopic` where that names them all, otherwise in order."""
        topics = ["/" + topic.strip("/") for topic in self.topics]
        names = [name.removesuffix("/compressed") for name in rectified]
        matches = [[i for i, topic in enumerate(topics) if name.endswith(topic)] for name in names]
        by_topic = all(len(match) == 1 for match in matches) and len({match[0] for match in matches}) == len(names)
        if not by_topic and len(topics) != len(names):
            raise InputError(
                f"{self.path} has {len(topics)} cameras, and there are {len(names)} image topics. "
                "Give one topic for each, or name the topics in the file's `rostopic`."
            )
        if (
            not by_topic
            and (stray := next((i for i, match in enumerate(matches) if match and i not in match), -1)) >= 0
        ):
            raise InputError(
                f"{names[stray]} is camera {stray} here, but {self.path} has it as {matches[stray][0]}. "
                "Give the topics in the file's order, or name them all in its `rostopic`."
            )
        cameras = {name: self.rig.cameras[matches[i][0] if by_topic else i] for i, name in enumerate(rectified)}
        for name, camera in cameras.items():
            if rectified[name] and not camera.lens.undistorted and not by_topic:
                raise InputError(
                    f"{name} is rectified, but {self.path} gives {camera.name} a distorted lens. "
                    "Use the raw images, or set rectified=false if the file was made from these."
                )
        return Rig.of([replace(camera, name=name) for name, camera in cameras.items()])

    def part(self, indices: Sequence[int]) -> Camchain:
        return Camchain(
            self.path, Rig.of([self.rig.cameras[i] for i in indices]), tuple(self.topics[i] for i in indices)
        )


def read_camchain(path: Path) -> Camchain:
    document = read_yaml(path)
    names = sorted((name for name in document if re.fullmatch(r"cam\d+", str(name))), key=lambda name: int(name[3:]))
    if not names:
        raise InputError(f"{path}: has no `cam0`, so it is not a Kalibr camchain. Give Kalibr's *-camchain.yaml.")
    check_camera_count(len(names))
    cameras: list[Camera] = []
    T_body_cam0 = None
    for index, name in enumerate(names):
        with parsing(f"{path}: {name}", "a camchain that Kalibr wrote"):
            T_cam0_cam = Pose()
            if index:
                previous = names[index - 1]
                adjacent = int(name[3:]) == int(previous[3:]) + 1
                T_cam0_cam = cameras[-1].T_cam0_cam @ _link(document[previous], document[name], adjacent)
            cameras.append(Camera(name, kalibr_lens(document[name]), T_cam0_cam))
            if T_body_cam0 is None and (T_imu_cam := _imu_pose(document[name])):
                T_body_cam0 = T_imu_cam @ T_cam0_cam.inverse()
    topics = tuple(str(document[name].get("rostopic") or "") for name in names)
    return Camchain(path, Rig(tuple(cameras)), topics, T_body_cam0)


def join_camchains(chains: Sequence[Camchain]) -> Camchain:
    """Chains that were each calibrated against the same IMU. Their cameras are numbered on from one to the next."""
    if len(chains) == 1:
        return chains[0]
    cameras: list[Camera] = []
    for chain in chains:
        if chain.T_body_cam0 is None:
            raise InputError(
                f"{chain.path}: has no T_cam_imu to tie it to the other files. Give *-camchain-imucam.yaml."
            )
        for camera in chain.rig.cameras:
            cameras.append(Camera(f"cam{len(cameras)}", camera.lens, chain.T_body_cam0 @ camera.T_cam0_cam))
    topics = tuple(topic for chain in chains for topic in chain.topics)
    if twice := next((topic for topic in topics if topic and topics.count(topic) > 1), None):
        raise InputError(f"{chains[0].path} and the other files calibrate {twice} twice. Give each camera once.")
    return Camchain(chains[0].path, Rig.of(cameras), topics, chains[0].T_body_cam0)


def camchain_text(rig: Rig) -> str:
    """The file that `read_camchain` turns into this rig, with its cameras named cam0, cam1 and so on."""
    chain = {}
    for index, camera in enumerate(rig.cameras):
        entry = _lens_entry(camera.lens)
        if index:
            entry["T_cn_cnm1"] = (camera.T_cam0_cam.inverse() @ rig.cameras[index - 1].T_cam0_cam).matrix.tolist()
        chain[f"cam{index}"] = entry | {"rostopic": f"/cam{index}/image_raw"}
    return yaml.safe_dump(chain, default_flow_style=None, sort_keys=False, width=120)


def kalibr_lens(entry: dict[str, Any]) -> Lens:
    intrinsics = _numbers(entry, "intrinsics")
    size = _numbers(entry, "resolution")
    if len(intrinsics) < 4 or len(size) != 2:
        raise ValueError("`intrinsics` must end with fx, fy, cx, cy, and `resolution` must be [width, height]")
    kind, distortion_model = str(entry["camera_model"]).lower(), str(entry["distortion_model"]).lower()
    distortion = () if distortion_model == "none" else _numbers(entry, "distortion_coeffs")
    if kind not in _CAMERA_MODELS:
        raise ValueError(f"camera_model '{kind}' is none of {', '.join(_CAMERA_MODELS)}")
    model, parameters = _CAMERA_MODELS[kind], intrinsics[:-4]
    if distortion_model in _FISHEYES and kind == "pinhole":
        model, parameters, distortion = _FISHEYES[distortion_model], parameters + distortion, ()
    elif distortion_model not in _PLANAR:
        raise ValueError(f"distortion_model '{distortion_model}' is not supported with camera_model '{kind}'")
    elif len(distortion) not in (0, 4, 5, 8, 12, 14):
        raise ValueError(f"{distortion_model} takes 4, 5, 8, 12 or 14 coefficients, not {len(distortion)}")
    fx, fy, cx, cy = intrinsics[-4:]
    return Lens(int(size[0]), int(size[1]), fx, fy, cx, cy, model, parameters, distortion)


def _lens_entry(lens: Lens) -> dict[str, Any]:
    if lens.model in _FISHEYES:
        kind, leading, distortion_model, coefficients = "pinhole", list[float](), lens.model, lens.parameters
    else:
        kind, leading = next(k for k, model in _CAMERA_MODELS.items() if model == lens.model), list(lens.parameters)
        coefficients = lens.distortion or ((0.0,) * 4 if kind == "pinhole" else ())
        distortion_model = "radtan" if coefficients else "none"
    return {
        "camera_model": kind,
        "intrinsics": [float(x) for x in (*leading, lens.fx, lens.fy, lens.cx, lens.cy)],
        "distortion_model": distortion_model,
        "distortion_coeffs": [float(x) for x in coefficients],
        "resolution": [lens.width, lens.height],
    }


def _numbers(entry: dict[str, Any], key: str) -> tuple[float, ...]:
    if not isinstance(entry[key], list):
        raise ValueError(f"`{key}` must be a list of numbers in brackets")
    return tuple(float(x) for x in entry[key])  # PyYAML reads 1e-5 as text.


def _link(previous: dict[str, Any], entry: dict[str, Any], adjacent: bool) -> Pose:
    """The pose of a camera in the one listed before it."""
    T_imu_previous, T_imu_cam = _imu_pose(previous), _imu_pose(entry)
    through_imu = T_imu_previous.inverse() @ T_imu_cam if T_imu_previous and T_imu_cam else None
    if adjacent and "T_cn_cnm1" in entry:
        chained = _pose(entry, "T_cn_cnm1").inverse()
        if through_imu and not chained.near(through_imu, 0.005, 0.5):
            apart = chained.inverse() @ through_imu
            raise ValueError(
                f"its T_cn_cnm1 and the cameras' T_cam_imu contradict each other, by {apart.distance_m:.3f} m and "
                f"{apart.angle_deg:.1f} degrees. One of them may be inverted: delete the wrong one from every camera"
            )
        return chained
    if through_imu:
        return through_imu
    if adjacent:
        raise KeyError("T_cn_cnm1")
    raise ValueError("its T_cn_cnm1 refers to the camera numbered before it, which the file lacks")


def _imu_pose(entry: dict[str, Any]) -> Pose | None:
    if "T_cam_imu" in entry:
        return _pose(entry, "T_cam_imu").inverse()
    return _pose(entry, "T_imu_cam") if "T_imu_cam" in entry else None


def _pose(entry: dict[str, Any], key: str) -> Pose:
    try:
        if [len(row) for row in entry[key]] not in ([4] * 3, [4] * 4):
            raise ValueError("it must be four rows of four numbers")
        return Pose.from_matrix([[float(x) for x in row] for row in entry[key]])
    except (ValueError, TypeError) as error:
        raise ValueError(f"`{key}` is no rigid transform: {error}") from error
