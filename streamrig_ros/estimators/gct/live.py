"""The protocol for a robot: a stream of any length, in metres if another camera can tell them."""

from __future__ import annotations

import math

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.gct.scale import Scale
from streamrig_ros.estimators.gct.segments import Segments
from streamrig_ros.estimators.gct.shared import GctEstimator, Opener
from streamrig_ros.estimators.gct.sighting import NoPoseError, Sighting
from streamrig_ros.estimators.streamrig.stillness import Glimpse
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.network.gct.model import Habits

# Across a longer gap the views may share nothing, and the network would answer all the same.
_GAP_NS, _GAP_PERIODS = 3_000_000_000, 4
# A slow camera in a wide scene looks still from one frame to the next, so rest has to last before it counts.
_REST_NS = 500_000_000


class LiveGct(GctEstimator):
    def __init__(self, opener: Opener, habits: Habits) -> None:
        super().__init__(opener, habits, exact=False)
        self.segments: Segments | None = None
        self._scale = Scale()
        self._seen: tuple[int, float] | None = None  # the last usable frame's stamp, and the time before it
        self._changed: tuple[int, Glimpse] | None = None  # the last frame whose image differed from those before
        self._glimpses: dict[int, Glimpse] = {}  # of the frames that await their pose
        self._held: Pose | None = None  # at rest: what the network has reported since it began

    def step(self, frame: RigFrame) -> list[Motion]:
        self._fresh, camera = [], frame.rig.cameras[0]
        image = self._view(camera.lens, frame.images[0].pixels) if frame.images[0] else None
        if image is None or (glimpse := Glimpse.of([image])).blank:
            self.problem = f"{camera.name} gave {'no' if image is None else 'a blank'} image"
            return []
        gap_ns, period_ns = (frame.stamp_ns - self._seen[0], self._seen[1]) if self._seen else (math.inf, math.inf)
        if gap_ns > max(_GAP_NS, _GAP_PERIODS * period_ns) and not (
            self._changed and self._changed[1].matches(glimpse)
        ):
            self.restart()
        self._seen, self._glimpses[frame.stamp_ns] = (frame.stamp_ns, gap_ns), glimpse
        return self._take(frame, image)

    def restart(self) -> None:
        super().restart()
        self._scale.forget()
        self._seen, self._changed, self._glimpses = None, None, {}

    def close(self) -> None:
        super().close()
        self.segments = None

    @property
    def _metres_per_unit(self) -> float:
        return self._scale.metres_per_unit

    @property
    def _metric(self) -> bool:
        return self._scale.known

    def _observe(self, frames: list[tuple[RigFrame, Array]]) -> list[Motion]:
        assert self._fitted
        segments = self.segments = self.segments or Segments(self._fitted[2], self._habits, self._fitted[1].lens)
        try:
            sightings = [segments.step(frames[0][1])] if self._last else segments.start([image for _, image in frames])
        except NoPoseError:
            self.restart()
            self.problem = "the network's output is no pose. Check the weights, or set precision=float32"
            return []
        stamped = [(frame.stamp_ns, sighting) for (frame, _), sighting in zip(frames, sightings, strict=True)]
        if segments.stored or not self._scale.known:
            for index, ((frame, _), sighting) in enumerate(zip(frames, sightings, strict=True)):
                self._scale.update(frame, sighting, self._last or stamped[abs(index - 1) % len(stamped)])
        return [self._motion(*entry) for entry in stamped]

    def _motion(self, stamp_ns: int, sighting: Sighting) -> Motion:
        """The network's jitter at rest is held back, and what it adds up to is a correction on moving off."""
        glimpse = self._glimpses.pop(stamp_ns)
        if self._changed is None:
            self._changed, self._held = (stamp_ns, glimpse), Pose()
        elif not self._changed[1].matches(glimpse):
            self._changed = stamp_ns, glimpse
        start_ns, step, covariance = self._told(stamp_ns, sighting)
        still_ns, metres = stamp_ns - self._changed[0], self._scale.metres_per_unit
        if start_ns == stamp_ns or still_ns >= (_REST_NS if self._held is None else 1):
            self._held = (self._held or Pose()) @ step
            return Motion(start_ns, stamp_ns, Pose(), covariance, metres_per_unit=metres)
        correction, self._held, known = self._held or Pose(), None, self._scale.known
        return Motion(start_ns, stamp_ns, step, covariance, known, correction, metres, known * self._scale.sigma)
