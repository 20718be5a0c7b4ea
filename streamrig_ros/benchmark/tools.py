"""The speed of decoding, simulation and evaluation."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np

from streamrig_ros.benchmark.figures import Figure, latencies
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.evaluation.metrics import evaluate
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.sensors.encodings import decode_message
from streamrig_ros.simulation import Simulation

_WIDTH, _HEIGHT, _CALLS, _POSES = 1280, 720, 50, 10_000


def measure(inputs: Inputs) -> Iterator[Figure]:
    walk = Simulation("ring", world=inputs.first_seed, seed=inputs.first_seed, seconds=min(inputs.seconds, 5))
    first = walk.frame(0)  # which also compiles
    each_ms = [_ms(partial(walk.frame, index)) for index in range(len(walk))]
    yield Figure("simulating ring", "rigs a second", 1e3 / float(np.mean(each_ms)), least=20)
    yield from latencies("simulating ring", each_ms)

    # Tiled, since an enlarged image would be smooth, and quicker to decode than a real one.
    bgr = np.tile(np.hstack([image.pixels for image in first.images if image]), (3, 1, 1))[:_HEIGHT, :_WIDTH]
    messages = {kind: SimpleNamespace(format=kind, data=cv2.imencode(f".{kind}", bgr)[1]) for kind in ("jpeg", "png")}
    for encoding, channels in (("bgr8", 3), ("yuyv", 2), ("bayer_rggb8", 1)):
        shape = {"width": _WIDTH, "height": _HEIGHT, "step": channels * _WIDTH, "is_bigendian": False}
        messages[encoding] = SimpleNamespace(encoding=encoding, data=bgr[..., :channels].tobytes(), **shape)
    for kind, message in messages.items():
        each_ms = [_ms(partial(decode_message, message, kind)) for _ in range(_CALLS)]
        yield from latencies(f"decoding {kind}, {_WIDTH}x{_HEIGHT}", each_ms)

    # The stamps differ, so the truth is interpolated.
    truth, estimate = (_helix(offset_ns) for offset_ns in (0, 3 * 10**7))
    yield Figure(f"evaluating {_POSES} poses", "time, s", _ms(partial(evaluate, truth, estimate)) / 1e3)


def _helix(offset_ns: int) -> Trajectory:
    stamps_ns = [offset_ns + index * 10**8 for index in range(_POSES)]
    return Trajectory(stamps_ns, [Pose.exp(np.array([2, 0, 0.1, 0, 0, 0.02]) * ns / 1e9) for ns in stamps_ns])


def _ms(call: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start_s)
