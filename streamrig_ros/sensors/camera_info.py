"""What `sensor_msgs/CameraInfo` says about an image (REP 104)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrig_ros.geometry.lens import MODELS, Lens
from streamrig_ros.geometry.pose import Pose

_PLANAR = ("plumb_bob", "rational_polynomial", "radtan")
_FISHEYE = ("equidistant", "fisheye", "kannala_brandt")


@dataclass(frozen=True)
class CameraInfo:
    """The message's values, which compare equal for as long as the calibration holds.

    Methods raise ValueError for values that contradict each other or the image.
    """

    frame_id: str
    width: int
    height: int
    distortion_model: str
    d: tuple[float, ...]
    k: tuple[float, ...]
    r: tuple[float, ...]
    p: tuple[float, ...]
    binning: tuple[int, int] = (0, 0)
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)
    """x, y, width and height."""

    @staticmethod
    def from_message(message: Any) -> CameraInfo:
        names = "dkrp" if hasattr(message, "k") else "DKRP"  # ROS 2, and ROS 1
        d, k, r, p = (tuple(map(float, getattr(message, name))) for name in names)
        roi = message.roi.x_offset, message.roi.y_offset, message.roi.width, message.roi.height
        size, binning = (message.width, message.height), (message.binning_x, message.binning_y)
        return CameraInfo(message.header.frame_id, *size, message.distortion_model, d, k, r, p, binning, roi)

    @staticmethod
    def from_yaml(document: dict[str, Any]) -> CameraInfo:
        """As camera_calibration_parsers writes it. Raises KeyError for an entry that it lacks."""

        def matrix(key: str, size: int = 0) -> tuple[float, ...]:
            entry = document[key]
            values = tuple(map(float, entry["data"] if isinstance(entry, dict) else entry))
            if size and len(values) != size:
                raise ValueError(f"`{key}` has {len(values)} numbers, not {size}")
            return values

        r = matrix("rectification_matrix", 9) if "rectification_matrix" in document else (0.0,) * 9
        p = matrix("projection_matrix", 12) if "projection_matrix" in document else (0.0,) * 12
        x, y, width, height = (
            int(document.get("roi", {}).get(key, 0)) for key in ("x_offset", "y_offset", "width", "height")
        )
        return CameraInfo(
            "",
            int(document["image_width"]),
            int(document["image_height"]),
            str(document.get("distortion_model", "plumb_bob")),
            matrix("distortion_coefficients"),
            matrix("camera_matrix", 9),
            r,
            p,
            (int(document.get("binning_x", 0)), int(document.get("binning_y", 0))),
            (x, y, width, height),
        )

    @staticmethod
    def from_lens(lens: Lens, frame_id: str) -> CameraInfo:
        """A model that REP 104 lacks goes under its own name, with its parameters at the start of D.

        A guessed lens is no calibration, so its K and P are zero.
        """
        if lens.model == "pinhole":
            model, count = ("plumb_bob", 5) if len(lens.distortion) <= 5 else ("rational_polynomial", 8)
            d = lens.distortion + (0.0,) * (count - len(lens.distortion))
        else:
            model, d = lens.model, lens.parameters + lens.distortion
        K = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]]) * (not lens.guessed)
        k, r, p = (tuple(matrix.ravel().tolist()) for matrix in (K, np.eye(3), K @ np.eye(3, 4)))
        return CameraInfo(frame_id, lens.width, lens.height, model, d, k, r, p)

    @property
    def image_size(self) -> tuple[int, int]:
        """The (width, height) that the region of interest and the binning leave."""
        width, height = self.roi[2:] if all(self.roi[2:]) else (self.width, self.height)
        return width // max(1, self.binning[0]), height // max(1, self.binning[1])

    @property
    def stereo_key(self) -> tuple[float, ...]:
        """What the cameras of a rectified pair have in common."""
        return round(self.p[5], 2), round(self.p[6], 2)

    def lens(self, rectified: bool, image_size: tuple[int, int]) -> Lens:
        """The lens of an image of this (width, height)."""
        fx, fy, cx, cy = (self.p[i] for i in (0, 5, 2, 6)) if rectified else (self.k[i] for i in (0, 4, 2, 5))
        if fx == 0:
            raise ValueError(f"{'P' if rectified else 'K'} is zero, so the camera is not calibrated")
        (x, y), (bin_x, bin_y) = self.roi[:2], (max(1, binning) for binning in self.binning)
        if image_size == (self.width, self.height) and not (x or y):
            bin_x = bin_y = 1  # Some drivers report a binning that they have already applied.
        elif image_size != self.image_size:
            raise ValueError("it describes {}x{} images, but they are {}x{}".format(*self.image_size, *image_size))
        if not (0 < cx < 0.95 * self.width and 0 < cy < 0.95 * self.height):
            raise ValueError(
                f"its principal point ({cx:.0f}, {cy:.0f}) does not fit its size {self.width}x{self.height}"
            )
        intrinsics = *image_size, fx / bin_x, fy / bin_y, (cx - x) / bin_x, (cy - y) / bin_y
        model = self.distortion_model.lower()
        if not rectified and model in _FISHEYE:
            return Lens(*intrinsics, "equidistant", self.d if any(self.d[4:]) else (*self.d, 0.0, 0.0, 0.0, 0.0)[:4])
        if not rectified and model in MODELS:
            count = MODELS[model][1]
            return Lens(*intrinsics, model, self.d[:count], self.d[count:])
        if rectified or not any(self.d):
            return Lens(*intrinsics)
        if model not in _PLANAR:
            raise ValueError(f"its distortion_model '{model}' is none of {', '.join(_PLANAR + _FISHEYE)}")
        return Lens(*intrinsics, distortion=self.d)

    def T_frame_image(self, rectified: bool) -> Pose:
        """The axes of the image in the camera's frame, which rectification turns."""
        return self._T_rectified_frame().inverse() if rectified else Pose()

    def T_stereo_frame(self) -> Pose:
        """The camera's frame in the rectified frame of its stereo pair's first camera."""
        P = np.reshape(self.p, (3, 4))
        position = -np.linalg.solve(P[:, :3], P[:, 3]) if P[0, 0] and P[1, 1] and P[2, 2] else np.zeros(3)
        return Pose(self._T_rectified_frame().R, position)

    def _T_rectified_frame(self) -> Pose:
        try:
            return Pose.from_matrix(np.c_[np.reshape(self.r, (3, 3)), np.zeros(3)]) if any(self.r) else Pose()
        except ValueError as error:
            raise ValueError("its R is not a rotation") from error
