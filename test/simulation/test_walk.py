import numpy as np
import pytest

from streamrig_ros.simulation import Simulation
from streamrig_ros.simulation.simulation import START_NS


def motion(simulation):
    """Positions, and the velocities and turn rates between them."""
    T = simulation.truth.matrices
    turns = np.einsum("nij,nij->n", T[:-1, :3, :3], T[1:, :3, :3])
    rates = np.arccos(np.clip((turns - 1) / 2, -1, 1)) * simulation.rate_hz
    return T[:, :3, 3], np.diff(T[:, :3, 3], axis=0) * simulation.rate_hz, rates


@pytest.mark.parametrize(
    ("rig", "world", "fastest_mps", "hardest_mps2"),
    [("ring", 0, 1.5, 2), ("ladybug", 1, 1.5, 2), ("humanoid", 0, 1.5, 6), ("car", 0, 15, 6)],
)
def test_walks_are_plausible_and_have_turns_stops_and_slopes(rig, world, fastest_mps, hardest_mps2):
    simulation = Simulation(rig, world=world, seconds=300, rate_hz=10)
    positions, velocities, rates = motion(simulation)
    speeds = np.linalg.norm(velocities, axis=1)
    assert 0.8 * fastest_mps < speeds.max() < 1.15 * fastest_mps
    assert np.linalg.norm(np.diff(velocities, axis=0), axis=1).max() * 10 < hardest_mps2
    assert 0.4 < rates.max() < 1.3
    assert 0.005 < np.mean(speeds < 1e-6) < 0.2
    assert np.ptp(positions[:, 2]) > 0.4
    assert simulation.truth.matrices[:, 2, 1].max() < -0.9  # The image's y axis points down, and the world's z up.


def test_some_walks_start_at_rest_and_some_in_motion():
    starts = [np.linalg.norm(motion(Simulation(seed=seed, seconds=0.2))[1]) for seed in range(10)]
    assert min(starts) < 1e-6 and max(starts) > 0.5


def test_a_longer_walk_continues_a_shorter_one():
    short, long = (Simulation("humanoid", seed=3, seconds=seconds).truth.matrices for seconds in (5, 20))
    np.testing.assert_allclose(short, long[: len(short)], atol=1e-9)


def clearance_m(scene, point, time_s):
    """The distance from a point to the nearest face."""
    local = point - scene.sways[:, :3] * np.sin(scene.sways[:, 3:4] * time_s + scene.sways[:, 4:])
    near = np.linalg.norm(local - scene.spheres[:, :3], axis=1) < scene.spheres[:, 3] + 2
    offsets, normals = local[near, None] - scene.corners[near], scene.normals[near, None]
    edges = np.roll(scene.corners[near], -1, axis=1) - scene.corners[near]
    along = np.clip(np.sum(offsets * edges, axis=-1) / (np.sum(edges**2, axis=-1) + 1e-12), 0, 1)
    to_edges = np.linalg.norm(offsets - along[..., None] * edges, axis=-1).min(axis=1)
    above = (np.sum(np.cross(edges, offsets) * normals, axis=-1) >= 0).all(axis=1)
    return np.where(above, np.abs(np.sum(offsets * normals, axis=-1)[:, 0]), to_edges).min()


@pytest.mark.parametrize(
    ("rig", "world", "seconds", "step_s"), [("ring", 0, 1100, 0.3), ("ring", 1, 1100, 0.5), ("car", 0, 200, 0.1)]
)
def test_a_walk_of_a_kilometre_touches_nothing(rig, world, seconds, step_s):
    simulation = Simulation(rig, world=world, seconds=seconds)
    times_s = np.arange(0, seconds, step_s)
    points = np.array([simulation.T_world_cam(START_NS + round(time_s * 1e9)).t for time_s in times_s])
    steps_m = np.linalg.norm(np.diff(points, axis=0), axis=1)
    assert steps_m.sum() > 1000
    # With more room than half a step at every point, nothing can lie between two of them.
    nearest_m = min(clearance_m(simulation._scene, *sample) for sample in zip(points, times_s, strict=True))
    assert nearest_m > steps_m.max() / 2 + 0.2
