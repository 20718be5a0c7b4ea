"""Every `streamrig` command that the docs show runs, on small stand-ins for the files that it names."""

import argparse
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
import pytest
from gct.conftest import tiny, tiny_file  # noqa: F401
from support import streamrig

from streamrig_ros.benchmark.processes import STREAMRIG, run_python
from streamrig_ros.config import SETTINGS

ROOT = Path(__file__).parents[1]
# These need released weights, a whole dataset, gigabytes of synthetic weights or a GPL peer, and are only parsed.
OUT_OF_REACH = r"nclt|kitti360|train_gct\.yaml|weights/|--orbslam3"
# What is added to a command so that it takes seconds.
SHORTER = {
    r"^bench": "--seconds 1 --seeds 1 --repeats 1",
    r"^prepare": "--calibration camchain.yaml",
    r"^simulate": "--seconds 0.2",
    r"^train .*own_rig": "--set relocalisation.steps=2 --set odometry.steps=2 --set hold_out=0.34",
    r"--model mine/": "--estimator hybrid",  # which two steps have left unfit to run by default
    r"^train .*gct_small": "--set full.schedule.steps=1 --set masked.schedule.steps=1 --set validation_clips=2 "
    "--set 'training=[{worlds: [0], seconds: 5}]' --set 'validation=[{worlds: [0], seconds: 5}]'",
    r"--estimator gct -o": "--model gct.safetensors",
}


def commands(page):
    """Without comments, and without options in brackets."""
    lines = re.findall(r"^ *(?:ros2 run streamrig_ros )?streamrig (.*)", page.read_text().replace("\\\n", " "), re.M)
    return [re.sub(r" +#.*| \[.*?\]", "", line) for line in lines if "--help" not in line]


@pytest.fixture(scope="module")
def files(tmp_path_factory, stereo_walk, tiny_file):  # noqa: F811
    folder = tmp_path_factory.mktemp("docs")
    assert streamrig("simulate", "-o", folder / "walk", "--seconds", 1, "--seed", 2, "--depth") == 0
    assert streamrig("convert", stereo_walk, "-o", folder / "my_bag") == 0
    assert streamrig("run", folder / "walk", "--model", tiny_file, "-o", folder / "out") == 0
    links = dict.fromkeys(["RECORDING", "INPUT", "walk1", "walk2", "walk3", "walk4"], stereo_walk)
    links |= dict.fromkeys(["scan.ply", "map.ply"], folder / "out/map.ply")
    links |= dict.fromkeys(["my_robot.yaml", "$G1"], ROOT / "config/odometry.yaml")
    links |= {"camchain.yaml": stereo_walk / "camchain.yaml", "truth.tum": folder / "out/trajectory.tum"}
    for name, target in (links | {"config": ROOT / "config", "gct.safetensors": tiny_file}).items():
        (folder / name).symlink_to(target)
    cv2.imwrite(str(folder / "bonnet.png"), np.pad(np.full((20, 32), 255, np.uint8), ((0, 4), (0, 0))))
    video = cv2.VideoWriter(str(folder / "walk.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (320, 320))
    for image in sorted((folder / "walk/cam0").iterdir()):
        video.write(cv2.imread(str(image)))
    video.release()
    return folder


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if commands(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here", symlinks=True))
    for command in commands(page):
        name, *words = shlex.split(
            " ".join([command, *(add for cue, add in SHORTER.items() if re.search(cue, command))])
        )
        if re.search(OUT_OF_REACH, command):
            parser = argparse.ArgumentParser(prog=command)
            import_module(f"streamrig_ros.cli.{name}").add_arguments(parser)
            settings = getattr(parser.parse_args(words), "set", [])
            assert name == "train" or {setting.partition("=")[0] for setting in settings} <= SETTINGS.keys(), command
        elif name == "replay":
            pytest.importorskip("rclpy")
            for variable, value in import_module("streamrig_ros.ros.runtime").local_only().items():
                monkeypatch.setenv(variable, value)
            run_python(STREAMRIG, name, *words)
        else:
            assert streamrig(name, *words) == 0, command
