"""What the network made of one frame."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.network.gct.stream import Output

_SAMPLES_ACROSS = 64
_FIELDS_OF_VIEW = np.radians([5, 170])


class NoPoseError(Exception):
    """The network's output is not finite."""


@dataclass(frozen=True, eq=False)
class Similarity:
    """Scales lengths by `scale`, and then moves them by `T`."""

    scale: float = 1.0
    T: Pose = field(default_factory=Pose)


@dataclass(frozen=True, eq=False)
class Sighting:
    """`image` is the network's view, which `lens` describes. `z` and `trusted` are [H, W]."""

    image: Array
    lens: Lens
    T_world_cam: Pose
    z: Array
    trusted: Array

    @staticmethod
    def of(output: Output, image: Array, lens: Lens, min_confidence: float) -> Sighting:
        """A lens that was only guessed gives way to the network's."""
        encoding, sound = output.encodings[-1].astype(float), np.isfinite(output.depth) & (output.depth > 0)
        if not (np.isfinite(encoding).all() and encoding[3:7].any() and sound.mean() > 0.5):
            raise NoPoseError
        if lens.guessed and (encoding[7:] == encoding[7:].clip(*_FIELDS_OF_VIEW)).all():
            fy, fx = (np.array([lens.height, lens.width]) / 2 / np.tan(encoding[7:] / 2)).tolist()
            lens = replace(lens, fx=fx, fy=fy, cx=lens.width / 2, cy=lens.height / 2)
        pose, z = Pose.from_quaternion(encoding[3:7], encoding[:3]), np.where(sound, output.depth, np.nan)
        return Sighting(image, lens, pose, z, sound & (output.confidence >= min_confidence))

    def moved(self, by: Similarity) -> Sighting:
        pose = by.T @ Pose(self.T_world_cam.R, by.scale * self.T_world_cam.t)
        return replace(self, T_world_cam=pose, z=by.scale * self.z)

    def sampled(self, values: Array) -> Array:
        """A coarse grid of [H, W]."""
        return values[:: self._step, :: self._step]

    @property
    def usual_z(self) -> float:
        return float(np.nanmedian(self.sampled(self.z)))

    def shift_from(self, other: Sighting) -> float:
        """How far this frame's pixels lie from their places in the other, on average, as a share of the width."""
        lens, z = self.lens, self.sampled(self.z)
        plane = (lens.pixel_grid(self._step) - (lens.cx, lens.cy)) / (lens.fx, lens.fy)
        points = (other.T_world_cam.inverse() @ self.T_world_cam).apply(np.dstack([plane * z[..., None], z]))
        shifts = np.linalg.norm(points[..., :2] / np.maximum(points[..., 2:], 1e-12) - plane, axis=-1)
        return float(np.nanmean(np.minimum(1, shifts * lens.fx / lens.width)))

    @property
    def _step(self) -> int:
        return max(1, self.lens.width // _SAMPLES_ACROSS)
