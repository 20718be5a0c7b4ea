"""What happened over a span that both vision and the prior have measured."""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.base import Motion
from streamrig_ros.estimators.fusion.scale import Scale
from streamrig_ros.estimators.fusion.spans import blended, travels
from streamrig_ros.geometry.pose import Pose

# Squared Mahalanobis distances, in six dimensions. Up to the first, the prior has its full weight. Beyond the second,
# one of the two is simply wrong.
_ORDINARY, _GROSS = 9.0, 40.0
# After a dispute this long, it is the scale that was wrong; unless the prior claims so much more that the rig is stuck.
_LONGEST_DISPUTE_S, _MOST_SLIP = 5.0, 3.0
# To weigh a surprising turn against a surprising shift: a radian counts as this many metres.
_METRES = np.array([1.0] * 3 + [2.0] * 3)
# The prior overrules vision only if it is this many times nearer to the motion so far.
_CLEARLY = 3.0


class Referee:
    """A prior that `slips` never overrules vision: wheels that spin against a wall look perfectly steady."""

    def __init__(self, scale: Scale, *, slips: bool) -> None:
        self.overruled = 0
        """The spans on end for which vision was not believed."""
        self._scale, self._slips = scale, slips
        self._disputed_s = 0.0

    def judge(self, vision: Motion, prior: Motion, twist: Array | None) -> Pose:
        """`vision` is in its own unit. `twist` is that of the span before, if there was one."""
        scale, overruled, self.overruled = self._scale, self.overruled, 0
        surprise = scale.surprise(vision, prior)
        doubt = max(1.0, surprise / _ORDINARY) ** 2
        if surprise < _GROSS and travels(vision):
            self._disputed_s = 0.0
            scale.learn(vision, prior, doubt)
        seen, told = scale.vision_in_metres(vision), scale.prior_in_metres(prior)
        if vision.net.distance_m and not scale.known:
            return Pose(seen.net.R, told.net.t) if self._slips or surprise < _GROSS else told.net
        if surprise < _GROSS:
            return blended(seen, told, doubt) if vision.net.distance_m else vision.net

        if travels(vision) and travels(prior) and told.net.distance_m < _MOST_SLIP * seen.net.distance_m:
            self._disputed_s += vision.seconds
        if self._disputed_s > _LONGEST_DISPUTE_S and not scale.self_reliant:
            scale.forget()
        if self._slips or twist is None:
            return seen.net
        steady = Pose.exp(twist * vision.seconds).inverse()
        seen_off, told_off = (np.linalg.norm((steady @ span.net).log() * _METRES) for span in (seen, told))
        if seen_off < _CLEARLY * told_off:
            return seen.net
        self.overruled = overruled + 1
        return told.net
