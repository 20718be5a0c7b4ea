"""A rig as seen from above."""

from __future__ import annotations

from html import escape
from typing import Any

import numpy as np

from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.report.charts import COLOURS

_ARROWS = "→↗↑↖←↙↓↘"


def rig_from_above(rig: Rig) -> list[dict[str, Any]]:
    """Each camera's place in metres, heading and field of view in degrees, in the plane in which the cameras look."""
    axes = np.array([camera.T_cam0_cam.R for camera in rig.cameras])
    up = np.linalg.svd(np.r_[axes[:, :, 2], 0.3 * axes[:, :, 0]])[2][-1]
    up = -up if up @ (0.5, 1, 0) > 0 else up  # An image's y points down, or its x if the camera lies on its side.
    ahead = np.cross(up, right := np.cross((0, 0, 1) if abs(up[2]) < 0.9 else (1, 0, 0), up))
    plane = np.array([right, ahead]) / np.linalg.norm(right)
    return [_seen(camera, plane) for camera in rig.cameras]


def _seen(camera: Camera, plane: Any) -> dict[str, Any]:
    lens, (x, y), axis = camera.lens, plane @ camera.T_cam0_cam.t, plane @ camera.T_cam0_cam.R[:, 2]
    heading = float(np.arctan2(axis[1], axis[0]))
    around = np.radians(np.arange(360))
    rays = np.c_[np.cos(around), np.sin(around)] @ plane @ camera.T_cam0_cam.R
    return {
        "name": camera.name,
        "lens": f"{lens.width}x{lens.height} {'uncalibrated' if lens.guessed else lens.model}",
        "x_m": float(x),
        "y_m": float(y),
        "heading_deg": float(np.degrees(heading)),
        "view_deg": int(lens.contains(lens.project(rays)).sum()),
    }


def _places(cameras: list[dict[str, Any]]) -> tuple[Any, float]:
    """Centred, within -1 to 1, and the metres that 1 stands for."""
    points = np.array([(camera["x_m"], camera["y_m"]) for camera in cameras], float)
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    reach_m = max(float(np.abs(points).max()), 0.01)
    return points / reach_m, reach_m


def rig_svg(cameras: list[dict[str, Any]]) -> str:
    places, reach_m = _places(cameras)
    parts = []
    for index, (camera, (x, y)) in enumerate(zip(cameras, 230 + places * (95, -95), strict=True)):
        angles = np.radians(camera["heading_deg"] + camera["view_deg"] * np.linspace(-0.5, 0.5, 24))
        rim = " ".join(f"{x + 100 * np.cos(a):.1f},{y - 100 * np.sin(a):.1f}" for a in angles)
        label_x, label_y, colour = (
            x + 60 * np.cos(angles.mean()),
            y - 60 * np.sin(angles.mean()),
            COLOURS[index % len(COLOURS)],
        )
        parts.append(
            f'<polygon points="{x:.1f},{y:.1f} {rim}" fill="{colour}" fill-opacity=".14" stroke="{colour}"/>'
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}"><title>{escape(camera["name"])}</title></circle>'
            f'<text x="{label_x:.1f}" y="{label_y:.1f}" text-anchor="middle" '
            f'style="fill:{colour};font:bold 15px sans-serif">{index}</text>'
        )
    parts.append('<path d="M135 440h190" stroke="gray"/>')
    parts.append(f'<text x="230" y="456" text-anchor="middle" fill="gray">{2 * reach_m:.2f} m</text>')
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 460 460">{"".join(parts)}</svg>'


def rig_text(cameras: list[dict[str, Any]]) -> str:
    """Each camera's number, with an arrow for where it looks."""
    places, reach_m = _places(cameras)
    rows = [[" "] * (48 + 4 * len(cameras)) for _ in range(9)]
    for index, (camera, (x, y)) in enumerate(zip(cameras, places, strict=True)):
        row, column = rows[round(4 - 4 * y)], round(12 + 10 * x)
        mark = f"{index}{_ARROWS[round(camera['heading_deg'] / 45) % 8]}"
        while "".join(row[column : column + len(mark)]).strip():
            column += 1
        row[column : column + len(mark)] = mark
    drawing = "\n".join("".join(row).rstrip() for row in rows).strip("\n")
    return f"From above, {2 * reach_m:.2f} m across:\n\n{drawing}"
