"""The tracks that were found in one rig: whether to believe the pose that they agree on, and how far."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.tracking.rig_pose import Fix
from streamrig_ros.tracking.views import Shot

# Fewer tracks than this are what is left as the light goes, and they err by half a step.
MIN_TRACKS = 24
# The share of the tracks in view that a pose must confirm, just after a good rig and after a gap. Under a wrong pose,
# chance confirms up to a quarter, and a row of like buildings more.
_MIN_SUPPORT, _MIN_SUPPORT_AFTER_GAP = 0.33, 0.45
# Fewer will do just after a good rig, as when something blocks the view, if they fit as chance matches do not.
_MAX_UNSUPPORTED_PX = 0.3
_MIN_NOISE_PX = 0.01


@dataclass(frozen=True, eq=False)
class Sweep:
    """`step_covariance` [6, 6] is that of the step from the last rig. Of two sweeps, more `merit` is better."""

    shot: Shot
    tracks: Array
    T_world_rig: Pose
    step_covariance: Array
    merit: float

    @staticmethod
    def vetted(shot: Shot, tracks: Array, fix: Fix, in_view: int, predictable: bool, variances: Array) -> Sweep | None:
        """From the tracks that gave a fix, of `in_view` that it expected to find. None if the fix may be chance.

        `variances` [6] are what the step has besides the images' noise.
        """
        tracks, errors_px = tracks.compress(fix.inliers), fix.errors_px[fix.inliers]
        support = len(tracks) / in_view
        if len(tracks) < MIN_TRACKS or (not predictable and support < _MIN_SUPPORT_AFTER_GAP):
            return None
        if support < _MIN_SUPPORT and np.median(np.hypot(*errors_px.T)) > _MAX_UNSUPPORTED_PX:
            return None
        # Much of a track's error is the same from rig to rig, and cancels in the step. Only its change is noise.
        noise_px = max(float(np.sqrt(np.mean((errors_px - tracks["error_px"]) ** 2))), _MIN_NOISE_PX)
        tracks["error_px"], tracks["proven"] = errors_px, True
        covariance = noise_px**2 * fix.unit_covariance + np.diag(variances)
        return Sweep(shot, tracks, fix.T_world_rig, covariance, support * len(tracks))
