"""Smooth motion along the ways of a plan, with turns, stops and slopes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.simulation.plan import Plan, Waves

_STEP_S = 0.02
_LEAD_S = 3.0  # Simulated before and after the walk, so that it neither starts nor ends with a filter's edge.
_TURN_RATE_RADPS = 0.7


@dataclass(frozen=True)
class Gait:
    """How a platform moves. `stride_m` is the length of one step, and 0 on wheels."""

    speeds_mps: tuple[float, float] = (0.3, 1.5)
    acceleration_mps2: float = 0.8
    rounding_m: float = 0.8  # Of corners.
    wobble_deg: float = 0.4
    stride_m: float = 0.0
    pivot_m: float = 0.0  # The height of the body's origin, about which it rocks.


ROLLING = Gait()
WALKING = Gait(wobble_deg=1.2, stride_m=0.6, pivot_m=1.3)
DRIVING = Gait((3.0, 15.0), 2.5, 6.0, 0.2)


class Walk:
    """The pose of a body (x forward, z up) at any time. A longer walk continues a shorter one."""

    def __init__(self, plan: Plan, gait: Gait, seconds: float, seed: tuple[int, ...], *, standing: bool) -> None:
        route_rng, pace_rng, rng = (np.random.default_rng([*seed, stream]) for stream in range(3))
        times_s = np.arange(-_LEAD_S, seconds + _LEAD_S, _STEP_S)
        path = _path(plan, gait, route_rng, (seconds + 4 * _LEAD_S) * gait.speeds_mps[1] + 3 * plan.pitch_m)
        speed_mps = _speeds(path, gait, pace_rng, times_s) * (not standing)
        along_m = np.cumsum(speed_mps) * _STEP_S
        point, heading = path(along_m), path(along_m, 1)
        heading /= np.abs(heading)

        # Everything is a function of distance, so that a body that has stopped is exactly at rest.
        roll, pitch = (Waves(rng, np.radians(gait.wobble_deg), 4 * gait.rounding_m)(along_m) for _ in range(2))
        yaw, z = np.unwrap(np.angle(heading)), plan.height_m(point) + gait.pivot_m
        if gait.stride_m:
            vigour = speed_mps / gait.speeds_mps[1]
            # Slow steps are short ones: the cadence falls only with the root of the speed.
            phase = 2 * np.pi * np.cumsum(np.sqrt(vigour)) * _STEP_S * 0.8 * gait.speeds_mps[1] / gait.stride_m
            z += 0.025 * vigour * np.cos(phase)
            point += 0.03j * vigour * np.sin(phase / 2) * heading
            roll += np.radians(1.5) * vigour * np.sin(phase / 2)
            pitch += vigour * (np.radians(1.0) * np.sin(phase) + np.radians(0.25) * np.sin(3 * phase))
            yaw += np.radians(1.2) * vigour * np.cos(phase / 2) + Waves(rng, np.radians(8), 8.0)(along_m)
        else:
            pitch -= np.arctan(plan.height_m(point + heading / 2) - plan.height_m(point - heading / 2))
            roll += np.arctan(plan.height_m(point + 0.5j * heading) - plan.height_m(point - 0.5j * heading))
        self._spline = CubicSpline(times_s, np.column_stack([roll, pitch, yaw, point.real, point.imag, z]))

    def states(self, times_s: Array) -> Array:
        """[N, 6]: roll, pitch and unwrapped yaw, then the position."""
        return self._spline(times_s)

    def T_world_body(self, time_s: float) -> Pose:
        return Pose.from_rpy(*self._spline(time_s).reshape(2, 3))


def _path(plan: Plan, gait: Gait, rng: Generator, length_m: float) -> CubicSpline:
    """Complex position by distance, along a random route that never doubles back."""
    stray_m = 0.5 if gait is DRIVING else plan.stray_m
    node = previous = tuple(rng.integers(plan.size, size=2))
    skipped_m = rng.uniform(0.2, 1.2) * plan.pitch_m
    waypoints: list[complex] = []
    for _ in range(int(2 * length_m / plan.pitch_m) + 2):
        neighbours = [(node[0] + a, node[1] + b) for a, b in ((1, 0), (0, 1), (-1, 0), (0, -1))]
        options = [n for n in neighbours if n != previous and min(n) >= 0 and max(n) < plan.size]
        previous, node = node, options[rng.integers(len(options))]
        start, end = plan.point(*previous), plan.point(*node)
        count = max(2, round(abs(end - start) / max(3 * gait.rounding_m, 2.5 * stray_m)))
        aside = 1j * stray_m * rng.uniform(-1, 1, count) / abs(end - start)
        aside[0] = 0  # Straying at a corner could make it a hairpin.
        waypoints.extend(start + (np.arange(count) / count + aside) * (end - start))
    corners_m = _distances(np.array(waypoints))
    line = np.interp(np.arange(0, corners_m[-1], gait.rounding_m / 8), corners_m, waypoints)
    curve = gaussian_filter1d(line, 8, mode="nearest", truncate=5)[int(8 * skipped_m / gait.rounding_m) : -40]
    return CubicSpline(_distances(curve), curve)


def _distances(points: Array) -> Array:
    return np.concatenate([[0], np.cumsum(np.abs(np.diff(points)))])


def _speeds(path: CubicSpline, gait: Gait, rng: Generator, times_s: Array) -> Array:
    """A pace that changes every few seconds, sometimes to a stop, and slows in time for each bend."""
    slowest, fastest = gait.speeds_mps
    curvature = np.maximum(np.abs(path(path.x, 2)), 1e-6)
    bend_mps = np.clip(np.minimum(_TURN_RATE_RADPS / curvature, np.sqrt(3.0 / curvature)), slowest, fastest)
    braking = 2 * 0.8 * gait.acceleration_mps2 * path.x
    limit_mps = np.sqrt(np.minimum.accumulate((bend_mps**2 + braking)[::-1])[::-1] - braking)

    def cruise_mps() -> float:
        return float(rng.triangular(slowest, fastest, fastest))

    wanted, until_s = (0.0, rng.uniform(1.5, 2.5)) if rng.random() < 0.5 else (cruise_mps(), rng.uniform(4, 10))
    speed, along_m, change, speeds = min(wanted, limit_mps[0]), 0.0, gait.acceleration_mps2 * _STEP_S, []
    for time_s in times_s:
        if time_s > until_s:
            stops = wanted > 0 and rng.random() < 0.2
            wanted = 0.0 if stops else cruise_mps()
            until_s += speed / gait.acceleration_mps2 + rng.uniform(2, 4) if stops else rng.uniform(4, 12)
        target = min(wanted, limit_mps[path.x.searchsorted(along_m)])
        speed = min(max(target, speed - change), speed + change)
        along_m += speed * _STEP_S
        speeds.append(speed)
    return gaussian_filter1d(np.array(speeds), 0.2 / _STEP_S, mode="nearest")
