"""The latest keyframes, and the landmarks that they saw."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.mounting import Mounting
from streamrig_ros.tracking.sightings import LANDMARK, SIGHTING

WINDOW_KEYFRAMES = 12
# Whatever its sigma, no range is trusted to better than one part in this many.
_MAX_RANGE_PRECISION = 30
_FIRST_NOISE_PX = 0.3


@dataclass(frozen=True, eq=False)
class LocalMap:
    """Never changed in place, so that the adjustment's thread can read it. Lengths are in the map's own unit.

    `T_world_rigs` [K, 4, 4] are the keyframes, oldest first. `delays` [K, C, 4, 4] is how the rig moved between each
    keyframe's stamp and each camera's. `mounting` is the best estimate, and `prior` what the keyframes that have left
    the window said about it. `nearness` is that of a typical landmark.
    """

    mounting: Mounting
    prior: Mounting
    nearness: float
    T_world_rigs: Array
    delays: Array
    noise_px: Array
    landmarks: Array = field(default_factory=lambda: np.empty(0, LANDMARK))
    sightings: Array = field(default_factory=lambda: np.empty(0, SIGHTING))

    @staticmethod
    def empty(mounting: Mounting, nearness: float) -> LocalMap:
        cameras = len(mounting.T_rig_cams)
        noise_px = np.full(cameras, _FIRST_NOISE_PX)
        return LocalMap(mounting, mounting, nearness, np.empty((0, 4, 4)), np.empty((0, cameras, 4, 4)), noise_px)

    @property
    def T_world_newest(self) -> Pose:
        return Pose(self.T_world_rigs[-1, :3, :3], self.T_world_rigs[-1, :3, 3])

    @property
    def full(self) -> bool:
        return len(self.T_world_rigs) == WINDOW_KEYFRAMES

    @property
    def to_rad(self) -> Array:
        """[6]: takes a small motion to the angles by which it moves a typical landmark, whatever the map's unit."""
        return np.array([self.nearness] * 3 + [1.0] * 3)

    def with_keyframe(
        self, T_world_rig: Pose, delays: Array, landmarks: Array, sightings: Array
    ) -> tuple[LocalMap, Array]:
        """With one more keyframe, less what leaves the window; and the new index of each of `landmarks`."""
        dropped = int(self.full)
        current = np.zeros(len(landmarks), bool)
        current[sightings["landmark"]] = True
        # Only the landmarks that carry over hand on the map's unit, each as well as its range is known.
        carried = self.landmarks.compress(current[: len(self.landmarks)])
        firmness = np.sum(np.minimum(np.abs(carried["nearness"]) / carried["sigma"], _MAX_RANGE_PRECISION) ** 2)
        sightings["keyframe"] = len(self.T_world_rigs)
        sightings = np.concatenate([self.sightings.compress(self.sightings["keyframe"] >= dropped), sightings])
        sightings["keyframe"] -= dropped
        kept = current | (np.bincount(sightings["landmark"], minlength=len(landmarks)) > 1)
        indices = np.cumsum(kept) - 1
        sightings = sightings.compress(kept[sightings["landmark"]])
        sightings["landmark"] = indices[sightings["landmark"]]
        return replace(
            self,
            prior=self.prior.loosened(1 / np.sqrt(1 + firmness)),
            T_world_rigs=np.concatenate([self.T_world_rigs[dropped:], [T_world_rig.matrix]]),
            delays=np.concatenate([self.delays[dropped:], [delays]]),
            landmarks=landmarks.compress(kept),
            sightings=sightings,
        ), indices
