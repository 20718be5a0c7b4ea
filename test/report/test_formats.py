"""What version 1 wrote, of a simulated walk. Later releases must open it, so never write it again."""

import json
import shutil
from pathlib import Path

import pytest
from support import streamrig

from streamrig_ros.mapping.ply import is_our_map, read_ply
from streamrig_ros.recordings.inputs import open_recording

SAMPLES = Path(__file__).parent / "samples"
METRICS = json.loads((SAMPLES / "run/metrics.json").read_text())


def test_a_run_gives_its_report(tmp_path):
    assert streamrig("report", SAMPLES / "run", "-o", tmp_path / "report.html") == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(part in page for part in (f"{METRICS['ate_m']:.3g} m", "<polyline", "<polygon", "<img", "Health"))


def test_a_run_scores_as_it_did_against_its_simulation(capsys):
    assert streamrig("eval", SAMPLES / "simulation", SAMPLES / "run", "--json") == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures == pytest.approx({name: METRICS[name] for name in figures}, abs=1e-3)
    assert figures["ate_m"] == pytest.approx(METRICS["ate_m"], abs=1e-8)


def test_a_simulation_opens_and_may_be_replaced(tmp_path):
    frames = list(open_recording(SAMPLES / "simulation").frames())
    assert len(frames) == 4 and all(frame.T_prior_base for frame in frames)
    assert frames[0].images[1].pixels.shape == (96, 128, 3) and frames[0].rig.cameras[1].T_cam0_cam.t[
        0
    ] == pytest.approx(0.2)
    walk = shutil.copytree(SAMPLES / "simulation", tmp_path / "walk")
    assert streamrig("simulate", "-o", walk, "--rig", SAMPLES / "simulation/camchain.yaml", "--seconds", 0.2) == 0


def test_a_map_opens():
    assert is_our_map(SAMPLES / "map.ply") and read_ply(SAMPLES / "map.ply").tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_later_version_is_refused(tmp_path, capsys):
    run = shutil.copytree(SAMPLES / "run", tmp_path / "run")
    (run / "metrics.json").write_text(json.dumps(METRICS | {"format": 2}))
    assert (
        streamrig("report", run, "-o", tmp_path / "report.html") == 2 and "a later release" in capsys.readouterr().err
    )
