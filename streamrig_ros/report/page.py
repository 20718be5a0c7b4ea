"""The page. It has no script and fetches nothing, and every text that a user gave is escaped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

import numpy as np

from streamrig_ros.report.charts import COLOURS, TRUTH_COLOUR, Line, chart
from streamrig_ros.report.rig_view import rig_svg
from streamrig_ros.report.run import Run

_FIGURES = {
    "rigs": ("rigs", "{:d}"),
    "tracked": ("tracked", "{:.1%}"),
    "path_m": ("path", "{:.1f} m"),
    "ate_m": ("ATE", "{:.3g} m"),
    "drift_percent": ("drift", "{:.2f}%"),
    "drift_deg_per_100m": ("per 100 m", "{:.2f}°"),
    "rpe_m": ("RPE", "{:.2g} m"),
    "auc_3": ("AUC at 3°", "{:.1f}"),
    "auc_30": ("at 30°", "{:.1f}"),
    "ms_per_rig": ("per rig", "{:.1f} ms"),
}
_HEALTH = {"tracking": "#1a9c5b", "lost": "#d93636", "scale unknown": "#e0a800"}  # in the order of `Health`


def page(runs: Sequence[Run]) -> str:
    title = escape(", ".join(dict.fromkeys(run.details["input"] for run in runs)))
    sections = [
        _section("", _figures(runs) + _unscaled(runs), wide=True),
        *(_section(f"Map of {run.name}", _dense_map(run), wide=True) for run in runs),
        _section("Trajectory", _map(runs)),
        _section("Rig, from above", _rigs(runs)),
        _section("Position error, after alignment", _series(runs, "error_m", "time (s)", "m")),
        _section("Speed", _series(runs, "speed_m_s", "time (s)", f"{_unit(runs)}/s")),
        _section("Drift in position", _series(runs, "drift_percent", "segment length (m)", "%")),
        _section("Drift in rotation", _series(runs, "drift_deg_per_100m", "segment length (m)", "° per 100 m")),
        _section("Time for each rig", _series(runs, "ms", "time (s)", "ms")),
        _section("Health", "".join(map(_health, runs)) + f"<p>{_keys(_HEALTH.items())}</p>"),
        *(_section(f"Frames of {run.name}", _pictures(run), wide=True) for run in runs),
        _section("Settings", _settings(runs), wide=True),
    ]
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">\n'
        f"<title>streamrig: {title}</title>\n<style>\n{(files(__package__) / 'style.css').read_text()}</style>\n"
        f"<h1>Odometry on {title}</h1>\n<main>\n{''.join(sections)}</main></html>"
    )


def _section(heading: str, body: str, *, wide: bool = False) -> str:
    heading = heading and f"<h2>{escape(heading)}</h2>"
    return body and f'<section class="{"wide" * wide}">{heading}{body}</section>\n'


def _table(head: Iterable[str], rows: Iterable[Iterable[str]], style: str = "") -> str:
    """The cells are HTML."""
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f'<table class="{style}"><tr>{"".join(f"<th>{escape(cell)}</th>" for cell in head)}</tr>{body}</table>'


def _keys(entries: Iterable[tuple[str, str]]) -> str:
    return " ".join(f'<span class="key" style="background:{colour}"></span>{escape(name)}' for name, colour in entries)


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _figures(runs: Sequence[Run]) -> str:
    shown = {key: figure for key, figure in _FIGURES.items() if any(key in run.metrics for run in runs)}
    rows = (
        [
            _keys([(run.name, _colour(i))]),
            *(form.format(run.metrics[k]) if k in run.metrics else "" for k, (_, form) in shown.items()),
        ]
        for i, run in enumerate(runs)
    )
    return _table(["run", *(name for name, _ in shown.values())], rows, "figures")


def _unscaled(runs: Sequence[Run]) -> str:
    def note(run: Run) -> str:
        fitted = f" For this page they are multiplied by {run.metrics.get('scale', 1):.4g}, which fits the truth."
        return f"<p>{escape(run.name)} is unscaled: its lengths are not metres.{fitted * ('scale' in run.metrics)}</p>"

    return "".join(note(run) for run in runs if not run.metrics["scaled"])


def _unit(runs: Sequence[Run]) -> str:
    return "m" if all(run.metrics["scaled"] or "scale" in run.metrics for run in runs) else "units"


def _dense_map(run: Run) -> str:
    if "map" not in run.details:
        return ""
    note = f"{run.metrics['map_points']:,d} points from above, without the highest. The dot is the start of the path."
    return f'<img alt="The map" src="data:image/jpeg;base64,{escape(run.details["map"])}"><p>{note}</p>'


def _lines(runs: Sequence[Run], key: str) -> list[Line]:
    """The truth of each input, under the runs."""
    truths = {run.details["input"]: run.details[f"true_{key}"] for run in runs if f"true_{key}" in run.details}
    ours = [Line(_colour(index), run.details[key]) for index, run in enumerate(runs) if key in run.details]
    return [Line(TRUTH_COLOUR, points) for points in truths.values()] + ours


def _legend(runs: Sequence[Run], lines: list[Line]) -> str:
    truth = [("truth", TRUTH_COLOUR)] * (lines[0].colour == TRUTH_COLOUR)
    return f"<p>{_keys(truth + [(run.name, _colour(i)) for i, run in enumerate(runs)])}</p>" if len(lines) > 1 else ""


def _series(runs: Sequence[Run], key: str, x_label: str, y_label: str) -> str:
    drawing = chart(lines := _lines(runs, key), x_label, y_label)
    return drawing and drawing + _legend(runs, lines)


def _map(runs: Sequence[Run]) -> str:
    """Along the axis in which the path moves least."""
    lines = _lines(runs, "path")
    flat = 2 - int(np.argmin(np.ptp(np.array(lines[0].points, float), axis=0)[::-1]))
    axes = [axis for axis in range(3) if axis != flat]
    planar = [Line(line.colour, np.array(line.points, float)[:, axes]) for line in lines]
    x_label, y_label = (f"{'xyz'[axis]} ({_unit(runs)})" for axis in axes)
    frames = " and ".join(dict.fromkeys(run.details["base_frame"] or "the first camera" for run in runs))
    note = f"<p>Of {escape(frames)}. The dot is the start.</p>"
    return chart(planar, x_label, y_label, height=440, is_map=True) + _legend(runs, lines) + note


def _rigs(runs: Sequence[Run]) -> str:
    cameras = max((run.details["cameras"] for run in runs), key=len)
    rows = ([_keys([(str(i), _colour(i))]), escape(c["name"]), escape(c["lens"])] for i, c in enumerate(cameras))
    return f'<div style="max-width:360px;margin:auto">{rig_svg(cameras)}</div>' + _table(["", "camera", "lens"], rows)


def _health(run: Run) -> str:
    seconds, health = np.array(run.details["health"], float).T
    changes, colours = np.flatnonzero(np.diff(health, prepend=-1)), list(_HEALTH.values())
    starts = 1000 * seconds[changes] / (seconds[-1] * (1 + 1 / len(seconds)) or 1)
    bars = (
        f'<path d="M{x:.1f} 0H1000V1H{x:.1f}" fill="{colours[int(h)]}"/>'
        for x, h in zip(starts, health[changes], strict=True)
    )
    strip = f'<svg class="health" viewBox="0 0 1000 1" preserveAspectRatio="none">{"".join(bars)}</svg>'
    problems = "".join(f"<p>At {p['time_s']:.1f} s: {escape(p['text'])}.</p>" for p in run.details["problems"])
    return f"<p>{escape(run.name)}, from 0 to {seconds[-1]:.1f} s</p>{strip}{problems}"


def _pictures(run: Run) -> str:
    return "".join(
        f'<p>At {p["time_s"]:.1f} s</p><img alt="The rig\'s images" src="data:image/jpeg;base64,{escape(p["jpeg"])}">'
        for p in run.details["pictures"]
    )


def _settings(runs: Sequence[Run]) -> str:
    def text(value: object) -> str:
        return escape(", ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value))

    names = dict.fromkeys(name for run in runs for name in run.metrics["settings"])
    rows = [[escape(name), *(text(run.metrics["settings"].get(name, "")) for run in runs)] for name in names]
    table = _table(["setting", *(run.name for run in runs)], (row for row in rows if any(row[1:])))
    differing = [row for row in rows if len(set(row[1:])) > 1]
    shown = _table(["differing", *(run.name for run in runs)], differing) if differing else ""
    return f"{shown}<details><summary>All settings</summary>{table}</details>"
