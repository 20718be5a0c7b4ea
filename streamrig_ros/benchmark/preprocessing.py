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

_UNDISTORTED = Lens(1616, 1232, 409.7, 409.7, 813.9, 624.2)
_RAW = replace(_UNDISTORTED, fx=480, fy=480, model="equidistant", parameters=(0.02, 0.0, 0.0, 0.0))


def measure(inputs: Inputs) -> Iterator[Figure]:
    walk = Simulation(Rig((Camera("cam0", _RAW),)), seed=inputs.first_seed, seconds=5, rate_hz=1)
    raw = [frame.images[0].pixels for frame in walk.frames() if frame.images[0]]
    table = _RAW.project(_UNDISTORTED.unproject(_UNDISTORTED.pixel_grid())).astype(np.float32)

    def undistort(image: Array) -> Array:
        return cv2.remap(image, table, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]

    authors, ours = (ladybug_view(_UNDISTORTED, exact=exact) for exact in (True, False))
    assert authors and ours
    yield from _compared("undistorted", list(map(undistort, raw)), ours.render, authors.render, inputs.repeats)
    composed = reprojected_view(_RAW, authors.lens, authors.T_cam_view, antialias=True)
    yield from _compared("raw", raw, composed.render, lambda image: authors.render(undistort(image)), inputs.repeats)


def _compared(
    name: str, images: list[Array], ours: Callable[[Array], Array], authors: Callable[[Array], Array], repeats: int
) -> Iterator[Figure]:
    def median_ms(render: Callable[[Array], Array]) -> float:
        return 1e3 * float(np.median(timeit.repeat(lambda: list(map(render, images)), number=1, repeat=5 * repeats)))

    yield Figure(name, "ms a rig", median_ms(ours), most=0.2, against="the authors'", baseline=median_ms(authors))
    levels = np.mean([cv2.absdiff(ours(image), authors(image)) for image in images])
    yield Figure(name, "mean difference, grey levels", float(levels), most=2)
