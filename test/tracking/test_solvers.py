from dataclasses import replace

import numpy as np
import pytest
from tracking.scenery import RING, STEREO, window_of

from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.adjustment import adjust
from streamrig_ros.tracking.kernels import solve
from streamrig_ros.tracking.local_map import WINDOW_KEYFRAMES
from streamrig_ros.tracking.normal_equations import move_landmarks, reduce
from streamrig_ros.tracking.rig_pose import fit, locate, nudged

TURNING, STRAIGHT = [0.02, 0.01, 0.2, 0.01, 0.15, 0], [0.02, 0.01, 0.2, 0, 0, 0]


def newest(window):
    return window.sightings[window.sightings["keyframe"] == len(window.T_world_rigs) - 1]


def errors_px(window, sightings, T_world_rig):
    mounting = window.mounting
    return fit(window.landmarks, sightings, mounting.placed, mounting.bends, T_world_rig.copy(), np.empty(0))


def located(window, sightings, samples):
    return locate(window, sightings, np.ones(len(sightings), bool), window.delays[0], Pose(), samples)


def differences(function, count):
    return np.stack([(function(step) - function(-step)).ravel() / 2e-6 for step in 1e-6 * np.eye(count)], axis=1)


def test_solve_agrees_with_numpy_and_gives_nan_for_an_indefinite_matrix():
    A, b = np.random.default_rng(0).normal(size=(2, 9, 9))
    np.testing.assert_allclose(solve(A @ A.T, b[:, :4]), np.linalg.solve(A @ A.T, b[:, :4]), rtol=1e-6)
    assert np.isnan(solve(-np.eye(3), np.ones(3))).all()


def test_the_pose_hessian_matches_finite_differences():
    window = window_of(RING, TURNING)
    sightings, T = newest(window), window.T_world_rigs[-1]
    J = differences(lambda step: errors_px(window, sightings, nudged(T, step))[1], 6)
    np.testing.assert_allclose(errors_px(window, sightings, T)[0], J.T @ J, rtol=1e-4, atol=10)


def test_the_reduced_system_matches_finite_differences():
    window = window_of(STEREO, TURNING, keyframes=3, count=8, bendable=[1])
    window.landmarks["sigma"] = 0
    sightings = window.sightings[np.argsort(window.sightings["landmark"], kind="stable")]
    mounting, own = window.mounting, len(window.mounting.values)

    def all_errors(step):
        poses, values, moves = np.split(step, [18, 18 + own])
        landmarks = window.landmarks.copy()
        landmarks["direction"][:, :2] += moves.reshape(-1, 3)[:, :2]
        landmarks["nearness"] += moves[2::3]
        moved = replace(window, landmarks=landmarks, mounting=replace(mounting, values=mounting.values + values))
        rigs = map(nudged, window.T_world_rigs, poses.reshape(3, 6))
        return np.concatenate(
            [errors_px(moved, sightings[sightings["keyframe"] == k], T)[1] for k, T in enumerate(rigs)]
        )

    J, by_landmarks = np.split(differences(all_errors, 18 + own + 24), [18 + own], axis=1)
    expected = J.T @ (J - by_landmarks @ np.linalg.lstsq(by_landmarks, J, rcond=1e-9)[0])
    starts = np.searchsorted(sightings["landmark"], np.arange(9))
    T_world_cams, levers_m = window.T_world_rigs[:, None] @ mounting.placed, mounting.T_rig_cams[:, :3, 3]
    lower, factors, couplings, _ = reduce(
        window.landmarks, sightings, starts, window.T_world_rigs, T_world_cams, levers_m,
        mounting.bends, mounting.bend_starts, np.ones(2), 1e-6,
    )  # fmt: skip
    size = np.sqrt(np.outer(np.diag(expected), np.diag(expected))) + 1
    np.testing.assert_allclose(np.tril(lower[:-1, :-1] / size), np.tril(expected / size), atol=1e-3)

    before = window.landmarks["nearness"].copy()
    move_landmarks(window.landmarks, factors, couplings, 0.01 * np.eye(18 + own)[18])
    assert (window.landmarks["nearness"] <= before).all(), "a longer baseline puts every landmark farther away"


@pytest.mark.parametrize("cameras", [STEREO, RING], ids=["stereo", "ring"])
def test_the_pose_is_found_from_afar_although_half_the_sightings_are_wrong(cameras):
    window = window_of(cameras, TURNING)
    sightings, random = newest(window), np.random.default_rng(1)
    wrong = random.random(len(sightings)) < 0.5
    sightings["landmark"][wrong] = random.integers(len(window.landmarks), size=wrong.sum())
    fix = located(window, sightings, 200)
    assert fix.T_world_rig.near(window.T_world_newest, 1e-3, 0.01)
    assert fix.inliers[~wrong].all() and fix.inliers[wrong].mean() < 0.05


def test_sightings_that_agree_on_nothing_give_no_pose():
    window = window_of(STEREO, TURNING)
    sightings = newest(window)
    sightings["landmark"] = np.random.default_rng(0).permutation(sightings["landmark"])
    assert located(window, sightings, 200) is None


def test_a_landmark_of_unknown_range_does_not_pull_the_pose():
    window = window_of(STEREO, STRAIGHT)
    window.landmarks["nearness"][::2], window.landmarks["sigma"][::2] = 0.01, 2.0
    fix = located(window, newest(window), 0)
    assert fix.T_world_rig.near(window.T_world_newest, 1e-3, 0.01) and fix.inliers.mean() > 0.9


def test_adjustment_restores_disturbed_poses_and_drops_wrong_sightings():
    true, random = window_of(STEREO, TURNING, scale_sigma=1e-6), np.random.default_rng(0)
    window = window_of(STEREO, TURNING, scale_sigma=1e-6)
    window.T_world_rigs[1:] = [nudged(T, random.normal(0, 0.003, 6)) for T in true.T_world_rigs[1:]]
    window.landmarks["nearness"] *= random.uniform(0.8, 1.2, len(window.landmarks))
    window.sightings["landmark"][:20] = window.sightings["landmark"][19::-1].copy()
    adjusted = adjust(window)
    metres = np.linalg.norm(adjusted.T_world_newest.t) / adjusted.mounting.units_per_m
    assert metres == pytest.approx(true.T_world_newest.distance_m, rel=2e-3)
    assert Pose(adjusted.T_world_newest.R).near(Pose(true.T_world_newest.R), 1, 0.01)
    assert 18 <= len(window.sightings) - len(adjusted.sightings) <= 30


@pytest.mark.parametrize(("twist", "observable"), [(TURNING, True), (STRAIGHT, False)])
def test_a_ring_finds_its_scale_in_a_turn_and_knows_that_it_cannot_on_a_straight(twist, observable):
    window = window_of(RING, twist, count=1000)
    window.T_world_rigs[:, :3, 3] *= 1.5
    window.landmarks["nearness"] /= 1.5
    # A landmark that passes from one camera to the next would show the scale without a turn.
    last_camera = np.zeros(1000, int)
    last_camera[window.sightings["landmark"]] = window.sightings["camera"]
    window = replace(
        window, sightings=window.sightings[last_camera[window.sightings["landmark"]] == window.sightings["camera"]]
    )
    adjusted = adjust(window)
    if observable:
        metres = adjusted.T_world_newest.distance_m / adjusted.mounting.units_per_m
        assert metres == pytest.approx(window.T_world_newest.distance_m / 1.5, rel=0.01)
    assert (adjusted.mounting.scale_sigma < 0.03) == observable


def test_the_window_stays_bounded_and_keeps_what_the_newest_keyframe_sees():
    window = window_of(STEREO, STRAIGHT, count=50)
    for step in range(3 * WINDOW_KEYFRAMES):
        landmarks, sightings = np.concatenate([window.landmarks, window.landmarks[-15:]]), window.sightings[:30].copy()
        sightings["landmark"] = np.arange(len(landmarks) - 30, len(landmarks))
        window, indices = window.with_keyframe(Pose(t=np.full(3, step)), window.delays[0], landmarks, sightings)
        assert (window.landmarks[indices[-30:]] == landmarks[-30:]).all()
    assert len(window.T_world_rigs) == WINDOW_KEYFRAMES and len(window.landmarks) <= 15 * WINDOW_KEYFRAMES + 15
