"""The StreamRig network as an estimator, under the paper's protocol or the live one."""

from __future__ import annotations

import logging
import time
from dataclasses import replace

import numpy as np

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.streamrig.live import LiveProtocol
from streamrig_ros.estimators.streamrig.paper import PaperProtocol
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.network.device import set_up
from streamrig_ros.network.hub import find_backend
from streamrig_ros.network.loading import backend_of, frontend_of
from streamrig_ros.network.models import Model
from streamrig_ros.network.preprocessing import check_count
from streamrig_ros.network.stream import BATCH_RIGS, Stream
from streamrig_ros.network.views import RIGHT_ANGLE_LENS

_log = logging.getLogger(__name__)


def create_streamrig(config: Config, cameras: int) -> LiveProtocol | PaperProtocol:
    device, dtype = set_up(config)
    path, model = find_backend(config.model)
    if model.doubt and config.estimator == "auto":
        raise InputError(
            f"model {model.name}: training found it unfit, for {model.doubt}. Leave `model` empty to use geometry "
            "alone, or train on more. To try it all the same, set estimator to hybrid or streamrig."
        )
    if model.doubt:
        _log.warning("Training found %s unfit, for %s. Do not rely on its poses.", model.name, model.doubt)
    model = replace(
        model,
        block_rigs=config.block_rigs or model.block_rigs,
        rig_stride=config.rig_stride or model.rig_stride,
        spacing_s=config.spacing_s or model.spacing_s,
        max_gap_s=max(model.max_gap_s, 1.5 * config.spacing_s),
    )
    backend = backend_of(path, model, device, dtype)
    if cameras:
        check_count(cameras, backend.cameras, model)
    stream = Stream(frontend_of(path, model, config.frontend, device, dtype), backend, model.block_rigs)
    stream.calibrate(model.rig or Rig((Camera("", RIGHT_ANGLE_LENS),) * stream.cameras))
    # Kernels are chosen and compiled on first use, so only a later step tells the pace.
    took_s = _timed(stream, model)
    if not config.verbatim and took_s > model.spacing_s:
        took_s = _timed(stream, model)
    _log.info("%s on %s in %s: a rig takes %.0f ms", path.name, device, dtype, 1e3 * took_s)
    if not config.verbatim and took_s > model.spacing_s:
        _log.warning(
            "This computer cannot keep up live: %s takes %.2f s for a rig on %s, and needs one every %g s. A recording "
            "only takes longer. On a robot use a GPU, here or on another computer through gather_node; a model trained "
            "on the dinov2 front-end; or estimator=geometric.",
            *(model.name, took_s, device, model.spacing_s),
        )
    estimator = (PaperProtocol if config.verbatim else LiveProtocol)(stream, model)
    if device.type == "cuda":  # A CPU is no faster with a batch.
        # One batch and the next. The authors' preprocessing is so slow that the next would gain nothing.
        estimator.lookahead = (BATCH_RIGS - 1) * model.rig_stride if config.verbatim else 2 * BATCH_RIGS - 1
    return estimator


def _timed(stream: Stream, model: Model) -> float:
    start_s, side = time.perf_counter(), model.encoding.side
    stream.step([np.zeros((side, side, 3), np.uint8)] * stream.cameras)
    return time.perf_counter() - start_s
