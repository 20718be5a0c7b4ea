"""Indoors: a room around each node of the plan, joined by doorways and open sides."""

from __future__ import annotations

from functools import cache
from itertools import product

import numpy as np

from streamrig_ros.simulation.plan import Plan
from streamrig_ros.simulation.scene import WARM, Paint, SceneBuilder, polygon, rectangle

_WALL_M = 0.24
_DOOR_HEIGHT_M = 2.4


def build_rooms(builder: SceneBuilder) -> Plan:
    rng = builder.rng
    plan = Plan(rng, size=6, pitch_m=rng.uniform(7.5, 10), clear_m=1.2, stray_m=0.45)
    ceiling_m, walled = rng.uniform(3.2, 4.6), rng.uniform(0.5, 0.9)

    @cache
    def floor(room: tuple[int, int]) -> Paint:
        return builder.paint(str(rng.choice(["slabs", "slabs", "gravel"])), 0.012, WARM, 0.4, (0.15, 0.8))

    cuts = np.arange(-0.5, plan.size, 0.5)
    plan.cover(builder, cuts, lambda a, b: floor((round(a), round(b))))
    ceiling = builder.paint("slabs", 0.025, WARM, 0.08, (0.42, 0.85))
    plan.cover(builder, cuts, lambda a, b: ceiling, ceiling_m)

    for line, room, flip in product(range(plan.size + 1), range(plan.size), (1, -1)):
        start, door, end = (plan.point(*(line - 0.5, room + along)[::flip]) for along in (-0.5, 0, 0.5))
        if line in (0, plan.size):
            _wall(builder, plan, start, door, ceiling_m)
            _wall(builder, plan, door, end, ceiling_m)
        elif rng.random() < walled:
            _wall_with_doorway(builder, plan, (start, door, end), ceiling_m)
    for a, b in product(np.arange(-0.5, plan.size), repeat=2):
        _pillar(builder, plan, plan.point(a, b), ceiling_m)
    for a, b in product(range(plan.size), repeat=2):
        places: list[complex] = []
        for offset in rng.uniform(-0.43, 0.43, (40, 2)):
            place = plan.point(a + offset[0], b + offset[1])
            if all(abs(place - other) > 1.3 for other in places):
                places.append(place)
                _furnish(builder, plan, place)
        _person(builder, plan, plan.point(a + rng.choice([-0.3, 0.3]), b + rng.choice([-0.3, 0.3])))
    return plan


def _wall(builder: SceneBuilder, plan: Plan, start: complex, end: complex, ceiling_m: float) -> None:
    rng, middle, length_m = builder.rng, (start + end) / 2, abs(end - start)
    z = float(plan.height_m(middle))
    pattern = str(rng.choice(["blank", "plaster", "bricks", "mural", "shelves"], p=[0.15, 0.25, 0.25, 0.2, 0.15]))
    if pattern == "blank":
        paint = builder.paint("plaster", 0.012, saturation=0.15, values=(0.85, 0.85))
    else:
        paint = builder.paint(pattern, 0.012, saturation=0.3, values=(0.3, 1.0))
    builder.solid(rectangle(middle, end - start, length_m, _WALL_M), [(z - 1, 1), (z + ceiling_m + 1, 1)], paint)
    if pattern in ("plaster", "bricks") and length_m > 1.5:
        picture = rectangle(middle, end - start, rng.uniform(0.3, 0.6) * length_m, _WALL_M + 0.08)
        builder.solid(
            picture, [(z + 1.1, 1), (z + rng.uniform(1.8, 2.5), 1)], builder.paint("mural", 0.007, saturation=0.9)
        )


def _wall_with_doorway(builder: SceneBuilder, plan: Plan, points: tuple[complex, ...], ceiling_m: float) -> None:
    start, door, end = points
    # A way may cross the wall obliquely, and then needs a wider gap.
    left, right = (door + 1.3 * plan.clear_m * (side - door) / abs(side - door) for side in (start, end))
    _wall(builder, plan, start, left, ceiling_m)
    _wall(builder, plan, right, end, ceiling_m)
    z = float(plan.height_m(door))
    lintel = rectangle(door, right - left, abs(right - left) + 0.3, _WALL_M + 0.2)
    paint = builder.paint("plaster", 0.012, WARM, 0.2, (0.4, 1))
    builder.solid(lintel, [(z + _DOOR_HEIGHT_M, 1), (z + ceiling_m + 1, 1)], paint)


def _pillar(builder: SceneBuilder, plan: Plan, centre: complex, ceiling_m: float) -> None:
    z = float(plan.height_m(centre))
    outline = polygon(centre, builder.rng.uniform(0.3, 0.5), int(builder.rng.choice([4, 8])))
    builder.solid(outline, [(z - 1, 1), (z + ceiling_m + 1, 1)], builder.paint("bricks", 0.01, WARM, 0.3))


def _furnish(builder: SceneBuilder, plan: Plan, centre: complex) -> None:
    """A stack of crates, a bookcase or a plant, if there is room."""
    rng, z = builder.rng, float(plan.height_m(centre))
    direction, kind = np.exp(2j * np.pi * rng.random()), rng.random()
    length_m, width_m = rng.uniform(0.6, 1.5), rng.uniform(0.4, 0.9)
    outline = rectangle(centre, direction, length_m, width_m)
    if not plan.is_clear(outline, 0.3):
        return
    if kind < 0.55:
        top = z + rng.uniform(0.4, 1.1)
        builder.solid(outline, [(z - 0.2, 1), (top, 1)], builder.paint("mural", 0.006, saturation=0.6))
        if kind < 0.3:
            crate = polygon(centre, 0.6 * width_m, 4)
            builder.solid(crate, [(top, 1), (top + width_m, 1)], builder.paint("slabs", 0.005, WARM, 0.6))
    elif kind < 0.8:
        builder.solid(outline, [(z - 0.2, 1), (z + rng.uniform(1.5, 2.3), 1)], builder.paint("shelves", 0.011))
    else:
        plant, leaves = polygon(centre, 0.6 * width_m, 6), builder.paint("gravel", 0.008, (0.2, 0.4), 0.7, (0.05, 0.8))
        builder.solid(plant, [(z - 0.2, 0.4), (z + 0.45, 0.65)], builder.paint("plaster", 0.006, WARM, 0.7))
        builder.solid(plant, [(z + 0.45, 0.3), (z + 0.9, 1), (z + rng.uniform(1.4, 2.1), 0.2)], leaves)


def _person(builder: SceneBuilder, plan: Plan, centre: complex) -> None:
    """Someone who paces up and down, if there is room."""
    rng, z = builder.rng, float(plan.height_m(centre))
    reach = rng.uniform(0.8, 1.5) * np.exp(2j * np.pi * rng.random())
    if plan.is_clear(centre + np.array([reach, -reach]), 0.3):
        sway, body = plan.sway(rng, centre, reach, rng.uniform(0.5, 1.2)), polygon(centre, 0.3, 6)
        clothes, skin = builder.paint("mural", 0.005, saturation=0.9), builder.paint("plaster", 0.005, WARM)
        builder.solid(body, [(z - 0.1, 0.6), (z + 1.35, 1), (z + 1.5, 0.3)], clothes, sway)
        builder.solid(body, [(z + 1.5, 0.25), (z + 1.65, 0.42), (z + 1.78, 0.25)], skin, sway)
