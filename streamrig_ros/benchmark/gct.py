"""Whether GCT's time and memory stay flat over 10,000 frames, on the CPU

The weights are random, and make nearly every frame a keyframe. Times are from the image to its pose and depth.
"""

from __future__ import annotations

import gc
import math
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.estimators.gct.live import LiveGct
from streamrig_ros.estimators.gct.memory import open_stream
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.rig import Camera, Rig, RigFrame, StampedImage
from streamrig_ros.network.device import choose_precision
from streamrig_ros.network.gct.model import Gct, Habits, Sizes
from streamrig_ros.training.gct_init import initialise

SMALL = Sizes(128, 1, 3, 1, (16, 16, 32, 32), 16, 8)
_FRAMES = 10_000


def measure(inputs: Inputs) -> Iterator[Figure]:
    yield from flatness(SMALL, Habits(84, iterations=1), 56, _FRAMES)


def speed(sizes: Sizes, habits: Habits, height: int, device: torch.device) -> Iterator[Figure]:
    """Over two segments, counting only the frames that see a full window, and the joins."""
    name = f"{habits.image_width}x{height}, window {habits.window}"
    if gpu := device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
    steps = np.array(list(_steps(sizes, habits, height, 2 * habits.frames, device, time.perf_counter)))
    seconds = steps[steps[:, 1] >= habits.anchors + habits.window, 0]
    yield Figure(name, "frames a second", 1 / float(seconds.mean()) if len(seconds) else math.nan, least=40)
    yield Figure(name, "longest frame, ms", 1e3 * float(seconds.max(initial=0)))
    if gpu:
        yield Figure(name, "GPU memory, GiB", torch.cuda.max_memory_reserved(device) / 2**30, most=12)


def flatness(sizes: Sizes, habits: Habits, height: int, frames: int) -> Iterator[Figure]:
    """On the CPU. A machine's speed wanders, so the stream's last two segments take turns with a new one's first."""
    stream = partial(_steps, sizes, habits, height, frames, torch.device("cpu"), time.process_time)
    old, last, name = stream(), 2 * (habits.frames - habits.anchors), f"small, {frames} frames"
    steps = np.ones((frames - last, 3))
    for index, step in enumerate(islice(old, len(steps))):
        steps[index] = *step, _resident_bytes() / 2**20
    yield Figure(name, "segments", 3 + int((np.diff(steps[:, 1]) < 0).sum()))
    _, early, *_, late = (float(part.mean()) for part in np.array_split(steps[:, 2], 5))  # The first fills the caches.
    yield Figure(name, "memory, MiB", late, most=1.01, against="earlier", baseline=early)
    pairs = zip(old, islice(stream(), habits.anchors, None), strict=False)
    old_ms, new_ms = 1e3 * np.mean([(a[0], b[0]) for a, b in pairs], axis=0)
    yield Figure(name, "CPU ms a frame", float(old_ms), most=1.1, against="a new stream", baseline=float(new_ms))


def _steps(
    sizes: Sizes, habits: Habits, height: int, frames: int, device: torch.device, clock: Callable[[], float]
) -> Iterator[tuple[float, int]]:
    """Each frame's seconds, and how many frames were stored before it."""
    torch.manual_seed(0)
    initialise(model := Gct(sizes).requires_grad_(False).eval())
    model.camera_head.pose_branch.fc2.weight[3:6] *= 3000  # Wild turns make keyframes.
    model.set_precision(choose_precision("auto", device, paper=False))
    stream = open_stream(model.to(device), habits, False, height, width := habits.image_width)
    estimator, rng = LiveGct(lambda *_: stream, habits), np.random.default_rng(0)
    rig = Rig((Camera("cam0", Lens(width, height, width, width, (width - 1) / 2, (height - 1) / 2)),))
    for stamp_ns in range(0, frames * 10**8, 10**8):
        pixels = rng.integers(0, rng.integers(32, 256, 3), (height, width, 3)).astype(np.uint8)
        frame, stored, start_s = RigFrame(stamp_ns, (StampedImage(stamp_ns, pixels),), rig), stream.stored, clock()
        estimator.step(frame)
        estimator.scene()
        yield clock() - start_s, stored


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
