import json
import re
import shutil
import sys

import numpy as np
import pytest

from streamrig_ros.benchmark import benchmarks
from streamrig_ros.benchmark.figures import Figure, document, table
from streamrig_ros.benchmark.gaps import thinned
from streamrig_ros.benchmark.inputs import Inputs, read_clip
from streamrig_ros.benchmark.orbslam3 import run_orbslam3
from streamrig_ros.benchmark.processes import STREAMRIG, run_python
from streamrig_ros.benchmark.rest import longest_stand
from streamrig_ros.benchmark.samples import folders, lengthened
from streamrig_ros.benchmark.trial import Clip
from streamrig_ros.cli import main
from streamrig_ros.config import Config
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.simulation import Simulation

# Stands in for the GPL package: it moves a metre a second, and fails on the third rig.
FAKE_PEER = """
from types import SimpleNamespace
import numpy as np
Sensor = SimpleNamespace(STEREO=1)
class Slam:
    def __init__(self, words, settings, sensor):
        assert "Camera.bf: 15.68" in open(settings).read()
        self.count = 0
    def track_stereo(self, left, right, time_s):
        assert left.ndim == 2 and left.shape == right.shape
        pose, self.count = np.eye(4), self.count + 1
        pose[2, 3] = time_s
        return SimpleNamespace(ok=self.count != 3, pose_wc=pose)
"""


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench") / "walk"
    Simulation("humanoid", world=200, seed=2, seconds=0.6).write(folder)
    return folder


@pytest.fixture
def peer(tmp_path):
    """A Python that has the stand-in."""
    (tmp_path / "pyorbslam3.py").write_text(FAKE_PEER)
    program = tmp_path / "python"
    program.write_text(f'#!/bin/sh\nshift\nPYTHONPATH="{tmp_path}" exec "{sys.executable}" "$@"\n')
    program.chmod(0o755)
    return program


@pytest.mark.parametrize(
    ("figure", "met"),
    [
        (Figure("", "", 2.0, most=3), True),
        (Figure("", "", 0.2, 0.33, 1.5), False),
        (Figure("", "", np.nan, most=3), False),
        (Figure("", "", 2.0), None),
        (Figure("", "", 2.0, most=0.5, against="peer", baseline=5.0), True),
        (Figure("", "", 0.3, most=0.5, against="peer", baseline=0.4), False),
        (Figure("", "", 0.3, most=0.5, against="peer"), None),
    ],
)
def test_a_target_is_judged_only_on_what_was_measured(figure, met):
    assert json.loads(json.dumps(document({"name": [figure]}), allow_nan=False))["figures"][0]["met"] is met
    assert (
        table({"name": [figure]}).splitlines()[-1].split("|")[-2].strip() == {True: "yes", False: "NO", None: ""}[met]
    )


def test_a_module_with_a_measure_function_is_a_benchmark(capsys):
    with pytest.raises(SystemExit):
        main(["bench", "--help"])
    assert re.search("stereo +Accuracy and time", capsys.readouterr().out)
    assert "gaps" in benchmarks() and "trial" not in benchmarks()


def test_thinning_is_irregular_and_leaves_no_gap_over_seven_seconds():
    clip = Clip([RigFrame(n * 10**8, (), None) for n in range(3000)], np.arange(3000))
    gaps_s = np.diff(thinned(clip, 0).truth) / 10
    assert 5 < gaps_s.max() <= 7 and gaps_s.min() == 0.1 and gaps_s.sum() == pytest.approx(299.9)


def test_the_longest_stand_is_found():
    truth = np.tile(np.eye(4), (12, 1, 1))
    truth[:, 0, 3] = [0, 0, 0, 1, 2, 2, 2.001, 2, 2, 3, 4, 4]
    assert longest_stand(truth) == slice(4, 9)


def test_the_peer_is_scored_on_the_rigs_that_it_tracked(recording, peer):
    trial = run_orbslam3(peer, read_clip(Folder(recording, cameras=(0, 1))))
    assert trial.coverage == pytest.approx(11 / 12) and np.isfinite(trial.ate_m)
    assert trial.poses[-1, 2, 3] == pytest.approx(0.55)


def test_bench_prints_a_table_and_writes_the_same_figures_as_json(recording, peer, tmp_path, capsys):
    options = ["--recording", recording, "--orbslam3", peer, "--json", tmp_path / "out.json"]
    names = ["stereo", "rest", "gaps", "cameras", "faults"]
    assert main(["bench", *names, *map(str, options), "--repeats", "1", "--seeds", "1", "--seconds", "1"]) == 0
    figures = json.loads((tmp_path / "out.json").read_text())["figures"]
    assert {f["benchmark"] for f in figures} == set(names)
    assert figures[0]["value"] < 0.005 < figures[0]["baseline"] and figures[0]["met"]
    assert len([line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]) == len(figures) + 2


def test_the_timings_need_no_recording_and_take_the_estimators_settings(tmp_path):
    names = ["reading", "growth", "ways"]  # The docs' commands run the quick ones.
    options = ["--repeats", "1", "--seconds", "1", "--set", "threads=1", "--json", str(tmp_path / "out.json")]
    run_python(STREAMRIG, "bench", *names, *options)  # apart, since it starts ROS and caps the threads
    figures = json.loads((tmp_path / "out.json").read_text())["figures"]
    assert {f["benchmark"] for f in figures} == set(names) and all(f["value"] > 0 for f in figures)


def test_a_model_is_timed_on_its_own_rig():
    [rig] = [Folder(path).rig for _, path, _ in folders(Inputs(seconds=0.1, config=Config(model="demo")))]
    assert [camera.lens.width for camera in rig.cameras] == [448] * 4
    assert rig.cameras[2].T_cam0_cam.distance_m == pytest.approx(0.3)


def test_a_lengthened_recording_goes_to_and_fro_with_its_truth(recording, tmp_path):
    short, long = (read_clip(Folder(path)) for path in (recording, lengthened(recording, 3, tmp_path / "long")))
    assert len(long.frames) == 36 and set(np.diff([frame.stamp_ns for frame in long.frames])) == {50_000_000}
    for late, early in ((11, 11), (12, 10), (22, 0), (25, 3)):
        assert (long.frames[late].images[2].pixels == short.frames[early].images[2].pixels).all()
        assert long.truth[late] == pytest.approx(short.truth[early], abs=1e-6)


def test_a_process_is_charged_with_its_own_memory_only():
    ballast = np.ones(200 << 17)
    idle, laden = run_python("pass"), run_python("x = b'x' * (100 << 20)")
    assert idle.peak_mib < 50 < ballast.nbytes >> 20 and laden.peak_mib - idle.peak_mib == pytest.approx(100, abs=5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["steroe"], "no benchmark 'steroe'"),
        (["--seeds", "0"], "at least 1"),
        (["--recording", "absent"], "no such folder"),
        (["--orbslam3", "absent"], "no such program"),
        (["--json", "absent/out.json"], "cannot be written"),
        (["stereo", "--recording", "walk"], "has no groundtruth.tum"),
        (["stereo", "--recording", "{recording}", "--orbslam3", "false"], "ORB-SLAM3 failed"),
    ],
)
def test_bad_input_gets_one_message(recording, tmp_path, monkeypatch, capsys, arguments, message):
    shutil.copytree(recording, tmp_path / "walk", ignore=shutil.ignore_patterns("*.tum"))
    monkeypatch.chdir(tmp_path)
    assert main(["bench", *(argument.format(recording=recording) for argument in arguments)]) == 2
    assert message in capsys.readouterr().err
