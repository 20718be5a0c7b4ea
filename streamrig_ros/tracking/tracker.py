"""One unbroken run of tracking: a map, the tracks that tie the latest rig to it, and when to extend it."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.body import pinned, without_suspects
from streamrig_ros.tracking.cameras import Cameras
from streamrig_ros.tracking.keyframes import first_scale_sigma, match_partners, new_corners, plant
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.mounting import UNKNOWN_SCALE_SIGMA
from streamrig_ros.tracking.recovery import borrow_ranges, guess_pose, match_descriptors
from streamrig_ros.tracking.rig_pose import Fix, locate
from streamrig_ros.tracking.stop import STOPPED_PX, Stop
from streamrig_ros.tracking.sweep import MIN_TRACKS, Sweep
from streamrig_ros.tracking.tracks import TRACK, follow, in_cameras, renew, renumbered, sighted, sightings_of, without
from streamrig_ros.tracking.unranged import locate_unranged, step_variances
from streamrig_ros.tracking.views import Pictures, Shot, Views, unwarped

# A first guess of the scene's range, 5 m. Without a stereo pair it sets the map's unit.
_FIRST_NEARNESS = 0.2
# Coarse levels in a search from a predicted pose, a matched one and a solved one. Each doubles the reach, from 6 px.
_PREDICTED_LEVELS, _MATCHED_LEVELS, _SOLVED_LEVELS = 4, 2, 1
_SAMPLES = 60
# A keyframe is due when this share of the last one's tracks is left, or the rig's path spans this parallax.
_KEYFRAME_SURVIVAL, _KEYFRAME_PARALLAX_RAD = 0.7, 0.06
# A prediction is trusted this far ahead. Below these shares of tracks found, within that time and beyond it,
# descriptors are asked for a second opinion.
_PREDICTABLE_NS, _DOUBTFUL_SHARES = 250_000_000, (0.2, 0.6)
# After a gap only the farthest landmarks are still in view, and their ranges all err the same way.
_LEAP_SIGMA_PER_RAD = 0.03
_SLOW_PX = 1.0


class Tracker:
    """Poses and the twist are the rig's, in the map's units. The first pictures become the first keyframe."""

    def __init__(self, cameras: Cameras, stamp_ns: int, pictures: Pictures) -> None:
        self.cameras, self.T_world_rig, self.twist = cameras, Pose(), np.zeros(6)
        self.shot = self.shoot(stamp_ns, pictures)
        self.slow = True
        """Whether the last step moved the images by under a pixel."""
        self.tracks, self.stop = np.empty(0, TRACK), Stop()
        self._sources: Views = {}  # where each camera's tracks were last seen
        self._image_dropped = False
        self._keyframe_tracks, self._keyframe_pictures = 0, Pictures()
        self.window = LocalMap.empty(cameras.mounting(UNKNOWN_SCALE_SIGMA), _FIRST_NEARNESS)
        self.add_keyframe()
        sigma = first_scale_sigma(cameras.T_rig_cams, self.window.landmarks, self.window.sightings[len(self.tracks) :])
        mounting = cameras.mounting(sigma)
        self.window = replace(self.window, mounting=mounting, prior=mounting)

    def shoot(self, stamp_ns: int, pictures: Pictures) -> Shot:
        return Shot.moving(stamp_ns, pictures, self.twist, len(self.cameras.optics))

    def predict(self, shot: Shot) -> Pose:
        return self.T_world_rig @ Pose.exp(self.twist * (shot.stamp_ns - self.shot.stamp_ns) / 1e9)

    def search(self, shot: Shot) -> Array:
        """The tracks that are found near where the last twist puts them, and the hidden ones that show again."""
        found = self._follow(self.tracks, shot, self.predict(shot), _PREDICTED_LEVELS)[0]
        shown = self._follow(self.stop.hidden, shot, self.predict(shot), 0)[0] if len(self.stop.hidden) else found[:0]
        return np.concatenate([found, shown])

    def sweep(self, shot: Shot, found: Array, guess: Pose) -> Sweep | None:
        """Solve for the pose, look again for the missing tracks where it puts them, and solve with those too."""
        found, benched = self._bench(found)
        if (first := self._locate(shot, found, guess)) is None:
            return None
        found, twist = found.compress(first.inliers), self.twist
        if any(picture.delay_s for picture in shot.pictures.values()):
            twist = self._twist(shot, first.T_world_rig)
            shot = Shot.moving(shot.stamp_ns, shot.pictures, twist, len(shot.delays))
        missing = without(self.tracks, np.concatenate([found, benched]))
        late, sought = self._follow(missing, shot, first.T_world_rig, _SOLVED_LEVELS)
        tracks, benched_late = self._bench(np.concatenate([found, late]))
        fix = self._locate(shot, tracks, first.T_world_rig)
        if (fix := fix and self.stop.vetted(fix, tracks, self.T_world_rig)) is None:
            return None
        variances = self._variances(shot, self.T_world_rig.inverse() @ fix.T_world_rig, twist)
        sweep = Sweep.vetted(shot, tracks, fix, len(found) + sought, self._predictable(shot), variances)
        return sweep and replace(sweep, tracks=np.concatenate([sweep.tracks, benched, benched_late]))

    def doubts(self, sweep: Sweep | None) -> bool:
        return not sweep or len(sweep.tracks) < _DOUBTFUL_SHARES[not self._predictable(sweep.shot)] * len(self.tracks)

    def recover(self, shot: Shot, origin: Tracker) -> tuple[Tracker, Sweep] | None:
        """A sweep from descriptors matched with `origin`, which is this tracker or its past; and whose sweep it is."""
        targets = origin._leading(shot, origin.T_world_rig)
        corners, cameras, pixels, ratios = match_descriptors(origin._leading(origin.shot, origin.T_world_rig), targets)
        richer = copy.copy(origin)
        richer.add_keyframe(corners)
        old, new = np.split(richer.tracks["landmark"], [len(richer.tracks) - len(pixels)])
        borrow_ranges(richer.window.landmarks, old, new)
        sightings = sighted(targets, cameras, pixels, unwarped(len(pixels)), new)
        if (guess := guess_pose(richer.window, sightings.take(np.argsort(ratios, kind="stable")), shot.delays)) is None:
            return None
        sweep = richer.sweep(shot, richer._follow(richer.tracks, shot, guess, _MATCHED_LEVELS)[0], guess)
        # What blocks the view matches its own last picture, so there only the older landmarks are evidence.
        if sweep and self.stop.blocked and np.count_nonzero(np.isin(sweep.tracks["landmark"], old)) < MIN_TRACKS:
            return None
        richer.shot, richer.T_world_rig = self.shot, self.T_world_rig
        return (richer, sweep) if sweep else None

    def advance(self, sweep: Sweep) -> None:
        """Move on to a sweep's rig."""
        self.twist = self._twist(sweep.shot, sweep.T_world_rig)
        step = self.twist * (sweep.shot.stamp_ns - self.shot.stamp_ns) / 1e9
        self.slow = bool(np.linalg.norm(step * self.window.to_rad) * self.cameras.focal_px < _SLOW_PX)
        self._image_dropped = not self.shot.pictures.keys() <= sweep.shot.pictures.keys()
        handover = self.slow and self.shot.pictures.keys() != sweep.shot.pictures.keys()
        self.shot, self.T_world_rig = sweep.shot, sweep.T_world_rig
        views = self._views(self.shot, self.T_world_rig)
        renew(sweep.tracks, views)
        # The tracks of a camera that missed this rig wait for its next image.
        waiting = without(self.tracks.compress(~in_cameras(self.tracks, views)), sweep.tracks)
        tracks = np.concatenate([sweep.tracks, waiting])
        in_place = bool(np.linalg.norm(step[:3]) * self.window.nearness * self.cameras.focal_px < STOPPED_PX)
        self.stop = self.stop.advanced(
            self.tracks, tracks, self.window.landmarks, views, in_place=in_place, handover=handover
        )
        self.tracks, self._sources = tracks, self._sources | views

    def needs_keyframe(self) -> bool:
        survival = (len(self.tracks) + (len(self.stop.hidden) if self.stop.still else 0)) / self._keyframe_tracks
        if self._image_dropped:  # A keyframe would lose that camera's tracks, so it waits if it can.
            return survival < _KEYFRAME_SURVIVAL**2
        parallax_rad = np.linalg.norm(self.T_world_rig.t - self.window.T_world_newest.t) * self.window.nearness
        camera_returned = not self.shot.pictures.keys() <= self._keyframe_pictures.keys()
        return bool(survival < _KEYFRAME_SURVIVAL or parallax_rad > _KEYFRAME_PARALLAX_RAD or camera_returned)

    def add_keyframe(self, corners: dict[int, Array] | None = None) -> None:
        """Make the latest rig a keyframe, with new tracks at the given corners or else wherever there is room."""
        self._sources = views = self._views(self.shot, self.T_world_rig)
        tracks = self.tracks.compress(in_cameras(self.tracks, views))
        if corners is None:
            if self._keyframe_pictures and not self.window.at_newest(self.T_world_rig.matrix):
                tracks = tracks.compress(~pinned(tracks))
                self.cameras.elsewhere |= self._keyframe_pictures
            corners = new_corners(self.cameras, views, tracks, self.window.landmarks)
        tracks, landmarks = plant(views, corners, tracks, self.window)
        matches = match_partners(self.cameras, views, tracks, landmarks, self.window)
        sightings = np.concatenate([sightings_of(tracks, views), matches])
        self.window, indices = self.window.with_keyframe(self.T_world_rig, self.shot.delays, landmarks, sightings)
        tracks, self.stop = renumbered(tracks, indices), self.stop.renumbered(indices)
        self.tracks, self._keyframe_tracks, self._keyframe_pictures = tracks, len(tracks), self.shot.pictures

    def adopt(self, adjusted: LocalMap) -> None:
        """Take over the adjusted window. The latest rig moves with the newest keyframe."""
        shift = adjusted.T_world_newest @ self.window.T_world_newest.inverse()
        self.T_world_rig, self.window = shift @ self.T_world_rig, adjusted
        self._sources = self._sources | self._views(self.shot, self.T_world_rig)

    def _bench(self, tracks: Array) -> tuple[Array, Array]:
        return (tracks, tracks[:0]) if self.cameras.elsewhere else without_suspects(self.tracks, tracks, self.window)

    def _variances(self, shot: Shot, step: Pose, twist: Array) -> Array:
        """[6]: what a step has besides the images' noise."""
        # Cameras that fired early or late were placed by the last step's twist, which is half a step old.
        variances = np.mean([picture.delay_s**2 for picture in shot.pictures.values()]) * (twist - self.twist) ** 2 / 4
        if not self._predictable(shot):
            variances[:3] += (_LEAP_SIGMA_PER_RAD * self.window.nearness * step.distance_m**2) ** 2
        if self.window.unranged:
            variances += step_variances(self.window, step, self.cameras.focal_px)
        return variances

    def _twist(self, shot: Shot, T_world_rig: Pose) -> Array:
        return (self.T_world_rig.inverse() @ T_world_rig).log() * 1e9 / (shot.stamp_ns - self.shot.stamp_ns)

    def _predictable(self, shot: Shot) -> bool:
        return shot.stamp_ns - self.shot.stamp_ns < _PREDICTABLE_NS

    def _locate(self, shot: Shot, tracks: Array, guess: Pose) -> Fix | None:
        voters = self.stop.voters(tracks)
        solver = locate_unranged if self.window.unranged else locate
        return solver(self.window, sightings_of(tracks, self._views(shot, guess)), voters, shot.delays, guess, _SAMPLES)

    def _follow(self, tracks: Array, shot: Shot, T_world_rig: Pose, levels: int) -> tuple[Array, int]:
        return follow(tracks, self.window.landmarks, self._sources, self._leading(shot, T_world_rig), levels)

    def _views(self, shot: Shot, T_world_rig: Pose) -> Views:
        return shot.views(T_world_rig, self.window.mounting.placed)

    def _leading(self, shot: Shot, T_world_rig: Pose) -> Views:
        views = self._views(shot, T_world_rig)
        return {camera: views[camera] for camera in self.cameras.leaders(list(views))}
