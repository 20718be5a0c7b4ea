"""The protocol for a robot."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streamrig_ros.estimators.streamrig.shared import NetworkEstimator, absent_cameras
from streamrig_ros.estimators.streamrig.stillness import Glimpse
from streamrig_ros.estimators.streamrig.watch import Watch
from streamrig_ros.geometry.motion import Motion
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.network.models import Model
from streamrig_ros.network.stream import Stream

# A turn that counts as much as the shortest trained hop.
_SHORTEST_HOP_DEG = 5.0
# The motion that images which look unchanged can hide.
_HIDDEN_SIGMA = np.array([0.02] * 3 + [np.radians(0.2)] * 3)


class LiveProtocol(NetworkEstimator):
    """Gives a pose for every rig, but shows the network a history like those that it was trained on."""

    def __init__(self, stream: Stream, model: Model) -> None:
        super().__init__(stream, model, exact=False)
        self._changed: tuple[int, Glimpse] | None = None  # the last rig whose images differed from those before
        self._resting, self._speed_m_s = True, 0.0
        self._watch = Watch(model.min_contrast)
        self._admitted = 0, Pose()  # the stamp and the pose in the anchor of the last rig in the block

    def step(self, frame: RigFrame) -> list[Motion]:
        views, now_ns, self.problem = self._views(frame), frame.stamp_ns, ""
        # The network has no way to ignore a camera, or to say that it sees nothing.
        if absent := absent_cameras(frame):
            self.problem = f"the network needs every camera, and {absent} gave no image"
            return []
        glimpse = Glimpse.of(views)
        if fault := self._watch.fault(frame, glimpse, self._speed_m_s):
            self.problem = fault
            return []
        still = self._stamp_ns is not None and self._changed is not None and self._changed[1].matches(glimpse)
        still_s = (now_ns - self._changed[0]) / 1e9 if self._changed else 0.0
        # A slow rig in a wide scene looks still from one frame to the next, so rest has to last before it counts.
        if still and (self._resting or still_s >= self.model.spacing_s):
            self._resting, self._speed_m_s = True, 0.0
            return [self._rest(now_ns, still_s)]
        T_anchor_view, intra = self._ask(frame, views)
        crept_s, self._resting = min(still_s, self.model.spacing_s) * self._resting, False
        self._changed = self._changed if still else (now_ns, glimpse)
        if self._stamp_ns is not None:
            self.problem = self._gap((now_ns - self._stamp_ns) / 1e9) or self._misfit(intra)
        if self._stamp_ns is None or self.problem:
            self._admitted, self._changed, self._resting = (now_ns, Pose()), (now_ns, glimpse), True
            self._speed_m_s = 0.0
            return [self._begin(now_ns)]
        motion = self._motion(now_ns, T_anchor_view, glimpse.contrast)
        self._speed_m_s = motion.T_start_end.distance_m / motion.seconds
        if not still and self._due(motion, T_anchor_view):
            # Predictions saturate near the longest distance seen in training, so stop a hop short of it.
            reach_m = self.model.reach_m * (1 if self.model.measured else 0.75)  # A released model's is an estimate.
            self._admit(early=T_anchor_view.distance_m + self.model.hop_m[1] > reach_m)
            self._admitted = now_ns, self._T_anchor_view
        return [_spread(motion, crept_s)]

    def _rest(self, now_ns: int, still_s: float) -> Motion:
        """No motion. What the images could hide is spread over all the time for which they have not changed."""
        assert self._stamp_ns is not None
        start_ns, self._stamp_ns = self._stamp_ns, now_ns
        sigma = _HIDDEN_SIGMA * (now_ns - start_ns) / 1e9 / still_s
        return Motion(start_ns, now_ns, Pose(), np.diag(sigma**2))

    def _due(self, motion: Motion, T_anchor_view: Pose) -> bool:
        """By the clock at the trained speeds; sooner on a faster platform, later on a slower one, never at rest."""
        since_ns, T_anchor_admitted = self._admitted
        hop, (shortest_m, longest_m) = T_anchor_admitted.inverse() @ T_anchor_view, self.model.hop_m
        # With half a frame added, the rig nearest to the spacing is the one that passes it.
        elapsed_s = (motion.end_ns - since_ns + (motion.end_ns - motion.start_ns) / 2) / 1e9
        moved = hop.distance_m >= shortest_m or hop.angle_deg >= _SHORTEST_HOP_DEG
        return hop.distance_m >= longest_m or (moved and elapsed_s >= self.model.spacing_s)

    def _gap(self, seconds: float) -> str:
        if seconds <= 1.05 * self.model.max_gap_s:
            return ""
        return (
            f"rigs reached the network more than {self.model.max_gap_s:g} s apart, so it starts afresh. "
            "If the cameras did not pause, this computer is too slow for it"
        )

    def _misfit(self, intra: list[Pose]) -> str:
        """Nothing says which rig a bare file knows, but at a block's first step the network estimates it."""
        assert self._fitted
        if self.model.rig or self._stream.kept > 1:
            return ""
        for estimate, camera in zip(intra, self._fitted[1].rig.cameras[1:], strict=True):
            if not camera.T_cam0_cam.near(estimate, 0.05 + 0.25 * camera.T_cam0_cam.distance_m, 10):
                return (
                    f"the network places {camera.name} far from where the calibration does, so its poses are not used. "
                    "Check the order of the cameras, and that these weights were trained for this rig and front-end"
                )
        return ""


def _spread(motion: Motion, seconds: float) -> Motion:
    """For a motion that built up unseen over this long. Only this step's share of it is twist."""
    share = (motion.end_ns - motion.start_ns) / 1e9 / max(seconds, 1e-9)
    if share >= 1 or not np.isfinite(motion.T_start_end.matrix).all():
        return motion
    step = Pose.exp(share * motion.T_start_end.normalised().log())
    return replace(motion, T_start_end=step, correction=motion.T_start_end @ step.inverse())
