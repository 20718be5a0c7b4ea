import cv2
import numpy as np
import pytest

from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.simulation import Simulation
from streamrig_ros.tracking.cameras import Cameras
from streamrig_ros.tracking.corners import detect
from streamrig_ros.tracking.optics import Optics
from streamrig_ros.tracking.views import Picture, View, approach, match, settle, unwarped

PINHOLE = Lens(320, 240, 250, 250, 160, 120)
FISHEYE = Lens(320, 240, 90, 90, 160, 120, "double_sphere", (-0.2, 0.6))
NOWHERE = np.empty((0, 2))


def texture():
    noise = np.random.default_rng(0).normal(size=(2, 240, 320))
    rough = 2 * cv2.GaussianBlur(noise[0], (0, 0), 2) + 5 * cv2.GaussianBlur(noise[1], (0, 0), 7)
    return cv2.normalize(rough, None, 20, 235, cv2.NORM_MINMAX, cv2.CV_8U)


def moved(pixels, affine):
    return cv2.warpAffine(pixels, np.array(affine, float), (320, 240), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)


@pytest.mark.parametrize("lens", [PINHOLE, FISHEYE], ids=["pinhole", "fisheye"])
def test_rays_are_those_of_a_whole_patch_and_their_derivatives_match_finite_differences(lens):
    pixels = np.random.default_rng(0).uniform([50, 40], [270, 200], (100, 2))
    rays, along, across = Optics(lens).rays(pixels)
    patch = np.stack(np.meshgrid(*[np.arange(-5.0, 6)] * 2), axis=-1).reshape(-1, 2)
    expected = lens.unproject(pixels[:, None] + patch).mean(axis=1)
    np.testing.assert_allclose(lens.project(rays), lens.project(expected), atol=0.02)
    slopes = np.stack([lens.unproject(pixels + step) - lens.unproject(pixels - step) for step in np.eye(2) / 2], axis=2)
    np.testing.assert_allclose(across @ slopes, unwarped(100), atol=0.03)
    np.testing.assert_allclose(across @ along, unwarped(100), atol=1e-9)


def test_patches_are_found_to_a_twentieth_of_a_pixel_through_a_warp_and_another_exposure():
    affine = np.array([[1.06, 0.05, -6.3], [-0.04, 0.95, 8.6]])
    optics = Optics(PINHOLE)
    source, target = (
        Picture(optics, texture()),
        Picture(optics, cv2.convertScaleAbs(moved(texture(), affine), None, 0.6, 40)),
    )
    pixels = detect(source, NOWHERE, 150)
    true, warps = pixels @ affine[:, :2].T + affine[:, 2], unwarped(len(pixels))
    there = approach(source, target, pixels, pixels, warps, 3)
    found = settle(source.cut(pixels), target, there, warps)[0] > 0
    assert found.mean() > 0.8
    assert np.median(np.linalg.norm(there - true, axis=1)[found]) < 0.05
    np.testing.assert_allclose(np.median(warps[found], axis=0), affine[:, :2], atol=0.02)


def test_an_edge_counts_across_itself_and_not_along():
    edge = cv2.GaussianBlur(np.repeat([[50] * 160 + [200] * 160], 240, axis=0).astype(np.uint8), (0, 0), 1)
    picture, pixels = Picture(Optics(PINHOLE), edge), np.array([[160.0, 120]])
    weights = settle(picture.cut(pixels), picture, pixels, unwarped(1))[1][0]
    assert weights[0, 0] > 10 * weights[1, 1]


def test_a_guess_that_is_not_finite_or_far_outside_finds_nothing():
    picture, pixels = Picture(Optics(PINHOLE), texture()), np.full((3, 2), 100.0)
    guesses = np.array([[np.nan, 5], [np.inf, -np.inf], [1e12, 1e12]])
    there = approach(picture, picture, pixels, guesses, unwarped(3), 3)
    assert not settle(picture.cut(pixels), picture, there, unwarped(3))[0].any()


@pytest.mark.parametrize("repeated", [False, True])
def test_stereo_matches_lie_at_the_true_disparity_and_a_repeated_pattern_gives_none(repeated):
    image = np.tile(texture()[:, :16], (1, 20)) if repeated else texture()
    left = View(Picture(Optics(PINHOLE), image), Pose())
    right = View(Picture(left.optics, moved(image, [[1, 0, -32], [0, 1, 0]])), Pose(t=np.array([0.2, 0, 0])))
    pixels = detect(left.picture, NOWHERE, 150)
    pixels = pixels[(pixels[:, 0] > 80) & (pixels[:, 0] < 300)]
    found, there, _ = match(left, right, pixels, np.zeros(len(pixels)), np.full(len(pixels), 1.2))
    if repeated:
        assert len(found) < 0.1 * len(pixels)
    else:
        assert len(found) > 0.9 * len(pixels)
        np.testing.assert_allclose(there, pixels[found] - [32, 0], atol=0.1)


def test_corners_keep_clear_of_masks_and_tracks_and_noise_has_none():
    mask = np.ones((24, 32), bool)
    mask[:, :16] = False
    picture = Picture(Optics(PINHOLE, mask), texture())
    first = detect(picture, NOWHERE, 40)
    more = detect(picture, first[:20], 40)
    assert len(first) > 30 and 0 < len(more) <= 20 and min(first[:, 0].min(), more[:, 0].min()) > 165
    assert np.linalg.norm(more[:, None] - first[:20], axis=2).min() > 10
    noise = np.random.default_rng(0).normal(20, 4, (240, 320)).astype(np.uint8)
    assert len(detect(Picture(Optics(PINHOLE), noise), NOWHERE, 100)) < 5


@pytest.mark.parametrize(
    ("rig", "leaders", "partners"),
    [("ring", [0, 1, 2, 3], []), ("ladybug", [0, 1, 2, 3, 4], []), ("humanoid", [0, 2, 3], [1, 2, 3])],
)
def test_overlaps_come_from_the_calibration(rig, leaders, partners):
    cameras = Cameras(Simulation(rig, world=200, seconds=1).rig)
    live = range(len(cameras.optics))
    assert cameras.leaders(live) == leaders and sorted(cameras.partners(0, live)) == partners
    assert cameras.leaders(live[1:])[0] == 1
