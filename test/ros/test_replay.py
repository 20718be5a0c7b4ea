"""`streamrig replay` into the node gives the poses of `streamrig run`."""

import numpy as np
import pytest
import synthetic
from support import streamrig

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from ros.samples import (
    stamp_ns,
)
from sensor_msgs.msg import Image

from streamrig_ros.evaluation.trajectory import read_tum
from streamrig_ros.recordings.inputs import open_recording
from streamrig_ros.simulation import Simulation


@pytest.mark.parametrize("estimator", ["geometric", "geometric with wheels", "hybrid", "gct"])
def test_replay_in_lockstep_gives_what_run_gives(client, request, stereo_walk, tmp_path, estimator):
    recording, settings, node_only = stereo_walk, {}, {}
    if estimator == "geometric with wheels":
        Simulation.moving("ladybug", seconds=5, wheels=1, dropped=0.05).write(recording := tmp_path / "walk")
        node_only = {"prior_topic": "/streamrig/prior"}
    if estimator == "hybrid":
        Simulation.moving("ring", seconds=3).write(recording := tmp_path / "walk")
        settings = {"model": "demo"}
    if estimator == "gct":
        settings = {"estimator": "gct", "model": request.getfixturevalue("tiny_file"), "allow_unscaled": True}
        recording = stereo_walk / "cam0"  # a plain folder, without a calibration
        client.listen(Image, "/streamrig/depth/image")
    client.start(len(open_recording(recording).rig), base_frame="cam0", use_sim_time=True, **settings, **node_only)
    client.meet()
    replay = client.streamrig("replay", recording, "--lockstep")
    client.until(lambda: replay.poll() is not None, timeout_s=240)
    options = [f"--set={name}={value}" for name, value in settings.items()]
    assert replay.returncode == streamrig("run", recording, "-o", tmp_path, *options) == 0
    offline = read_tum(tmp_path / "trajectory.tum")
    client.until(lambda: stamp_ns(client.got["/odom"][-1]) == offline.stamps_ns[-1])
    live = client.trajectory(1)
    withheld = len(offline.poses) - len(live.poses)  # until the network has given a scale
    assert withheld <= 3 * (estimator == "hybrid") and offline.poses[-1].distance_m > 0.01
    expected = offline.matrices[[offline.stamps_ns.index(stamp) for stamp in live.stamps_ns]]
    first = 2 * (estimator == "gct")  # Its anchors come out together, and only a file can have them afterwards.
    np.testing.assert_allclose(live.matrices[first:], expected[first:], rtol=0, atol=1e-8)
    if estimator == "gct":
        client.until(lambda: len(client.got["/streamrig/depth/image"]) == len(offline.poses))
        image = client.got["/streamrig/depth/image"][-1]
        assert image.header.frame_id == "cam0" and np.nanmin(np.frombuffer(image.data, np.float32)) > 0
    assert not client.status.late_results and client.status.estimator == estimator.split()[0]


def test_the_full_size_network_reproduces_the_original_from_topics(client, full_size):
    network = {"model": full_size / "KITTI360-StreamRig.pth", "frontend": full_size / "frontend", "device": "cpu"}
    client.start(4, protocol="paper", block_rigs=3, base_frame="cam0", **network)
    client.meet()
    replay = client.streamrig("replay", full_size / "recording")  # It must find out by itself that it has to wait.
    ours, original = client.trajectory(5), read_tum(synthetic.REFERENCE / "end_to_end.tum")
    assert replay.wait(60) == 0 and ours.stamps_ns == original.stamps_ns
    np.testing.assert_allclose(ours.matrices, original.matrices, rtol=0, atol=1e-3)
    assert client.status.needs_every_rig and client.status.estimator == "streamrig"
