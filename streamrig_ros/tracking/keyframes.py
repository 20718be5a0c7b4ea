"""What only a keyframe does: begin new tracks, and match tracks across cameras."""

from __future__ import annotations

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.adjustment import NEARNESS_SPREAD
from streamrig_ros.tracking.body import off_the_robot
from streamrig_ros.tracking.cameras import Cameras
from streamrig_ros.tracking.corners import detect
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.mounting import EXTRINSIC_SIGMA_RAD, UNKNOWN_SCALE_SIGMA
from streamrig_ros.tracking.sightings import LANDMARK, SIGHTING, bearings
from streamrig_ros.tracking.tracks import begin, sighted
from streamrig_ros.tracking.views import View, Views, match

# The features of one leading camera. Each of several gets fewer, by the root of their number.
_FEATURES = 450
# A stereo search reaches this parallax: a range of under three baselines.
_MAX_PARALLAX_RAD = 0.35
# How far a match may lie from its epipolar curve. Wide, so that a poor calibration is found out and corrected.
_EPIPOLAR_RAD, _MIN_EPIPOLAR_PX = np.radians(0.4), 1.5
_MATCH_NOISE_PX = 0.5
_MIN_STEREO_MATCHES = 20
# With a scale this uncertain, a landmark's range in the map does not say where a partner sees it.
_MAX_GUIDING_SIGMA = 0.2


def new_corners(cameras: Cameras, views: Views, tracks: Array, landmarks: Array) -> dict[int, Array]:
    """For each leading camera, the corners [N, 2] that fill the room between the tracks."""
    leaders, corners = cameras.leaders(list(views)), {}
    for camera in leaders:
        view, own = views[camera], tracks["camera"] == camera
        elsewhere = view.pixels_of(landmarks.take(tracks["landmark"][~own]))
        taken = np.concatenate([tracks["pixel"][own], elsewhere[view.optics.sees(elsewhere)]])
        budget = round(_FEATURES / np.sqrt(len(leaders)))
        found = detect(view.picture, taken, budget)
        corners[camera] = off_the_robot(found, view.picture, cameras.elsewhere.get(camera), budget)
    return corners


def plant(views: Views, corners: dict[int, Array], tracks: Array, window: LocalMap) -> tuple[Array, Array]:
    """The tracks and the map's landmarks, each with one more for every corner, at a guessed range."""
    all_tracks, all_landmarks = [tracks], [window.landmarks]
    for camera, pixels in corners.items():
        view, new = views[camera], np.empty(len(pixels), LANDMARK)
        new["origin"], new["direction"] = view.T_world_cam.t, view.optics.rays(pixels)[0] @ view.T_world_cam.R.T
        new["nearness"], new["sigma"] = window.nearness, NEARNESS_SPREAD * window.nearness
        all_tracks.append(begin(view, camera, pixels, sum(map(len, all_landmarks)) + np.arange(len(new))))
        all_landmarks.append(new)
    return np.concatenate(all_tracks), np.concatenate(all_landmarks)


def match_partners(cameras: Cameras, views: Views, tracks: Array, landmarks: Array, window: LocalMap) -> Array:
    """Sightings of the tracks by their cameras' partners. Landmarks that the window lacks get their range, in place."""
    sightings, guided = [np.empty(0, SIGHTING)], window.mounting.scale_sigma < _MAX_GUIDING_SIGMA
    for camera, source in views.items():
        own = tracks["camera"] == camera
        pixels, indices = tracks["pixel"][own], tracks["landmark"][own]
        for partner in cameras.partners(camera, list(views)) if len(pixels) else ():
            target = views[partner]
            found, there, weights = match(
                source, target, pixels, *_bounds(source, target, landmarks.take(indices), guided)
            )
            nearness, sigma, consistent = _triangulate(source, target, pixels[found], there)
            seen = indices[found]
            sightings.append(sighted(views, np.full(len(seen), partner), there, weights, seen).compress(consistent))
            placed = consistent & (seen >= len(window.landmarks)) & (sigma < landmarks["sigma"][seen])
            landmarks["nearness"][seen[placed]], landmarks["sigma"][seen[placed]] = nearness[placed], sigma[placed]
    return np.concatenate(sightings)


def _bounds(source: View, target: View, landmarks: Array, guided: bool) -> tuple[Array, Array]:
    """The least and the most nearness that each landmark may have. One that is not placed yet may be anywhere."""
    limit = _MAX_PARALLAX_RAD / max(float(np.linalg.norm(source.T_world_cam.t - target.T_world_cam.t)), 1e-9)
    nearness = bearings(landmarks, source.T_world_cam.t)[1].clip(0, 2 * limit)
    placed = guided & (landmarks["sigma"] < np.maximum(landmarks["nearness"], 0.01 * limit))
    slack = 3 * landmarks["sigma"] + 0.1 * nearness
    return np.where(placed, np.maximum(nearness - slack, 0), 0), np.where(placed, nearness + slack, limit)


def _triangulate(source: View, target: View, pixels: Array, there: Array) -> tuple[Array, Array, Array]:
    """Each match's nearness from the source, its sigma, and whether the match lies on its epipolar curve."""
    T_target_source, across = target.T_world_cam.inverse() @ source.T_world_cam, target.optics.rays(there)[2]
    at_infinity_px = np.einsum("nij,nj->ni", across, source.optics.rays(pixels)[0] @ T_target_source.R.T)
    slope = across @ T_target_source.t
    steepness = np.maximum(np.linalg.norm(slope, axis=1), 1e-9)
    nearness = -np.einsum("ni,ni->n", at_infinity_px, slope) / steepness**2
    errors_px = np.linalg.norm(at_infinity_px + np.maximum(nearness, 0)[:, None] * slope, axis=1)
    tolerance_px = max(_EPIPOLAR_RAD * target.optics.focal_px, _MIN_EPIPOLAR_PX)
    return nearness, _MATCH_NOISE_PX / steepness, errors_px < tolerance_px


def first_scale_sigma(T_rig_cams: Array, landmarks: Array, matches: Array) -> float:
    """How well the first keyframe's matches between partners give the scale, if the partners are a little askew."""
    if len(matches) < _MIN_STEREO_MATCHES:
        return UNKNOWN_SCALE_SIGMA
    seen = landmarks.take(matches["landmark"])
    parallax_rad = np.linalg.norm(T_rig_cams[matches["camera"], :3, 3] - seen["origin"], axis=1) * seen["nearness"]
    # The nearest landmarks say the most about translation, so the parallax is weighed by itself.
    typical_rad = np.sum(parallax_rad**2) / max(np.abs(parallax_rad).sum(), 1e-12)
    return EXTRINSIC_SIGMA_RAD / max(float(typical_rad), EXTRINSIC_SIGMA_RAD / UNKNOWN_SCALE_SIGMA)
