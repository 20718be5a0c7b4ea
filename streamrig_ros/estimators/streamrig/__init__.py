"""The StreamRig network as an estimator, under the paper's protocol or the live one."""

from __future__ import annotations

import logging
import time
from dataclasses import replace

import numpy as np
import torch

from streamrig_ros.config import Config
from streamrig_ros.estimators.base import Estimator
from streamrig_ros.estimators.streamrig.live import LiveProtocol
from streamrig_ros.estimators.streamrig.paper import PaperProtocol
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.network.device import choose_device, choose_precision
from streamrig_ros.network.hub import find_backend, find_frontend
from streamrig_ros.network.preprocessing import check_count
from streamrig_ros.network.stream import Stream
from streamrig_ros.network.views import RIGHT_ANGLE_LENS
from streamrig_ros.network.weights import load_backend, load_frontend

_log = logging.getLogger(__name__)


def create_streamrig(config: Config, cameras: int) -> Estimator:
    device = choose_device(config.device)
    dtype = choose_precision(config.precision, device, paper=config.verbatim)
    if config.threads:
        torch.set_num_threads(config.threads)
    path, model = find_backend(config.model)
    model = replace(
        model,
        block_rigs=config.block_rigs or model.block_rigs,
        rig_stride=config.rig_stride or model.rig_stride,
        spacing_s=config.spacing_s or model.spacing_s,
        max_gap_s=max(model.max_gap_s, 1.5 * config.spacing_s),
    )
    backend = load_backend(path, device, dtype)
    if cameras:
        check_count(cameras, backend.cameras, model)
    stream = Stream(
        load_frontend(find_frontend(config.frontend or "facebook/map-anything-v1"), device, dtype),
        backend,
        model.block_rigs,
    )
    # Kernels are chosen and compiled on first use.
    stream.calibrate(model.rig or Rig((Camera("", RIGHT_ANGLE_LENS),) * stream.cameras))
    start_s = time.perf_counter()
    stream.step([np.zeros((RIGHT_ANGLE_LENS.height, RIGHT_ANGLE_LENS.width, 3), np.uint8)] * stream.cameras)
    _log.info(
        "%s on %s in %s: the first rig took %.0f ms", path.name, device, dtype, 1e3 * (time.perf_counter() - start_s)
    )
    return (PaperProtocol if config.verbatim else LiveProtocol)(stream, model)
