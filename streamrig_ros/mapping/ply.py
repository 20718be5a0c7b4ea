"""Point clouds as PLY files."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.files import parsing
from streamrig_ros.mapping.cloud import Cloud

FORMAT = 1
_LABEL = "comment streamrig map"
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8"}
_TYPES |= {np.dtype(code).name: code for code in _TYPES.values()}
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_MAX_HEADER_LINES = 1000


def write_ply(path: Path, cloud: Cloud, *, scaled: bool) -> None:
    vertices = np.empty(len(cloud.points), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"], vertices["colour"] = cloud
    header = [
        *("ply", "format binary_little_endian 1.0"),
        f"{_LABEL}, format {FORMAT}, {'in metres' if scaled else 'unscaled'}",
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {colour}" for colour in ("red", "green", "blue")),
        "end_header\n",
    ]
    path.write_bytes("\n".join(header).encode() + vertices.tobytes())


def is_our_map(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _LABEL.encode() in file.read(100)


def read_ply(path: Path) -> Array:
    """The finite vertices [N, 3] of a cloud or a mesh, in text or binary."""
    with path.open("rb") as file, parsing(path, "a PLY file whose first element is `vertex`, with x, y and z"):
        form, count, properties = _header(file)
        layout = np.dtype([(name, _ORDERS[form] + _TYPES[kind]) for kind, name in properties])
        least_bytes = count * (2 * len(properties) - 1 if form == "ascii" else layout.itemsize)
        if not 0 < least_bytes <= path.stat().st_size - file.tell():
            raise ValueError(f"it is cut off, or empty: its header says {count} vertices")
        if form == "ascii":
            vertices = np.loadtxt(file, layout, max_rows=count, ndmin=1)
        else:
            vertices = np.fromfile(file, layout, count)
        points = np.stack([vertices[axis] for axis in "xyz"], axis=1).astype(float)
        if len(points) < count or not (finite := np.isfinite(points).all(axis=1)).any():
            raise ValueError("it is cut off, or has no finite vertex")
    return points[finite]


def _header(file: BinaryIO) -> tuple[str, int, list[list[str]]]:
    if file.readline(8).strip() != b"ply":
        raise ValueError("it does not start with `ply`")
    form, elements, properties = "", [], []
    for _ in range(_MAX_HEADER_LINES):
        keyword, *words = file.readline(4096).decode(errors="replace").split() or [""]
        if keyword == "format":
            form = words[0]
        elif keyword == "element":
            elements.append(words)
        elif keyword == "property" and len(elements) == 1:
            properties.append(words)
        elif keyword == "end_header" and elements and elements[0][0] == "vertex":
            return form, int(elements[0][1]), properties
    raise ValueError("its header has no end, or does not begin with the vertices")
