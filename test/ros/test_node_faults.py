"""The node as a process: bad settings, a failing estimator, its lifecycle, and signals."""

import sys
from pathlib import Path

import pytest
from support import STEREO

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from lifecycle_msgs.msg import Transition
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters
from ros.samples import URDF
from streamrig_ros.msg import Status

from streamrig_ros.config import SETTINGS

# The real node, whose tracker does `fault` at the rigs that `when` picks.
SABOTAGED = """
import itertools, sys, threading
from streamrig_ros.cli.node import main
from streamrig_ros.estimators.geometric import GeometricEstimator
from streamrig_ros.ros import supervisor
step, counter = GeometricEstimator.step, itertools.count()
def faulty(self, frame):
    n = next(counter)
    if {when}:
        {fault}
    return step(self, frame)
GeometricEstimator.step = faulty
sys.exit(main())
"""
# The real node, which gets Ctrl-C while LLVM has called back into Python.
INTERRUPTED = """
import signal, sys
from numba.core.codegen import JITCodeLibrary
from streamrig_ros.cli.node import main
from streamrig_ros.ros import wiring
wiring._SLOW_START_S, hook = 0, JITCodeLibrary._object_compiled_hook
JITCodeLibrary._object_compiled_hook = lambda *args: signal.raise_signal(signal.SIGINT) or hook(*args)
sys.exit(main())
"""


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"estimater": "geometric"}, "Did you mean 'estimator'"),
        ({"queue_rigs": 0}, "queue_rigs cannot be 0"),
        ({"calibration": "absent.yaml"}, "absent.yaml: No such file"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_bad_setting_ends_the_node_with_one_message_and_code_2(client, parameters, cause):
    client.start(**parameters)
    assert client.process.wait(120) == 2
    (message,) = client.log.splitlines()
    assert cause in message


def test_a_file_that_does_not_fit_the_images_ends_the_node(client, frames, stereo_walk, tmp_path):
    (tmp_path / "c.yaml").write_text((stereo_walk / "camchain.yaml").read_text().replace("[320, 240]", "[640, 480]"))
    client.start(calibration=tmp_path / "c.yaml")
    client.advertise(STEREO, info=False)
    client.send(frames[0], wait=False)
    assert client.process.wait(60) == 2 and client.log.count("an image is 320x240") == 1


def sabotaged(client, when, fault):
    client.start(command=(sys.executable, "-c", SABOTAGED.format(when=when, fault=fault)))
    client.describe(URDF)
    client.advertise(STEREO)


def test_an_estimator_out_of_memory_is_restarted_in_place_and_ends_the_node_if_that_goes_on(client, frames):
    sabotaged(client, "n == 10 or n >= 20", "raise RuntimeError('CUDA out of memory. Tried to allocate 2 GiB')")
    for frame in frames[:20]:
        client.send(frame)
    distances_m = [pose.distance_m for pose in client.trajectory(19).poses]
    assert distances_m == sorted(distances_m) and "ran out of memory, and was restarted" in client.log
    for frame in frames[20:22]:
        client.send(frame, wait=False)
    assert client.process.wait(60) == 2 and "the estimator is out of memory" in client.log


def test_an_estimator_that_hangs_is_told_and_ends_the_node(client, frames):
    client.may_crash = True
    sabotaged(client, "n == 1", "supervisor.HANG_S = 6; threading.Event().wait()")
    client.send(frames[0])
    client.send(frames[1], wait=False)
    assert client.process.wait(60) == 1 and "has been on one rig" in client.log and "in faulty" in client.log
    assert client.log.count("Thread 0x") == 3  # one executor, our worker, and the tracker's adjustment


def test_the_lifecycle_again_and_again_leaks_nothing(client, frames):
    def held():
        process = Path(f"/proc/{client.process.pid}")
        status = dict(line.split(":") for line in (process / "status").read_text().splitlines() if line.count(":") == 1)
        return int(status["Threads"]), len(list((process / "fd").iterdir())), int(status["RssAnon"].split()[0])

    client.start(autostart=False)
    for name, value, cause in (
        ("calibration", "absent.yaml", "absent.yaml: No such file"),
        ("image_topics", "/left cam", "not a valid topic name"),
        ("image_topics", "/left,/right", "share a camera_info topic"),
        ("prior_topic", "odom", "which this node publishes itself"),
    ):
        assert client.set(**{name: value}) and not client.change(Transition.TRANSITION_CONFIGURE)
        client.told(cause)
        assert client.set(**{name: ""})
    described = client.call(DescribeParameters, "/streamrig/describe_parameters", names=list(SETTINGS)).descriptors
    assert all(d.description for d in described) and len(described) == len(SETTINGS)
    assert {d.name for d in described if d.integer_range or d.floating_point_range} >= {"queue_rigs", "max_speed_m_s"}
    assert not client.set(queue_rigs=0)
    after = []
    for _ in range(8):
        client.ready()
        assert not client.set(publish_tf=False) and not client.change(Transition.TRANSITION_CONFIGURE)
        assert client.play(frames[:22]).poses[0].distance_m < 1e-9
        assert client.change(Transition.TRANSITION_DEACTIVATE)
        client.until(lambda: not any(map(client.node.count_subscribers, ("/robot_description", "/cam0/image_raw"))))
        client.until(lambda: (client.status.state, client.status.problem) == (Status.LOST, "the node is not active"))
        assert client.change(Transition.TRANSITION_CLEANUP)
        after.append(held())
    print(after)
    assert after[-1][:2] == after[2][:2] and after[-1][2] < max(kib for *_, kib in after[:4]) + 20_000
    assert client.interrupt() == 0


def test_two_nodes_side_by_side_in_their_namespaces(client, frames):
    for name in ("a", "b"):
        client.listen(Odometry, f"/{name}/odom")
        frame = "base_link" if name == "a" else "optical0"
        client.start(arguments=("-r", f"__ns:=/{name}"), base_frame=frame, publish_tf=name == "a")
    client.describe(URDF)
    client.advertise(STEREO, nodes=2)
    client.meet("/a/odom")
    client.meet("/b/odom")
    for count, frame in enumerate(frames[:15], 1):
        client.send(frame, wait=False)
        client.until(lambda: len(client.got["/a/odom"]) == len(client.got["/b/odom"]) == count)  # noqa: B023
    a, b = (client.got[f"/{name}/odom"][-1].pose.pose.position for name in "ab")
    assert a.x > 0.3 and b.z > 0.3 and not client.got["/odom"]
    client.until(lambda: client.diagnostic("a/streamrig: odometry") and client.diagnostic("b/streamrig: odometry"))


def test_sigterm_while_loading_a_model_ends_it_with_code_0(client, full_size):
    client.start(4, model=full_size / "KITTI360-StreamRig.pth", frontend=full_size / "frontend")
    client.until(lambda: client.node.count_publishers("/streamrig/status"))
    client.process.terminate()
    client.process.terminate()
    assert client.process.wait(60) == 0 and "Ready" not in client.log


def test_a_first_start_says_that_it_is_loading_and_ctrl_c_inside_the_compiler_ends_it(client, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    client.start(command=(sys.executable, "-c", INTERRUPTED))
    assert client.process.wait(120) == 0
    (message,) = client.log.splitlines()
    assert "Still loading" in message
