"""`streamrig train`, from recordings to a model that `streamrig run` uses. The front-end's weights are synthetic."""

import json
import logging
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import synthetic
import torch
import yaml
from support import streamrig

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.streamrig import create_streamrig
from streamrig_ros.evaluation.trajectory import read_tum
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.network.hub import find_backend
from streamrig_ros.recordings.inputs import open_recording
from streamrig_ros.training import loop
from streamrig_ros.training.cache import Encoder
from streamrig_ros.training.recipe import Walks
from streamrig_ros.training.sources import RecordedWalk
from streamrig_ros.training.stages import StageTask

STAGE = {"steps": 4, "batch": 2, "warmup_steps": 1, "flow_weight": 1, "validations": 1}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, stereo_walk):
    folder = tmp_path_factory.mktemp("trained")
    recipe = {
        "walks": [str(stereo_walk)],
        "cache": str(folder / "cache"),
        "hold_out": 0.25,
        "encoding": {"kind": "dinov2", "side": 28, "layers": 1},
        "frontend": str(synthetic.write_dinov2(folder / "dinov2")),
        "sizes": {"width": 96, "heads": 2, "latents": 4, "bridge_layers": 2, "recent_rigs": 1, "old_latents": 1},
        "start": "matching",
        "relocalisation": STAGE,
        "odometry": STAGE | {"rigs": [2, 5], "hops": [1, 3]},
        "rig_stride": 2,
        "device": "cpu",
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    assert streamrig("train", folder / "recipe.yaml", "-o", folder) == 0
    return folder


@pytest.fixture
def train(trained, tmp_path):
    def run(*settings, inputs=()):
        return streamrig(
            "train", trained / "recipe.yaml", *inputs, "-o", tmp_path / "out", *(f"--set={s}" for s in settings)
        )

    return run


def weights(out):
    return (out / "model" / "model.safetensors").read_bytes()


def estimator(trained, **settings):
    settings = {"estimator": "streamrig", "frontend": str(trained / "dinov2")} | settings
    return create_streamrig(Config(model=str(trained / "model"), **settings), 2)


def test_a_model_that_has_learnt_nothing_never_runs_by_default_or_unannounced(trained, caplog):
    with pytest.raises(InputError, match=r"unfit, for its steps on held-out data are \d+% off.*set estimator"):
        estimator(trained, estimator="auto")
    estimator(trained, estimator="hybrid")
    assert "Do not rely on its poses" in caplog.text


def test_run_uses_the_model_and_repeats_what_validation_measured(trained, stereo_walk, tmp_path):
    _, model = find_backend(str(trained / "model"))
    card = yaml.safe_load((trained / "model" / "model.yaml").read_text())["training"]["validation_by_block_rigs"]
    assert list(card) == ["2", "3", "4", "5"] and card[str(model.block_rigs)]["step_m"] == min(
        x["step_m"] for x in card.values()
    )
    assert model.spacing_s == 0.1 and model.sizes.recent_rigs == 1 and model.noise.scale_sigma > 0
    recording, paper = open_recording(stereo_walk), estimator(trained, protocol="paper", precision="auto", block_rigs=5)
    motions, truth = [m for frame in list(recording.frames())[-15:] for m in paper.step(frame)][1:], recording.truth()
    errors = [
        (m.T_start_end.inverse() @ truth.at(m.start_ns).inverse() @ truth.at(m.end_ns)).distance_m for m in motions
    ]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(card["5"]["step_m"], abs=2e-4)
    options = "--model", trained / "model", "--frontend", trained / "dinov2", "--estimator", "streamrig"
    assert streamrig("run", stereo_walk, "-o", tmp_path, *options) == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["tracked"] == 1


@pytest.mark.parametrize("protocol", ["live", "paper"])
def test_rigs_that_are_encoded_in_batches_give_the_same_poses(trained, stereo_walk, protocol):
    frames, poses, batches = list(open_recording(stereo_walk).frames())[:25], [], []
    for lookahead in (0, 15):
        ours = estimator(trained, protocol=protocol, precision="float32")
        ours.lookahead, upload = lookahead, ours._stream.upload
        ours._stream.upload = lambda rigs, upload=upload: batches.append(len(rigs)) or upload(rigs)
        motions = []
        for index in range(-lookahead, len(frames)):
            if lookahead and index + lookahead < len(frames):
                ours.expect(frames[index + lookahead])
            motions += ours.step(frames[index]) if index >= 0 else []
        poses.append([motion.T_start_end.matrix for motion in motions])
    np.testing.assert_allclose(*poses, rtol=0, atol=1e-6)
    assert batches == ([8, 8, 8, 1] if protocol == "live" else [8, 5])


def test_a_killed_training_resumes_to_the_same_model_from_its_cache(trained, train, tmp_path, monkeypatch):
    forward, calls = StageTask.forward, iter(range(99))
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(Encoder, "store", None)
    monkeypatch.setattr(StageTask, "forward", lambda *args: sys.exit() if next(calls) in (2, 7) else forward(*args))
    for _ in range(2):
        with pytest.raises(SystemExit):
            train()
    assert train() == 0 and next(calls) == 10 and weights(tmp_path / "out") == weights(trained)


def test_two_processes_share_the_caching_and_write_one_model(trained, tmp_path):
    walks = "walks=[{simulate: ring, seeds: [0, 1], render_px: 32, shake_deg: 1, settings: {seconds: 2}}]"
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"
    command = (
        "-m",
        "streamrig_ros.cli",
        "train",
        trained / "recipe.yaml",
        "-o",
        tmp_path,
        "--set",
        walks,
        "--set=cache=''",
    )
    said = subprocess.check_output([sys.executable, *torchrun, "--local-addr=127.0.0.1", *command], text=True)
    assert said.count("Wrote") == 1 and len(find_backend(str(tmp_path / "model"))[1].rig) == 4
    assert "never seen a real image" in (tmp_path / "model" / "LICENCE.md").read_text()


def test_a_cache_of_other_images_or_another_front_end_is_never_used(train, stereo_walk, tmp_path):
    walk, cache = shutil.copytree(stereo_walk, tmp_path / "walk"), tmp_path / "cache"
    quick = f"cache={cache}", "relocalisation.steps=0", "odometry.steps=1", f"walks=[{walk}]", "rate_hz=10"

    def caches(*settings):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        assert train(*quick, *settings) == 0
        return len(list(cache.glob("*/index.safetensors")))

    assert caches() == caches("seed=1") == 1
    model = find_backend(str(tmp_path / "out" / "model"))[1]
    assert (model.rig_stride, model.spacing_s) == (4, 0.2)  # Two frames of 20 Hz thinned to 10.
    shutil.copy(*sorted((walk / "cam1").iterdir())[:2])
    assert caches() == 2
    assert caches(f"frontend={synthetic.write_dinov2(tmp_path / 'other', 'salt')}") == 3


def test_a_model_folder_starts_another_for_a_different_camera_count(trained, train, stereo_walk, tmp_path):
    walk = shutil.copytree(stereo_walk, tmp_path / "walk")
    inputs = walk, "--cameras", "1", "--calibration", (walk / "camchain.yaml").rename(tmp_path / "elsewhere.yaml")
    assert train(f"start={trained / 'model'}", "relocalisation.steps=0", inputs=inputs) == 0
    assert len(find_backend(str(tmp_path / "out" / "model"))[1].rig) == 1


def test_labels_from_our_own_geometric_run_need_no_truth(stereo_walk, tmp_path):
    label = RecordedWalk(Walks(str(stereo_walk), "geometric"), tmp_path).labels(tmp_path)
    truth = read_tum(stereo_walk / "groundtruth.tum")
    found = [(label(stamp_ns), pose.matrix) for stamp_ns, pose in zip(truth.stamps_ns, truth.poses, strict=True)][5:]
    ours, true = (np.linalg.inv(found[0][side]) @ found[-1][side] for side in (0, 1))
    np.testing.assert_allclose(ours, true, atol=0.05)
    with pytest.raises(InputError, match="never followed it at a known scale"):
        RecordedWalk(Walks(str(stereo_walk), "geometric", cameras=(0,)), tmp_path).labels(tmp_path)


def test_labels_from_any_pose_topic_of_a_bag(stereo_walk, tmp_path):
    assert streamrig("convert", stereo_walk, "-o", tmp_path / "bag") == 0
    truth = read_tum(stereo_walk / "groundtruth.tum")
    label = RecordedWalk(Walks("bag", "/groundtruth"), tmp_path).labels(tmp_path)
    np.testing.assert_allclose(label(truth.stamps_ns[9]), truth.matrices[9], atol=1e-6)


@pytest.mark.parametrize(
    ("edit", "code", "words"),
    [
        (lambda lines: lines[:20] + lines[30:], 0, "10 of 60 rigs have no label"),
        (lambda lines: lines[:4], 2, "too short for a window. It needs 5 labelled rigs in a row"),
        (lambda lines: [line.replace("17", "16", 1) for line in lines], 2, "its labels cover none of its rigs"),
        (lambda lines: [*lines[:9], "1700000009 nan 0 0 0 0 0 1"], 2, "line 10: expected"),
    ],
    ids=["gap", "short", "other clock", "nan"],
)
def test_faulty_labels_get_one_clear_message(train, stereo_walk, tmp_path, capsys, caplog, edit, code, words):
    (tmp_path / "labels.tum").write_text("\n".join(edit((stereo_walk / "groundtruth.tum").read_text().splitlines())))
    assert train("relocalisation.steps=0", inputs=(stereo_walk, "--labels", tmp_path / "labels.tum")) == code
    assert words in capsys.readouterr().err + caplog.text and (tmp_path / "out" / "model").exists() == (code == 0)


def test_a_model_refuses_another_front_end_and_other_weights(trained, tmp_path):
    with pytest.raises(InputError, match="was trained on other weights"):
        estimator(trained, frontend=str(synthetic.write_dinov2(tmp_path, "x")))
    with pytest.raises(InputError, match=r"Did you mean .*model"):
        find_backend(str(trained))
    copy = shutil.copytree(trained / "model", tmp_path / "model")
    (copy / "model.safetensors").write_bytes(weights(trained)[:-1] + b"x")
    with pytest.raises(InputError, match=r"not the file that model\.yaml names"):
        find_backend(str(copy))


def test_a_computer_that_is_too_slow_is_told_so_at_the_start(trained, caplog):
    with caplog.at_level(logging.WARNING):
        estimator(trained, spacing_s=60)
        assert "cannot keep up" not in caplog.text
        estimator(trained, spacing_s=1e-5)
    assert "cannot keep up live" in caplog.text and "estimator=geometric" in caplog.text


def test_an_overflow_of_float16_is_named(trained):
    stream = estimator(trained, precision="float16")._stream
    with pytest.raises(InputError, match=r"overflowed float16.*precision=float32"):
        stream.step_from(torch.full_like(stream._latents, torch.inf))


def test_a_calibration_that_changes_within_a_recording_is_refused(stereo_walk, tmp_path, monkeypatch):
    walk = RecordedWalk(Walks(str(stereo_walk)), tmp_path)
    swapped, read = Rig.of(walk.rig.cameras[::-1]), walk._recording.frame
    monkeypatch.setattr(walk._recording, "frame", lambda instant: replace(read(instant), rig=swapped))
    with pytest.raises(InputError, match="its calibration changes at"):
        next(walk.frames(lambda index: index > 3))
