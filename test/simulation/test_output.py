import json
import subprocess
import sys

import numpy as np
import pytest

from streamrig_ros.cli import main
from streamrig_ros.errors import InputError
from streamrig_ros.recordings.folder import Folder
from streamrig_ros.simulation import Simulation


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def simulate(folder, *options):
    return main(["simulate", "-o", str(folder), "--seconds", "0.2", *options])


def test_the_folder_reads_back_as_the_simulation(tmp_path):
    simulation = Simulation("car", seconds=3, seed=1, stamp_jitter_ms=20, dropped=0.15, calibration_error_deg=0.2)
    simulation.write(tmp_path / "walk")
    folder, lost = Folder(tmp_path / "walk"), 0
    for read, made in zip(folder.frames(), simulation.frames(), strict=True):
        assert read.stamp_ns == made.stamp_ns
        assert [image and image.stamp_ns for image in read.images] == [i and i.stamp_ns for i in made.images]
        lost += made.images.count(None)
        for a, b in zip(read.images, made.images, strict=True):
            assert a is None or np.abs(a.pixels.astype(int) - b.pixels).mean() < 4
    assert 8 < lost < 30
    assert folder.truth().stamps_ns == simulation.truth.stamps_ns
    np.testing.assert_allclose(folder.truth().matrices, simulation.truth.matrices, atol=1e-8)
    for read, made in zip(folder.rig.cameras, simulation.rig.cameras, strict=True):
        assert read.lens.fx == made.lens.fx and read.T_cam0_cam.near(made.T_cam0_cam, 1e-9, 1e-6)


def test_the_command_writes_depth_and_a_label(tmp_path, capsys):
    assert simulate(tmp_path, "--depth", "--world", "1", "--blur-ms", "5") == 0
    assert "2 simulated rigs" in capsys.readouterr().out
    label = json.loads((tmp_path / "simulation.json").read_text())
    assert (label["simulated"], label["version"], label["settings"]["blur_ms"]) == (True, 1, 5)
    image = max((tmp_path / "cam3").iterdir())
    np.testing.assert_array_equal(np.load(tmp_path / f"depth/cam3/{image.stem}.npy"), Simulation(world=1).depth(1, 3))


def test_the_same_arguments_give_the_same_bytes_in_another_process(tmp_path):
    options = ["simulate", "--seconds", "0.3", "--dropped", "0.2", "--stamp-jitter-ms", "2", "--depth", "-o"]
    script = (
        "import sys; from streamrig_ros.cli import main; main(); sys.exit(bool({'torch', 'rclpy'} & set(sys.modules)))"
    )
    assert main([*options, str(tmp_path / "a")]) == 0
    subprocess.run([sys.executable, "-c", script, *options, tmp_path / "b"], check=True)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_a_simulation_is_replaced_whole(tmp_path):
    assert simulate(tmp_path / "a", "--rig", "ladybug", "--depth") == 0
    assert simulate(tmp_path / "a") == simulate(tmp_path / "b") == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_an_interrupted_run_leaves_the_old_simulation(tmp_path, monkeypatch):
    simulate(tmp_path / "a")
    before, frame = contents(tmp_path), Simulation.frame

    def interrupted(self, index):
        if index:
            raise KeyboardInterrupt
        return frame(self, index)

    monkeypatch.setattr(Simulation, "frame", interrupted)
    assert simulate(tmp_path / "a", "--seed", "1") == 130
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["cam0/1.jpg", "simulation.json"])
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, capsys, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("[]")
    before = contents(tmp_path)
    assert simulate(tmp_path) == simulate(tmp_path / name) == 2
    assert capsys.readouterr().err.count("is not a simulation") == 2
    assert contents(tmp_path) == before


def test_a_file_added_to_a_simulation_is_not_lost(tmp_path):
    simulate(tmp_path)
    (tmp_path / "cam0/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt.*would be lost"):
        Simulation(seconds=0.1).write(tmp_path)
    assert (tmp_path / "cam0/notes.txt").exists()
