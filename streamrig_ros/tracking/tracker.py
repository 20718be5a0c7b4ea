"""One unbroken run of tracking: a map, the tracks that tie the latest rig to it, and when to extend it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.cameras import Cameras, Pictures
from streamrig_ros.tracking.keyframes import match_partners, replenish
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.mounting import EXTRINSIC_SIGMA_RAD, UNKNOWN_SCALE_SIGMA, Mounting
from streamrig_ros.tracking.rig_pose import Fix, locate
from streamrig_ros.tracking.tracks import TRACK, Views, follow, renew, sightings_of
from streamrig_ros.tracking.views import View

# A first guess of the scene's range, 5 m. Without a stereo pair it sets the map's unit.
_FIRST_NEARNESS = 0.2
_COARSE_LEVELS = 4
_SAMPLES = 60
# A keyframe is due when this share of the last one's tracks is left, or the rig's path spans this parallax.
_KEYFRAME_SURVIVAL, _KEYFRAME_PARALLAX_RAD = 0.7, 0.06
_MIN_STEREO_MATCHES = 20


@dataclass(frozen=True, eq=False)
class Sweep:
    """Tracks found in a rig, and the pose that they give."""

    tracks: Array
    fix: Fix


class Tracker:
    """Poses and the twist are the rig's, in the map's units."""

    def __init__(self, cameras: Cameras, stamp_ns: int, pictures: Pictures) -> None:
        self.cameras, self.stamp_ns = cameras, stamp_ns
        self.T_world_rig, self.twist = Pose(), np.zeros(6)
        self.window = LocalMap.empty(Mounting.calibrated(cameras.T_rig_cams, UNKNOWN_SCALE_SIGMA), _FIRST_NEARNESS)
        self.tracks = np.empty(0, TRACK)
        self._pictures = pictures
        self._sources: Views = {}  # where each camera's tracks were last seen
        self.add_keyframe()
        self._measure_first_scale()

    def search(self, stamp_ns: int, pictures: Pictures) -> Array:
        """The tracks that are found where the last twist would put them."""
        return self._follow(self.tracks, pictures, self._predicted(stamp_ns), _COARSE_LEVELS)

    def advance(self, stamp_ns: int, pictures: Pictures, found: Array) -> Fix | None:
        """Move to this rig, given what `search` found. If its pose cannot be told, nothing changes."""
        sweep = self._sweep(pictures, found, self._predicted(stamp_ns))
        if sweep is None:
            return None
        seconds = (stamp_ns - self.stamp_ns) / 1e9
        self.twist = (self.T_world_rig.inverse() @ sweep.fix.T_world_rig).log() / seconds
        self.stamp_ns, self.T_world_rig, self._pictures = stamp_ns, sweep.fix.T_world_rig, pictures
        # The tracks of a camera that missed this rig wait for its next image.
        waiting = ~np.isin(self.tracks["camera"], list(pictures))
        waiting &= ~np.isin(self.tracks["landmark"], sweep.tracks["landmark"])
        self.tracks = np.concatenate([sweep.tracks, self.tracks.compress(waiting)])
        views = self._views(pictures, self.T_world_rig)
        renew(self.tracks[: len(sweep.tracks)], views)
        self._sources |= views
        return sweep.fix

    def needs_keyframe(self) -> bool:
        moved = np.linalg.norm(self.T_world_rig.t - self.window.T_world_newest.t) * self.window.nearness
        return bool(len(self.tracks) < _KEYFRAME_SURVIVAL * self._keyframe_tracks or moved > _KEYFRAME_PARALLAX_RAD)

    def add_keyframe(self) -> None:
        """Make the latest rig a keyframe."""
        self._sources = views = self._views(self._pictures, self.T_world_rig)
        tracks = self.tracks.compress(np.isin(self.tracks["camera"], list(views)))
        tracks, landmarks = replenish(self.cameras, views, tracks, self.window)
        matches = match_partners(self.cameras, views, tracks, landmarks, self.window)
        sightings = np.concatenate([sightings_of(tracks, views), matches])
        delays = self._delays(self._pictures)
        self.window, indices = self.window.with_keyframe(self.T_world_rig, delays, landmarks, sightings)
        tracks["landmark"] = indices[tracks["landmark"]]
        self.tracks, self._keyframe_tracks = tracks, len(tracks)

    def adopt(self, adjusted: LocalMap) -> None:
        """Take over the adjusted window. The latest rig moves with the newest keyframe."""
        shift = adjusted.T_world_newest @ self.window.T_world_newest.inverse()
        self.T_world_rig, self.window = shift @ self.T_world_rig, adjusted
        self._sources |= self._views(self._pictures, self.T_world_rig)

    def _sweep(self, pictures: Pictures, found: Array, guess: Pose) -> Sweep | None:
        """Solve for the pose, look again for the missing tracks where it puts them, and solve with those too."""
        if (first := self._solve(pictures, found, guess)) is None:
            return None
        missing = self.tracks.compress(~np.isin(self.tracks["landmark"], first.tracks["landmark"]))
        late = self._follow(missing, pictures, first.fix.T_world_rig, 1)
        return self._solve(pictures, np.concatenate([first.tracks, late]), first.fix.T_world_rig)

    def _solve(self, pictures: Pictures, tracks: Array, guess: Pose) -> Sweep | None:
        sightings = sightings_of(tracks, self._views(pictures, guess))
        fix = locate(self.window.landmarks, sightings, self._T_rig_cams(pictures), guess, _SAMPLES)
        return Sweep(tracks.compress(fix.inliers), fix) if fix else None

    def _follow(self, tracks: Array, pictures: Pictures, T_world_rig: Pose, levels: int) -> Array:
        views = self._views(pictures, T_world_rig)
        targets = {camera: views[camera] for camera in self.cameras.leaders(list(views))}
        return follow(tracks, self.window.landmarks, self._sources, targets, levels)

    def _predicted(self, stamp_ns: int) -> Pose:
        return self.T_world_rig @ Pose.exp(self.twist * (stamp_ns - self.stamp_ns) / 1e9)

    def _delays(self, pictures: Pictures) -> Array:
        """How the rig moves between its stamp and each camera's, [C, 4, 4]."""
        delays = np.tile(np.eye(4), (len(self.cameras.optics), 1, 1))
        for camera, picture in pictures.items():
            if picture.delay_s:
                delays[camera] = Pose.exp(self.twist * picture.delay_s).matrix
        return delays

    def _T_rig_cams(self, pictures: Pictures) -> Array:
        return self._delays(pictures) @ self.window.mounting.placed()

    def _views(self, pictures: Pictures, T_world_rig: Pose) -> Views:
        T = T_world_rig.matrix @ self._T_rig_cams(pictures)
        return {i: View(picture, Pose(T[i, :3, :3], T[i, :3, 3])) for i, picture in pictures.items()}

    def _measure_first_scale(self) -> None:
        """If partners matched, the map is in metres, as nearly as an error in their alignment allows."""
        sightings, landmarks = self.window.sightings, self.window.landmarks
        matches = sightings[len(self.tracks) :]
        if len(matches) >= _MIN_STEREO_MATCHES:
            seen = landmarks[matches["landmark"]]
            baselines_m = np.linalg.norm(self.cameras.T_rig_cams[matches["camera"], :3, 3] - seen["origin"], axis=1)
            parallax_rad = baselines_m * seen["nearness"]
            # The nearest landmarks say the most about translation, so the parallax is weighed by itself.
            sigma = EXTRINSIC_SIGMA_RAD * np.abs(parallax_rad).sum() / max(np.sum(parallax_rad**2), 1e-12)
            mounting = Mounting.calibrated(self.cameras.T_rig_cams, float(np.clip(sigma, 1e-3, UNKNOWN_SCALE_SIGMA)))
            self.window = replace(self.window, mounting=mounting, prior=mounting)
