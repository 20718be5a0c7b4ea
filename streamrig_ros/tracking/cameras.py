"""The rig's cameras: which overlap, which lead, and which delivered a picture worth using."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig, RigFrame
from streamrig_ros.tracking.masks import checked_masks
from streamrig_ros.tracking.mounting import Mounting
from streamrig_ros.tracking.optics import Optics
from streamrig_ros.tracking.sightings import BEND_TERMS
from streamrig_ros.tracking.views import Picture, Pictures

# Two cameras are partners if one sees this share of the other's view. Edges that just overlap, as on a Ladybug, are
# where a calibration is at its worst.
_PARTNER_SHARE = 0.25
# A camera whose view an earlier one covers this well finds no features of its own.
_COVERED_SHARE = 0.7
# A partner this many times nearer than another with its view adds its errors and little range. It stands by.
_OUTDONE_RATIO = 4.0
# How well a calibration places a camera's centre, with a partner to see the same target and without.
_PAIRED_SIGMA_M, _UNPAIRED_SIGMA_M = 0.0002, 0.002
_MAX_SIZE_SIGMA = 0.03
# An image whose grey levels span less is black or saturated.
_MIN_CONTRAST = 8


class Cameras:
    """The rig's frame has cam0's axes, and its origin amid the cameras."""

    def __init__(self, rig: Rig, masks: Sequence[Array | None] = ()) -> None:
        self.rig = rig
        self.optics = [
            Optics(camera.lens, mask) for camera, mask in zip(rig.cameras, checked_masks(masks, rig), strict=True)
        ]
        self.focal_px = max(optics.focal_px for optics in self.optics)
        T_rig_cam0 = Pose(t=-np.mean([camera.T_cam0_cam.t for camera in rig.cameras], axis=0))
        self.T_rig_cams = np.array([(T_rig_cam0 @ camera.T_cam0_cam).matrix for camera in rig.cameras])
        self.overlap = np.array([self._shares_seen(i) for i in range(len(rig))])
        """[i, j]: the share of camera i's view that camera j sees too, from afar."""
        radius_m = float(np.linalg.norm(self.T_rig_cams[:, :3, 3], axis=1).max())
        self._paired = any(self.partners(camera, range(len(rig))) for camera in range(len(rig)))
        self.size_sigma = (_PAIRED_SIGMA_M if self._paired else _UNPAIRED_SIGMA_M) / max(radius_m, 1e-9)
        """How well the calibration knows the rig's size, as a share of it. No scale can be better."""
        self.levered = self.size_sigma < _MAX_SIZE_SIGMA
        """Whether the cameras lie far enough apart for motion to show a scale."""
        self.elsewhere: Pictures = {}
        """Each camera's picture from the last place that the rig has left. It outlasts any one map."""
        self._samples: dict[int, Array] = {}

    def mounting(self, scale_sigma: float) -> Mounting:
        """The calibration, with those errors of the lenses left free that would spoil this rig's scale or its turns."""
        every = range(len(self.rig))
        if self._paired or len(every) == 1:
            return Mounting.calibrated(self.T_rig_cams, sorted(set(every) - set(self.leaders(every))), scale_sigma)
        # Lever arms add a hundredth to the image's motion in a turn, so there a tenth of a pixel matters. Where they
        # are too short to give a scale, only the focal lengths are worth what freeing them costs the turns.
        return Mounting.calibrated(self.T_rig_cams, every, scale_sigma, BEND_TERMS if self.levered else 1)

    def partners(self, camera: int, live: Sequence[int]) -> list[int]:
        """Those of the live cameras in which this one's features are worth matching, the farthest first."""
        baselines_m = np.linalg.norm(self.T_rig_cams[:, :3, 3] - self.T_rig_cams[camera, :3, 3], axis=1)
        chosen: list[int] = []
        for other in sorted(live, key=lambda other: -baselines_m[other]):
            covering = [wider for wider in chosen if self.overlap[other, wider] > _COVERED_SHARE]
            outdone = any(baselines_m[wider] > _OUTDONE_RATIO * baselines_m[other] for wider in covering)
            shared = max(self.overlap[camera, other], self.overlap[other, camera]) > _PARTNER_SHARE
            if other != camera and shared and not outdone:
                chosen.append(other)
        return chosen

    def leaders(self, live: Sequence[int]) -> list[int]:
        """Those of the live cameras that find and follow features."""
        chosen: list[int] = []
        for camera in live:
            if not any(self.overlap[camera, leader] > _COVERED_SHARE for leader in chosen):
                chosen.append(camera)
        return chosen

    def without_replaceable(self, pictures: Pictures) -> Pictures:
        """The pictures less those of the leaders whose view another camera has too."""
        leaders = self.leaders(list(pictures))
        followers = [camera for camera in pictures if camera not in leaders]
        replaceable = [camera for camera in leaders if (self.overlap[camera, followers] > _COVERED_SHARE).any()]
        return {camera: picture for camera, picture in pictures.items() if camera not in replaceable}

    def look(self, frame: RigFrame) -> tuple[Pictures, Pictures]:
        """The pictures that show something: those that are new, and those that repeat their camera's last."""
        fresh: Pictures = {}
        repeated: Pictures = {}
        for camera, image in enumerate(frame.images):
            if image is None:
                continue
            pixels = image.pixels
            if pixels.dtype != np.uint8:
                pixels = np.nan_to_num(pixels, posinf=0).clip(0, 255).astype(np.uint8)
            stride = max(len(pixels) // 64, 1)
            sample = pixels[::stride, ::stride].copy()
            if sample.max() - sample.min() >= _MIN_CONTRAST:
                kind = repeated if np.array_equal(sample, self._samples.get(camera, ())) else fresh
                kind[camera] = Picture(self.optics[camera], pixels, (image.stamp_ns - frame.stamp_ns) / 1e9)
            self._samples[camera] = sample
        return fresh, repeated

    def _shares_seen(self, camera: int) -> list[float]:
        pixels = self.optics[camera].lens.pixel_grid(16).reshape(-1, 2)
        rays = self.optics[camera].rays(pixels[self.optics[camera].sees(pixels)])[0] @ self.T_rig_cams[camera, :3, :3].T
        return [
            np.count_nonzero(optics.sees(optics.lens.project(rays @ T[:3, :3]))) / max(len(rays), 1)
            for optics, T in zip(self.optics, self.T_rig_cams, strict=True)
        ]
