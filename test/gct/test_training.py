import json
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import poses, streamrig

from streamrig_ros.benchmark import gct as benchmark
from streamrig_ros.errors import InputError
from streamrig_ros.files import read_yaml
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.network.gct.files import load_gct
from streamrig_ros.network.gct.model import Habits
from streamrig_ros.network.structured import assigned, structured
from streamrig_ros.simulation import Simulation
from streamrig_ros.training.gct import train
from streamrig_ros.training.gct_clips import clip
from streamrig_ros.training.gct_footage import read_footage
from streamrig_ros.training.gct_loss import absolute_loss, depth_loss, relative_errors, relative_loss
from streamrig_ros.training.gct_settings import GctTraining, Source

CONFIGS = Path(__file__).parents[2] / "config"
SMALL = CONFIGS / "train_gct_small.yaml"
QUICK = [
    *("training=[{worlds: [0], seconds: 10}]", "validation=[{worlds: [0], seeds: [1, 1], seconds: 10}]"),
    *("image=[42, 28]", "batch_frames=10", "validation_clips=8", "masked.frames=[3, 5]", "device=cpu"),
    *("sizes.depth=1", "full.schedule={steps: 3, validations: 0}", "precision=float32"),
    "masked.schedule={steps: 60, rate: 0.01, muon_rate: 0.01, warmup_steps: 2, validations: 0}",
]


def settings_of(file, *assignments):
    return assigned({key: value for key, value in read_yaml(file).items() if key != "network"}, assignments)


def encoded(*path):
    return torch.tensor(np.array([[np.r_[pose.t, -2 * pose.quaternion, 1, 1] for pose in path]]))


@given(poses, poses, poses, poses)
def test_relative_errors_are_those_of_the_poses_in_any_world(a, b, true_a, true_b):
    offsets, angles = relative_errors(encoded(a, b), encoded(true_a, true_b), torch.tensor([0]), torch.tensor([1]))
    ours, true = a.inverse() @ b, true_a.inverse() @ true_b
    np.testing.assert_allclose(offsets[0, 0], ours.t - true.t, atol=1e-9)
    assert np.degrees(angles.item()) == pytest.approx((true.inverse() @ ours).angle_deg, abs=1e-6)


def test_the_relative_loss_sees_only_the_window_and_the_absolute_one_everything():
    truth, drifting = encoded(*[Pose()] * 5), encoded(*(Pose(t=np.array([x, 0, 0])) for x in np.arange(5.0)))
    assert [relative_loss(drifting, truth, window).item() for window in (2, 5)] == pytest.approx([1, 2])
    assert absolute_loss(drifting[:, :, None], truth).item() == pytest.approx(2, abs=0.01)
    relative_loss(exact := truth.clone().requires_grad_(), truth, 5).backward()
    assert exact.grad.isfinite().all()


@given(st.floats(0.01, 0.15))
def test_confidence_settles_where_it_tells_the_error_and_unknown_depth_counts_for_nothing(error):
    truth = torch.ones(4, 4, dtype=torch.float64)
    truth[0] = torch.nan
    predicted = torch.tensor([1 + error, 0.2 / error], dtype=torch.float64)[:, None, None].repeat(1, 4, 4)
    depth_loss(predicted.requires_grad_(), truth).backward()
    assert predicted.grad[1].abs().max() < 1e-9 and not predicted.grad[0, 0].any() and (predicted.grad[0, 1:] > 0).all()


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_clips_depths_poses_and_fields_of_view_describe_one_scene(tmp_path, mirrored):
    lens = Lens(160, 120, 80.0, 80.0, 81.0, 58.0, "equidistant", (0.0,) * 4)
    Simulation(Rig((Camera("cam0", lens),)), seconds=8, rate_hz=1, seed=1).write(tmp_path / "walk", depth=True)
    (walk,) = read_footage([Source("walk")], 140, 0, tmp_path)
    _, z, encodings = clip(walk, np.array([5, 6]), 1, mirrored=mirrored)
    fy, fx = np.array(z.shape[1:]) / 2 / np.tan(encodings[0, 7:] / 2)
    view = replace(walk.lens, fx=fx, fy=fy)
    rays = view.unproject(view.pixel_grid())
    assert np.mean(z[0] / rays[..., 2]) == pytest.approx(1, abs=0.03) and np.abs(encodings[1, :3]).max() > 0.03
    points = Pose.from_quaternion(encodings[1, 3:7], encodings[1, :3]).apply(rays * (z[1] / rays[..., 2])[..., None])
    points = points[view.contains(view.project(points), 0.5)]
    u, v = view.project(points).round().astype(int).T
    assert np.median(np.abs(z[0, v, u] / points[:, 2] - 1)) < 0.02


def test_training_learns_resumes_and_gives_a_model_that_runs_and_can_be_tuned(stereo_walk, tmp_path):
    file = train(settings_of(SMALL, *QUICK), SMALL, tmp_path / "model")
    assert json.loads((tmp_path / "model/validation.json").read_text())["sources"][0]["depth_share"] < 0.9
    habits = load_gct(file, torch.device("cpu"), torch.float32)[1]
    assert astuple(habits)[:5] == (42, 2, 5, 5, 1) and habits.step_sigma_deg > Habits.step_sigma_deg
    content = file.read_bytes()
    options = [word for assignment in QUICK for word in ("--set", assignment)]
    assert streamrig("train", SMALL, "-o", file.parent, *options) == 0 and file.read_bytes() == content
    assert streamrig("run", stereo_walk, "--estimator", "gct", "--model", file.parent, "-o", tmp_path / "out") == 0

    further = *QUICK, f"start={file}", "masked.schedule.steps=1"
    tuned = [train(settings_of(SMALL, *further, f"recompute={on}"), SMALL, tmp_path / str(on)) for on in (True, False)]
    assert tuned[0].read_bytes() == tuned[1].read_bytes() != content


def test_recordings_on_the_command_line_are_learnt_from_and_the_last_is_held_out(tmp_path):
    walks = [tmp_path / name for name in ("first", "last")]
    for seed, (walk, height) in enumerate(zip(walks, (40, 60), strict=True)):
        rig = Rig((Camera("cam0", Lens(60, height, 40.0, 40.0, 29.5, height / 2 - 0.5)),))
        Simulation(rig, seconds=3, rate_hz=2, seed=seed).write(walk, depth=True)
    options = [f"--set={assignment}" for assignment in (*QUICK, "masked.schedule.steps=1", "precision=auto")]
    assert streamrig("train", SMALL, walks[0], "-o", tmp_path / "out", *options) == 2
    assert streamrig("train", SMALL, *walks, "-o", tmp_path / "out", *options) == 0


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("image=[80, 56]", "multiple of 14"),
        ("masked.window=null", "masked needs a window"),
        ("masked.frames=[4, 99]", "clips grow to 99 frames"),
        ("training=[absent]", "absent: no such folder"),
        ("training=[{worlds: [0], seeds: [0, 999999]}]", "GiB of memory"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, assignment, cause):
    with pytest.raises(InputError, match=cause):
        train(settings_of(SMALL, *QUICK, assignment), SMALL, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_shipped_settings_are_valid():
    assert structured(GctTraining, settings_of(SMALL), SMALL).sizes == benchmark.SMALL
    assert structured(GctTraining, settings_of(CONFIGS / "train_gct.yaml"), "").masked.frames == (24, 320)


def test_the_benchmark_fills_the_window_and_crosses_segments():
    habits = Habits(42, 2, 3, 10, 1)
    assert all(figure.value > 0 for figure in benchmark.speed(benchmark.SMALL, habits, 28, torch.device("cpu")))
    segments, memory, time = benchmark.flatness(benchmark.SMALL, habits, 28, 48)
    assert segments.value >= 5 and memory.ratio > 0 and time.ratio > 0
