"""The network against the original's outputs, and its stream against its masked pass."""

import os
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import synthetic_gct
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_gct import VECTORS, images

from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.network.gct import context
from streamrig_ros.network.gct.files import load_gct
from streamrig_ros.network.gct.model import Habits
from streamrig_ros.network.gct.preprocessing import GctView
from streamrig_ros.network.gct.stream import GctStream, cache_bytes

CPU = torch.device("cpu")


def streamed(model, clip, habits, interval=1, stream=None):
    stream, n = stream or GctStream(model, habits, *clip.shape[1:3]), habits.anchors
    return stream.start(clip[:n]) + [stream.step(image, keyframe=i % interval == 0) for i, image in enumerate(clip[n:])]


def check_case(case, file, device=CPU):
    frames, height, width, anchors, window, interval, g = VECTORS[f"{case}/config"].tolist()
    clip = images(frames, height, width)
    assert zlib.crc32(clip.tobytes()) == VECTORS[f"{case}/images_crc32"]
    model, habits = load_gct(file, device, torch.float32)
    seen, z, tokens = {}, 32 if case == "full" else 8, 6 + height // 14 * (width // 14)
    stages = {
        "encoder": (model.aggregator.patch_embed, lambda x: x[..., ::z]),
        "frame0": (model.aggregator.frame_blocks[0], lambda x: x[..., ::z]),
        "gca0": (model.aggregator.global_blocks[0], lambda x: x[0, :, ::z].unflatten(0, (-1, tokens))),
        "taps": (model.aggregator, lambda taps: torch.stack(taps, 2)[0, ..., :: 2 * z]),
        "fused": (model.depth_head.output_conv1, lambda x: x[:, ::16, ::4, ::4]),
    }
    for name, (module, cut) in stages.items():
        if f"{case}/{name}" in VECTORS and device == CPU:  # A replayed graph calls no hooks.
            module.register_forward_hook(lambda m, i, x, n=name, cut=cut: seen.setdefault(n, []).append(cut(x)))
    outputs = streamed(model, clip, replace(habits, anchors=anchors, window=window), interval)
    ours = {name: torch.cat(parts).numpy() for name, parts in seen.items()}
    ours["pose_iters"] = np.array([output.encodings for output in outputs])
    ours["pose"] = ours["pose_iters"][:, -1]
    ours["world_from_camera"] = np.array([Pose.from_quaternion(e[3:7], e[:3]).matrix[:3] for e in ours["pose"]])
    ours["depth"] = np.array([output.depth[::g, ::g] for output in outputs])
    ours["conf"] = np.array([output.confidence[::g, ::g] for output in outputs])
    for name, values in ours.items():
        expected = VECTORS[f"{case}/{name}"]
        assert values.shape == expected.shape
        error = np.abs(values - expected).max() / np.abs(expected).max()
        print(f"{case}/{name}: {error:.1e}")
        assert error <= 1e-4, name


@pytest.mark.parametrize("case", ["small", "small_keyframes", "small_defaults", "small_518"])
def test_the_small_model_gives_the_originals_outputs(case, small_file):
    check_case(case, small_file)


def test_every_epsilon_is_the_originals(tmp_path):
    check_case("small_quiet", synthetic_gct.write(tmp_path / "quiet.pt", "small", quiet=True))
    (tmp_path / "quiet.pt").unlink()


@pytest.mark.skipif("GCT_FULL" not in os.environ, reason="set GCT_FULL to the file that synthetic_gct.py writes")
def test_the_released_size_gives_the_originals_outputs():
    check_case("full", Path(os.environ["GCT_FULL"]))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_gives_the_originals_outputs(small_file, caplog):
    torch.compiler.reset()  # torch compiles a function for at most eight shapes.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        check_case("small_keyframes", small_file, torch.device("cuda:0"))
    assert not [record for record in caplog.records if record.name.startswith("streamrig_ros")]


@settings(max_examples=12)
@given(st.integers(1, 12), st.integers(1, 4), st.integers(1, 5), st.sampled_from([30, 2048]), st.integers(4, 12))
def test_streaming_equals_the_masked_pass(tiny, frames, anchors, window, queries_at_once, room):
    clip, habits = images(frames, 28, 42), Habits(42, anchors, window, room, iterations=2)
    stream = GctStream(tiny, habits, 28, 42)
    streamed(tiny, images(6, 28, 42, "earlier"), habits, stream=stream)
    outputs = streamed(tiny, clip, habits, stream=stream)
    with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(context, "_QUERIES_AT_ONCE", queries_at_once)
        encodings, depths = tiny(torch.from_numpy(clip)[None], anchors, window, 2)
    np.testing.assert_allclose([output.encodings for output in outputs], encodings[0], atol=1e-4)
    np.testing.assert_allclose([(output.depth, output.confidence) for output in outputs], depths[0], rtol=1e-4)


def test_the_cache_is_allocated_once_and_as_foretold(tiny):
    habits = Habits(42, 2, 3, 12, iterations=2)
    stream = GctStream(tiny, habits, 28, 42)
    places = [layer.data_ptr() for cache in stream.caches for layer in cache._layers]
    streamed(tiny, images(22, 28, 42), habits, 2, stream)
    assert stream.stored == habits.frames
    assert places == [layer.data_ptr() for cache in stream.caches for layer in cache._layers]
    assert sum(cache.nbytes for cache in stream.caches) == cache_bytes(tiny, habits, 28, 42)


def test_bfloat16_stays_near_float32(small_file):
    model, _ = load_gct(small_file, CPU, torch.bfloat16)
    outputs = streamed(model, images(9, 56, 70), Habits(anchors=2, window=3))
    error = np.abs([output.encodings[-1] for output in outputs] - VECTORS["small/pose"]).max()
    assert 0 < error < 0.03 * np.abs(VECTORS["small/pose"]).max()


@pytest.mark.parametrize(("width", "height"), [(640, 480), (300, 500)])
@pytest.mark.parametrize("exact", [True, False])
def test_images_are_resized_as_pillow_does(width, height, exact):
    view = GctView(Lens(width, height, 400, 400, width / 2, height / 2), 518, exact=exact)
    ours = view.render(images(1, height, width)[0])[::7, ::7].astype(int)
    assert np.abs(ours - VECTORS[f"preprocess/{width}x{height}"]).max() <= (0 if exact else 1)


@pytest.mark.parametrize(
    "lens",
    [
        Lens(400, 300, 150, 150, 205, 148, "equidistant", (0.01, 0, 0, 0)),
        Lens(400, 300, 300, 300, 199, 151, distortion=(-0.25, 0.05)),
        Lens(400, 200, 300, 300, 190, 130),
        Lens(200, 400, 300, 300, 99.5, 199.5),
    ],
)
def test_a_view_is_a_centred_pinhole_that_shows_what_its_lens_says(lens):
    view, ray = GctView(lens, 140, exact=False), np.array([0.15, -0.1, 1.0])
    spot = np.exp(-np.sum((lens.pixel_grid() - lens.project(ray)) ** 2, axis=-1) / 50)
    weights = view.render((255 * spot).astype(np.uint8))[..., :1].astype(float)
    found = (weights * view.lens.pixel_grid()).sum(axis=(0, 1)) / weights.sum()
    np.testing.assert_allclose(found, view.lens.project(ray), atol=0.1)
    np.testing.assert_allclose((view.lens.cx, view.lens.cy), (69.5, (view.lens.height - 1) / 2))
    assert view.lens.undistorted and view.lens.height % 14 == 0
