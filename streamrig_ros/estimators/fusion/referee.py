"""What happened over a span that both vision and the prior have measured."""

from __future__ import annotations

from collections import deque
from dataclasses import replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.fusion.scale import Scale
from streamrig_ros.estimators.fusion.spans import blended, travels
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose

# Squared Mahalanobis distances, in six dimensions. Up to the first, the prior has its full weight. Beyond the second,
# one of the two is simply wrong.
_ORDINARY, _GROSS = 9.0, 40.0
# A slip lasts at most this long. Wheels that claim several times what an established scale does may be stuck in mud,
# which can last many times longer.
_MOST_CREDIT_S, _ESTABLISHED_S, _STUCK_RATIO, _STUCK_PATIENCE = 5.0, 3.0, 3.0, 10.0
_CREDIT_RATE = 3.0
# To weigh a surprising turn against a surprising shift: a radian counts as this many metres.
_METRES = np.array([1.0] * 3 + [2.0] * 3)
# The prior overrules vision only if it is this many times nearer to the motion so far.
_CLEARLY = 3.0
# A network in a scene that it does not know is steady and wrong, so it must have agreed in half of this many spans.
_RECENT_SPANS = 6


class Referee:
    """A prior that `slips` never overrules vision: wheels that spin against a wall look perfectly steady."""

    def __init__(self, scale: Scale, *, slips: bool) -> None:
        self.overruled = 0
        """The spans on end for which vision was not believed."""
        self.stalled = False
        """Whether vision last moved, without a scale, while the prior stood."""
        self._scale, self._slips = scale, slips
        self._credit_s = 0.0
        self._agreed: Array | None = None  # both sides' speeds, if they agreed over the last span
        self._recent: deque[bool] = deque(maxlen=_RECENT_SPANS)  # whether they agreed

    @property
    def at_odds(self) -> bool:
        """Whether the two have disagreed grossly in every recent span."""
        return len(self._recent) == _RECENT_SPANS and not any(self._recent)

    def begin_map(self) -> None:
        self._scale.forget()
        self.overruled, self._credit_s, self.stalled = 0, 0.0, False

    def can_judge(self, vision: Motion, prior: Motion) -> bool:
        """A first scale needs a span in which both have moved well beyond their noise. A frozen prior never will."""
        frozen = prior.net.distance_m < 1e-6
        return self._scale.known or not vision.net.distance_m or (travels(vision) and (travels(prior) or frozen))

    def judge(self, vision: Motion, prior: Motion, twist: Array | None) -> Pose:
        """`vision` is in its own unit. `twist` is that of the span before, if there was one."""
        scale, overruled, self.overruled = self._scale, self.overruled, 0
        surprise = scale.surprise(vision, prior)
        credible = not self._slips and sum(self._recent) >= _RECENT_SPANS / 2
        self._recent.append(surprise < _GROSS)
        self.stalled = not scale.known and travels(vision) and not travels(prior)
        doubted = self._doubted(vision, prior, surprise)
        speeds = np.array([vision.net.distance_m, prior.net.distance_m]) / vision.seconds
        agreed, self._agreed = self._agreed, None
        if travels(vision) and not self.stalled:
            if surprise < _GROSS:
                self._agreed = speeds if travels(prior) else None
                # The span that sets a scale bears nothing out.
                self._credit_s = min(self._credit_s + _CREDIT_RATE * vision.seconds * scale.known, _MOST_CREDIT_S)
                scale.learn(vision, doubted)
            elif travels(prior) and not scale.self_reliant:
                if self._slips and agreed is not None and _spun_up(agreed, speeds):
                    self._credit_s = max(self._credit_s, _ESTABLISHED_S)
                self._dispute(vision, prior)

        seen, told = scale.vision_in_metres(vision), scale.prior_in_metres(doubted)
        if vision.net.distance_m and not scale.known:
            return Pose(seen.net.R, told.net.t) if not credible or surprise < _GROSS else told.net
        if surprise < _GROSS:
            return blended(seen, told) if vision.net.distance_m else vision.net
        if not credible or twist is None:
            return seen.net
        steady = Pose.exp(twist * vision.seconds).inverse()
        seen_off, told_off = (np.linalg.norm((steady @ span.net).log() * _METRES) for span in (seen, told))
        if seen_off < _CLEARLY * told_off:
            return seen.net
        self.overruled = overruled + 1
        return told.net

    def _doubted(self, vision: Motion, prior: Motion, surprise: float) -> Motion:
        """The more it surprises, the less the prior weighs. One that slips must also yield to noisy vision."""
        doubt = max(1.0, surprise / _ORDINARY) ** 2
        excess = (doubt - 1) * self._scale.vision_in_metres(vision).covariance if self._slips else 0
        return replace(prior, covariance=doubt * prior.covariance + excess)

    def _dispute(self, vision: Motion, prior: Motion) -> None:
        """A scale is given up once it has been disputed for several times as long as it was borne out."""
        far_more = prior.net.distance_m > _STUCK_RATIO * self._scale.metres_per_unit * vision.net.distance_m
        stuck = self._slips and far_more and self._credit_s > _ESTABLISHED_S
        self._credit_s -= vision.seconds / (_STUCK_PATIENCE if stuck else 1)
        if self._credit_s <= 0:
            self.begin_map()


def _spun_up(before: Array, after: Array) -> bool:
    """Whether the prior's speed leapt while vision's went on, which is slip however young the scale."""
    vision, prior = np.log(after / before)
    return bool(prior > _CLEARLY * abs(vision))
