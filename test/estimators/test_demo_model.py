"""The shipped model, on the real DINOv2-small, through the live protocol on a simulated walk that it never saw."""

import numpy as np
import pytest

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.streamrig import create_streamrig
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.network.hub import find_backend, find_dinov2
from streamrig_ros.simulation import Simulation


def test_it_is_small_and_labelled_as_simulated():
    path, model = find_backend("demo")
    assert sum(file.stat().st_size for file in path.parent.iterdir()) < 10e6 and model.encoding.side <= 140
    assert "simulated walks only" in path.with_name("LICENCE.md").read_text()


def test_it_follows_an_unseen_walk_within_its_stated_noise():
    try:
        find_dinov2("")
    except InputError:
        pytest.skip("needs facebook/dinov2-small from Hugging Face")
    walk, estimator = (
        Simulation("ring", world=100, seed=1000, seconds=15, rate_hz=5),
        create_streamrig(Config(model="demo"), 4),
    )
    pose, travelled_m, squares = Pose(), 0.0, []
    for motion in (motion for frame in walk.frames() for motion in estimator.step(frame)):
        true = walk.T_world_cam(motion.start_ns).inverse() @ walk.T_world_cam(motion.end_ns)
        error = ((step := motion.correction @ motion.T_start_end).inverse() @ true).log()
        squares.append(error**2 / np.diag(motion.whole_covariance))
        pose, travelled_m = pose @ step, travelled_m + true.distance_m
    assert len(squares) == len(walk) and travelled_m > 8 and 0.1 < np.mean(squares) < 3
    assert pose.near(walk.truth.poses[0].inverse() @ walk.truth.poses[-1], 0.1 * travelled_m, 8)
