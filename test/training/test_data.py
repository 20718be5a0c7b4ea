"""Sampling, starting weights and measured noise, without a front-end."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from streamrig_ros.errors import InputError
from streamrig_ros.files import read_yaml
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.sizes import Sizes
from streamrig_ros.network.structured import assigned, structured
from streamrig_ros.network.weights import BACKEND_NAMES, renamed
from streamrig_ros.simulation.platforms import load_platform
from streamrig_ros.training.cache import noisy
from streamrig_ros.training.dataset import Run, check_motion, held_out
from streamrig_ros.training.initialisation import initialise, warm_start
from streamrig_ros.training.recipe import Odometry, Recipe, Relocalisation, Walks
from streamrig_ros.training.sampling import Overlap, Pairs, Windows
from streamrig_ros.training.validation import Track, doubt, measured_noise

RING = load_platform("ring").rig
CONFIG = Path(__file__).parents[2] / "config"


def straight(rigs, place="", aside_m=0.0):
    poses = [Pose(t=np.array([aside_m, 0, 0.3 * index])).matrix for index in range(rigs)]
    return Run(None, np.arange(rigs), np.array(poses), place)


def test_windows_follow_the_papers_sampler():
    runs, rng = [straight(300), straight(100), straight(6)], np.random.default_rng(0)
    batches = [Windows(runs, Odometry(rigs=(2, 6), hops=(1, 4))).draw(rng, 0) for _ in range(1000)]
    assert all(len({len(window) for window in batch}) == 1 for batch in batches)
    lengths = Counter(len(batch[0]) for batch in batches)
    assert [lengths[rigs] / 1000 for rigs in range(2, 7)] == pytest.approx(np.arange(2, 7) / 20, abs=0.04)
    windows = [window for batch in batches for window in batch]
    assert np.mean([len(window[0][0]) == 300 for window in windows]) == pytest.approx(300 / 406, abs=0.03)
    hops = [np.diff([index for _, index in window]) for window in windows]
    assert set(np.concatenate(hops)) == {1, 2, 3, 4} and np.mean([len(set(each)) > 1 for each in hops]) > 0.7
    assert all(0 <= index < len(run) for window in windows for run, index in window)


def test_overlap_falls_with_turning_and_with_distance():
    overlap = Overlap(RING, depth_m=4)
    turned = overlap(np.array([Pose.from_rpy(np.radians([0, deg, 0])).matrix for deg in (0, 20, 45, 100)]))
    moved = overlap(np.array([Pose(t=np.array([0, 0, metres])).matrix for metres in (0.3, 1, 3, 30)]))
    assert turned == pytest.approx([1, 0.7, 0.45, 0], abs=0.05)
    assert (np.diff(moved) < 0).all() and moved[0] > 0.9


def test_pairs_grow_harder_and_cross_walks_only_within_a_place():
    runs = [straight(60, "hall"), straight(60, "hall", 0.4), straight(60, "yard"), straight(60), straight(60)]
    pairs = Pairs(runs, Relocalisation(batch=300, overlap=(0.8, 0.4)), RING, 4)
    early, late = (pairs.draw(np.random.default_rng(0), progress) for progress in (0, 1))
    for drawn, least in ((early, 0.8), (late, 0.4)):
        motions = np.array([np.linalg.inv(a.poses[i]) @ b.poses[j] for (a, i), (b, j) in drawn])
        assert least <= Overlap(RING, 4)(motions).min() < least + 0.1
        assert {(a.place, b.place) for (a, _), (b, _) in drawn if a is not b} == {("hall", "hall")}


def test_noisy_extrinsics_have_the_papers_spread_and_spare_the_first_camera():
    rng = np.random.default_rng(0)
    rigs = [noisy(RING, 1.5, 0.1, rng) for _ in range(400)]
    errors = [RING.cameras[2].T_cam0_cam.inverse() @ rig.cameras[2].T_cam0_cam for rig in rigs]
    assert np.std([error.t for error in errors]) == pytest.approx(0.1, rel=0.1)
    assert np.mean([error.angle_deg**2 for error in errors]) == pytest.approx(1.5**2, rel=0.2)
    assert all(rig.cameras[0] is RING.cameras[0] for rig in rigs)


def test_what_is_held_out_is_never_trained_on():
    recipe = Recipe((Walks("a"),), odometry=Odometry(rigs=(2, 8)))
    training, validation = held_out([straight(185), straight(15)], recipe)
    assert [run.rows[[0, -1]].tolist() for run in training + validation] == [[0, 179], [180, 184], [0, 14]]
    with pytest.raises(InputError, match="too few to hold some out"):
        held_out([straight(12)], recipe)


def test_errors_are_never_measured_at_rest_alone():
    parked = replace(straight(100), poses=np.tile(np.eye(4), (100, 1, 1)))
    training, validation = held_out([straight(200), parked], Recipe((Walks("a"),), odometry=Odometry(rigs=(2, 8))))
    assert [len(run) for run in validation] == [9, 100]
    check_motion(training, validation)
    with pytest.raises(InputError, match="hardly move"):
        check_motion(training, [parked])


@pytest.mark.parametrize("cameras", [5, 3])
@torch.no_grad()
def test_a_g2g_file_starts_a_deeper_model_that_at_first_computes_the_same(tmp_path, cameras):
    torch.manual_seed(0)
    initialise(g2g := Backend(5, Sizes(16, 2, latents=8, bridge_layers=2)))
    torch.save({renamed(name, BACKEND_NAMES): x for name, x in g2g.state_dict().items()}, tmp_path / "g2g.pth")
    initialise(ours := Backend(cameras, Sizes(16, 2, latents=4, bridge_layers=4)))
    warm_start(ours, tmp_path / "g2g.pth")
    assert torch.equal(ours.bridge.frame_embed, g2g.bridge.frame_embed[:cameras]) == (cameras == 5)
    g2g.resampler.latents.data = g2g.resampler.latents[:4]
    g2g.bridge.frame_embed, g2g.pose_head.frame_identity_embed = (
        ours.bridge.frame_embed,
        ours.pose_head.frame_identity_embed,
    )
    features = torch.randn(2, 2, cameras, 9, 16)
    torch.testing.assert_close(ours(features), g2g(features))
    with pytest.raises(InputError, match="no bridge layer fits"):
        warm_start(Backend(5, Sizes(32, 2)), tmp_path / "g2g.pth")


def test_measured_noise_tells_the_scales_bias_from_the_white_error():
    rng, tracks = np.random.default_rng(0), []
    for scale in (0.96, 1.04) * 3:
        truth, estimate = [Pose()], [Pose()]
        for hop_m in rng.uniform(0, 1, 300):
            error = rng.standard_normal(6) * [0.002, 0.002, np.hypot(0.005, 0.03 * hop_m), 0.001, 0.004, 0.001]
            truth.append(truth[-1] @ Pose.exp([0, 0, hop_m, 0, 0, 0]))
            estimate.append(estimate[-1] @ Pose.exp([0, 0, scale * hop_m, 0, 0, 0]) @ Pose.exp(error))
        tracks.append(Track(*(np.array([p.matrix for p in poses]) for poses in (truth, estimate)), np.full(301, 30)))
    noise = measured_noise(tracks)
    assert noise.scale_sigma == pytest.approx(0.04, rel=0.1)
    sigmas = np.sqrt(noise.variances(Pose.exp([0, 0, 0.8, 0, 0.004, 0]), 30))
    assert sigmas[[0, 2, 3]] == pytest.approx([0.002, 0.0245, 0.001], rel=0.2)


@pytest.mark.parametrize(
    ("rigs", "scale", "words"), [(101, 0.8, ""), (101, 0.7, "30% off"), (101, np.nan, "off"), (9, 1, "only 8 held-out")]
)
def test_a_model_is_doubted_if_its_steps_are_far_off_or_too_few_to_tell(rigs, scale, words):
    estimate = (truth := straight(rigs).poses).copy()
    estimate[:, :3, 3] *= scale
    found = doubt([Track(truth, estimate, np.full(rigs, 30))])
    assert words in found and bool(found) == bool(words)


def test_the_shipped_recipes_are_valid_and_the_demo_keeps_off_the_test_walks():
    recipes = {path.stem: {"walks": ["input"]} | read_yaml(path) for path in CONFIG.glob("train_*.yaml")}
    recipes = {name: structured(Recipe, values, name) for name, values in recipes.items() if "network" not in values}
    assert recipes["train_nclt"].odometry == Odometry()
    assert recipes["train_kitti360"].odometry == replace(Odometry(), steps=30_000, rigs=(3, 12), hops=(1, 3))
    demo = recipes["train_demo"]
    assert all(walks.worlds[1] < 100 and walks.seeds[1] < 1000 for walks in demo.walks + demo.validation)


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("odometry.step=3", "unknown setting 'odometry.step'. Did you mean 'steps'"),
        ("odometry.rigs=[9, 3]", "in odometry, rigs must be"),
        ("odometry.rate=fast", "odometry.rate cannot be 'fast'. Give a number"),
        ("odometry.rate=.nan", "odometry.rate cannot be nan"),
        ("sizes.heads=7", "multiple of heads"),
        ("walks=[]", "walks is empty"),
        ("seed", "has no value"),
    ],
)
def test_a_wrong_setting_is_named(assignment, words):
    with pytest.raises(InputError, match=words):
        structured(Recipe, assigned({"walks": ["a"]}, [assignment]), "recipe.yaml")
