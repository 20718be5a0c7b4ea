"""One stream of motions from two, each of which has gaps, and one of which comes late.

Motions are links between stamps. From the last settled stamp, the pose follows vision's links wherever they lead on
and have a scale, and the prior's elsewhere. Where both arrive at one stamp, the span is settled, and what that changes
goes out as the next motion's correction.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.fusion.referee import Referee
from streamrig_ros.estimators.fusion.scale import Scale
from streamrig_ros.estimators.fusion.spans import across, stretched
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose

# A shorter span holds too little motion to compare. One for a first scale may grow to the second length. After the
# third, it is settled without the missing side.
_SHORTEST_SPAN_NS, _FIRST_SPAN_NS, _LONGEST_SPAN_NS = 250_000_000, 3_000_000_000, 5_000_000_000

Route = dict[int, tuple[Pose, Motion]]
"""For each stamp that can be reached: the pose there, in that at the settled stamp, and the link that leads to it."""


@dataclass
class _Seen:
    """One of vision's motions. It keeps the scale that was first known for it."""

    in_units: Motion
    in_metres: Motion | None


class Timeline:
    def __init__(self, start_ns: int, *, slips: bool) -> None:
        self.scale = Scale()
        self.referee = Referee(self.scale, slips=slips)
        self.told_ns = start_ns
        """Where the motions that went out have ended."""
        self._T_settled_told, self._settled_ns = Pose(), start_ns
        self._twist: Array | None = None  # over the last settled span
        self._seen: list[_Seen] = []
        self._prior: list[Motion] = []
        self._map_ns = self._seen_ns = -1  # where vision's unbroken run of motions starts and ends
        self._tried_ns = -1  # the end of the last span that held too little motion for a first scale

    def add_vision(self, motion: Motion) -> None:
        if motion.start_ns != self._seen_ns or not motion.seconds:
            self.referee.begin_map()
            self._map_ns = motion.start_ns
        self._seen_ns = motion.end_ns
        if motion.seconds:
            self.scale.watch(motion)
            self._seen.append(_Seen(stretched(motion, 1 / motion.metres_per_unit), None))
            self._measure()

    def add_prior(self, motion: Motion) -> None:
        if motion.seconds:
            self._prior.append(motion)

    def tell(self, *, awaiting_prior: bool) -> list[Motion]:
        """The motions that are new. What lies beyond a gap is held back while the prior may yet bridge it."""
        motions: list[Motion] = []
        while True:
            route = self._route()
            motions += self._follow(route)
            if self._settle(route) or self._retire(route, awaiting_prior):
                continue
            if (link := self._beyond_gap(awaiting_prior)) is None:
                return motions
            motions += [] if link.scaled else [link]
            self.told_ns = link.start_ns if link.scaled else link.end_ns
            self._rebase(self.told_ns, self._T_settled_told)
            self._twist = None

    def _measure(self) -> None:
        for seen in self._seen:
            motion = seen.in_units
            known = self.scale.known and motion.start_ns >= self._map_ns
            if seen.in_metres is None and (known or not motion.net.distance_m):
                seen.in_metres = self.scale.vision_in_metres(motion)

    def _links(self) -> list[Motion]:
        """Those in metres, by their ends, and vision's after the prior's."""
        links = [*map(self.scale.prior_in_metres, self._prior), *(s.in_metres for s in self._seen if s.in_metres)]
        return sorted(links, key=lambda link: link.end_ns)

    def _route(self) -> Route:
        route = {self._settled_ns: (Pose(), Motion.beginning(self._settled_ns))}
        for link in self._links():
            if link.start_ns in route:
                route[link.end_ns] = route[link.start_ns][0] @ link.net, link
        return route

    def _follow(self, route: Route) -> list[Motion]:
        motions = []
        for T_settled_end, link in _way(route, self.told_ns):
            step = link.T_start_end
            if link.start_ns < self.told_ns:
                step = Pose.exp(step.log() * (link.end_ns - self.told_ns) / (link.end_ns - link.start_ns))
            correction = self._T_settled_told.inverse() @ T_settled_end @ step.inverse()
            motions.append(replace(link, start_ns=self.told_ns, T_start_end=step, correction=correction))
            self.told_ns, self._T_settled_told = link.end_ns, T_settled_end
        return motions

    def _settle(self, route: Route) -> bool:
        """Settle the next span, if both sides have come to one stamp."""
        start_ns = self._settled_ns
        shared = {seen.in_units.end_ns for seen in self._seen} | {self._map_ns}
        shared &= {stamp_ns for motion in self._prior for stamp_ns in (motion.start_ns, motion.end_ns)}
        for end_ns in sorted(ns for ns in shared & route.keys() if ns > max(start_ns, self._tried_ns)):
            if end_ns - start_ns < _SHORTEST_SPAN_NS and any(p.start_ns == start_ns for p in self._prior):
                continue
            vision = across((s.in_units for s in self._seen), start_ns, end_ns) if start_ns >= self._map_ns else None
            prior = across(self._prior, start_ns, end_ns)
            if vision and prior and end_ns - start_ns < _FIRST_SPAN_NS and not self.referee.can_judge(vision, prior):
                self._tried_ns = end_ns
                continue
            self._rebase(
                end_ns, self.referee.judge(vision, prior, self._twist) if vision and prior else route[end_ns][0]
            )
            self._measure()
            return True
        return False

    def _retire(self, route: Route, awaiting_prior: bool) -> bool:
        """Settle what has waited long enough for the other side."""
        late = awaiting_prior or self._seen_ns < self.told_ns or not self.scale.known
        patience_ns = _LONGEST_SPAN_NS if late else 2 * _SHORTEST_SPAN_NS
        old = [stop for stop in _way(route, self._settled_ns) if stop[1].end_ns < self.told_ns - patience_ns]
        if old:
            self._rebase(old[-1][1].end_ns, old[-1][0])
        return bool(old)

    def _beyond_gap(self, awaiting_prior: bool) -> Motion | None:
        """The link to go on from, when nothing will lead to it."""
        links = self._links()
        if not awaiting_prior:
            links += [replace(seen.in_units, scaled=False) for seen in self._seen if not seen.in_metres]
        elif all(motion.start_ns < self.told_ns for motion in self._prior):
            return None
        beyond = (link for link in links if link.start_ns >= self.told_ns)
        return min(beyond, key=lambda link: link.start_ns, default=None)

    def _rebase(self, stamp_ns: int, T_settled_new: Pose) -> None:
        if self._settled_ns < stamp_ns:
            self._twist = T_settled_new.log() * 1e9 / (stamp_ns - self._settled_ns)
        self._settled_ns, self._T_settled_told = stamp_ns, T_settled_new.inverse() @ self._T_settled_told
        self._seen = [seen for seen in self._seen if seen.in_units.start_ns >= stamp_ns]
        self._prior = [motion for motion in self._prior if motion.start_ns >= stamp_ns]


def _way(route: Route, after_ns: int) -> list[tuple[Pose, Motion]]:
    """The stops on the way to the farthest stamp, from the first after this one."""
    stops, stamp_ns = [], max(route)
    while stamp_ns > after_ns:
        stops.append(route[stamp_ns])
        stamp_ns = stops[-1][1].start_ns
    return stops[::-1]
