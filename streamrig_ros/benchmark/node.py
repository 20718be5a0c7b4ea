"""What the node loses, and adds to the tracker's time, on four colour cameras of 640x480 at 30 Hz. Needs ROS."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.simulation import Simulation
from streamrig_ros.simulation.platforms import load_platform

_RATE_HZ, _RENDERED_S = 30, 2.0
_INPUT = "simulated, 4 x 640x480 at 30 Hz"


def measure(inputs: Inputs) -> Iterator[Figure]:
    if not find_spec("rclpy"):
        return
    from streamrig_ros.ros.trial import Trial

    cameras = load_platform("humanoid").rig.cameras
    lens = replace(cameras[0].lens, width=640, height=480, fx=400.0, fy=400.0, cx=319.5, cy=239.5)
    rig, trial = Rig(tuple(replace(camera, lens=lens) for camera in cameras)), Trial()
    with tempfile.TemporaryDirectory() as folder:
        Simulation.moving(rig, seconds=min(_RENDERED_S, inputs.seconds), rate_hz=_RATE_HZ).write(folder)
        recording = Folder(Path(folder))
        trial.run(recording, _to_and_fro(list(recording.frames()), round(inputs.seconds * _RATE_HZ)))

    answered = {ns: trial.statuses[ns] for ns in trial.answered_s if ns in trial.statuses}
    estimator_ms, latency_ms = np.array([(s.estimator_ms, s.latency_ms) for s in answered.values()]).T
    waited_ms = np.array([1e3 * (trial.answered_s[ns] - trial.sent_s[ns]) for ns in answered])
    # A rig that queues behind the last one waits for the estimator, and not for the node.
    unqueued = np.array([True, *(trial.answered_s[a] < trial.sent_s[b] for a, b in itertools.pairwise(answered))])
    inside_ms, whole_ms = (float(np.median((ms - estimator_ms)[unqueued])) for ms in (latency_ms, waited_ms))
    lost = sum(len(trial.sent_s) - camera.received for camera in trial.last.cameras)
    yield Figure(_INPUT, "images lost in transport", lost, most=0)
    yield Figure(_INPUT, "rigs dropped in the node", trial.last.dropped_rigs)
    yield Figure(_INPUT, "share that queued behind the estimator", 1 - float(unqueued.mean()))
    yield Figure(_INPUT, "estimator, median ms", float(np.median(estimator_ms)))
    yield Figure(_INPUT, "added inside the node, median ms", inside_ms, most=5)
    yield Figure(_INPUT, "added with DDS both ways, median ms", whole_ms, most=5)


def _to_and_fro(frames: list[RigFrame], count: int) -> Iterator[RigFrame]:
    """Rendering or decoding would take the processor from the node."""
    for index, frame in zip(range(count), itertools.cycle(frames + frames[-2:0:-1]), strict=False):
        stamp_ns = frames[0].stamp_ns + index * 10**9 // _RATE_HZ
        images = tuple(image and replace(image, stamp_ns=stamp_ns) for image in frame.images)
        yield replace(frame, stamp_ns=stamp_ns, images=images)
