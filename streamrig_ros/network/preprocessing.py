"""Fits a user's rig to a model: which view each camera gives, or why the rig is refused."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose, best_rotation
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.network.hub import find_backend
from streamrig_ros.network.loading import backend_of
from streamrig_ros.network.models import RELEASED, Model
from streamrig_ros.network.views import View, plain_view, reprojected_view, square_view, undistorted_view

MAX_OFFSET_M = 0.02
MIN_COVERAGE = 0.98


@dataclass(frozen=True)
class Preprocessing:
    """One view for each camera, and the rig that those views make."""

    views: list[View]
    rig: Rig


def fit_rig(rig: Rig, model: Model, *, exact: bool) -> Preprocessing:
    """The rig must have the model's number of cameras."""
    if model.rig is None:
        lenses = [camera.lens for camera in rig.cameras]
        return as_mounted(rig, [square_view(lens) if lens.undistorted else undistorted_view(lens) for lens in lenses])
    views = []
    for camera, trained, T_cam_view in zip(rig.cameras, model.rig.cameras, _aligned(rig, model.rig), strict=True):
        if T_cam_view.distance_m > MAX_OFFSET_M:
            cause = f"sits {T_cam_view.distance_m:.3f} m from where {trained.name} did (the limit is {MAX_OFFSET_M} m)"
            raise _misfit(camera, cause, model)
        # A remap for a camera that looks just as the dataset's did would only differ from the authors' chain.
        own = _untouched(camera.lens, trained.lens) or model.dataset_view(camera.lens, exact)
        # The authors' own intrinsics are up to a pixel from those of their views.
        alike = own and _alike(own.lens, trained.lens, 1 if model.views else 0.05)
        if own and alike and own.T_cam_view.near(Pose(T_cam_view.R), 0, 0.25):
            views.append(own)
            continue
        view = reprojected_view(camera.lens, trained.lens, Pose(T_cam_view.R), antialias=True)
        if view.coverage < MIN_COVERAGE:
            raise _misfit(
                camera, f"sees {view.coverage:.0%} of what {trained.name} did (it needs {MIN_COVERAGE:.0%})", model
            )
        views.append(view)
    # The weights saw one calibration, so that is the one to declare. The authors' evaluation declares the dataset's.
    return as_mounted(rig, views) if exact else Preprocessing(views, model.rig)


def check_count(cameras: int, wanted: int, model: Model) -> None:
    if cameras != wanted:
        raise InputError(
            f"{model.name} takes exactly {wanted} cameras, and the rig has {cameras}. "
            "Give the cameras that it was trained on, or use estimator=geometric."
        )


def check_fit(rig: Rig, name: str) -> str:
    """Says that a model fits, or raises why not. A released model need not be downloaded for this."""
    if model := RELEASED.get(name.lower()):
        assert model.rig
        cameras = len(model.rig)
    else:
        path, model = find_backend(name)
        cameras = backend_of(path, model, torch.device("meta"), torch.float32).cameras
    check_count(len(rig), cameras, model)
    fit_rig(rig, model, exact=False)
    return f"The model {name} fits this rig" + (
        "." if model.rig else ", as far as a bare file tells: it has as many cameras."
    )


def _aligned(rig: Rig, trained: Rig) -> list[Pose]:
    """Each trained view in our camera, with the rigs turned so that their optical axes agree best."""
    ours, theirs = (np.array([camera.T_cam0_cam.R[:, 2] for camera in each.cameras]) for each in (rig, trained))
    T_cam0_view0 = Pose(best_rotation(theirs, ours))
    pairs = zip(rig.cameras, trained.cameras, strict=True)
    return [camera.T_cam0_cam.inverse() @ T_cam0_view0 @ view.T_cam0_cam for camera, view in pairs]


def as_mounted(rig: Rig, views: list[View]) -> Preprocessing:
    pairs = zip(rig.cameras, views, strict=True)
    return Preprocessing(
        views, Rig.of([Camera(c.name, view.lens, c.T_cam0_cam @ view.T_cam_view) for c, view in pairs])
    )


def _untouched(lens: Lens, trained: Lens) -> View | None:
    return plain_view(lens, trained.width) if lens.undistorted and lens.width == lens.height == trained.width else None


def _alike(a: Lens, b: Lens, within_px: float) -> bool:
    return np.allclose((a.fx, a.fy, a.cx, a.cy), (b.fx, b.fy, b.cx, b.cy), rtol=0, atol=within_px)


def _misfit(camera: Camera, cause: str, model: Model) -> InputError:
    assert model.rig
    order = ", ".join(trained.name for trained in model.rig.cameras)
    return InputError(
        f"the model {model.name} knows one rig, and this is not it: {camera.name} {cause}. "
        f"Check that the cameras are in the order {order}, or use estimator=geometric."
    )
