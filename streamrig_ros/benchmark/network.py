"""The full-size network on the CPU, with five cameras, beside its eager baseline; and loading it"""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from streamrig_ros.benchmark.eager import Eager
from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.full_size import (
    BLOCK_RIGS,
    NCLT_RIG,
    VIEWS,
    Networks,
    each_ms,
    randomised,
    step,
    tuned,
)
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.benchmark.processes import run_python
from streamrig_ros.network.bridge import BridgeStream
from streamrig_ros.network.device import choose_precision
from streamrig_ros.network.weights import BACKEND_NAMES, FRONTEND_NAMES, renamed

_IMPORT = """
import sys, torch
from pathlib import Path
from streamrig_ros.network.hub import find_backend
from streamrig_ros.network.weights import load_backend, load_frontend
"""
_LOAD = """
where = torch.device("cpu"), torch.bfloat16
networks = load_backend(find_backend(sys.argv[2])[0], *where), load_frontend(Path(sys.argv[1]), *where)
"""


def measure(inputs: Inputs) -> Iterator[Figure]:
    networks = randomised()
    yield from whole_on_cpu(networks, inputs.repeats)
    yield from backend_on_cpu(networks)
    yield from _loading(networks, inputs.repeats)


def whole_on_cpu(networks: Networks, rigs: int) -> Iterator[Figure]:
    cpu = torch.device("cpu")
    dtype = choose_precision("auto", cpu, paper=False)
    stream, name = tuned(networks, cpu, dtype), f"CPU, {str(dtype).removeprefix('torch.')}"
    ours_ms = _median_ms(lambda: step(stream), rigs)
    products_ms = float(np.median([_products_ms(lambda: step(stream)) for _ in range(rigs)]))
    yield Figure(name, "ms a rig", ours_ms, most=1 / 0.8, against="its products alone", baseline=products_ms)
    for baseline, against in {dtype: "the baseline", torch.float32: "plain float32"}.items():
        eager, most = Eager(*networks, NCLT_RIG, BLOCK_RIGS, baseline), 0.5 if baseline != dtype else None
        eager_ms = _median_ms(partial(eager.step, VIEWS), rigs)
        yield Figure(name, "ms a rig", ours_ms, most=most, against=against, baseline=eager_ms)


@torch.no_grad()
def backend_on_cpu(networks: Networks) -> Iterator[Figure]:
    """The mean over a block, since the baseline's cache grows."""
    frontend, backend = networks
    features = torch.randn(backend.cameras, frontend.encoder.grid**2, backend.bridge.sizes.width)
    bridge, eager = BridgeStream(backend.bridge, BLOCK_RIGS), Eager(*networks, NCLT_RIG, BLOCK_RIGS, torch.float32)
    ours_ms, eager_ms = (
        float(np.mean(each_ms(call, BLOCK_RIGS - 1)))
        for call in (
            lambda: backend.pose_head(bridge.step(backend.resampler(features)), slice(backend.cameras)),
            lambda: eager.read(features),
        )
    )
    name = "CPU, float32: resampler, bridge and head"
    yield Figure(name, "ms a rig", ours_ms, most=1 / 1.25, against="the baseline", baseline=eager_ms)


def _loading(networks: Networks, repeats: int) -> Iterator[Figure]:
    """Into bfloat16, from files that the system has cached, by a new process."""
    frontend, backend = (
        {renamed(name, names): tensor for name, tensor in network.state_dict().items()}
        for network, names in zip(networks, (FRONTEND_NAMES, BACKEND_NAMES), strict=True)
    )
    with tempfile.TemporaryDirectory() as folder:
        save_file(frontend, frontend_path := Path(folder, "model.safetensors"))
        torch.save(backend, backend_path := Path(folder, "backend.pth"))
        bare = run_python(_IMPORT)
        runs = [run_python(_IMPORT + _LOAD, frontend_path, backend_path) for _ in range(repeats)]
    for network in networks:
        network.set_precision(torch.bfloat16)
    held_mib = sum(weight.nbytes for network in networks for weight in network.parameters()) / 2**20
    yield Figure("loading", "s, with the imports", float(np.median([run.wall_s for run in runs])), most=5)
    yield Figure("loading", "s, the slowest", max(run.wall_s for run in runs))
    yield Figure(
        "loading", "MiB more", runs[-1].peak_mib - bare.peak_mib, most=1.5, against="the weights", baseline=held_mib
    )


def _median_ms(call: Callable[[], object], count: int) -> float:
    return float(np.median(each_ms(call, count)))


def _products_ms(call: Callable[[], object]) -> float:
    """The time in the matrix products of a call. A fused attention counts as its two."""
    spent_s = []

    class Stopwatch(TorchDispatchMode):
        def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            name, start_s = function.overloadpacket.__name__, time.perf_counter()
            if "attention" in name:
                q, k, v = args[:3]
                (q @ k.mT) @ v
                spent_s.append(time.perf_counter() - start_s)
            result: Tensor = function(*args, **(kwargs or {}))
            if name in ("mm", "addmm", "bmm", "_linear_pointwise"):
                spent_s.append(time.perf_counter() - start_s)
            return result

    with Stopwatch():
        call()
    return 1e3 * sum(spent_s)
