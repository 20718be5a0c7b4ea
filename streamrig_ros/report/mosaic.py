"""A rig's images side by side, with the features that are tracked in them."""

from __future__ import annotations

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.rig import RigFrame

_WIDTH_PX, _MAX_HEIGHT_PX = 1200, 300
_GREEN = 80, 255, 0


def mosaic(frame: RigFrame, tracks: dict[int, Array]) -> Array:
    """BGR uint8. `tracks` is as a `Scene` has them. A camera that missed the rig is black."""
    lenses = [camera.lens for camera in frame.rig.cameras]
    height = int(np.clip(round(_WIDTH_PX / sum(lens.width / lens.height for lens in lenses)), 1, _MAX_HEIGHT_PX))
    tiles = []
    for camera, (image, lens) in enumerate(zip(frame.images, lenses, strict=True)):
        pixels, zoom = image.pixels if image else np.zeros((1, 1), np.uint8), height / lens.height
        tile = cv2.resize(pixels, (max(1, round(zoom * lens.width)), height), interpolation=cv2.INTER_AREA)
        tiles.append(cv2.cvtColor(tile, cv2.COLOR_GRAY2BGR if tile.ndim == 2 else cv2.COLOR_RGB2BGR))
        for u, v in tracks.get(camera, ()):
            cv2.circle(tiles[-1], (int(zoom * (u + 0.5)), int(zoom * (v + 0.5))), 2, _GREEN, cv2.FILLED, cv2.LINE_AA)
    return np.hstack(tiles)
