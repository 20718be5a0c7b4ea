import pytest

from streamrig_ros.config import Config
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.recordings.runner import run_recording


@pytest.mark.parametrize(
    ("name", "cameras", "most_m"),
    [
        ("euroc_mh01_handheld", [0, 1], 0.005),
        ("kitti_raw_0001_four_cameras", [0, 1], 0.08),
        ("kitti_raw_0001_four_cameras", None, 0.08),
    ],
)
def test_real_recordings_are_tracked_closely(shared, tmp_path, name, cameras, most_m):
    metrics = run_recording(Folder(shared / "recordings" / name, cameras=cameras), Config(), tmp_path)
    assert metrics["tracked"] == 1
    assert metrics["ate_m"] < most_m
