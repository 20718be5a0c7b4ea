"""Features followed from rig to rig, and from camera to camera."""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.tracking.sightings import SIGHTING, bearings
from streamrig_ros.tracking.views import FINE_SIDE, Pictures, View, Views, approach, carry, settle

# A track is always aligned with the same `patch`, through its `warp`, so that errors do not add up from rig to rig.
# It is `proven` once it has agreed with a pose, and `error_px` is by how much it missed the last.
TRACK = np.dtype(
    [
        ("landmark", "i8"),
        ("camera", "i8"),
        ("pixel", "f8", 2),
        ("first_pixel", "f8", 2),
        ("warp", "f8", (2, 2)),
        ("correlation", "f8"),
        ("weight", "f8", (2, 2)),
        ("proven", "?"),
        ("error_px", "f8", 2),
        ("patch", "f4", (FINE_SIDE, FINE_SIDE)),
    ],
    align=True,
)
# A patch is cut afresh once it has been stretched by this factor, or its correlation has fallen this low.
_MAX_STRETCH, _WORN_CORRELATION = 1.4, 0.9
QUORUM = 50


def begin(view: View, camera: int, pixels: Array, landmarks: Array) -> Array:
    tracks = np.zeros(len(pixels), TRACK)
    tracks["landmark"], tracks["camera"], tracks["pixel"] = landmarks, camera, pixels
    tracks["first_pixel"] = pixels
    tracks["warp"], tracks["correlation"], tracks["patch"] = np.eye(2), 1.0, view.picture.cut(pixels)
    tracks["weight"] = settle(tracks["patch"], view.picture, pixels.copy(), tracks["warp"].copy())[1]
    return tracks


def renew(tracks: Array, views: Views) -> None:
    """Cut afresh the patches that no longer look like their features."""
    a, b, c, d = tracks["warp"].reshape(-1, 4).T
    even, uneven = np.hypot(a + d, b - c) / 2, np.hypot(a - d, b + c) / 2  # The singular values are even ± uneven.
    worn = (even + uneven > _MAX_STRETCH) | (even - uneven < 1 / _MAX_STRETCH)
    worn |= tracks["correlation"] < _WORN_CORRELATION
    for camera, view in views.items():
        if len(chosen := np.flatnonzero(worn & (tracks["camera"] == camera))):
            tracks["patch"][chosen], tracks["warp"][chosen] = view.picture.cut(tracks["pixel"][chosen]), np.eye(2)


def follow(tracks: Array, landmarks: Array, sources: Views, targets: Views, levels: int) -> tuple[Array, int]:
    """The tracks that are found again, and how many were sought: each in its own camera, or else one that sees it."""
    found, sought = [tracks[:0]], 0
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
                moved["correlation"], moved["weight"] = settle(
                    moved["patch"], target.picture, moved["pixel"], moved["warp"]
                )
                found.append(moved.compress(moved["correlation"] > 0))
            waiting, sought = waiting[~visible], sought + int(np.count_nonzero(visible))
    return np.concatenate(found), sought


def expected(tracks: Array, landmarks: Array, views: Views) -> Array:
    """Those of the tracks that are in view, each moved to where its landmark would appear."""
    tracks = tracks.compress(in_cameras(tracks, views))
    for camera, view in views.items():
        own = tracks["camera"] == camera
        tracks["pixel"][own] = view.pixels_of(landmarks.take(tracks["landmark"][own]))
        tracks = tracks.compress(~own | view.optics.sees(tracks["pixel"]))
    return tracks


def given_pixels(tracks: Array, pictures: Pictures, rig: Rig) -> dict[int, Array]:
    """Of each camera's tracks, in its image as it was before it was shrunk."""
    pixels = {}
    for camera, picture in pictures.items():
        lens = rig.cameras[camera].lens
        zoom = np.divide((lens.width, lens.height), picture.optics.size)
        pixels[camera] = (tracks["pixel"][tracks["camera"] == camera] + 0.5) * zoom - 0.5
    return pixels


def without(tracks: Array, others: Array) -> Array:
    return tracks.compress(~np.isin(tracks["landmark"], others["landmark"]))


def voters(tracks: Array) -> Array:
    """[N]: new tracks may all lie on one moving object, so they have no vote while there are enough others."""
    return tracks["proven"] | (np.count_nonzero(tracks["proven"]) < QUORUM)


def renumbered(tracks: Array, indices: Array) -> Array:
    """Given each landmark's new index, or -1 for one that is gone."""
    tracks = tracks.compress(indices[tracks["landmark"]] >= 0)
    tracks["landmark"] = indices[tracks["landmark"]]
    return tracks


def in_cameras(tracks: Array, views: Views) -> Array:
    return (tracks["camera"][:, None] == list(views)).any(axis=1)


def sighted(views: Views, cameras: Array, pixels: Array, weights: Array, landmarks: Array) -> Array:
    """Sightings of these landmarks [N], at pixels [N, 2] of cameras [N], with weights as `settle` gives them."""
    sightings = np.zeros(len(pixels), SIGHTING)
    sightings["camera"], sightings["landmark"] = cameras, landmarks
    for camera, view in views.items():
        if (own := cameras == camera).any():
            rays, _, across = view.optics.rays(pixels[own])
            sightings["ray"][own], sightings["across"][own] = rays, weights[own] @ across
    return sightings


def sightings_of(tracks: Array, views: Views) -> Array:
    return sighted(views, tracks["camera"], tracks["pixel"], tracks["weight"], tracks["landmark"])
