"""A stream without end: keyframes chosen by motion, in segments that are joined into one world with one unit."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.estimators.gct.sighting import Sighting, Similarity
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.network.gct.model import Habits
from streamrig_ros.network.gct.stream import GctStream, Output

_KEYFRAME_SHIFT = 0.04  # of the image's width
_MOST_SKIPPED = 30
# Poses can collapse farther from the anchors than training went. The unit is about the distance of what they saw.
_REACH_UNITS = 10.0


class Segments:
    """A segment's last keyframes become the next one's anchors, so one cache serves them all."""

    def __init__(self, stream: GctStream, habits: Habits, lens: Lens) -> None:
        self.stored = False
        """Whether the last frame was a keyframe."""
        self.joins = 0
        self._stream, self._habits, self._lens = stream, habits, lens
        self._to_world = Similarity()
        self._keyframes: deque[Sighting] = deque(maxlen=habits.anchors)
        self._skipped, self._shift, self._pace = 0, 0.0, 0.0

    def start(self, images: Sequence[Array]) -> list[Sighting]:
        """After an earlier start, nothing ties the two together, so the unit rests on the scene being as deep."""
        anchors = self._anchored(images)
        self._to_world = Similarity(self._keyframes[-1].usual_z / anchors[0].usual_z if self._keyframes else 1.0)
        anchors = [anchor.moved(self._to_world) for anchor in anchors]
        self._keyframes.clear()
        self._keyframes.extend(anchors)
        self.stored, self._skipped, self._shift = True, 0, 0.0
        self._pace = anchors[-1].shift_from(anchors[-2]) if len(anchors) > 1 else 1.0
        return anchors

    def step(self, image: Array) -> Sighting:
        # Being a keyframe changes what a frame sees, so it is decided first, from where the last frames were heading.
        self.stored = self._shift + 1.5 * self._pace >= _KEYFRAME_SHIFT or self._skipped >= _MOST_SKIPPED
        own = self._sighting(self._stream.step(image, keyframe=self.stored), image)
        sighting = own.moved(self._to_world)
        shift = sighting.shift_from(self._keyframes[-1])
        self._skipped, self._shift, self._pace = self._skipped + 1, shift, max(0.0, shift - self._shift)
        if self.stored:
            self._keyframes.append(sighting)
            self._skipped, self._shift = 0, 0.0
            far = own.T_world_cam.distance_m > _REACH_UNITS and self._stream.stored >= 2 * self._habits.anchors
            if far or self._stream.stored >= self._habits.frames:
                self._join()
        return sighting

    def _join(self) -> None:
        self._to_world = joining(self._keyframes, self._anchored([keyframe.image for keyframe in self._keyframes]))
        self.joins += 1

    def _anchored(self, images: Sequence[Array]) -> list[Sighting]:
        return list(map(self._sighting, self._stream.start(images), images))

    def _sighting(self, output: Output, image: Array) -> Sighting:
        return Sighting.of(output, image, self._lens, self._habits.min_confidence)


def joining(old: Sequence[Sighting], new: Sequence[Sighting]) -> Similarity:
    """What takes a second sighting of some frames to the first: the scale by their depths, the rest by the last."""
    pairs = list(zip(old, new, strict=True))
    ratios = np.array([a.sampled(a.z) / a.sampled(b.z) for a, b in pairs])
    trusted = np.array([a.sampled(a.trusted) & a.sampled(b.trusted) for a, b in pairs])
    scale = float(np.clip(np.nanmedian(ratios[trusted] if trusted.mean() > 0.05 else ratios), 1e-3, 1e3))
    T_old, T_new = old[-1].T_world_cam, new[-1].T_world_cam
    return Similarity(scale, (T_old @ Pose(T_new.R, scale * T_new.t).inverse()).normalised())
