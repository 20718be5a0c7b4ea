"""The Geometric Context Transformer as an estimator, under the paper's protocol or the live one."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators.base import Estimator
from streamrig_ros.estimators.gct.live import LiveGct
from streamrig_ros.estimators.gct.memory import open_stream
from streamrig_ros.estimators.gct.paper import PaperGct
from streamrig_ros.network.device import set_up
from streamrig_ros.network.dinov2 import PATCH
from streamrig_ros.network.gct.files import find_gct, load_gct

# As far as the authors' code goes. The paper's protocol stores every frame, so beyond this its cache has to grow.
_PAPER_FRAMES = 1024


def create_gct(config: Config, cameras: int) -> Estimator:
    """It looks through cam0, however many `cameras` there are."""
    if config.gct_width % PATCH:
        near = max(PATCH, PATCH * round(config.gct_width / PATCH))
        raise InputError(f"gct.width cannot be {config.gct_width}. Give a multiple of {PATCH}, such as {near}.")
    device, dtype = set_up(config)
    model, habits = load_gct(find_gct(config.model or "lingbot-map"), device, dtype)
    anchors = config.gct_anchors or habits.anchors
    habits = replace(
        habits,
        image_width=config.gct_width or habits.image_width,
        anchors=anchors,
        window=config.gct_window or habits.window,
        frames=max(habits.frames, 2 * anchors),
    )
    if config.verbatim:
        opener = partial(open_stream, model, replace(habits, frames=max(habits.frames, _PAPER_FRAMES)), False)
        return PaperGct(opener, habits, config.rig_stride or 1)
    return LiveGct(partial(open_stream, model, habits, not config.gct_window), habits)
