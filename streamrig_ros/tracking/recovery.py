"""A rough pose where no prediction helps, from descriptors matched between the last good rig and this one."""

from __future__ import annotations

import cv2
import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose, best_rotation
from streamrig_ros.tracking.local_map import LocalMap
from streamrig_ros.tracking.rig_pose import MIN_INLIERS, locate
from streamrig_ros.tracking.sightings import bearings
from streamrig_ros.tracking.views import Views

# Lowe's test. It is loose, because the pose and then the patches vet every match.
_MAX_RATIO = 0.85
_MAX_MATCHES = 400
_SAMPLES = 1000
# A feature's range is that of the nearest track's landmark, to about this share.
_BORROWED_SIGMA = 0.2
# Descriptors survive no greater change of view. Beyond it, the match is a wall's mirror image, seen from behind.
_MIN_VIEW_COSINE = 0.5


def match_descriptors(sources: Views, targets: Views) -> tuple[dict[int, Array], Array, Array, Array]:
    """Features of each source [N, 2]; and, in that order, the targets' cameras and pixels, and each match's ratio."""
    source_cameras, source_pixels, wanted = _describe(sources)
    cameras, pixels, offered = _describe(targets)
    pairs = cv2.BFMatcher(cv2.NORM_L2).knnMatch(wanted, offered, k=2) if len(wanted) and len(offered) > 1 else ()
    ranked = sorted((best.distance / (rival.distance + 1e-9), best.queryIdx, best.trainIdx) for best, rival in pairs)
    # Each place is matched once, although SIFT describes some twice.
    unique = {
        (cameras[j], *pixels[j]): (i, j, ratio) for ratio, i, j in ranked[:_MAX_MATCHES][::-1] if ratio < _MAX_RATIO
    }
    matches = np.array(sorted(unique.values())).reshape(-1, 3)
    old, new = matches[:, :2].astype(int).T
    corners = {camera: source_pixels[old[source_cameras[old] == camera]] for camera in sources}
    return corners, cameras[new], pixels[new], matches[:, 2]


def borrow_ranges(landmarks: Array, old: Array, new: Array) -> None:
    """Give each new landmark that no partner has placed the range of the old one that is seen nearest it, in place."""
    known = landmarks.take(old)
    known = known.compress(known["sigma"] < _BORROWED_SIGMA * known["nearness"])
    for index in new if len(known) else ():
        landmark = landmarks[index]
        if landmark["sigma"] > abs(landmark["nearness"]):
            directions, nearness = bearings(known, landmark["origin"])
            landmark["nearness"] = nearness[np.argmax(directions @ landmark["direction"])]
            landmark["sigma"] = _BORROWED_SIGMA * landmark["nearness"]


def guess_pose(window: LocalMap, sightings: Array, delays: Array) -> Pose | None:
    """The rig's pose, from sightings of landmarks that the newest keyframe began. The likeliest come first."""
    if len(sightings) < MIN_INLIERS:
        return None
    best = sightings[: 2 * MIN_INLIERS]
    rays = np.einsum("nij,nj->ni", window.mounting.placed[best["camera"], :3, :3], best["ray"])
    # However far the rig has turned, the matches' directions bring it within reach of the solver.
    turn = best_rotation(rays, window.landmarks["direction"][best["landmark"]])
    fix = locate(
        window, sightings, np.ones(len(sightings), bool), delays, Pose(turn, window.T_world_newest.t), _SAMPLES
    )
    if not fix:
        return None
    seen = window.landmarks.take(sightings["landmark"])
    cosines = np.einsum("ni,ni->n", bearings(seen, fix.T_world_rig.t)[0], seen["direction"])
    return fix.T_world_rig if np.median(cosines) > _MIN_VIEW_COSINE else None


def _describe(views: Views) -> tuple[Array, Array, Array]:
    """The cameras [N], pixels [N, 2] and descriptors [N, 128] of SIFT features."""
    pixels, descriptors = zip(*(view.picture.described for view in views.values()), strict=True)
    return np.repeat(list(views), [len(own) for own in pixels]), np.concatenate(pixels), np.concatenate(descriptors)
