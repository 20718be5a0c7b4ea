"""Runs ORB-SLAM3 on a stereo sequence: `python orbslam3_process.py FOLDER` reads input.npz and writes output.npz.

ORB-SLAM3 is under the GPL, so this file runs as a program of its own, under a Python that has pyorbslam3, NumPy and
OpenCV. It imports nothing from this package.
"""

import os
import sys
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

# Its mapping thread expects real-time pacing. The pause is not timed.
_PAUSE_S = 0.05
_BRANCHES, _DEPTH = 10, 4
_VIEWER = "KeyFrameSize KeyFrameLineWidth GraphLineWidth PointSize CameraSize CameraLineWidth"
_VIEWPOINT = "ViewpointX ViewpointY ViewpointZ ViewpointF"


def _vocabulary(images: Any) -> str:
    """The wheel has none, so words are drawn from the images. Tracking is unaffected, but loop closure is not fair."""
    orb, random = cv2.ORB.create(2000), np.random.default_rng(0)
    words = np.vstack([orb.detectAndCompute(image, None)[1] for image in images[:: min(10, len(images) // 10 + 1)]])
    rows: list[str] = []
    parents = range(1)
    for depth in range(1, _DEPTH + 1):
        first, leaf = len(rows) + 1, int(depth == _DEPTH)
        for parent in parents:
            rows += [f"{parent} {leaf} {' '.join(map(str, random.choice(words)))} {leaf}" for _ in range(_BRANCHES)]
        parents = range(first, len(rows) + 1)
    return f"{_BRANCHES} {_DEPTH} 0 0\n" + "\n".join(rows)


def _settings(given: Any) -> str:
    K, (height, width) = given["K"], given["images"].shape[2:]
    camera = {"fx": K[0, 0], "fy": K[1, 1], "cx": K[0, 2], "cy": K[1, 2], "bf": K[0, 0] * given["baseline_m"]}
    camera |= dict.fromkeys(("k1", "k2", "p1", "p2"), 0.0) | {"fps": 1 / np.median(np.diff(given["times_s"]))}
    depth, features = (35.0, 2000) if width > 1000 else (60.0, 1200)  # its authors' settings for KITTI, or for EuRoC
    lines = ["%YAML:1.0", 'Camera.type: "PinHole"', f"Camera.width: {width}", f"Camera.height: {height}"]
    lines += [f"Camera.{name}: {value:.6f}" for name, value in camera.items()]
    lines += ["Camera.RGB: 1", f"ThDepth: {depth}", f"ORBextractor.nFeatures: {features}"]
    lines += ["ORBextractor.scaleFactor: 1.2", "ORBextractor.nLevels: 8"]
    lines += ["ORBextractor.iniThFAST: 20", "ORBextractor.minThFAST: 7"]
    lines += [f"Viewer.{name}: 1.0" for name in f"{_VIEWER} {_VIEWPOINT}".split()]
    return "\n".join(lines) + "\n"


def main(folder: Path) -> None:
    import pyorbslam3

    given = dict(np.load(folder / "input.npz"))
    (folder / "words.txt").write_text(_vocabulary(given["images"][:, 0]))
    (folder / "settings.yaml").write_text(_settings(given))
    slam = pyorbslam3.Slam(str(folder / "words.txt"), str(folder / "settings.yaml"), pyorbslam3.Sensor.STEREO)
    maps = [cv2.convertMaps(x, y, cv2.CV_16SC2) for x, y in given["maps"]]
    poses, wall_s, start_cpu_s = np.full((len(given["images"]), 4, 4), np.nan), 0.0, time.process_time()
    for index, (time_s, pair) in enumerate(zip(given["times_s"], given["images"], strict=True)):
        start_s = time.perf_counter()
        if maps:
            pair = [cv2.remap(image, x, y, cv2.INTER_LINEAR) for image, (x, y) in zip(pair, maps, strict=True)]
        result = slam.track_stereo(pair[0], pair[1], float(time_s))
        if result.ok:
            poses[index] = result.pose_wc
        wall_s += time.perf_counter() - start_s
        time.sleep(_PAUSE_S)
    np.savez(folder / "output.npz", poses=poses, wall_s=wall_s, cpu_s=time.process_time() - start_cpu_s)
    os._exit(0)  # Its threads would keep the process alive.


if __name__ == "__main__":
    main(Path(sys.argv[1]))
