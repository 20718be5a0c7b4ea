"""Both full-size networks on a GPU: StreamRig with five cameras, beside its eager baseline, and GCT"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from streamrig_ros.benchmark import gct
from streamrig_ros.benchmark.eager import Eager
from streamrig_ros.benchmark.figures import Figure, latencies
from streamrig_ros.benchmark.full_size import (
    BLOCK_RIGS,
    NCLT_RIG,
    VIEWS,
    Networks,
    admit,
    each_ms,
    randomised,
    step,
    tuned,
)
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.network.device import choose_device, choose_precision
from streamrig_ros.network.gct.model import Habits, Sizes
from streamrig_ros.network.stream import BATCH_RIGS, Stream

_RIGS = 500


def measure(inputs: Inputs) -> Iterator[Figure]:
    if (device := choose_device("auto")).type == "cuda":
        yield from on_gpu(randomised(), device, _RIGS)
        yield from gct.speed(Sizes(), Habits(), 378, device)
    else:
        yield Figure("GPU", "time, rate and memory: unmeasured, for want of a GPU", math.nan)


def on_gpu(networks: Networks, device: torch.device, rigs: int) -> Iterator[Figure]:
    """From RGB in memory to the pose. The tuned path runs first, so that the peak of memory is its own."""
    gpu = device.type == "cuda"
    name, dtype = torch.cuda.get_device_name(device) if gpu else "CPU", choose_precision("auto", device, paper=False)
    stream = tuned(networks, device, dtype)
    ours_ms = each_ms(lambda: step(stream), rigs)
    if gpu:
        yield Figure(name, "most memory reserved, GiB", torch.cuda.max_memory_reserved(device) / 2**30, most=1.5)
        yield Figure(name, "memory reserved after start-up, GiB", torch.cuda.memory_reserved(device) / 2**30)
    batch_ms = each_ms(_batches(stream).__next__, max(1, rigs // BATCH_RIGS))
    yield Figure(name, "offline and batched, rigs a second", 1e3 * BATCH_RIGS / float(np.mean(batch_ms)), least=300)
    frontend, backend = copy.deepcopy(networks)
    eager = Eager(frontend.to(device), backend.to(device), NCLT_RIG, BLOCK_RIGS, dtype)
    median, tail = latencies(name, ours_ms, "the baseline", each_ms(lambda: eager.step(VIEWS), max(1, rigs // 5)))
    yield from (Figure(name, median.quantity, median.value, most=5), Figure(name, tail.quantity, tail.value, most=7))
    yield replace(median, most=0.25)


def _batches(stream: Stream) -> Iterator[None]:
    """As a run does it: the next batch is uploaded while this one is encoded."""
    uploaded = stream.upload([VIEWS] * BATCH_RIGS)
    while True:
        encoded, uploaded = stream.encode(uploaded), stream.upload([VIEWS] * BATCH_RIGS)
        for latents in encoded:
            stream.step_from(latents)
            admit(stream)
        yield
