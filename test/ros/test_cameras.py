"""Cameras as drivers really publish them: any QoS, encoding and camera_info, late, lossy or dead."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import LENS, STEREO

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy
from ros.samples import (
    LATCHED,
    MOUNT,
    URDF,
    image_message,
    info_message,
    shifted,
    stamp_ns,
    stamped,
    tf_message,
    without,
)
from sensor_msgs.msg import CameraInfo, Image
from streamrig_ros.msg import Status
from tf2_msgs.msg import TFMessage

from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig, RigFrame, StampedImage


def with_infos(robot, infos, urdf=URDF, names=("cam0", "cam1"), topic="image_raw", **parameters):
    """Each camera_info is sent once, before the node subscribes."""
    robot.restart(image_topics=[f"/{name}/{topic}" for name in names], **parameters)
    for name, info in zip(names, infos, strict=True):
        robot.node.create_publisher(CameraInfo, f"/{name}/camera_info", LATCHED).publish(info)
    robot.describe(urdf)
    robot.advertise(STEREO, info=False, names=names, topic=topic)


def rectified_info(tx_m=0.0):
    info = info_message(replace(LENS, fx=260.0, fy=260.0, distortion=(-0.3, 0.1)))
    info.p = [LENS.fx, 0.0, LENS.cx, -LENS.fx * tx_m, 0.0, LENS.fy, LENS.cy, 0.0, 0.0, 0.0, 1.0, 0.0]
    return info


def test_each_publishers_qos_is_matched_even_when_its_driver_restarts_with_another(robot, frames):
    robot.ready(publishers={"reliable": False})
    for reliable, frame in zip((True, False), frames, strict=False):
        for publisher in robot.images + robot.infos:
            robot.node.destroy_publisher(publisher)
        wanted = [ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT]
        robot.advertise(STEREO, reliable=reliable)
        for publisher in robot.images:
            subscribers = lambda: robot.node.get_subscriptions_info_by_topic(publisher.topic_name)  # noqa: B023, E731
            robot.until(lambda: [s.qos_profile.reliability for s in subscribers()] == wanted)  # noqa: B023
        robot.send(frame)


def test_lost_images_are_counted_for_each_camera_and_told(robot, frames):
    robot.ready()
    robot.play(without(frame, 1) if index % 10 == 7 else frame for index, frame in enumerate(frames) if index % 5 < 4)
    robot.told("/cam0/image_raw is losing images")
    robot.until(lambda: [camera.lost for camera in robot.status.cameras] == [10, 16])
    robot.until(lambda: (entry := robot.diagnostic("cam1/image_raw")) and ("lost", "16") in items(entry))
    assert {"rate_hz", "stamp_offset_ms"} <= dict(items(robot.diagnostic("cam1/image_raw"))).keys()
    overall = dict(items(robot.diagnostic(": odometry")))
    assert {"latency_ms", "dropped_rigs"} <= overall.keys() and overall["scale_measured"] == "True"
    assert overall["state"] in ("TRACKING", "LOST")


def items(entry):
    return [(pair.key, pair.value) for pair in entry.values]


def test_large_best_effort_images_all_arrive_with_our_profile(robot):
    rig = Rig(tuple(Camera("", LENS.resized(640, 480), Pose(t=np.array([0.1 * i, 0, 0]))) for i in range(4)))
    robot.ready(rig, publishers={"reliable": False})
    pixels = np.zeros((480, 640, 3), np.uint8)
    robot.play(RigFrame(n * 10**8, (StampedImage(n * 10**8, pixels),) * 4, rig) for n in range(1, 16))
    robot.until(lambda: [camera.received for camera in robot.status.cameras] == [15] * 4, timeout_s=20)


@pytest.mark.parametrize("own", ["", "FASTRTPS_DEFAULT_PROFILES_FILE", "DEFAULT_FASTRTPS_PROFILES.xml"])
def test_our_profile_never_overrides_the_users(ros, monkeypatch, tmp_path, own):
    for name in ("FASTRTPS", "FASTDDS"):
        monkeypatch.delenv(f"{name}_DEFAULT_PROFILES_FILE", raising=False)
    (tmp_path / (own or "other")).write_text("<profiles/>")
    if own.endswith("FILE"):
        monkeypatch.setenv(own, str(tmp_path / own))
    program = "import os\nfrom streamrig_ros.ros.runtime import ros\nwith ros([]): print(*os.environ.values())"
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    output = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, check=True).stdout
    assert (b"ros/fastdds.xml" in output) == (not own)


def test_one_camera_info_is_enough_whatever_its_stamp(robot, frames, assert_follows):
    with_infos(robot, [stamped(info_message(LENS), 5)] * 2)
    assert_follows(robot.play(frames[:20]))


def test_cameras_that_fire_apart_are_named_with_their_rates_and_offsets(robot, frames):
    robot.ready(sync_tolerance_ms=5)
    late = [replace(f, images=(f.images[0], shifted(f, 20 * 10**6).images[1])) for f in frames[:35]]
    for frame in late:
        robot.send(frame, wait=False)
        robot.pause(0.02)
    robot.told("is missing from many rigs")
    (line, *_) = (line for line in robot.log.splitlines() if "missing from many" in line)
    assert "/cam0/image_raw: 20.0 Hz, +0 ms" in line and "/cam1/image_raw: 20.0 Hz, +20 ms" in line, line


def test_a_silent_camera_is_named_and_the_others_go_on(robot, frames, assert_follows):
    robot.ready()
    robot.play(frames[:10])
    for frame in frames[10:40]:
        robot.send(without(frame, 1), wait=False)
        robot.pause(0.05)
    robot.told("no images are coming on /cam1/image_raw.")
    robot.until(lambda: (entry := robot.diagnostic("cam1/image_raw")) and entry.level == DiagnosticStatus.ERROR)
    robot.until(lambda: stamp_ns(robot.status) == frames[39].stamp_ns)
    assert robot.status.cameras[1].rate_hz == 0
    assert_follows(robot.trajectory(robot.status.rigs))


def test_a_camera_that_never_comes_up_does_not_stop_the_others(robot, frames):
    robot.restart(image_topics=["/dead/image_raw", "/cam0/image_raw", "/cam1/image_raw"])
    robot.describe(URDF)
    robot.advertise(STEREO, others=1)
    for frame in frames[:30]:
        robot.send(frame, wait=False)
        robot.pause(0.1)
    robot.until(lambda: stamp_ns(robot.status) == frames[29].stamp_ns)
    assert robot.trajectory(10).poses[-1].distance_m > 0.1
    robot.told("no images are coming on /dead/image_raw")


def test_stamps_that_stand_still_are_named_and_the_state_is_lost(robot, frames):
    robot.ready()
    for frame in frames[:45]:
        robot.send(shifted(frame, -frame.stamp_ns), wait=False)
        robot.pause(0.02)
    robot.told("the stamps on /cam0/image_raw do not advance")
    robot.until(lambda: robot.status.state == Status.LOST)


@pytest.mark.parametrize("driver", ["follows REP 104", "has applied the binning", "has shrunk only the size"])
def test_binning_counts_once(robot, frames, assert_follows, driver):
    info = info_message(replace(LENS, width=700, height=520, fx=440, fy=440, cx=2 * LENS.cx + 20, cy=2 * LENS.cy + 10))
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 20, 10, 640, 480
    if driver != "follows REP 104":
        info = info_message(LENS if driver == "has applied the binning" else replace(LENS, cx=319.5, cy=239.5))
    info.binning_x = info.binning_y = 2
    with_infos(robot, [info] * 2)
    if driver == "has shrunk only the size":
        robot.send(frames[0], wait=False)
        robot.told("/cam0/camera_info does not fit /cam0/image_raw: its principal point")
        assert not robot.got["/odom"]
    else:
        assert_follows(robot.play(frames[:20]))


@pytest.mark.parametrize(
    ("topic", "rectified"), [("image_rect", "auto"), ("image_raw", "true"), ("image_rect", "false")]
)
def test_rectified_images_use_p_and_raw_ones_k_and_the_log_says_which(robot, frames, assert_follows, topic, rectified):
    info = rectified_info()
    if rectified == "false":
        info.k, info.d, info.p[0] = info_message(LENS).k, [], 300.0
    with_infos(robot, [info] * 2, topic=topic, rectified=rectified)
    assert_follows(robot.play(frames[:30]))
    assert f"focal length 220.0 px ({'raw, by K' if rectified == 'false' else 'rectified, by P'})" in robot.log
    assert "do not fit" not in robot.log


def test_images_that_contradict_their_calibration_are_told(robot, frames):
    with_infos(robot, [info_message(replace(LENS, distortion=(-0.3, 0.1)))] * 2)
    robot.play(frames[:25])
    robot.told("the images may already be rectified (rectified=true)")


@pytest.mark.parametrize(("tf_m", "p_m"), [(0.2, 0.0), (0.0, 0.2), (0.2, 0.2), (0.2, 0.3)])
def test_the_baseline_comes_from_tf_or_else_from_p_and_never_from_both(robot, frames, assert_follows, tf_m, p_m):
    with_infos(robot, [rectified_info(), rectified_info(p_m)], urdf='<robot name="r"/>', rectified="true")
    links = [("base_link", "optical0", MOUNT), ("optical0", "optical1", Pose(t=np.array([tf_m, 0, 0])))]
    robot.publisher(TFMessage, "/tf_static", LATCHED).publish(tf_message(0, links))
    assert_follows(robot.play(frames[:20]))


def yuyv(grey):
    return np.dstack([(16 + grey * (219 / 255)).round(), np.full_like(grey, 128)]).astype(np.uint8)


def bayer(grey):
    """Green is the negative of red and blue, so that the mosaic shows nothing until it is decoded."""
    return np.where(np.indices(grey.shape).sum(axis=0) % 2, grey, 255 - grey)


ENCODERS = {"yuv422_yuy2": yuyv, "bayer_grbg8": bayer, "mono16": lambda grey: (grey * 16.0).astype(">u2")}


@pytest.mark.parametrize("encoding", ENCODERS)
def test_a_drivers_own_encoding_with_padded_rows_and_its_byte_order(robot, frames, assert_follows, encoding):
    def encode(pixels):
        rows = ENCODERS[encoding](cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)).reshape(240, -1).view(np.uint8)
        message = Image(width=320, height=240, encoding=encoding, step=rows.shape[1] + 24, is_bigendian=1)
        message.data.frombytes(np.pad(rows, ((0, 0), (0, 24))).tobytes())
        return message

    robot.ready()
    assert_follows(robot.play(frames[:20], encode=encode))


def test_an_unreadable_image_is_named_and_counts_as_missed(robot, frames, assert_follows):
    robot.ready()
    robot.play(frames[:10])
    cut_off = image_message(frames[10].images[1].pixels[:10])
    cut_off.height = 240
    robot.images[1].publish(stamped(cut_off, frames[10].stamp_ns, "optical1"))
    assert_follows(robot.play([without(frames[10], 1), *frames[11:20]]))
    robot.told("bytes cannot be 320x240")
