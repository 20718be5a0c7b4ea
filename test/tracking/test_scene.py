"""What the estimator shows of its tracks and its map."""

from dataclasses import replace

import numpy as np
import pytest

from streamrig_ros.simulation import Simulation


@pytest.mark.parametrize("zoom", [1, 3], ids=["as given", "shrunk for tracking"])
def test_tracks_lie_on_the_pixels_of_the_images_as_given(stereo, estimator, zoom):
    clip = stereo.picked(range(8)).resized(448 * zoom, 288 * zoom)
    for frame in clip.frames:
        estimator.step(frame)
    scene, lens = estimator.scene(), frame.rig.cameras[0].lens
    distances_px = np.linalg.norm(scene.tracks[0][:, None] - lens.project(scene.landmarks), axis=2)
    assert len(scene.tracks[0]) > 100 and lens.contains(scene.tracks[0]).all()
    assert np.count_nonzero(np.nanmin(distances_px, axis=1) < 0.25) > 50


def test_landmarks_lie_on_the_true_surfaces(walk, estimator):
    for frame in walk("humanoid", 5).frames[:30]:
        estimator.step(frame)
    scene, lens = estimator.scene(), frame.rig.cameras[0].lens
    points = scene.landmarks[lens.contains(lens.project(scene.landmarks))]
    columns, rows = np.rint(lens.project(points)).astype(int).T
    true_m = Simulation("humanoid", world=200, seed=2, seconds=5).depth(29, 0)[rows, columns]
    errors = np.abs(np.linalg.norm(points, axis=1) / true_m - 1)
    assert scene.metres_per_unit == pytest.approx(1, abs=0.02) and set(scene.tracks) == {0, 1, 2, 3}
    assert len(points) > 100 and np.median(errors) < 0.01 and np.mean(errors < 0.05) > 0.75


def test_one_camera_shows_its_map_in_an_unknown_unit_and_nothing_while_lost(stereo, estimator):
    assert not estimator.scene().tracks
    *frames, last = stereo.with_cameras([0]).frames[:30]
    for frame in frames:
        estimator.step(frame)
    assert len(estimator.scene().landmarks) > 100 and estimator.scene().metres_per_unit is None
    estimator.step(replace(last, images=(None,)))
    assert not estimator.scene().tracks and not len(estimator.scene().landmarks)
