"""Features followed from rig to rig, and from camera to camera."""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.sightings import SIGHTING, bearings
from streamrig_ros.tracking.views import FINE_SIDE, View, approach, carry, settle

Views = dict[int, View]

# A track is always aligned with the same `patch`, through its `warp`, so that errors do not add up from rig to rig.
TRACK = np.dtype(
    [
        ("landmark", "i8"),
        ("camera", "i8"),
        ("pixel", "f8", 2),
        ("warp", "f8", (2, 2)),
        ("correlation", "f8"),
        ("patch", "f4", (FINE_SIDE, FINE_SIDE)),
    ]
)
# A patch is cut afresh once it has been stretched by this factor, or its correlation has fallen this low.
_MAX_STRETCH, _WORN_CORRELATION = 1.4, 0.9


def begin(view: View, camera: int, pixels: Array, landmarks: Array) -> Array:
    tracks = np.empty(len(pixels), TRACK)
    tracks["landmark"], tracks["camera"], tracks["pixel"] = landmarks, camera, pixels
    tracks["warp"], tracks["correlation"], tracks["patch"] = np.eye(2), 1.0, view.picture.cut(pixels)
    return tracks


def renew(tracks: Array, views: Views) -> None:
    """Cut afresh the patches that no longer look like their features."""
    a, b, c, d = tracks["warp"].reshape(-1, 4).T
    even, uneven = np.hypot(a + d, b - c) / 2, np.hypot(a - d, b + c) / 2  # The singular values are even ± uneven.
    worn = (even + uneven > _MAX_STRETCH) | (even - uneven < 1 / _MAX_STRETCH)
    worn |= tracks["correlation"] < _WORN_CORRELATION
    for camera, view in views.items():
        if len(chosen := np.flatnonzero(worn & (tracks["camera"] == camera))):
            tracks[chosen] = begin(view, camera, tracks["pixel"][chosen], tracks["landmark"][chosen])


def follow(tracks: Array, landmarks: Array, sources: Views, targets: Views, levels: int) -> Array:
    """The tracks that are found again: each in its own camera, or else in the first that should see it now."""
    found = [tracks[:0]]
    for camera, source in sources.items():
        waiting = np.flatnonzero(tracks["camera"] == camera)
        for other in sorted(targets, key=lambda other: other != camera):
            if not len(waiting):
                break
            target, pixels = targets[other], tracks["pixel"][waiting]
            nearness = bearings(landmarks.take(tracks["landmark"][waiting]), source.T_world_cam.t)[1]
            guesses, warps = carry(source, target, pixels, np.maximum(nearness, 0))
            visible = target.optics.sees(guesses)
            if visible.any():
                moved, warps = tracks.take(waiting[visible]), warps[visible]
                moved["camera"], moved["warp"] = other, warps @ moved["warp"]
                moved["pixel"] = approach(
                    source.picture, target.picture, pixels[visible], guesses[visible], warps, levels
                )
                moved["correlation"] = settle(moved["patch"], target.picture, moved["pixel"], moved["warp"])
                found.append(moved.compress(moved["correlation"] > 0))
            waiting = waiting[~visible]
    return np.concatenate(found)


def sighted(views: Views, cameras: Array, pixels: Array, landmarks: Array) -> Array:
    """Sightings of these landmarks [N], at pixels [N, 2] of cameras [N]."""
    sightings = np.zeros(len(pixels), SIGHTING)
    sightings["camera"], sightings["landmark"] = cameras, landmarks
    for camera, view in views.items():
        own = cameras == camera
        sightings["across"][own] = view.optics.rays(pixels[own])[2]
    return sightings


def sightings_of(tracks: Array, views: Views) -> Array:
    return sighted(views, tracks["camera"], tracks["pixel"], tracks["landmark"])
