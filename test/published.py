"""Small trees in the layouts in which the datasets are published. The images are made up."""

import cv2
import numpy as np

from streamrig_ros.geometry.pose import Pose
from streamrig_ros.network.models import RELEASED

# NCLT's calibration: f, cx, cy; the authors' crop; and x, y, z, roll, pitch, yaw in the Ladybug.
LADYBUG = [
    (
        (409.719024, 813.947840, 624.237344),
        (88, 280, 819, 124),
        (0.014543, 0.039337, 0.000398, -138.449751, 89.703877, -66.518051),
    ),
    (
        (408.385824, 793.959536, 623.058320),
        (87, 260, 817, 125),
        (-0.032674, 0.025928, 0.000176, 160.101024, 89.836345, -56.101163),
    ),
    (
        (406.802144, 810.874208, 617.352928),
        (81, 277, 814, 127),
        (-0.034969, -0.022993, 0.000030, 95.603967, 89.724274, -48.640335),
    ),
    (
        (403.920816, 823.270544, 601.929520),
        (66, 289, 808, 130),
        (0.011238, -0.040367, -0.000393, -160.239278, 89.812338, 127.472911),
    ),
    (
        (399.433184, 826.361952, 621.668624),
        (85, 292, 799, 134),
        (0.041862, -0.001905, -0.000212, 160.868615, 89.914152, 160.619894),
    ),
]
NCLT_START_US = 1329674000_000_400
KITTI360_DRIVE = "2013_05_28_drive_0010_sync"
T_KITTI360_BODY_CAM0 = Pose.from_matrix([
    [0.0377933, -0.1015794, 0.9941091, 1.5752681],
    [0.9992842, 0.0019033, -0.0377953, 0.0043914],
    [0.0019468, 0.9948259, 0.1015778, -0.65],
])  # fmt: skip


_QUICK = {".tiff": [cv2.IMWRITE_TIFF_COMPRESSION, 1]}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content) if isinstance(content, str) else cv2.imwrite(
        str(path), content, _QUICK.get(path.suffix, [])
    )


def row(values, separator=" "):
    return separator.join(repr(float(value)) for value in np.ravel(values))


def picture(width, height, seed):
    return cv2.resize(np.random.default_rng(seed).integers(0, 256, (12, 16, 3), dtype=np.uint8), (width, height))


def nclt(root, date="2012-02-19"):
    """Six frames at 5 Hz. The first precedes the truth, and the third is a millisecond late in Cam3."""
    lines = "".join(f"R {column} R {column + 3}\n" for column in range(1616))
    table = "".join(lines.replace("R", str(row)) for row in range(1232))
    for number, ((f, cx, cy), _, mount) in enumerate(LADYBUG, 1):
        put(root / f"cam_params/K_cam{number}.csv", f"{f},0,{cx}\n0,{f},{cy}\n0,0,1\n")
        put(root / f"cam_params/x_lb3_c{number}.csv", row(mount, ",") + "\n")
        path = root / f"U2D_ALL_1616X1232/U2D_Cam{number}_1616X1232.txt"
        put(path, "1616,1232\n" + table) if number == 1 else path.symlink_to("U2D_Cam1_1616X1232.txt")
        for frame in range(6):
            stamp_us = NCLT_START_US + 200_000 * frame + 7 * (number - 1) + 1000 * ((number, frame) == (3, 2))
            put(root / f"{date}/lb3/Cam{number}/{stamp_us}.tiff", picture(1616, 1232, 10 * number + frame))
    (root / date / "lb3/Cam0").mkdir()
    # Heading east at 2 m/s, and climbing with the nose 3 degrees up.
    truth = [
        [NCLT_START_US + 10**4 * i + 3, 5, 0.02 * i, -0.001 * i, 0, np.radians(3), np.pi / 2] for i in range(10, 150)
    ]
    put(
        root / f"groundtruth_{date}.csv",
        f"{NCLT_START_US - 9},NaN,NaN,NaN,NaN,NaN,NaN\n" + "\n".join(row(r, ",") for r in truth),
    )
    return root / date


def kitti360(root, frames=7):
    """Frame 1 has no pose, and frame 3 no image_03. The car drives along x."""
    turn = Pose.from_rpy((0.003, -0.001, 0.007))
    mounts = [T_KITTI360_BODY_CAM0 @ camera.T_cam0_cam for camera in RELEASED["kitti360"].rig.cameras]
    lines = (f"image_0{i}: {row((pose @ turn if i < 2 else pose).matrix[:3])} \n" for i, pose in enumerate(mounts))
    put(root / "calibration/calib_cam_to_pose.txt", "".join(lines))
    P = "552.554261 0 682.049453 {} 0 552.554261 238.769549 0 0 0 1 0"
    pair = (
        f"S_rect_0{i}: 1408.0 376.0\nR_rect_0{i}: {row(turn.R)}\nP_rect_0{i}: {P.format(-328.3 * i)}\n" for i in (0, 1)
    )
    put(root / "calibration/perspective.txt", "calib_time: 17-Feb-2016 14:23:48\n" + "".join(pair))
    for name in ("image_02", "image_03"):
        put(
            root / f"calibration/{name}.yaml",
            "%YAML:1.0\nimage_width: 1400\nimage_height: 1400\nmirror_parameters:\n  xi: 2.2134\n"
            "distortion_parameters: {k1: 1.68e-02, k2: 1.655, p1: 4.2e-04, p2: 4.2e-04}\n"
            "projection_parameters: {gamma1: 1336.3, gamma2: 1335.8, u0: 716.9, v0: 705.8}\n",
        )
    drive = root / "data_2d_raw" / KITTI360_DRIVE
    for camera in range(4):
        folder, size = ("data_rect", (1408, 376)) if camera < 2 else ("data_rgb", (1400, 1400))
        put(
            drive / f"image_0{camera}/timestamps.txt",
            "".join(f"2013-05-28 08:46:02.{i}0{camera}000001\n" for i in range(frames)),
        )
        for frame in set(range(frames)) - ({3} if camera == 3 else set()):
            put(drive / f"image_0{camera}/{folder}/{frame:010}.png", picture(*size, 10 * camera + frame))
    bodies = {frame: Pose(np.diag([1.0, -1, -1]), np.array([frame, 0.0, 0])) for frame in range(frames) if frame != 1}
    poses = root / "data_poses" / KITTI360_DRIVE
    put(poses / "poses.txt", "".join(f"{frame} {row(pose.matrix[:3])}\n" for frame, pose in bodies.items()))
    put(
        poses / "cam0_to_world.txt",
        "".join(f"{frame} {row((pose @ mounts[0]).matrix)}\n" for frame, pose in bodies.items()),
    )
    return drive
