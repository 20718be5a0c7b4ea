"""The rig, and what it saw at one instant."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose

MAX_CAMERAS = 32


@dataclass(frozen=True, eq=False)
class Camera:
    """`T_cam0_cam` is the pose of this camera's optical frame in that of the rig's first camera."""

    name: str
    lens: Lens
    T_cam0_cam: Pose = field(default_factory=Pose)


@dataclass(frozen=True, eq=False)
class Rig:
    """Cameras fixed to each other. A source hands out one object for as long as its calibration holds."""

    cameras: tuple[Camera, ...]

    def __post_init__(self) -> None:
        check_camera_count(len(self.cameras))

    @staticmethod
    def of(cameras: Sequence[Camera]) -> Rig:
        """From cameras posed in any common frame. The first becomes the reference, with the exact identity."""
        first, *others = cameras
        T_cam0_common = first.T_cam0_cam.inverse()
        moved = (replace(camera, T_cam0_cam=T_cam0_common @ camera.T_cam0_cam) for camera in others)
        return Rig((replace(first, T_cam0_cam=Pose()), *moved))

    def __len__(self) -> int:
        return len(self.cameras)


@dataclass(frozen=True, eq=False)
class StampedImage:
    """`pixels` is uint8: grey [H, W] or RGB [H, W, 3]."""

    stamp_ns: int
    pixels: Array


@dataclass(frozen=True, eq=False)
class RigFrame:
    """What the cameras saw at one instant. A camera that missed it has None.

    `T_prior_base` is where other odometry, from wheels or legs, put the base at this stamp, in a frame of its own.
    """

    stamp_ns: int
    images: tuple[StampedImage | None, ...]
    rig: Rig
    T_base_cam0: Pose = field(default_factory=Pose)
    T_prior_base: Pose | None = None

    @staticmethod
    def of(stamp_ns: int, images: Sequence[Array | None], rig: Rig, **poses: Pose) -> RigFrame:
        """From images that share one stamp, checked against the rig. `poses` are the last two fields."""
        if not isinstance(stamp_ns, Integral):
            raise InputError(f"stamp_ns is {stamp_ns!r}. Give whole nanoseconds, as time.time_ns() does.")
        if len(images) != len(rig):
            raise InputError(f"there are {len(images)} images for {len(rig)} cameras. Give None for a missing one.")
        for camera, image in zip(rig.cameras, images, strict=True):
            size = camera.lens.height, camera.lens.width
            if image is not None and (image.dtype != "uint8" or image.shape not in (size, (*size, 3))):
                raise InputError(
                    f"{camera.name}: the image is {image.dtype} {list(image.shape)}. "
                    f"Its calibration needs uint8 {list(size)}, or that with three RGB channels."
                )
        # A driver may reuse its buffer, and estimators keep earlier images.
        stamped = (None if image is None else StampedImage(int(stamp_ns), image.copy()) for image in images)
        return RigFrame(int(stamp_ns), tuple(stamped), rig, **poses)


def check_camera_count(count: int) -> None:
    if count > MAX_CAMERAS:
        raise InputError(f"the rig has {count} cameras, and the limit is {MAX_CAMERAS}. Use a part of it.")
