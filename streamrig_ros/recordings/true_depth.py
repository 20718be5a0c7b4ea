"""The true depth that a recording folder may hold: `depth/camN/<stamp in ns>.npy`, in metres along each pixel's ray."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.mapping.cloud import Cloud
from streamrig_ros.mapping.voxels import VoxelMap
from streamrig_ros.recordings.base import Recording

SKY_M = 200.0


def depth_files(recording: Recording) -> dict[int, Path]:
    """The first camera's, by stamp."""
    files = (recording.path / "depth" / recording.names[0]).glob("*.npy")
    return dict(sorted((int(file.stem), file) for file in files if file.stem.isdecimal()))


def read_ranges(file: Path, lens: Lens) -> Array:
    """float32 [H, W], and NaN wherever there is no surface but the sky."""
    try:
        ranges = np.load(file, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{file}: cut off, or not a NumPy array. Write it again.") from error
    if getattr(ranges, "shape", None) != (lens.height, lens.width) or ranges.dtype.kind != "f":
        raise InputError(f"{file}: not {lens.height} rows of {lens.width} floats, as its image has. Write it again.")
    return np.where((ranges > 0) & (ranges < SKY_M), ranges, np.nan).astype(np.float32)


def true_map(recording: Recording, voxel_m: float) -> Array | None:
    """Points [N, 3] in the truth's world, of all that the first camera saw."""
    if not (files := depth_files(recording)) or not (truth := recording.truth()):
        return None
    lens, voxels = recording.rig.cameras[0].lens, VoxelMap(voxel_m, 4_000_000)
    rays = lens.unproject(lens.pixel_grid())
    for stamp_ns, file in files.items():
        if T_world_base := truth.at(stamp_ns):
            points = rays * read_ranges(file, lens)[..., None]
            points = (T_world_base @ recording.first.T_base_cam0).apply(points[np.isfinite(points[..., 0])])
            voxels.add(Cloud(points, np.zeros(points.shape, np.uint8)))
    return points if len(points := voxels.cloud().points) else None
