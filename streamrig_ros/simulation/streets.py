"""Outdoors: a street along each way of the plan, with houses, trees and traffic, under clouds."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.simulation.plan import Plan
from streamrig_ros.simulation.scene import STILL, WARM, Paint, SceneBuilder, lifted, polygon, rectangle

_CLOUDS_M = 1000.0
_JUNCTION_M = 13.0  # Left empty along each street, because a car cuts the corner.


def build_streets(builder: SceneBuilder) -> Plan:
    rng = builder.rng
    plan = Plan(rng, size=4, pitch_m=rng.uniform(65, 90), clear_m=3.3, stray_m=2.3)
    _ground(builder, plan)
    clouds = replace(builder.paint("clouds", 14.0), colours=np.array([(60.0, 125, 225), (255, 255, 255)]))
    builder.faces(lifted(polygon(0j, 60 * _CLOUDS_M, 4)[::-1], _CLOUDS_M), clouds)
    tallest_m = rng.uniform(10, 24)
    for way in plan.ways:
        for start, end in (way, way[::-1]):
            _houses(builder, plan, start, end, tallest_m)
            _kerbside(builder, plan, start, end)
    # Larger blocks close the view down each street.
    for along, side, flip in product(np.arange(-0.5, plan.size - 0.4, 0.25), (-0.55, plan.size - 0.45), (1, -1)):
        block = polygon(plan.point(*(side, along)[::flip]), rng.uniform(10, 15), 4)
        _house(builder, plan, block, 2 * tallest_m)
    return plan


def _ground(builder: SceneBuilder, plan: Plan) -> None:
    road, pavement = 5.5 / plan.pitch_m, 11 / plan.pitch_m
    paints = (
        builder.paint("gravel", 0.02, (0.55, 0.7), 0.08, (0.2, 0.66)),
        builder.paint("slabs", 0.02, WARM, 0.2, (0.3, 0.85)),
        builder.paint("gravel", 0.03, (0.2, 0.3), 0.65, (0.1, 0.65)),
    )

    def paint(a: float, b: float) -> Paint:
        return paints[int(np.searchsorted((road, pavement), min(abs(a - round(a)), abs(b - round(b)))))]

    cuts = np.add.outer(np.arange(-1, plan.size + 1), [-pavement, -road, road, pavement, 0.38, 0.62])
    plan.cover(builder, cuts.ravel()[3:-5], paint)


def _houses(builder: SceneBuilder, plan: Plan, start: complex, end: complex, tallest_m: float) -> None:
    """A row with gaps, to the left of a street."""
    rng, direction, along_m = builder.rng, (end - start) / abs(end - start), 9.0
    while along_m + (length_m := rng.uniform(8, 18)) < abs(end - start) - 8:
        depth_m = rng.uniform(7, 12)
        centre = start + direction * (along_m + length_m / 2 + 1j * (rng.uniform(9, 14) + depth_m / 2))
        outline = rectangle(centre, direction * np.exp(1j * rng.normal(0, 0.08)), length_m, depth_m)
        if rng.random() < 0.85 and plan.is_clear(outline, 4.0):
            _house(builder, plan, outline, tallest_m)
        along_m += length_m + rng.uniform(0, 3)


def _house(builder: SceneBuilder, plan: Plan, outline: Array, tallest_m: float) -> None:
    rng, z = builder.rng, float(plan.height_m(outline.mean()))
    top = z + rng.uniform(5.5, tallest_m)
    hues = WARM if rng.random() < 0.7 else (0.54, 0.62)
    if rng.random() < 0.1:
        builder.solid(outline, [(z - 3, 1), (top, 1)], builder.paint("plaster", 0.03, hues, 0.2, (0.85, 0.85)))
    else:
        pattern = str(rng.choice(["bricks", "slabs", "mural"], p=[0.45, 0.3, 0.25]))
        builder.solid(outline, [(z - 3, 1), (z + 2.6, 1)], builder.paint(pattern, 0.022, hues, 0.45, (0.2, 0.85)))
        builder.solid(outline, [(z + 2.6, 1), (top, 1)], builder.paint("windows", 0.028, hues, 0.38, (0.1, 1.05)))
    roof = builder.paint("bricks", 0.03, (0, 0.06), 0.55, (0.15, 0.65))
    builder.solid(outline, [(top, 1.06), (top + rng.uniform(0.5, 3.5), rng.uniform(0.2, 1))], roof)


def _kerbside(builder: SceneBuilder, plan: Plan, start: complex, end: complex) -> None:
    """Trees and signs to the left of a street, and vehicles that are parked or drive up and down."""
    rng, direction, length_m = builder.rng, (end - start) / abs(end - start), abs(end - start)
    slots_m = np.arange(_JUNCTION_M + 2, length_m - _JUNCTION_M - 2, 6.5)
    lane = start + 4.5j * direction
    if rng.random() < 0.3:
        middle, reach = lane + direction * length_m / 2, direction * (length_m / 2 - _JUNCTION_M - 3)
        _vehicle(builder, plan, middle, direction, plan.sway(rng, middle, reach, rng.uniform(3, 9)))
    else:
        for along_m in slots_m[rng.random(len(slots_m)) < 0.35]:
            _vehicle(builder, plan, lane + direction * along_m, direction, STILL)
    for along_m in slots_m:
        centre = start + direction * (along_m + rng.uniform(-2, 2) + 1j * rng.uniform(6.2, 8))
        z, kind = float(plan.height_m(centre)), rng.random()
        if kind < 0.4:
            size_m, leaves = rng.uniform(1.3, 2.4), builder.paint("gravel", 0.03, (0.17, 0.36), 0.75, (0.05, 0.75))
            bark = builder.paint("plaster", 0.01, WARM, 0.5, (0.05, 0.55))
            builder.solid(polygon(centre, 0.25, 4), [(z - 0.5, 1), (z + 2.6, 0.7)], bark)
            crown = [(z + 2.5 + size_m * up, scale) for up, scale in ((0, 0.45), (0.6, 1), (1.4, 0.85), (2.1, 0.25))]
            builder.solid(polygon(centre, size_m, 6), crown, leaves)
        elif kind < 0.65:
            sign = rectangle(centre, np.exp(2j * np.pi * rng.random()), rng.uniform(0.8, 1.6), rng.uniform(0.3, 0.9))
            builder.solid(
                sign, [(z - 0.5, 1), (z + rng.uniform(1, 2.8), 1)], builder.paint("mural", 0.012, saturation=0.9)
            )


def _vehicle(builder: SceneBuilder, plan: Plan, centre: complex, direction: complex, sway: Array) -> None:
    rng, z = builder.rng, float(plan.height_m(centre))
    length_m, van = rng.uniform(3.8, 5), rng.random() < 0.3
    body = rectangle(centre, direction, length_m, 1.8)
    paint = builder.paint("mural", 0.03, saturation=0.9, values=(0.35 if van else 0.65, 0.9))
    dark = builder.paint("plaster", 0.02, (0.55, 0.65), 0.3, (0.03, 0.3))
    builder.solid(body, [(z + 0.3, 1), (z + (2.3 if van else 0.95), 0.97)], paint, sway)
    for axle in (-0.3, 0.3):
        wheels = rectangle(centre + axle * length_m * direction, direction, 0.65, 1.7)
        builder.solid(wheels, [(z - 0.5, 1), (z + 0.3, 1)], dark, sway)
    if not van:
        builder.solid(rectangle(centre, direction, 0.6 * length_m, 1.7), [(z + 0.95, 1), (z + 1.45, 0.75)], dark, sway)
