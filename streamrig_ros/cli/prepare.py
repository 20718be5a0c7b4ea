"""`streamrig prepare`"""

from __future__ import annotations

import argparse
import itertools
import multiprocessing
import os
import signal
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamrig_ros.cli.options import add_network, add_settings, config_from, recording_from
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.estimators import create_estimator, model_rig
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig, RigFrame
from streamrig_ros.odometry import Odometry
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.simulation import Simulation

_RIGS, _LEAST_RIGS, _ENOUGH_S = 60, 3, 10.0
_LENS = Lens(640, 480, 400.0, 400.0, 319.5, 239.5)


@dataclass(frozen=True)
class _Timing:
    start_s: float
    rigs_s: list[float]
    images: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", type=Path, metavar="INPUT", help="a recording (default: a simulated one)")
    parser.add_argument("--estimator", metavar="E", help="geometric, streamrig, hybrid or gct (default: by the model)")
    add_network(parser)
    add_settings(parser)


def main(args: argparse.Namespace) -> None:
    config = config_from(args)
    print(f"Preparing {config.chosen_estimator}; the first time, this takes minutes.", flush=True)
    _in_new_process(args, offline=False)
    timing = _in_new_process(args, offline=True)  # which can only have what the first left on the disk
    first_s, *others_s = timing.rigs_s
    median_s, mean_s = np.median(others_s or first_s), np.mean(others_s or first_s)
    print(f"Offline, it starts in {timing.start_s:.1f} s, and its first rig takes {1e3 * first_s:.0f} ms.")
    print(f"On {timing.images}, a rig takes {1e3 * median_s:.1f} ms at the median, over {len(others_s)} rigs.")
    print(f"This computer keeps up with {1 / mean_s:.3g} rigs a second.")


def _in_new_process(args: argparse.Namespace, *, offline: bool) -> _Timing:
    quiet_ctrl_c = signal.signal, (signal.SIGINT, signal.SIG_DFL)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), *quiet_ctrl_c) as pool:
        try:
            return pool.submit(_timed, args, offline).result()
        except BrokenProcessPool as error:
            raise InputError("the estimator was killed, most likely for want of memory. Free some.") from error


def _timed(args: argparse.Namespace, offline: bool) -> _Timing:
    if offline:
        os.environ["HF_HUB_OFFLINE"] = "1"
    config = config_from(args)
    recording = recording_from(args, config) if args.input else None
    chain = None if recording else read_calibration(config).camchain
    rig = recording.rig if recording else (chain.part(args.cameras) if args.cameras else chain).rig if chain else None
    start_s = time.perf_counter()
    with closing(create_estimator(config, realtime=False, cameras=len(rig or config.image_topics))) as estimator:
        odometry, start_s = Odometry(estimator, config), time.perf_counter() - start_s
        rig, wheels = rig or _usual_rig(config), float(bool(config.prior_topic))
        frames = recording.frames() if recording else Simulation.moving(rig, wheels=wheels).frames()
        sizes = ", ".join(dict.fromkeys(f"{camera.lens.width}x{camera.lens.height}" for camera in rig.cameras))
        images = f"{len(rig)} {'' if recording else 'simulated '}camera{'s' * (len(rig) > 1)} of {sizes}"
        return _Timing(start_s, _track(odometry, frames), images)


def _track(odometry: Odometry, frames: Iterable[RigFrame]) -> list[float]:
    seconds: list[float] = []
    for frame in itertools.islice(frames, _RIGS):
        start_s = time.perf_counter()
        odometry.track(frame)
        seconds.append(time.perf_counter() - start_s)
        if len(seconds) >= _LEAST_RIGS and sum(seconds[1:]) > _ENOUGH_S:
            break
    return seconds


def _usual_rig(config: Config) -> Rig:
    """The model's own, or else cameras side by side."""
    if rig := model_rig(config):
        return rig
    if config.chosen_estimator in ("streamrig", "hybrid"):
        raise InputError(f"{config.model} does not say which rig it is for. Give a recording, or --calibration.")
    count = len(config.image_topics) or (1 if config.chosen_estimator == "gct" else 2)
    return Rig(tuple(Camera(f"cam{i}", _LENS, Pose(t=np.array([0.1 * i / count, 0, 0]))) for i in range(count)))
