from itertools import pairwise

import cv2
import numpy as np
import pytest

from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.simulation import Simulation

SMALL = Rig((Camera("cam0", Lens(160, 121, 120, 120, 79.5, 60)),))


def pixels(index, rig=SMALL, **settings):
    return Simulation(rig, seconds=30, **settings).frame(index).images[0].pixels.astype(float)


@pytest.fixture(scope="module")
def turning():
    """The frame of the sharpest turn, and the same walk without flaws at 200 Hz."""
    poses = Simulation(SMALL, seconds=30).truth.poses
    index = 1 + int(np.argmax([(a.inverse() @ b).angle_deg for a, b in pairwise(poses[1:])]))
    return index, lambda offset_ms: pixels(20 * index + offset_ms // 5, noise=0, rate_hz=200)


def test_a_rolling_shutter_takes_each_row_at_its_own_time(turning):
    index, sharp = turning
    image = pixels(index, noise=0, rolling_shutter_ms=60)
    for row, offset_ms in ((10, -25), (60, 0), (110, 25)):
        right, wrong = (np.abs(image - sharp(at))[row].mean() for at in (offset_ms, -offset_ms or 25))
        assert right < 0.4 * wrong


def test_blur_is_the_mean_over_the_exposure(turning):
    index, sharp = turning
    image, mean = pixels(index, noise=0, blur_ms=85), np.mean([sharp(at) for at in range(-40, 45, 5)], axis=0)
    assert np.abs(image - mean).mean() < 0.3 * np.abs(sharp(0) - mean).mean()


def test_noise_is_fresh_and_exposure_drifts():
    noisy, clean = (Simulation(SMALL, noise=noise) for noise in (1, 0))
    gains, residuals = [], []
    for index in range(0, 200, 20):
        a, b = (simulation.frame(index).images[0].pixels.astype(float) for simulation in (noisy, clean))
        gains.append(np.median(a[b > 50] / b[b > 50]))
        residuals.append(np.where(a < 250, a - gains[-1] * b, 0).ravel())
    assert 0.1 < np.ptp(gains) < 0.8
    assert 1.5 < np.std(residuals) < 2.5
    assert np.abs(np.corrcoef(residuals) - np.eye(10)).max() < 0.1


def test_darkness_comes_in_stretches_for_its_share_of_the_time():
    simulation = Simulation(SMALL, seconds=40, rate_hz=2, darkness=0.25)
    dark = np.array([frame.images[0].pixels.mean() < 15 for frame in simulation.frames()])
    assert dark.mean() == pytest.approx(0.25, abs=0.03)
    assert not dark[0] and np.count_nonzero(np.diff(dark)) == 4


def test_something_moves_while_the_rig_rests():
    simulation = Simulation(noise=0, seconds=2)
    assert simulation.truth.poses[0].near(simulation.truth.poses[7], 1e-9, 1e-6)
    before, after = (np.hstack([image.pixels for image in simulation.frame(index).images]) for index in (0, 7))
    assert 1e-4 < np.mean(cv2.absdiff(before, after) > 10) < 0.05


def test_a_calibration_error_changes_what_is_stated_and_not_the_images():
    simulation = Simulation(calibration_error_deg=0.5)
    for stated, true in list(zip(simulation.rig.cameras, simulation.true_rig.cameras, strict=True))[1:]:
        error = true.T_cam0_cam.inverse() @ stated.T_cam0_cam
        assert (error.angle_deg, error.distance_m) == pytest.approx((0.5, 0.005), rel=1e-3)
        assert abs(stated.lens.fx / true.lens.fx - 1) == pytest.approx(0.0025)
    frame = simulation.frame(9)
    assert frame.rig is simulation.rig
    np.testing.assert_array_equal(frame.images[2].pixels, Simulation().frame(9).images[2].pixels)


@pytest.mark.parametrize(
    "settings",
    [
        {"seconds": 0},
        {"seconds": float("nan")},
        {"seed": -1},
        {"seed": 10**30},
        {"world": 1.5},
        {"dropped": 1},
        {"blur_ms": "long"},
        {"stamp_jitter_ms": 15, "rate_hz": 30},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=f"^{next(iter(settings))} (is|cannot be) .*Give"):
        Simulation(**settings)
