"""Five simulated NCLT-sized images to the network's input, beside the authors' chain"""

from __future__ import annotations

import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.benchmark.figures import Figure
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.network.views import ladybug_view, reprojected_view
from streamrig_ros.simulation import Simulation

_Render = Callable[[Array], Array]

_UNDISTORTED = Lens(1616, 1232, 409.7, 409.7, 813.9, 624.2)
_RAW = replace(_UNDISTORTED, fx=480, fy=480, model="equidistant", parameters=(0.02, 0.0, 0.0, 0.0))


def measure(inputs: Inputs) -> Iterator[Figure]:
    walk = Simulation(Rig((Camera("cam0", _RAW),)), seed=inputs.first_seed, seconds=5, rate_hz=1)
    raw = [frame.images[0].pixels for frame in walk.frames() if frame.images[0]]
    table = _RAW.project(_UNDISTORTED.unproject(_UNDISTORTED.pixel_grid())).astype(np.float32)

    def undistort(image: Array) -> Array:
        return cv2.remap(image, table, None, cv2.INTER_LINEAR)

    def timed(name: str, images: list[Array], ours: _Render, chain: _Render) -> Figure:
        ours_ms, chain_ms = (_median_ms(render, images, 5 * inputs.repeats) for render in (ours, chain))
        return Figure(name, "ms a rig", ours_ms, most=0.2, against="the authors'", baseline=chain_ms)

    authors, live = (ladybug_view(_UNDISTORTED, exact=exact) for exact in (True, False))
    assert authors and live
    undistorted = list(map(undistort, raw))
    yield timed("undistorted", undistorted, live.render, authors.render)
    levels = np.mean([cv2.absdiff(live.render(image), authors.render(image)) for image in undistorted])
    yield Figure("undistorted", "mean difference, grey levels", float(levels), most=2)
    # This view is centred where the network is told, and theirs up to a pixel from there, so only the times compare.
    composed = reprojected_view(_RAW, authors.lens, authors.T_cam_view, antialias=True)
    yield timed("raw", raw, composed.render, lambda image: authors.render(undistort(image)))


def _median_ms(render: _Render, images: list[Array], repeats: int) -> float:
    return 1e3 * float(np.median(timeit.repeat(lambda: list(map(render, images)), number=1, repeat=repeats)))
