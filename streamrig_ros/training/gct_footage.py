"""Footage for GCT, from the simulator or from recordings with true depth."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.network.gct.preprocessing import GctView
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.recordings.true_depth import SKY_M, depth_files, read_ranges
from streamrig_ros.simulation import Simulation
from streamrig_ros.simulation.platforms import load_platform
from streamrig_ros.training.gct_clips import Footage
from streamrig_ros.training.gct_settings import Source

_MOST_RENDERED_BYTES = 8 << 30


def read_footage(sources: Sequence[Source], width: int, height: int, beside: Path) -> list[Footage]:
    """Simulated walks are rendered into memory now. Folders, which lie relative to `beside`, are read as needed."""
    walks = []
    for source in sources:
        if source.folder:
            walks.append(_recorded(beside / Path(source.folder).expanduser(), width))
        else:
            walks += _simulated(source, width, height)
    return walks


def _converter(lens: Lens, width: int) -> tuple[Lens, Callable[[Array, Array], tuple[Array, Array]]]:
    """The network's lens, and what makes its image and z from a camera's image and ranges."""
    view = GctView(lens, width, exact=False)
    rays = view.lens.unproject(view.lens.pixel_grid())
    sources, cosines = np.nan_to_num(lens.project(rays)).astype(np.float32), rays[..., 2].astype(np.float32)

    def convert(image: Array, ranges: Array) -> tuple[Array, Array]:
        ranges = cv2.remap(ranges, sources, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        return view.render(image), np.where(ranges < SKY_M, cosines * ranges, np.nan).astype(np.float16)

    return view.lens, convert


def _simulated(source: Source, width: int, height: int) -> Iterator[Footage]:
    focal = width / 2 / np.tan(np.radians(source.across_deg) / 2)
    rig = source.rig or Rig((Camera("cam0", Lens(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)),))
    lens, convert = _converter(load_platform(rig).rig.cameras[0].lens, width)
    walks = list(product(source.worlds, range(source.seeds[0], source.seeds[1] + 1)))
    if (size := 5 * lens.width * lens.height * len(walks) * source.seconds * source.rate_hz) > _MOST_RENDERED_BYTES:
        raise InputError(
            f"worlds {list(source.worlds)}: these walks would take {size / 2**30:.0f} GiB of memory. "
            "Write them with `streamrig simulate --depth`, and give their folders."
        )
    for world, seed in tqdm(walks, "rendering", unit="walk", leave=False, disable=None):
        walk = Simulation(rig, world=world, seed=seed, seconds=source.seconds, rate_hz=source.rate_hz)
        images = (frame.images[0] for frame in walk.frames())
        frames = [convert(image.pixels, walk.depth(index, 0)) for index, image in enumerate(images) if image]
        yield Footage(lens, walk.truth.matrices, frames.__getitem__)


def _recorded(path: Path, width: int) -> Footage:
    if not path.is_dir():
        raise InputError(f"{path}: no such folder. Check the path, which is relative to the settings file.")
    recording = Folder(path, cameras=[0])
    truth, depths, own = recording.truth(), depth_files(recording), recording.rig.cameras[0].lens
    members = (instant.members[0] for instant in recording.instants())
    usable = [(m[1], depths[m[0]], T) for m in members if m and m[0] in depths and truth and (T := truth.at(m[0]))]
    if not usable:
        raise InputError(
            f"{path}: no image has both a true pose and a depth. It needs groundtruth.tum and depth/cam0, "
            "as `streamrig simulate --depth` writes them."
        )
    lens, convert = _converter(own, width)
    return Footage(lens, np.array([pose.matrix for *_, pose in usable]), partial(_read, recording, usable, convert))


def _read(recording: Folder, usable: list[tuple], convert: Callable, index: int) -> tuple[Array, Array]:
    (image, depth, _), lens = usable[index], recording.rig.cameras[0].lens
    if (pixels := recording.decode(0, image)).shape[:2] != (lens.height, lens.width) or pixels.dtype != np.uint8:
        raise InputError(f"{image}: not {lens.width}x{lens.height} pixels of 8 bits. Replace or remove it.")
    return convert(pixels, read_ranges(depth, lens))
