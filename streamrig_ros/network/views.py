"""The ways to make one of the network's square pinhole views from a camera's image."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.network.frontend import SIDE

LADYBUG_LENS = Lens(SIDE, SIDE, 112, 112, 112, 112)
RIGHT_ANGLE_LENS = Lens(SIDE, SIDE, 112, 112, 111.5, 111.5)


@dataclass(frozen=True)
class View:
    """`lens` is what the network is told. `coverage` is the share of the view that the camera sees.

    `render` reads only the rows and columns of `window`.
    """

    lens: Lens
    render: Callable[[Array], Array]
    T_cam_view: Pose = field(default_factory=Pose)
    coverage: float = 1.0
    window: tuple[slice, slice] = np.s_[:, :]


def plain_view(lens: Lens, side: int) -> View:
    """The view of a model that is trained for this camera."""
    return _cropped(lens, side, centre_px=0.5) if lens.undistorted else undistorted_view(lens, side)


def square_view(lens: Lens) -> View:
    """As the authors cut KITTI-360's stereo pair: they scale the principal point without the half-pixel correction."""
    return _cropped(lens, SIDE, centre_px=0.0)


def _cropped(lens: Lens, side: int, centre_px: float) -> View:
    """The largest square around the principal point. An image of the view's size passes untouched."""
    span = min(lens.width, lens.height)
    left = int(np.clip(round(lens.cx - span / 2), 0, lens.width - span))
    top = int(np.clip(round(lens.cy - span / 2), 0, lens.height - span))
    cx, cy = ((value + centre_px) * (side / span) - centre_px for value in (lens.cx - left, lens.cy - top))
    view = Lens(side, side, lens.fx * (side / span), lens.fy * (side / span), cx, cy)
    return View(view, lambda image: _shrunk(image[top : top + span, left : left + span], side))


def ladybug_view(lens: Lens, *, exact: bool) -> View | None:
    """The authors' chain for an undistorted NCLT image, which lies on its side. Only `exact` adds their JPEG."""
    top, left, side = round(lens.cy - 2.34375) - 534, round(lens.cx) - 534, round(2 * lens.fx)
    if not (0 <= top <= lens.height - 1068 and 0 <= left <= lens.width - 1068 and side <= 1068):
        return None
    near = (1068 - side) // 2

    def render(image: Array) -> Array:
        square = image[top : top + 1068, left : left + 1068]
        if exact:
            stored = cv2.imencode(".jpg", _swapped(square), [cv2.IMWRITE_JPEG_QUALITY, 95])[1]
            square = _swapped(np.asarray(cv2.imdecode(stored, cv2.IMREAD_UNCHANGED)))
        # These rows and columns are the central square of the turned image.
        central = square[1068 - near - side : 1068 - near, near : near + side]
        if not exact:  # Four bilinear samples span a pixel of the view, and halving is area averaging's quick case.
            central = _shrunk(cv2.resize(central, (2 * SIDE, 2 * SIDE), interpolation=cv2.INTER_LINEAR))
        return _shrunk(cv2.rotate(central, cv2.ROTATE_90_CLOCKWISE))

    row, column, span = (top, left, 1068) if exact else (top + 1068 - near - side, left + near, side)
    window = np.s_[row : row + span, column : column + span]
    return View(LADYBUG_LENS, render, Pose.from_rpy((0, 0, -np.pi / 2)), window=window)


def fisheye_view(lens: Lens) -> View:
    """The authors' view of a KITTI-360 fisheye, for which they leave out the tangential terms."""
    return reprojected_view(replace(lens, distortion=lens.distortion[:2]), RIGHT_ANGLE_LENS, Pose(), antialias=False)


def undistorted_view(lens: Lens, side: int = SIDE) -> View:
    """The widest view along the camera's axis that it fills, up to 90 degrees."""
    focal = side / 2
    for _ in range(200):
        view = Lens(side, side, focal, focal, (side - 1) / 2, (side - 1) / 2)
        rays = view.unproject(view.pixel_grid())
        if lens.contains(lens.project(np.concatenate([rays[0], rays[-1], rays[:, 0], rays[:, -1]]))).all():
            break
        focal *= 1.02
    return reprojected_view(lens, view, Pose(), antialias=True)


def reprojected_view(lens: Lens, view: Lens, T_cam_view: Pose, *, antialias: bool) -> View:
    """What `view` would see from the camera's place. It is black where the camera does not see."""

    def sources(target: Lens) -> Array:
        return lens.project(target.unproject(target.pixel_grid()) @ T_cam_view.R.T)

    pixels = sources(view)
    seen = lens.contains(pixels, margin_px=-0.5)
    if antialias and seen[:, 1:].any():
        # A bilinear sample spans two source pixels. Take enough to leave none out, then average down.
        stride = np.nan_to_num(np.linalg.norm(np.diff(pixels, axis=1), axis=-1))[seen[:, 1:]].mean()
        factor = int(np.clip(np.ceil(stride / 2), 2, 6) if stride > 1.1 else 1)
        pixels = sources(view.resized(view.width * factor, view.height * factor))
    columns, rows = np.moveaxis(np.nan_to_num(pixels, nan=-9).clip(-9, 32000), -1, 0).astype(np.float32, order="C")

    def render(image: Array) -> Array:
        return _shrunk(cv2.remap(image, columns, rows, cv2.INTER_LINEAR), view.width)

    return View(view, render, T_cam_view, seen.mean())


def _shrunk(square: Array, side: int = SIDE) -> Array:
    small = cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA)
    return small if small.ndim == 3 else cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)


def _swapped(image: Array) -> Array:
    """Between RGB and OpenCV's BGR."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
