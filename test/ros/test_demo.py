import re

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")


def test_the_demo_compares_three_estimators_and_the_node_agrees(client, tmp_path):
    client.process = client.streamrig("demo", "--seconds", "8", "-o", tmp_path)
    assert client.process.wait(400) == 0, client.log
    ate_m = {name: float(ate) for name, ate in re.findall(r"^(\w.{16}) .* ([\d.]+) m +\d+%$", client.log, re.MULTILINE)}
    network, geometry, hybrid, published = ate_m.values()
    path_m = float(re.search(r"(\d+) m of a simulated walk", client.log)[1])
    assert path_m >= 2 and max(network, hybrid) < 0.05 * path_m and hybrid <= geometry
    assert published == pytest.approx(hybrid, abs=0.015)
    assert all(name.strip() in (tmp_path / "report.html").read_text() for name in list(ate_m)[:3])
