import re
from pathlib import Path

import numpy as np
import pytest
from support import STEREO

from streamrig_ros.api import Health, InputError, RigFrame, read_rig

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/python.md").read_text(), re.DOTALL)


def test_the_documented_examples_track_a_walk(stereo_walk, monkeypatch, capsys):
    monkeypatch.chdir(stereo_walk.parent)
    from_recording, from_images = {}, {}
    exec(EXAMPLES[0], from_recording)
    assert float(capsys.readouterr().out) < 0.02
    exec(EXAMPLES[1], from_images)
    assert from_images["state"].health is Health.TRACKING
    assert from_images["state"].T_odom_base.near(from_recording["state"].T_odom_base, 0.05, 1)


@pytest.mark.parametrize(
    "images",
    [
        [np.zeros((240, 320), np.uint8)],
        [None, np.zeros((320, 240), np.uint8)],
        [None, np.zeros((240, 320, 4), np.uint8)],
        [None, np.zeros((240, 320))],
    ],
)
def test_images_that_do_not_fit_the_rig_are_refused(images):
    with pytest.raises(InputError, match=r"cam1: |2 cameras"):
        RigFrame.of(0, images, STEREO)


def test_a_stamp_in_seconds_is_refused():
    with pytest.raises(InputError, match="nanoseconds"):
        RigFrame.of(1.7e9, [None, None], STEREO)


def test_a_frame_outlives_its_drivers_buffer():
    buffer = np.zeros((240, 320, 3), np.uint8)
    frame = RigFrame.of(0, [buffer, None], STEREO)
    buffer += 1
    assert not frame.images[0].pixels.any()


def test_a_urdf_alone_is_no_rig(tmp_path):
    with pytest.raises(InputError, match="Kalibr"):
        read_rig(tmp_path / "robot.urdf")
