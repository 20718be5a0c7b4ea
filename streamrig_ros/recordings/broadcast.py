"""A recording as the serialised ROS 2 messages that a robot's cameras would send, for a replay or a bag."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamrig_ros.config import BASE_FRAME, Config
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.geometry.rig import RigFrame, StampedImage
from streamrig_ros.recordings.bags.prior import PRIOR_TOPIC
from streamrig_ros.recordings.bags.storage import ODOMETRY, TF, typestore
from streamrig_ros.recordings.bags.survey import CAMERA_ORDER
from streamrig_ros.recordings.base import Recording
from streamrig_ros.sensors.camera_info import CameraInfo
from streamrig_ros.sensors.feed import info_topic_of

IMAGE, INFO, STRING = "sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo", "std_msgs/msg/String"


class Outgoing(NamedTuple):
    topic: str
    stamp_ns: int
    data: bytes


class Broadcast:
    """Whatever calibration the recording has goes out as camera_info and TF, and its images as mono8 or rgb8.

    A bag's cameras keep their topics. Camera NAME of any other recording is on `/NAME/image_raw`, in the frame NAME.
    """

    def __init__(self, recording: Recording, config: Config) -> None:
        self._recording, names = recording, recording.names
        if len(config.image_topics) not in (0, len(names)):
            raise InputError(
                f"image_topics has {len(config.image_topics)} names, and {recording.path} has {len(names)} cameras. "
                "Give one for each, or choose cameras with --cameras."
            )
        own = [name.removesuffix("/compressed") if "/" in name else f"{name}/image_raw" for name in names]
        if len(set(map(info_topic_of, own))) < len(own):
            own = [f"{topic}/image_raw" for topic in own]
        self.image_topics = [_absolute(topic) for topic in config.image_topics or own]
        self.info_topics = [_absolute(t) for t in config.camera_info_topics or map(info_topic_of, self.image_topics)]
        frames = [recording.assembler.frame_id(camera) for camera in range(len(names))]
        self.frames = (
            frames if all(frames) and len(set(frames)) == len(frames) else [f"cam{i}" for i in range(len(names))]
        )
        self.kinds = (
            dict.fromkeys(self.image_topics, IMAGE) | dict.fromkeys(self.info_topics, INFO) | {"/tf_static": TF}
        )
        self.kinds |= {"/tf": TF} if recording.mount_moves else {}
        self.prior_topic = _absolute(config.prior_topic or PRIOR_TOPIC) if recording.prior else ""
        self.kinds |= {self.prior_topic: ODOMETRY} if self.prior_topic else {}

    def static(self, *, invent_base: bool = False) -> Outgoing:
        """With `invent_base`, a recording that has no base gets one at cam0, facing as cam0 does."""
        first, (cam0, *others) = self._recording.first, self.frames
        links = [(cam0, frame, c.T_cam0_cam) for frame, c in zip(others, first.rig.cameras[1:], strict=True)]
        if self._recording.base_frame not in ("", *self.frames) and not self._recording.mount_moves:
            links.append((self._recording.base_frame, cam0, first.T_base_cam0))
        elif invent_base and not self._recording.base_frame:
            links.append((BASE_FRAME, cam0, T_BODY_OPTICAL))
        return _transforms("/tf_static", first.stamp_ns, links)

    def calibration(self, frame: RigFrame) -> Iterator[Outgoing]:
        if "/tf" in self.kinds:
            yield _transforms("/tf", frame.stamp_ns, [(self._recording.base_frame, self.frames[0], frame.T_base_cam0)])
        for topic, frame_id, camera, image in zip(
            self.info_topics, self.frames, frame.rig.cameras, frame.images, strict=True
        ):
            info, stamp_ns = CameraInfo.from_lens(camera.lens, frame_id), (image or frame).stamp_ns
            matrices = (np.array(values, float) for values in (info.d, info.k, info.r, info.p))
            whole = _new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
            fields = _header(stamp_ns, frame_id), info.height, info.width, info.distortion_model, *matrices, 0, 0, whole
            yield _outgoing(topic, stamp_ns, INFO, *fields)

    def rig(self, frame: RigFrame) -> Iterator[Outgoing]:
        """The images come last, so that all else is there when they arrive."""
        yield from self.calibration(frame)
        if frame.T_prior_base:
            yield self.odometry(self.prior_topic, "prior", frame.stamp_ns, frame.T_prior_base)
        for topic, frame_id, image in zip(self.image_topics, self.frames, frame.images, strict=True):
            if image:
                yield _image(topic, frame_id, image)

    def order(self) -> Outgoing:
        return _outgoing(CAMERA_ORDER, self._recording.first.stamp_ns, STRING, " ".join(self.image_topics))

    def odometry(self, topic: str, world: str, stamp_ns: int, T_world_base: Pose) -> Outgoing:
        point, quaternion = _new("geometry_msgs/msg/Point", *T_world_base.t), _quaternion(T_world_base)
        pose = _new(
            "geometry_msgs/msg/PoseWithCovariance", _new("geometry_msgs/msg/Pose", point, quaternion), np.zeros(36)
        )
        still = _new("geometry_msgs/msg/Twist", *[_new("geometry_msgs/msg/Vector3", 0.0, 0.0, 0.0)] * 2)
        twist = _new("geometry_msgs/msg/TwistWithCovariance", still, 1e6 * np.eye(6).ravel())
        child = self._recording.base_frame or self.frames[0]
        return _outgoing(topic, stamp_ns, ODOMETRY, _header(stamp_ns, world), child, pose, twist)


def _absolute(topic: str) -> str:
    if not re.fullmatch(r"(/[A-Za-z_]\w*)+", name := "/" + topic.lstrip("/"), re.ASCII):
        raise InputError(f"'{topic}' is not a valid ROS 2 topic name. Use letters, digits, _ and /.")
    return name


def _new(kind: str, *fields: Any) -> Any:
    return typestore().types[kind](*fields)


def _outgoing(topic: str, stamp_ns: int, kind: str, *fields: Any) -> Outgoing:
    return Outgoing(topic, stamp_ns, bytes(typestore().serialize_cdr(_new(kind, *fields), kind)))


def _header(stamp_ns: int, frame_id: str) -> Any:
    return _new("std_msgs/msg/Header", _new("builtin_interfaces/msg/Time", *divmod(stamp_ns, 1_000_000_000)), frame_id)


def _quaternion(pose: Pose) -> Any:
    return _new("geometry_msgs/msg/Quaternion", *pose.quaternion)


def _image(topic: str, frame_id: str, image: StampedImage) -> Outgoing:
    pixels, encoding = image.pixels, "mono8" if image.pixels.ndim == 2 else "rgb8"
    fields = _header(image.stamp_ns, frame_id), *pixels.shape[:2], encoding, 0, pixels[0].size, pixels.ravel()
    return _outgoing(topic, image.stamp_ns, IMAGE, *fields)


def _transforms(topic: str, stamp_ns: int, links: Sequence[tuple[str, str, Pose]]) -> Outgoing:
    stamped = []
    for parent, child, pose in links:
        transform = _new("geometry_msgs/msg/Transform", _new("geometry_msgs/msg/Vector3", *pose.t), _quaternion(pose))
        stamped.append(_new("geometry_msgs/msg/TransformStamped", _header(stamp_ns, parent), child, transform))
    return _outgoing(topic, stamp_ns, TF, stamped)
