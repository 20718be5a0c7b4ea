import json
import shutil
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser

import bagging
from support import streamrig

from streamrig_ros.evaluation.trajectory import read_tum

HOSTILE = '<img src=x onerror="a">&amp;'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def count(self, name):
        return sum(tag == name for tag, _ in self.tags)


def test_a_report_is_one_file_with_every_part_and_runs_can_be_compared(stereo_walk, tmp_path):
    assert streamrig("run", stereo_walk, "-o", tmp_path / "both") == 0
    assert streamrig("run", stereo_walk, "-o", tmp_path / "one", "--cameras", "0", "--set", "max_speed_m_s=7") == 0
    page, ate_m = Page(tmp_path / "both/report.html"), json.loads((tmp_path / "both/metrics.json").read_text())["ate_m"]
    for text in ("Trajectory", "truth", "Speed", "Health", "Time for each rig", "Rig", "Settings", f"{ate_m:.3g} m"):
        assert text in page.text
    assert page.count("img") >= 2 and not page.count("script") and not page.count("link")
    assert all(attributes["src"].startswith("data:") for _, attributes in page.tags if "src" in attributes)

    assert streamrig("report", tmp_path / "both", tmp_path / "one", "-o", tmp_path / "two.html") == 0
    both = Page(tmp_path / "two.html")
    assert both.count("polyline") == page.count("polyline") + 4 and "scale is not known" in both.text
    assert "max_speed_m_s60.07.0" in both.text.partition("All settings")[0]
    assert streamrig("report", stereo_walk, "-o", tmp_path / "two.html") == 2


def test_a_camera_without_scale_holds_its_position(stereo_walk, tmp_path):
    assert streamrig("run", stereo_walk, "-o", tmp_path, "--cameras", "0") == 0
    assert not read_tum(tmp_path / "trajectory.tum").matrices[:, :3, 3].any()


def test_names_stay_text_and_one_rig_is_enough(stereo_walk, tmp_path):
    messages = [(when, topic.replace("cam0", HOSTILE), *rest) for when, topic, *rest in bagging.tidy(stereo_walk)]
    bag = bagging.write(tmp_path / HOSTILE, messages[:5])
    assert streamrig("run", bag, "-o", tmp_path / f"{HOSTILE}2", "--set", f"odom_frame={HOSTILE}") == 0
    page = Page(tmp_path / f"{HOSTILE}2/report.html")
    assert f"/{HOSTILE}/image_raw" in page.text and f"Odometry on {HOSTILE}" in page.text
    assert not any("onerror" in attributes for _, attributes in page.tags)


def test_an_interrupted_run_keeps_the_poses_that_it_had(stereo_walk, tmp_path):
    walk = shutil.copytree(stereo_walk, tmp_path / "walk")
    for file in [*walk.glob("cam?/*")]:
        for lap in range(1, 40):
            file.with_stem(str(int(file.stem) + lap * 3 * 10**9)).symlink_to(file)
    partial = tmp_path / "trajectory.partial.tum"
    code = "import signal, sys; signal.signal(2, signal.default_int_handler); import streamrig_ros.cli.__main__"
    with subprocess.Popen([sys.executable, "-c", code, "run", walk, "-o", tmp_path], stderr=subprocess.PIPE) as run:
        while run.poll() is None and not (partial.exists() and partial.stat().st_size > 2000):
            time.sleep(0.01)
        run.send_signal(signal.SIGINT)
        assert str(partial) in run.communicate()[1].decode() and run.returncode == 130
    assert len(read_tum(partial).poses) > 10
