"""What only a keyframe does: begin new tracks, and match tracks across cameras."""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.adjustment import NEARNESS_SPREAD
from streamrig_ros.tracking.cameras import Cameras
from streamrig_ros.tracking.corners import detect
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.sightings import LANDMARK, SIGHTING, bearings
from streamrig_ros.tracking.tracks import Views, begin, sighted
from streamrig_ros.tracking.views import View, match

# The features of one leading camera. Each of several gets fewer, by the root of their number.
_FEATURES = 450
# A stereo search reaches this parallax: a range of five baselines.
_MAX_PARALLAX_RAD = 0.2
# How far a match may lie from its epipolar curve. Wide, so that a poor calibration is found out and corrected.
_EPIPOLAR_RAD, _MIN_EPIPOLAR_PX = np.radians(0.4), 1.5
_MATCH_NOISE_PX = 0.5
# With a scale this uncertain, a landmark's range in the map does not say where a partner sees it.
_MAX_GUIDING_SIGMA = 0.2


def replenish(cameras: Cameras, views: Views, tracks: Array, window: LocalMap) -> tuple[Array, Array]:
    """The tracks and the map's landmarks, with new ones wherever a leading camera has room."""
    landmarks, leaders = window.landmarks, cameras.leaders(list(views))
    for camera in leaders:
        view, own = views[camera], tracks["camera"] == camera
        others = bearings(landmarks.take(tracks["landmark"][~own]), view.T_world_cam.t)[0]
        elsewhere = view.optics.lens.project(others @ view.T_world_cam.R)
        taken = np.concatenate([tracks["pixel"][own], elsewhere[view.optics.sees(elsewhere)]])
        pixels = detect(view.picture, taken, round(_FEATURES / np.sqrt(len(leaders))))
        new = np.empty(len(pixels), LANDMARK)
        new["origin"], new["direction"] = view.T_world_cam.t, view.optics.rays(pixels)[0] @ view.T_world_cam.R.T
        new["nearness"], new["sigma"] = window.nearness, NEARNESS_SPREAD * window.nearness
        tracks = np.concatenate([tracks, begin(view, camera, pixels, len(landmarks) + np.arange(len(new)))])
        landmarks = np.concatenate([landmarks, new])
    return tracks, landmarks


def match_partners(cameras: Cameras, views: Views, tracks: Array, landmarks: Array, window: LocalMap) -> Array:
    """Sightings of the tracks by their cameras' partners. Landmarks of unknown range are given one, in place."""
    sightings = [np.empty(0, SIGHTING)]
    for camera, source in views.items():
        own = np.flatnonzero(tracks["camera"] == camera)
        pixels, indices = tracks["pixel"][own], tracks["landmark"][own]
        for partner in cameras.partners(camera) if len(own) else ():
            if partner in views:
                guided = window.mounting.scale_sigma < _MAX_GUIDING_SIGMA
                there, found = _match(source, views[partner], pixels, landmarks, indices, guided)
                sightings.append(sighted(views, np.full(found.sum(), partner), there[found], indices[found]))
    return np.concatenate(sightings)


def _match(
    source: View, target: View, pixels: Array, landmarks: Array, indices: Array, guided: bool
) -> tuple[Array, Array]:
    T_target_source = target.T_world_cam.inverse() @ source.T_world_cam
    limit = _MAX_PARALLAX_RAD / max(T_target_source.distance_m, 1e-9)
    known = landmarks.take(indices)
    nearness = bearings(known, source.T_world_cam.t)[1].clip(0, 2 * limit)
    # A landmark that no second sighting has placed yet may be anywhere.
    placed = guided & (known["sigma"] < np.maximum(known["nearness"], 0.01 * limit))
    slack = 3 * known["sigma"] + 0.1 * nearness
    farthest = np.where(placed, np.maximum(nearness - slack, 0), 0)
    there, found = match(source, target, pixels, farthest, np.where(placed, nearness + slack, limit))

    across = target.optics.rays(there)[2]
    at_infinity = np.einsum("nij,nj->ni", across, source.optics.rays(pixels)[0] @ T_target_source.R.T)
    slope = across @ T_target_source.t
    steepness = np.maximum(np.linalg.norm(slope, axis=1), 1e-9)
    measured = -np.einsum("ni,ni->n", at_infinity, slope) / steepness**2
    tolerance_px = max(_EPIPOLAR_RAD * target.optics.focal_px, _MIN_EPIPOLAR_PX)
    found &= np.linalg.norm(at_infinity + np.maximum(measured, 0)[:, None] * slope, axis=1) < tolerance_px

    sigma = _MATCH_NOISE_PX / steepness
    better = found & (sigma < known["sigma"]) & (known["origin"] == source.T_world_cam.t).all(axis=1)
    landmarks["nearness"][indices[better]], landmarks["sigma"][indices[better]] = measured[better], sigma[better]
    return there, found
