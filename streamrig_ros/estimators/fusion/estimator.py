"""An estimator and a prior, as one estimator."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Protocol

from streamrig_ros.estimators.base import Estimator, Scene
from streamrig_ros.estimators.fusion.timeline import Timeline
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame

_log = logging.getLogger(__name__)

# Vision starts afresh once it has been overruled for this many spans on end.
_STRIKES = 2
# A side that has failed for this long is warned of, although the other carries on.
_GRACE_NS = 2_000_000_000


class Prior(Protocol):
    """Motions of cam0 in metres, between some of the rigs' stamps. The other members are as an `Estimator`'s."""

    name: str
    slips: bool
    problem: str
    late_results: int

    @property
    def busy(self) -> bool: ...

    @property
    def awaited(self) -> bool:
        """Whether motions up to the last rig may still come."""

    def collect(self, frame: RigFrame) -> list[Motion]:
        """Those that are due at this rig."""

    def offer(self, frame: RigFrame, moved_m: float, *, urgent: bool) -> None:
        """After `collect`: the rig has moved this far since the last. It is `urgent` if vision gave no motion."""

    def restart(self) -> None: ...

    def close(self) -> None: ...


class FusedEstimator(Estimator):
    """`start_ns` is where the motions of a `vision` that has already run have ended."""

    def __init__(self, vision: Estimator, prior: Prior, start_ns: int | None = None) -> None:
        self._vision, self._prior = vision, prior
        self._timeline = None if start_ns is None else Timeline(start_ns, slips=prior.slips)
        self._metres_seen = False
        self._given_per_unit = 1.0  # vision's own `metres_per_unit`
        self._healthy_ns: dict[str, int] = {}

    @property
    def late_results(self) -> int:
        return self._vision.late_results + self._prior.late_results

    @property
    def busy(self) -> bool:
        return self._vision.busy or self._prior.busy

    def step(self, frame: RigFrame) -> list[Motion]:
        timeline = self._timeline = self._timeline or Timeline(frame.stamp_ns, slips=self._prior.slips)
        seen = self._vision.step(frame)
        for motion in self._prior.collect(frame):
            timeline.add_prior(motion)
        motions = self._fuse(timeline, seen, awaiting_prior=self._prior.awaited)
        behind = timeline.told_ns < frame.stamp_ns
        self._prior.offer(frame, sum(motion.T_start_end.distance_m for motion in motions), urgent=behind)
        if timeline.referee.overruled >= _STRIKES:
            self._vision.restart()

        self.problem = ""
        if behind and not self._prior.awaited:
            self.problem = self._vision.problem or self._prior.problem or "tracking starts afresh"
        elif behind and not self._metres_seen:
            self.problem = self._vision.problem or f"waiting for {self._prior.name} to give the scale"
            motions.append(replace(Motion.beginning(timeline.told_ns), scaled=False))
        elif motions and not motions[-1].scaled and self._prior.problem:
            self.problem = f"the rig is moving and its scale is not known, because {self._prior.problem}"
        elif timeline.referee.stalled and not self._vision.problem:
            self.problem = f"the cameras see the rig move, but {self._prior.name} stands still, and so gives no scale"
        self._warn(f"Going on with {self._prior.name} alone", self._vision.problem, frame.stamp_ns)
        self._warn(f"Going on without {self._prior.name}", self._prior.problem, frame.stamp_ns)
        at_odds = "it keeps contradicting the cameras, so do not rely on it here" if timeline.referee.at_odds else ""
        self._warn(f"Doubting {self._prior.name}", at_odds, frame.stamp_ns)
        return motions

    def finish(self) -> list[Motion]:
        held = self._vision.finish()
        return self._fuse(self._timeline, held, awaiting_prior=False) if self._timeline else []

    def scene(self) -> Scene:
        scene = self._vision.scene()
        if self._timeline is None or not self._timeline.scale.known:
            return scene
        metres_per_unit = self._timeline.scale.metres_per_unit
        stretch = metres_per_unit / self._given_per_unit
        depths = [
            replace(depth, z=stretch * depth.z, T_cam0_cam=Pose(depth.T_cam0_cam.R, stretch * depth.T_cam0_cam.t))
            for depth in scene.depths
        ]
        return Scene(scene.tracks, stretch * scene.landmarks, depths, metres_per_unit)

    def restart(self) -> None:
        self._vision.restart()
        self._prior.restart()
        self._timeline, self._metres_seen, self._healthy_ns = None, False, {}

    def close(self) -> None:
        self._vision.close()
        self._prior.close()

    def _fuse(self, timeline: Timeline, seen: list[Motion], *, awaiting_prior: bool) -> list[Motion]:
        for motion in seen:
            timeline.add_vision(motion)
            self._given_per_unit = motion.metres_per_unit
        motions = timeline.tell(awaiting_prior=awaiting_prior)
        self._metres_seen |= any(motion.measures_metres for motion in motions)
        return motions

    def _warn(self, effect: str, cause: str, now_ns: int) -> None:
        """Once for each spell, since the pose stays good and the state does not show it."""
        since_ns = self._healthy_ns.setdefault(effect, now_ns)
        if not cause or self.problem:
            self._healthy_ns[effect] = now_ns
        elif since_ns and now_ns - since_ns > _GRACE_NS:
            _log.warning("%s: %s.", effect, cause)
            self._healthy_ns[effect] = 0
