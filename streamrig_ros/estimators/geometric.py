"""Feature tracks and rig bundle adjustment, on a CPU and without weights."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.base import Estimator, Scene
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.tracking.adjustment import adjust
from streamrig_ros.tracking.cameras import Cameras
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.metric import MetricPath
from streamrig_ros.tracking.past import Past
from streamrig_ros.tracking.sweep import MIN_TRACKS, Sweep
from streamrig_ros.tracking.tracker import Tracker
from streamrig_ros.tracking.tracks import given_pixels
from streamrig_ros.tracking.views import Pictures, Shot

# How long the old map is searched for in usable images, before a new one is begun; and how long a bus may
# take to cross the view of a rig that stands.
_PATIENCE_NS, _BLOCKED_PATIENCE_NS = 250_000_000, 3_000_000_000

_NO_IMAGE = "every image is missing, black, saturated or frozen. Check the cameras and the light"
_NO_FEATURES = "the images show too little texture to track. Check the light, the focus and the masks"
_LOST = "too few features were found again. The view may be blurred, dark or blocked"


class GeometricEstimator(Estimator):
    """A keyframe's adjustment runs on a thread, and is due one rig later. `masks` has an entry for each camera."""

    def __init__(self, *, realtime: bool, masks: Sequence[Array | None] = ()) -> None:
        self._late_results = 0
        self._realtime, self._masks = realtime, masks
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="adjustment")
        self._cameras: Cameras | None = None
        self._run: tuple[Tracker, MetricPath] | None = None
        self._adjusting: Future[LocalMap] | None = None
        self._overdue = self._featureless = self._ranged = False
        self._past = Past()
        self._T_prior_seen: Pose | None = None  # at the last new image
        self._hopeful_ns = 0  # the last rig that was tracked, or that had no image to blame the map for

    @property
    def late_results(self) -> int:
        return self._late_results

    @property
    def busy(self) -> bool:
        return self._adjusting is not None and not self._adjusting.done()

    def step(self, frame: RigFrame) -> list[Motion]:
        if self._cameras is None or self._cameras.rig is not frame.rig:
            self._cameras = Cameras(frame.rig, self._masks)
            self.restart()
        pictures, repeated = self._cameras.look(frame)
        # A real sensor never repeats itself. Only if all do, on a rig that had all but stopped and whose wheels have
        # not turned since, is nothing amiss.
        if pictures or self._T_prior_seen is None:
            self._T_prior_seen = frame.T_prior_base
        rolled = frame.T_prior_base and self._T_prior_seen and not frame.T_prior_base.near(self._T_prior_seen, 0.02, 1)
        if not pictures and not rolled and (self._run is None or self._run[0].slow):
            pictures = repeated
        self.problem = ""
        if not pictures:
            self.problem, self._hopeful_ns = _NO_IMAGE, frame.stamp_ns
            return []
        # In the dark, descriptors are slow and find nothing. The search for the old map begins again with the light.
        if self._featureless:
            self._hopeful_ns = frame.stamp_ns
            if not self._new_tracker(self._cameras, frame.stamp_ns, pictures):
                return []
        if self._run and (motions := self._track(*self._run, frame.stamp_ns, pictures)):
            return motions
        patience_ns = _BLOCKED_PATIENCE_NS if self._run and self._run[0].stop.blocked else _PATIENCE_NS
        if self._run and frame.stamp_ns - self._hopeful_ns < patience_ns:
            self.problem = _LOST
            return []
        return self._begin(self._cameras, frame.stamp_ns, pictures)

    def scene(self) -> Scene:
        if self._run is None or self.problem:
            return Scene()
        tracker, path = self._run
        metres, points = path.metres_per_unit(tracker.window), tracker.window.points(tracker.T_world_rig)
        pixels = given_pixels(tracker.tracks, tracker.shot.pictures, tracker.cameras.rig)
        return Scene(pixels, points * metres, metres_per_unit=metres if path.scaled else None)

    def restart(self) -> None:
        self._run = self._adjusting = None

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _track(self, tracker: Tracker, path: MetricPath, stamp_ns: int, pictures: Pictures) -> list[Motion]:
        # Follow the tracks into the new pictures, while the last keyframe's adjustment finishes.
        shot = tracker.shoot(stamp_ns, pictures)
        found = tracker.search(shot)
        if adjusted := self._adjusted():
            tracker.adopt(adjusted)
            self._past.remember(tracker)

        # Solve for the rig's pose. If the prediction served poorly, try matching descriptors instead.
        sweep = tracker.sweep(shot, found, tracker.predict(shot))
        if tracker.doubts(sweep) and not (sweep and tracker.stop.blocked):
            tracker, sweep = self._recover(tracker, shot, sweep)
        if sweep is None:
            return []

        start_ns, T_world_start = tracker.shot.stamp_ns, tracker.T_world_rig
        tracker.advance(sweep)
        self._run, self._hopeful_ns = (tracker, path), stamp_ns
        motion = path.advance(
            (start_ns, stamp_ns), T_world_start, tracker.T_world_rig, sweep.step_covariance, tracker.window
        )

        # The map does not change while it is being adjusted, so a late result also puts off the next keyframe.
        if self._adjusting is None and tracker.needs_keyframe():
            tracker.add_keyframe()
            self._submit(tracker)
        # With the last range, the map loses its unit. Whoever has learnt a scale for it must begin again.
        was_ranged, self._ranged = self._ranged, not tracker.window.unranged
        unit_lost = was_ranged and not self._ranged and not path.scaled
        return [motion, Motion.beginning(stamp_ns)] if unit_lost else [motion]

    def _recover(self, tracker: Tracker, shot: Shot, sweep: Sweep | None) -> tuple[Tracker, Sweep | None]:
        """Try the cameras that stand by; then descriptors of the last good rig and, failing that, of earlier ones."""
        if (
            sweep is None
            and (spare := tracker.cameras.without_replaceable(shot.pictures)).keys() != shot.pictures.keys()
        ):
            second = tracker.shoot(shot.stamp_ns, spare)
            sweep = tracker.sweep(second, tracker.search(second), tracker.predict(second))
            if not tracker.doubts(sweep):
                return tracker, sweep
        for origin in [tracker] if sweep else [tracker, *self._past.near(tracker)]:
            recovered = tracker.recover(shot, origin)
            if recovered and (sweep is None or recovered[1].merit > sweep.merit):
                self._adjusting = None  # It was of another window.
                return recovered
        return tracker, sweep

    def _begin(self, cameras: Cameras, stamp_ns: int, pictures: Pictures) -> list[Motion]:
        if (tracker := self._new_tracker(cameras, stamp_ns, pictures)) is None:
            return []
        self._run, self._past, self._hopeful_ns = (tracker, MetricPath(cameras, tracker.window)), Past(), stamp_ns
        self._ranged = False
        self._submit(tracker)
        return [Motion.beginning(stamp_ns)]

    def _new_tracker(self, cameras: Cameras, stamp_ns: int, pictures: Pictures) -> Tracker | None:
        tracker = Tracker(cameras, stamp_ns, pictures)
        self._featureless = len(tracker.tracks) < MIN_TRACKS
        self.problem = _NO_FEATURES if self._featureless else ""
        return None if self._featureless else tracker

    def _submit(self, tracker: Tracker) -> None:
        self._adjusting, self._overdue = self._worker.submit(adjust, tracker.window), False

    def _adjusted(self) -> LocalMap | None:
        """The adjustment that is due, if there is one and it is ready or may be waited for."""
        if self._adjusting is None:
            return None
        if self._realtime and not self._adjusting.done():
            self._late_results += not self._overdue
            self._overdue = True
            return None
        adjusting, self._adjusting = self._adjusting, None
        return adjusting.result()
