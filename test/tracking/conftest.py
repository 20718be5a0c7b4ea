from contextlib import closing
from functools import cache

import pytest

from streamrig_ros.benchmark.trial import Clip
from streamrig_ros.estimators.geometric import GeometricEstimator
from streamrig_ros.simulation import Simulation


@pytest.fixture(scope="session")
def walk():
    """Simulated clips, each rendered once."""

    @cache
    def rendered(rig, seconds, world=200, seed=2, **settings):
        simulation = Simulation(rig, world=world, seed=seed, seconds=seconds, **settings)
        return Clip(list(simulation.frames()), simulation.truth.matrices)

    return rendered


@pytest.fixture
def estimator():
    with closing(GeometricEstimator(realtime=False)) as estimator:
        yield estimator


@pytest.fixture(scope="session")
def stereo(walk):
    """Two and a half seconds of the humanoid's stereo pair, at 20 Hz."""
    return walk("humanoid", 5).picked(range(50)).with_cameras([0, 1])
