"""What the node does and says when its inputs are wrong, late or too many."""

import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import STEREO, mounted

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros.client import MOUNT, image_message, stamp_ns, stamped
from streamrig_ros.msg import Status

from streamrig_ros.geometry.rig import RigFrame, StampedImage
from streamrig_ros.recordings.folder import Folder

URDF = mounted(STEREO, MOUNT, ["optical0", "optical1"])


@pytest.fixture(scope="module")
def frames(stereo_walk):
    return list(Folder(stereo_walk).frames())


def ready(client, **parameters):
    client.start(**parameters)
    client.describe(URDF)
    client.advertise(STEREO)


def shifted(frame, by_ns):
    images = tuple(StampedImage(image.stamp_ns + by_ns, image.pixels) for image in frame.images)
    return RigFrame(frame.stamp_ns + by_ns, images, frame.rig)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"estimater": "geometric"}, "Did you mean 'estimator'"),
        ({"queue_rigs": 0}, "queue_rigs cannot be 0"),
        ({"calibration": "absent.yaml"}, "absent.yaml: No such file"),
        ({"model": "absent.pth"}, "model absent.pth: no such file"),
        ({"image_topics": ["/left cam"]}, "not a valid topic name"),
        ({"image_topics": ["/left", "/right"]}, "share a camera_info topic"),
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


def test_each_missing_input_is_named_and_waiting_rigs_are_not_lost(client, frames):
    client.start()
    client.told("nobody publishes /cam0/image_raw, /cam1/image_raw")
    client.advertise(STEREO)
    infos, client.infos = client.infos, []
    client.send(frames[0], wait=False)
    client.told("nothing came on /cam0/camera_info")
    client.infos = infos
    client.send(frames[1], wait=False)
    client.told("/cam1/image_raw has no extrinsics")
    client.until(lambda: "no extrinsics" in client.status.problem)
    assert client.status.state == Status.WAITING and not client.got["/odom"]
    client.describe(URDF)
    assert client.trajectory(2).stamps_ns == [frame.stamp_ns for frame in frames[:2]]


def test_under_overload_the_oldest_rigs_are_dropped_and_counted(client, frames):
    ready(client, queue_rigs=2)
    client.send(frames[0])
    client.process.send_signal(signal.SIGSTOP)  # so that they all arrive at once
    for frame in frames[1:21]:
        client.send(frame, wait=False)
    client.process.send_signal(signal.SIGCONT)
    client.until(lambda: stamp_ns(client.status) == frames[20].stamp_ns)
    assert client.status.dropped_rigs > 0 and client.status.rigs + client.status.dropped_rigs == 21
    stamps = client.trajectory(client.status.rigs).stamps_ns
    assert stamps == sorted(stamps) and stamps[-2:] == [frame.stamp_ns for frame in frames[19:21]]
    client.told("rigs are being dropped")


def test_a_dead_camera_an_unreadable_image_and_a_reset_clock_never_stop_the_output(client, frames):
    ready(client)
    for frame in frames[:10]:
        client.send(frame)
    for frame in frames[10:14]:
        client.send(replace(frame, images=(frame.images[0], None)))
    client.told("no images are coming on /cam1/image_raw")
    client.until(
        lambda: any(
            s.level == DiagnosticStatus.ERROR and "cam1" in s.name for s in client.got["/diagnostics"][-1].status
        )
    )
    cut_off = image_message(frames[14].images[1].pixels[:10])
    cut_off.height = 240
    client.images[1].publish(stamped(cut_off, frames[14].stamp_ns, "optical1"))
    client.send(replace(frames[14], images=(frames[14].images[0], None)))
    client.told("bytes cannot be 320x240")
    for index, frame in enumerate(frames[15:40]):
        client.send(shifted(frame, -(10**11) * (index >= 10)))
    client.told("clock stepped back")
    positions = client.trajectory(40).matrices[:, :3, 3]
    assert np.linalg.norm(np.diff(positions, axis=0), axis=1).max() < 0.1
    assert client.status.state == Status.TRACKING and client.status.cameras[1].missed == 4


@pytest.mark.parametrize("base", ["base_footprint", "optical0"])
def test_a_base_frame_that_has_a_parent_is_told_and_still_tracked(client, frames, base):
    foot = '<joint name="f" type="fixed"><parent link="base_link"/><child link="base_footprint"/></joint></robot>'
    client.start(base_frame=base)
    client.describe(URDF.replace("</robot>", foot))
    client.advertise(STEREO)
    for frame in frames[:10]:
        client.send(frame)
    client.told(f"'{base}' already has the parent")
    assert len(client.trajectory(10).poses) == 10


def test_stamps_that_stand_still_are_named_and_the_state_is_lost(client, frames):
    ready(client)
    for frame in frames[:45]:
        client.send(shifted(frame, -frame.stamp_ns), wait=False)
        client.pause(0.02)
    client.told("the stamps on /cam0/image_raw do not advance")
    client.until(lambda: client.status.state == Status.LOST)


def test_a_camera_that_never_comes_up_does_not_stop_the_others(client, frames):
    client.start(image_topics=["/dead/image_raw", "/cam0/image_raw", "/cam1/image_raw"])
    client.describe(URDF)
    client.advertise(STEREO, others=1)
    for frame in frames[:30]:
        client.send(frame, wait=False)
        client.pause(0.1)
    client.until(lambda: stamp_ns(client.status) == frames[29].stamp_ns)
    assert client.trajectory(10).poses[-1].distance_m > 0.1
    client.told("no images are coming on /dead/image_raw")


def test_the_lifecycle_again_and_again(client, frames):
    def set_parameter(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return client.call(SetParameters, "/streamrig/set_parameters", parameters=parameters).results[0].successful

    client.start(autostart=False, calibration="absent.yaml")
    client.describe(URDF)
    assert not client.change(Transition.TRANSITION_CONFIGURE)
    client.told("absent.yaml: No such file")
    assert set_parameter("calibration", "")
    threads = []
    for cycle in range(2):
        assert client.change(Transition.TRANSITION_CONFIGURE) and not set_parameter("publish_tf", False)
        client.until(lambda: not client.node.count_subscribers("/robot_description"))
        assert client.change(Transition.TRANSITION_ACTIVATE)
        client.advertise(STEREO)
        client.send(frames[cycle])
        assert client.trajectory(cycle + 1).poses[-1].distance_m == 0
        assert client.change(Transition.TRANSITION_DEACTIVATE) and client.change(Transition.TRANSITION_CLEANUP)
        threads.append(len(list(Path(f"/proc/{client.process.pid}/task").iterdir())))
    assert threads[0] == threads[1] and client.interrupt() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_loading_ends_it_with_code_0(client, full_size, number):
    client.start(4, model=full_size / "KITTI360-StreamRig.pth", frontend=full_size / "frontend")
    client.until(lambda: client.node.count_publishers("/streamrig/status"))
    client.process.send_signal(number)
    client.process.send_signal(number)
    assert client.process.wait(60) == 0 and "Ready" not in client.log
