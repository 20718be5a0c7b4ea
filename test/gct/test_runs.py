"""`streamrig run --estimator gct`, as a user calls it."""

import json
import os
import shutil
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from oracle import Oracle
from support import streamrig
from synthetic_gct import VECTORS, images

from streamrig_ros.estimators import gct
from streamrig_ros.estimators.gct import memory
from streamrig_ros.evaluation.metrics import path_lengths
from streamrig_ros.evaluation.trajectory import read_tum
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.mapping.ply import read_ply
from streamrig_ros.network.gct.model import Gct, Habits, Sizes
from streamrig_ros.network.gct.stream import cache_bytes
from streamrig_ros.recordings.inputs import open_recording
from streamrig_ros.simulation import Simulation

LENS = Lens(224, 168, 140.0, 140.0, 111.5, 83.5)


def folder_of(clip, folder):
    folder.mkdir()
    for index, image in enumerate(clip):
        cv2.imwrite(str(folder / f"frame{index + 5}.png"), image[..., ::-1])
    return folder


def video_of(clip, file, codec="MJPG"):
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*codec), 25, clip.shape[2:0:-1])
    for image in clip:
        writer.write(image)
    writer.release()
    return file


def run(source, model, out, *settings):
    options = [word for setting in ("device=cpu", *settings) for word in ("--set", setting)]
    return streamrig("run", source, "--estimator", "gct", "--model", model, "-o", out, *options)


def metrics(out):
    return json.loads((out / "metrics.json").read_text())


@pytest.mark.parametrize("case", ["small", "full"])
def test_the_papers_protocol_gives_the_originals_poses(case, small_file, tmp_path):
    if case == "full" and "GCT_FULL" not in os.environ:
        pytest.skip("set GCT_FULL to the file that synthetic_gct.py writes")
    model, folder = (
        small_file if case == "small" else os.environ["GCT_FULL"],
        folder_of(images(9, 56, 70), tmp_path / "in"),
    )
    assert run(folder, model, tmp_path, "protocol=paper", "gct.width=70", "gct.anchors=2", "gct.window=3") == 0
    error = np.abs(read_tum(tmp_path / "trajectory.tum").matrices[:, :3] - VECTORS[f"{case}/world_from_camera"]).max()
    print(f"{case}: {error:.1e}")
    assert error < 1e-4 and not metrics(tmp_path)["scaled"] and metrics(tmp_path)["tracked"] == 0
    assert (tmp_path / "trajectory.tum").read_text().startswith("# unscaled")
    assert "is unscaled" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("protocol", ["live", "paper"])
@pytest.mark.parametrize("frames", [1, 2, 25])
def test_every_frame_gets_a_pose_even_if_there_are_fewer_than_anchors(tiny_file, tmp_path, protocol, frames):
    assert run(folder_of(images(frames, 60, 80), tmp_path / "in"), tiny_file, tmp_path, f"protocol={protocol}") == 0
    path = read_tum(tmp_path / "trajectory.tum")
    assert path.stamps_ns == [index * 10**8 for index in range(frames)] and not metrics(tmp_path)["breaks"]
    assert (np.diff(path_lengths(path.matrices)) > 0).all()
    assert len(read_ply(tmp_path / "map.ply")) == metrics(tmp_path)["map_points"]


def test_a_damaged_video_gives_the_frames_that_are_left_at_their_times(tiny_file, tmp_path, caplog):
    video = video_of(images(30, 48, 64), tmp_path / "walk.avi")
    assert run(video, tiny_file, tmp_path) == 0 and "damaged" not in caplog.text
    whole = read_tum(tmp_path / "trajectory.tum")
    assert whole.stamps_ns == [index * 40_000_000 for index in range(30)]
    content = video.read_bytes()
    video.write_bytes(content[: len(content) * 2 // 3])
    assert run(video, tiny_file, tmp_path) == 0 and "walk.avi: damaged or cut off" in caplog.text
    part = read_tum(tmp_path / "trajectory.tum")
    assert 10 < len(part.poses) < 25 and np.array_equal(part.matrices[:10], whole.matrices[:10])

    start = [index for index in range(len(content)) if content.startswith(b"\xff\xd8\xff", index)][12]
    video.write_bytes(content[:start] + bytes(700) + content[start + 700 :])
    assert run(video, tiny_file, tmp_path) == 0
    assert read_tum(tmp_path / "trajectory.tum").stamps_ns == whole.stamps_ns[:12] + whole.stamps_ns[13:]


def test_a_plain_folder_is_read_as_a_viewer_shows_it_and_by_its_stamps(tmp_path):
    image = np.zeros((20, 40, 4), np.uint8)
    image[:, :20, 3] = 255
    cv2.imwrite(str(tmp_path / "1700000000.25.png"), image)
    first = open_recording(tmp_path).first
    assert first.stamp_ns == 1_700_000_000_250_000_000 and first.images[0].pixels[0, [0, -1], 0].tolist() == [0, 255]
    (tmp_path / "1700000000.25.png").unlink()
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    jpeg = cv2.imencode(".jpg", image[..., 3])[1].tobytes()
    (tmp_path / "a.jpg").write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:])
    pixels = open_recording(tmp_path).first.images[0].pixels
    assert pixels.shape == (40, 20, 3) and pixels[0, 0, 0] > 250 > 5 > pixels[-1, 0, 0]


def test_bad_input_gets_one_message_and_code_2(tiny_file, small_file, tmp_path, capsys):
    folder, out = folder_of(images(4, 60, 80), tmp_path / "in"), tmp_path / "out"
    mixed = shutil.copytree(folder, tmp_path / "mixed")
    cv2.imwrite(str(mixed / "frame7.png"), images(1, 30, 40)[0])
    video = video_of(images(9, 48, 64), tmp_path / "cut.mp4", "mp4v")
    video.write_bytes(video.read_bytes()[:3000])
    tensors = torch.load(small_file, mmap=True, weights_only=True)
    torch.save({name: tensors[name] for name in tensors if "scale_token" in name}, tmp_path / "part.pt")
    (tmp_path / "cut.pt").write_bytes(Path(tmp_path / "part.pt").read_bytes()[:500])
    cases = {
        "frame7.png is 40x30, but frame5.png is 80x60": (mixed, tiny_file, out),
        "cut.mp4: no frame can be read": (video, tiny_file, out),
        "part.pt: not a GCT": (folder, tmp_path / "part.pt", out),
        "cut.pt: cut off": (folder, tmp_path / "cut.pt", out),
        "absent.pt: no such file": (folder, "absent.pt", out),
        "multiple of 14, such as 98": (folder, tiny_file, out, "gct.width=100"),
        "has no calibration, and the geometric": (folder, tiny_file, out, "estimator=geometric"),
    }
    for cause, arguments in cases.items():
        assert run(*arguments) == 2 and not (out / "trajectory.tum").exists()
        (message,) = (line for line in capsys.readouterr().err.splitlines() if line.startswith("streamrig: error"))
        assert cause in message


def test_the_window_shrinks_to_the_memory_and_says_so(tiny, monkeypatch, caplog):
    habits = Habits(56, 2, 40)
    room = cache_bytes(tiny, Habits(56, 2, 17), 42, 56) + memory.working_bytes(tiny, habits, 42, 56)
    monkeypatch.setattr(memory, "spare_bytes", lambda model: room)
    assert sum(cache.nbytes for cache in memory.open_stream(tiny, habits, True, 42, 56).caches) < room
    assert "a window of 17 frames" in caplog.text and "The model's window is 40" in caplog.text


def test_the_released_model_is_planned_to_fit_in_12_gib():
    with torch.device("meta"):
        model = Gct(Sizes())
    model.set_precision(torch.bfloat16)
    weights = sum(tensor.numel() * tensor.element_size() for tensor in model.parameters())
    total = weights + cache_bytes(model, Habits(), 378, 518) + memory.working_bytes(model, Habits(), 378, 518)
    print(f"{total / 2**30:.2f} GiB")
    assert total < 12 * 2**30


@pytest.fixture(scope="module")
def stereo(tmp_path_factory):
    rig = Rig((Camera("cam0", LENS), Camera("cam1", LENS, Pose(t=np.array([0.25, 0, 0])))))
    walks = (Simulation(rig, world=2, seconds=12, rate_hz=4, seed=seed) for seed in range(100))
    simulation = next(each for each in walks if path_lengths(each.truth.matrices)[4] > 1)
    simulation.write(folder := tmp_path_factory.mktemp("dense") / "walk", depth=True)
    return simulation, folder


@pytest.mark.parametrize("scale", ["never", "at once", "late", "wheels"])
def test_exact_segments_of_random_scale_fuse_into_the_true_map(stereo, tiny_file, tmp_path, monkeypatch, capsys, scale):
    simulation, folder = stereo[0], shutil.copytree(stereo[1], tmp_path / "walk")
    for file in sorted((folder / "cam1").iterdir())[: {"at once": 0, "late": 20}.get(scale)]:
        cv2.imwrite(str(file), np.zeros((168, 224), np.uint8))
    if scale == "wheels":
        shutil.copy(folder / "groundtruth.tum", folder / "prior.tum")
    monkeypatch.setattr(gct, "open_stream", oracle := Oracle(simulation, open_recording(folder).frames(), 224))
    assert run(folder, tiny_file, tmp_path, "gct.width=224") == 0
    assert oracle.starts > 3 and metrics(tmp_path)["scaled"] == (scale != "never")
    capsys.readouterr()
    assert streamrig("eval", folder, tmp_path, "--json", *["--fit-scale"] * (scale == "never")) == 0
    figures = json.loads(capsys.readouterr().out)
    print({key: round(figures[key], 4) for key in ("path_m", "end_m", "drift_percent", "f1_percent")}, oracle.starts)
    assert figures["poses"] == len(simulation) and figures["end_m"] < 0.01 * figures["path_m"]
    assert figures["f1_percent"] > 95
    assert 'alt="The map"' in (tmp_path / "report.html").read_text()


def test_a_run_without_a_map_leaves_none_from_an_earlier_one(stereo_walk, tiny_file, tmp_path):
    assert run(stereo_walk, tiny_file, tmp_path) == 0 and (tmp_path / "map.ply").exists()
    assert not metrics(tmp_path)["scaled"]  # Random weights' depths fit no stereo pair's.
    assert streamrig("run", stereo_walk, "-o", tmp_path) == 0 and not (tmp_path / "map.ply").exists()
