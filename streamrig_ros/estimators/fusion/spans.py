"""Arithmetic on motions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose


def joined(first: Motion, second: Motion) -> Motion:
    """One after the other, with their corrections folded in.

    A correction may make up for an error of an earlier span, so it also counts as doubt about this one.
    """
    back, revision = second.net.inverse().adjoint(), second.correction.log()
    covariance = back @ (first.covariance + np.outer(revision, revision)) @ back.T + second.covariance
    T_start_end = first.net @ second.net
    return Motion(
        first.start_ns, second.end_ns, T_start_end, covariance, scale_sigma=max(first.scale_sigma, second.scale_sigma)
    )


def across(motions: Iterable[Motion], start_ns: int, end_ns: int) -> Motion | None:
    """These motions as one, if they lead from one stamp to the other without a gap."""
    span = Motion.beginning(start_ns)
    for motion in motions:
        if motion.start_ns == span.end_ns and motion.end_ns <= end_ns:
            span = joined(span, motion)
    return span if span.end_ns == end_ns else None


def stretched(motion: Motion, factor: float) -> Motion:
    """With all lengths multiplied."""
    units = np.repeat([factor, 1.0], 3)
    return replace(
        motion,
        T_start_end=Pose(motion.T_start_end.R, factor * motion.T_start_end.t),
        correction=Pose(motion.correction.R, factor * motion.correction.t),
        covariance=motion.covariance * np.outer(units, units),
        metres_per_unit=factor * motion.metres_per_unit,
    )


def travels(motion: Motion) -> bool:
    """Whether its length is at least five times the error of that length."""
    along = motion.by_scale[:3]
    return bool((along @ along) ** 2 > 25 * along @ motion.covariance[:3, :3] @ along)


def difference(a: Motion, b: Motion) -> Array:
    """[6]: x in `a @ exp(x) == b`."""
    return (a.net.inverse() @ b.net).log()


def blended(a: Motion, b: Motion) -> Pose:
    """The likeliest motion, given two measurements of it."""
    gain = a.covariance @ np.linalg.inv(a.covariance + b.covariance)
    return a.net @ Pose.exp(gain @ difference(a, b))
