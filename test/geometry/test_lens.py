from dataclasses import replace

import cv2
import numpy as np
import pytest

from streamrig_ros.geometry.lens import Lens

BASE = Lens(752, 480, 458.0, 457.0, 367.2, 248.4)
K = np.array([[458.0, 0, 367.2], [0, 457.0, 248.4], [0, 0, 1]])
PLANAR = {
    "radtan": (-0.28, 0.074, 0.002, -0.001),
    "plumb_bob": (-0.2, 0.05, 0.001, 0.002, -0.004),
    "rational": (0.6, -0.1, 0.001, -0.002, 0.02, 0.9, 0.05, 0.01),
    "thin_prism": (-0.1, 0.01, 0.001, 0.001, 0.0, 0.0, 0.0, 0.0, 0.002, -0.001, 0.001, 0.0005),
}
WIDE = {
    "equidistant": replace(BASE, fx=340, fy=340, model="equidistant", parameters=(0.01, -0.02, 0.005, -0.001)),
    "omni": replace(BASE, fx=700, fy=700, model="omni", parameters=(1.3,), distortion=(-0.1, 0.2, 0.002, 0.001)),
    "double_sphere": replace(BASE, fx=250, fy=250, model="double_sphere", parameters=(-0.2, 0.58)),
    "extended_unified": replace(BASE, fx=250, fy=250, model="extended_unified", parameters=(0.6, 1.1)),
    "fov": replace(BASE, fx=350, fy=350, model="fov", parameters=(0.9,)),
}
POINTS = np.random.default_rng(0).uniform((-1.5, -1, 2), (1.5, 1, 5), (200, 3))
ZERO = np.zeros(3)


@pytest.mark.parametrize("distortion", PLANAR.values(), ids=PLANAR)
def test_planar_distortion_is_opencvs(distortion):
    expected = cv2.projectPoints(POINTS, ZERO, ZERO, K, np.array(distortion))[0].reshape(-1, 2)
    np.testing.assert_allclose(replace(BASE, distortion=distortion).project(POINTS), expected, atol=1e-8)


def test_equidistant_is_opencvs_fisheye():
    lens = replace(BASE, model="equidistant", parameters=WIDE["equidistant"].parameters)
    expected = cv2.fisheye.projectPoints(POINTS[None], ZERO, ZERO, K, np.array(lens.parameters))[0].reshape(-1, 2)
    np.testing.assert_allclose(lens.project(POINTS), expected, atol=1e-8)


def test_omni_is_a_pinhole_behind_the_unit_sphere():
    lens = replace(BASE, model="omni", parameters=(1.3,), distortion=PLANAR["radtan"])
    shifted = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True) + (0, 0, 1.3)
    expected = cv2.projectPoints(shifted, ZERO, ZERO, K, np.array(lens.distortion))[0].reshape(-1, 2)
    np.testing.assert_allclose(lens.project(POINTS), expected, atol=1e-8)


@pytest.mark.parametrize("model", ["double_sphere", "extended_unified", "fov"])
def test_the_other_models_are_those_of_usenko_et_al_2018(model):
    lens, (x, y, z) = WIDE[model], POINTS.T
    r = np.hypot(x, y)
    if model == "double_sphere":
        xi, alpha = lens.parameters
        shifted = xi * np.sqrt(r**2 + z**2) + z
        divisor = alpha * np.sqrt(r**2 + shifted**2) + (1 - alpha) * shifted
    elif model == "extended_unified":
        alpha, beta = lens.parameters
        divisor = alpha * np.sqrt(beta * r**2 + z**2) + (1 - alpha) * z
    else:
        divisor = r * lens.parameters[0] / np.arctan2(2 * r * np.tan(lens.parameters[0] / 2), z)
    expected = np.c_[lens.fx * x / divisor + lens.cx, lens.fy * y / divisor + lens.cy]
    np.testing.assert_allclose(lens.project(POINTS), expected, atol=1e-8)


@pytest.mark.parametrize("lens", [BASE, *(replace(BASE, distortion=d) for d in PLANAR.values()), *WIDE.values()])
def test_every_pixel_unprojects_to_a_unit_ray_that_projects_back(lens):
    pixels = lens.pixel_grid(9)
    rays = lens.unproject(pixels)
    np.testing.assert_allclose(np.linalg.norm(rays, axis=-1), 1)
    np.testing.assert_allclose(lens.project(rays), pixels, atol=1e-3)


def test_what_lies_past_the_fold_of_a_polynomial_is_not_seen():
    lens = replace(BASE, distortion=(-0.3, 0, 0, 0))
    far_aside, behind = [1.75, 0, 1], [0.1, 0, -1]
    folded = cv2.projectPoints(np.array([far_aside]), ZERO, ZERO, K, np.array(lens.distortion))[0]
    assert lens.contains(folded).all()
    assert not lens.contains(lens.project(np.array([far_aside, behind]))).any()
    assert np.isnan(lens.unproject(np.array([[0.0, 0.0]]))).all()


def test_a_resized_lens_keeps_the_edges_of_the_view():
    corners = np.array([[-0.5, -0.5], [751.5, 479.5]])
    np.testing.assert_allclose(BASE.resized(188, 120).project(BASE.unproject(corners)), [[-0.5, -0.5], [187.5, 119.5]])


@pytest.mark.parametrize(
    "change",
    [{"fx": 0}, {"cx": np.nan}, {"width": 0}, {"height": 10**6}, {"parameters": (1,)}, {"distortion": (0.1,) * 14}],
)
def test_impossible_intrinsics_are_refused(change):
    with pytest.raises(ValueError):
        replace(BASE, **change)
