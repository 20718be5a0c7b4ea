"""Images that say where a camera must not look: at the robot's own body, say, or a bonnet."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.files import read_bytes
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.sensors.encodings import decode_compressed

# Rounding the sides of a shrunken mask changes its shape by less.
_ASPECT_TOLERANCE = 0.03


def read_mask(name: str) -> Array | None:
    """[H, W], true where the camera may look: wherever the file is at least half as bright as its brightest."""
    if name.lower() == "none":
        return None
    pixels = decode_compressed(read_bytes(Path(name).expanduser()), name)
    grey = pixels.max(axis=2) if pixels.ndim == 3 else pixels
    if not grey.any():
        raise InputError(
            f"{name}: the mask is all black, which hides everything. Make it white where the view is free."
        )
    return grey > grey.max() // 2


def checked_masks(masks: Sequence[Array | None], rig: Rig) -> Sequence[Array | None]:
    """One for each camera. A mask may have any size, but must have the shape of its camera's images."""
    if masks and len(masks) != len(rig):
        raise InputError(f"masks has {len(masks)} entries for {len(rig)} cameras. Give each a file, or `none`.")
    for mask, camera in zip(masks, rig.cameras, strict=False):
        width, height = camera.lens.width, camera.lens.height
        if mask is not None and abs(mask.shape[1] * height / (mask.shape[0] * width) - 1) > _ASPECT_TOLERANCE:
            raise InputError(
                f"masks: that of {camera.name} is {mask.shape[1]}x{mask.shape[0]}, and its images are "
                f"{width}x{height}. Draw the mask on one of them."
            )
    return masks or [None] * len(rig)
