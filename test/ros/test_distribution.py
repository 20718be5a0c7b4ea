"""The parts that use a full distribution's packages, and those packages as oracles for our own."""

import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from support import LENS, STEREO, assert_same_pose

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from rclpy.time import Time
from ros.samples import LATCHED, MOUNT, URDF, image_message, info_message, pose_of, stamp_ns, tf_message, without
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from streamrig_ros.msg import Rig
from visualization_msgs.msg import MarkerArray

from streamrig_ros.geometry.pose import Pose
from streamrig_ros.sensors.encodings import decode_message
from streamrig_ros.sensors.robot import Robot

PACKAGES = "cv_bridge", "message_filters", "sensor_msgs_py", "tf2_ros"
pytestmark = [
    pytest.mark.distribution,
    pytest.mark.skipif(not all(map(find_spec, PACKAGES)), reason=f"needs {', '.join(PACKAGES)}"),
]
GATHER = sys.executable, "-c", "import sys; from streamrig_ros.cli.node import gather; sys.exit(gather())"
SHOWN = {"landmarks": PointCloud2, "cloud": PointCloud2, "tracks": Image, "cameras": MarkerArray}
SHOWN |= {"depth/image": Image, "depth/camera_info": CameraInfo}


def watch(client):
    for name, kind in SHOWN.items():
        client.listen(kind, f"/streamrig/{name}")
        client.meet(f"/streamrig/{name}")
    client.pause(0.5)


def points_of(cloud):
    from sensor_msgs_py.point_cloud2 import read_points_numpy

    return read_points_numpy(cloud, ["x", "y", "z"])


def test_what_rviz_shows_lies_where_the_world_does(client, frames, stereo_walk):
    from cv_bridge import CvBridge
    from tf2_ros import Buffer, TransformListener

    client.start(calibration=stereo_walk / "camchain.yaml")
    client.describe(URDF.replace("optical1", "unknown"))
    client.advertise(STEREO, info=False)
    client.play(frames[:20])
    assert "cv_bridge" not in client.memory_map()
    buffer = Buffer()
    client.listener = TransformListener(buffer, client.node)
    watch(client)
    for frame in frames[20:30]:
        client.pause(0.11)
        client.send(frame)
    shown = client.got["/streamrig/landmarks"], client.got["/streamrig/tracks"]
    client.until(lambda: all(got and stamp_ns(got[-1]) == frame.stamp_ns for got in shown))
    client.until(lambda: buffer.can_transform("odom", "streamrig/cam1", Time(nanoseconds=frame.stamp_ns)))
    right = buffer.lookup_transform("odom", "streamrig/cam1", Time(nanoseconds=frame.stamp_ns)).transform
    T_odom_cam0 = client.trajectory(30).poses[-1] @ MOUNT
    assert_same_pose(pose_of(right.translation, right.rotation), T_odom_cam0 @ STEREO.cameras[1].T_cam0_cam, 1e-6)
    assert [m.header.frame_id for m in client.got["/streamrig/cameras"][-1].markers] == [
        "streamrig/cam0",
        "streamrig/cam1",
    ]

    # Each landmark in view must fall on a green dot of the track image.
    cloud, picture = (got[-1] for got in shown)
    pixels = LENS.project(T_odom_cam0.inverse().apply(points_of(cloud)))
    u, v = ((pixels[LENS.contains(pixels, 2)] + 0.5) * picture.height / LENS.height).astype(int).T
    green = (CvBridge().imgmsg_to_cv2(picture)[v, u] == (80, 255, 0)).all(axis=1)
    assert cloud.header.frame_id == "odom" and green.sum() > 50 and green.mean() > 0.5


@pytest.mark.parametrize("allow_unscaled", [True, False])
def test_depth_and_the_dense_cloud_agree_and_need_a_scale(client, frames, tiny_file, allow_unscaled):
    from cv_bridge import CvBridge

    client.start(1, estimator="gct", model=tiny_file, allow_unscaled=allow_unscaled)
    client.describe(URDF)
    client.advertise(mono := replace(STEREO, cameras=STEREO.cameras[:1]))
    watch(client)
    for frame in frames[:6]:
        client.send(replace(frame, images=frame.images[:1], rig=mono))
    client.until(lambda: client.got["/streamrig/tracks"])
    if not allow_unscaled:
        assert not any(client.got[f"/streamrig/{name}"] for name in ("cloud", "depth/image", "landmarks"))
        return
    dense = [client.got[f"/streamrig/{name}"] for name in ("cloud", "depth/image", "depth/camera_info")]
    client.until(lambda: all(got and stamp_ns(got[-1]) == frame.stamp_ns for got in dense))
    assert [stamp_ns(image) for image in dense[1]] == [frame.stamp_ns for frame in frames[:6]]
    cloud, image, info = (got[-1] for got in dense)
    client.until(lambda: stamp_ns(client.got["/odom"][-1]) == frame.stamp_ns)
    in_camera = (client.trajectory(1).poses[-1] @ MOUNT).inverse().apply(points_of(cloud))
    u, v, _ = (in_camera @ info.k.reshape(3, 3).T / in_camera[:, 2:]).round().astype(int).T
    assert len(u) > 20 and image.header == info.header and [field.name for field in cloud.fields][3] == "rgb"
    np.testing.assert_allclose(CvBridge().imgmsg_to_cv2(image)[v, u], in_camera[:, 2], rtol=1e-3)


@pytest.mark.parametrize("source", ["rectified camera_info", "a file"])
def test_gathered_rigs_are_small_and_track_as_well(client, frames, stereo_walk, assert_follows, source):
    topics = ["/cam0/image_rect", "/cam1/image_rect"]
    client.start(command=GATHER, image_topics=topics, gather_width=240)
    client.start(0, **{"calibration": stereo_walk / "camchain.yaml"} if source == "a file" else {})
    client.describe(URDF)
    client.listen(Rig, "/rig")
    if source != "a file":
        info = info_message(LENS.resized(400, 300))
        info.width, info.height = 320, 240
        info.p = [LENS.fx, 0.0, LENS.cx, 0.0, 0.0, LENS.fy, LENS.cy, 0.0, 0.0, 0.0, 1.0, 0.0]
        for camera in ("cam0", "cam1"):
            client.publisher(CameraInfo, f"/{camera}/camera_info", LATCHED).publish(info)
    client.advertise(STEREO, info=False, topic="image_rect", reliable=False)
    client.until(lambda: client.node.count_subscribers("/rig") == 2)
    client.pause(1)
    assert_follows(client.play(without(f, 1) if 20 <= n < 25 else f for n, f in enumerate(frames[:40])))
    assert [camera.topic for camera in client.status.cameras] == topics
    image = client.got["/rig"][0].images[0]
    assert decode_message(image, "").shape == (180, 240, 3) and len(image.data) < 0.2 * frames[0].images[0].pixels.size
    client.told("no images are coming on /cam0/image_rect")


def test_gathering_nothing_is_refused(client):
    client.start(0, command=GATHER)
    assert client.process.wait(60) == 2 and "nothing to gather" in client.log


def test_our_frame_tree_agrees_with_tf2(ros):
    from tf2_ros import Buffer

    rng, ours, theirs = np.random.default_rng(0), Robot(), Buffer()
    parents = {f"f{i}": f"f{rng.integers(i)}" for i in range(1, 12)}
    for index, (child, parent) in enumerate(parents.items()):
        for stamp in (10**9 + rng.integers(10**8, size=3) + (0, 4 * 10**8, 10**9)).tolist()[: 3 if index % 2 else 1]:
            (transform,) = tf_message(stamp, [(parent, child, Pose.exp(rng.normal(0, 0.6, 6)))]).transforms
            ours.add_transform(transform, static=not index % 2)
            (theirs.set_transform if index % 2 else theirs.set_transform_static)(transform, "test")
    for _ in range(100):
        (a, b), stamp = rng.choice(list(parents), 2).tolist(), int(rng.integers(11 * 10**8, 2 * 10**9))
        expected = theirs.lookup_transform(a, b, Time(nanoseconds=stamp)).transform
        assert_same_pose(ours.tree.lookup(a, b, stamp), pose_of(expected.translation, expected.rotation))


@pytest.mark.parametrize(
    ("encoding", "channels"),
    [("bgr8", 3), ("rgba8", 4), ("bgra8", 4), ("yuv422", 2), ("yuv422_yuy2", 2)]
    + [(f"bayer_{pattern}8", 1) for pattern in ("rggb", "bggr", "gbrg", "grbg")],
)
def test_our_decoders_agree_with_cv_bridge(encoding, channels):
    from cv_bridge import CvBridge

    message = image_message(np.random.default_rng(0).integers(256, size=(24, 32 * channels), dtype=np.uint8))
    message.width, message.encoding = 32, encoding
    difference = decode_message(message, "").astype(int) - CvBridge().imgmsg_to_cv2(message, "rgb8")
    assert np.abs(difference).max() <= 1
