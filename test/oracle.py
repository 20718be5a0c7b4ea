"""A stand-in for GCT that knows a simulation's exact poses and depths, and tells them in a random frame and unit."""

import numpy as np

from streamrig_ros.geometry.pose import Pose
from streamrig_ros.network.gct.preprocessing import GctView
from streamrig_ros.network.gct.stream import Output


class Oracle:
    """It knows `frames` by their views. `noise` is the relative error of each patch of depth."""

    def __init__(self, simulation, frames, width, noise=0.0):
        self.stored, self.starts, self.most_stored, self.keyframes, self.broken = 0, 0, 0, 0, False
        self._simulation, self._noise, self._rng = simulation, noise, np.random.default_rng(0)
        self._view = view = GctView(lens := simulation.rig.cameras[0].lens, width, exact=False)
        self._indices = {view.render(f.images[0].pixels).tobytes(): i for i, f in enumerate(frames) if f.images[0]}
        self._rays = view.lens.unproject(view.lens.pixel_grid())
        self._u, self._v = np.moveaxis(lens.project(self._rays).round().astype(int), -1, 0)

    def __call__(self, *_):
        return self

    def start(self, images):
        self.stored, self.starts = len(images), self.starts + 1
        first = self._simulation.truth.poses[self._indices[images[0].tobytes()]]
        self._T_own_world = Pose.exp(self._rng.normal(0, 0.3, 6)) @ first.inverse()
        self._units_per_m = np.exp(self._rng.uniform(-3, 0))
        return list(map(self._output, images))

    def step(self, image, *, keyframe):
        self.stored, self.keyframes = self.stored + keyframe, self.keyframes + keyframe
        self.most_stored = max(self.most_stored, self.stored)
        return self._output(image)

    def _output(self, image):
        index, lens = self._indices[image.tobytes()], self._view.lens
        pose = self._T_own_world @ self._simulation.truth.poses[index]
        ranges = self._simulation.depth(index, 0)[self._v, self._u]
        errors = np.exp(self._rng.normal(0, self._noise, np.array(ranges.shape) // 14)).repeat(14, 0).repeat(14, 1)
        fields_of_view = 2 * np.arctan([lens.height / 2 / lens.fy, lens.width / 2 / lens.fx])
        encoding = np.r_[self._units_per_m * pose.t, 3 * pose.quaternion, fields_of_view]
        z = self._units_per_m * ranges * self._rays[..., 2] * errors
        return Output(encoding[None] * (np.nan if self.broken else 1), z, np.where(ranges < 200, 5.0, 1.0))
