"""A trajectory of TartanGround (Patel et al., 2025), or of TartanAir V2: a folder such as `P0000`."""

from __future__ import annotations

import numpy as np

from streamrig_ros.evaluation.poses import Poses
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.files import parsing, read_lines
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.geometry.rig import Camera
from streamrig_ros.recordings.image_files import ImageFiles
from streamrig_ros.recordings.listing import Listing, numbered_images
from streamrig_ros.sensors.dataset_calibrations import FLIP, on_body
from streamrig_ros.sensors.kalibr import Camchain

_PERIOD_NS = 100_000_000
# The dataset's (320, 320) counts from the image's corner, and we count from the first pixel's centre.
_LENS = Lens(640, 640, 320, 320, 319.5, 319.5)
# Each camera's heading in degrees, and how far to the right it sits. The first four are the StreamRig paper's.
_CAMERAS = {
    "lcam_front": (0, 0),
    "lcam_left": (90, 0),
    "lcam_back": (180, 0),
    "lcam_right": (-90, 0),
    "rcam_front": (0, 0.25),
}


class TartanGround(ImageFiles):
    kind = "tartanground"
    has_body = True

    def _cameras(self) -> dict[int, str]:
        return {number: name for number, name in enumerate(_CAMERAS) if (self.path / f"image_{name}").is_dir()}

    def _calibration(self) -> Camchain:
        mounts = {
            name: Pose.from_rpy((0, 0, np.radians(yaw)), (0, -right, 0)) for name, (yaw, right) in _CAMERAS.items()
        }
        return on_body(self.path, [Camera(name, _LENS, mount @ T_BODY_OPTICAL) for name, mount in mounts.items()])

    def _images(self, name: str) -> Listing:
        images = numbered_images(
            folder := self.path / f"image_{name}", "its frame number, an underscore and its camera"
        )
        return Listing(folder, {frame * _PERIOD_NS: file for frame, file in images.items()})

    def _truth(self) -> Trajectory | None:
        """The world and the camera both have x forward, y right and z down."""
        path, poses = self.path / "pose_lcam_front.txt", Poses()
        for number, line in read_lines(path) if path.exists() else ():
            with parsing(f"{path}, line {number}", "lines of `x y z qx qy qz qw`"):
                x, y, z, qx, qy, qz, qw = map(float, line.split())
                poses.append(FLIP @ Pose.from_quaternion((qx, qy, qz, qw), (x, y, z)) @ FLIP)
        return Trajectory([frame * _PERIOD_NS for frame in range(len(poses))], poses) if poses else None
