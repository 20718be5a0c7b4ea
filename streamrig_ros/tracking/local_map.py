"""The latest keyframes, and the landmarks that they saw."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.mounting import Mounting
from streamrig_ros.tracking.sightings import LANDMARK, SIGHTING

WINDOW_KEYFRAMES = 12
# Whatever its sigma, no range is trusted to better than one part in this many.
_MAX_RANGE_PRECISION = 30
_FIRST_NOISE_PX = 0.3
MIN_RANGED = 24
# Keyframes that differ by less, in parallax and in turn, are of one place.
_SAME_PLACE_RAD = 0.01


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

    @cached_property
    def newest_sightings(self) -> Array:
        return self.sightings.compress(self.sightings["keyframe"] == len(self.T_world_rigs) - 1)

    @cached_property
    def unranged(self) -> bool:
        """Whether the newest keyframe has too few landmarks with a range, or with two cameras, to fix a translation."""
        seen = self.newest_sightings["landmark"]
        twice = len(seen) - len(np.unique(seen))
        return max(twice, int(np.sum(self.ranged(self.landmarks.take(seen))))) < MIN_RANGED

    @property
    def full(self) -> bool:
        return len(self.T_world_rigs) == WINDOW_KEYFRAMES

    @property
    def leaving(self) -> int | None:
        """The keyframe that gives way to the next. At a stop it is the newest, for the older ones hold the ranges."""
        if len(self.T_world_rigs) > 1 and self.at_newest(self.T_world_rigs[-2]):
            return len(self.T_world_rigs) - 1
        return 0 if self.full else None

    def at_newest(self, T_world_rig: Array) -> bool:
        """Whether a pose [4, 4] is of the same place as the newest keyframe."""
        change = self.T_world_rigs[-1, :3] - T_world_rig[:3]
        return bool(np.linalg.norm(change * [1, 1, 1, self.nearness]) < _SAME_PLACE_RAD)

    @property
    def to_rad(self) -> Array:
        """[6]: takes a small motion to the angles by which it moves a typical landmark, whatever the map's unit."""
        return np.array([self.nearness] * 3 + [1.0] * 3)

    def ranged(self, landmarks: Array) -> Array:
        """[N]: whether each one's nearness has been measured, and is not just the typical one, as a guess."""
        return landmarks["sigma"] < np.maximum(landmarks["nearness"], self.nearness) / 2

    def points(self, T_world_rig: Pose) -> Array:
        """[N, 3]: the landmarks whose range is known to a fifth, in cam0."""
        known = self.landmarks.compress(self.landmarks["nearness"] > 5 * self.landmarks["sigma"])
        points = known["origin"] + known["direction"] / known["nearness"][:, None]
        return (points - T_world_rig.t) @ T_world_rig.R - self.mounting.placed[0, :3, 3]

    def with_keyframe(
        self, T_world_rig: Pose, delays: Array, landmarks: Array, sightings: Array
    ) -> tuple[LocalMap, Array]:
        """With one more keyframe, less what leaves the window; and each of `landmarks`' new index, or -1."""
        staying = np.arange(len(self.T_world_rigs)) != self.leaving
        current = np.zeros(len(landmarks), bool)
        current[sightings["landmark"]] = True
        # Only the landmarks that carry over hand on the map's unit, each as well as its range is known.
        carried = self.landmarks.compress(current[: len(self.landmarks)])
        if self.unranged:  # A turn on the spot would fill the window with keyframes that are fixed, and hold no unit.
            shared = np.bincount(self.sightings["keyframe"], current[self.sightings["landmark"]], len(staying))
            staying &= shared >= len(carried) / 2
        firmness = np.sum(np.minimum(np.abs(carried["nearness"]) / carried["sigma"], _MAX_RANGE_PRECISION) ** 2)
        earlier = self.sightings.compress(staying[self.sightings["keyframe"]])
        earlier["keyframe"], sightings["keyframe"] = (np.cumsum(staying) - 1)[earlier["keyframe"]], staying.sum()
        sightings = np.concatenate([earlier, sightings])
        kept = current | (np.bincount(sightings["landmark"], minlength=len(landmarks)) > 1)
        indices = np.where(kept, np.cumsum(kept) - 1, -1)
        sightings = sightings.compress(kept[sightings["landmark"]])
        sightings["landmark"] = indices[sightings["landmark"]]
        return replace(
            self,
            prior=self.prior.loosened(1 / np.sqrt(1 + firmness)),
            T_world_rigs=np.concatenate([self.T_world_rigs[staying], [T_world_rig.matrix]]),
            delays=np.concatenate([self.delays[staying], [delays]]),
            landmarks=landmarks.compress(kept),
            sightings=sightings,
        ), indices

    def rescaled(self, factor: float, centre: Array) -> LocalMap:
        """The same map in another unit: all lengths are multiplied by `factor`, and `centre` [3] stays in place."""
        landmarks, T_world_rigs, delays = self.landmarks.copy(), self.T_world_rigs.copy(), self.delays.copy()
        for places in (landmarks["origin"], T_world_rigs[:, :3, 3]):
            places[:] = centre + factor * (places - centre)
        delays[..., :3, 3] *= factor
        landmarks["nearness"] /= factor
        landmarks["sigma"] /= factor
        mounting, prior = self.mounting.rescaled(factor), self.prior.rescaled(factor)
        return LocalMap(
            mounting, prior, self.nearness / factor, T_world_rigs, delays, self.noise_px, landmarks, self.sightings
        )
