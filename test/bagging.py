"""Writes a recording folder as a bag of any kind, as a robot would have recorded it, with rosbags alone."""

import dataclasses

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from streamrig_ros.recordings.folder import Folder

TF = "tf2_msgs/msg/TFMessage"
STORES = {False: get_typestore(Stores.ROS2_JAZZY), True: get_typestore(Stores.ROS1_NOETIC)}
STORES[True].register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
CHUNK_BYTES = 1 << 20
KINDS = "mcap", "mcap-storage", "mcap-file", "db3", "db3-message", "db3-file", "bag", "bag-lz4", "bag-bz2"


def header(stamp_ns, frame=""):
    return {"seq": 0, "stamp": dict(zip(("sec", "nanosec"), divmod(stamp_ns, 10**9), strict=True)), "frame_id": frame}


def axes(values):
    return dict(zip("xyzw", map(float, values), strict=False))


def image(stamp_ns, frame, pixels, encoding=None):
    encoding = encoding or ("mono8" if pixels.ndim == 2 else "rgb8")
    size = {"height": len(pixels), "width": pixels.shape[1], "step": pixels[0].nbytes, "is_bigendian": 0}
    data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
    return "sensor_msgs/msg/Image", {"header": header(stamp_ns, frame), "encoding": encoding, "data": data, **size}


def compressed(stamp_ns, frame, file):
    data = np.fromfile(file, np.uint8) if hasattr(file, "suffix") else cv2.imencode(".png", file)[1].ravel()
    return "sensor_msgs/msg/CompressedImage", {"header": header(stamp_ns, frame), "format": "jpeg", "data": data}


def info(stamp_ns, frame, lens, R=None, P=None):
    K = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    matrices = {
        "d": lens.distortion,
        "k": K,
        "r": np.eye(3) if R is None else R,
        "p": K @ np.eye(3, 4) if P is None else P,
    }
    fields = {name: np.array(values, float).ravel() for key, values in matrices.items() for name in (key, key.upper())}
    fields |= {
        "header": header(stamp_ns, frame),
        "width": lens.width,
        "height": lens.height,
        "binning_x": 0,
        "binning_y": 0,
    }
    roi = {"x_offset": 0, "y_offset": 0, "width": 0, "height": 0, "do_rectify": False}
    return "sensor_msgs/msg/CameraInfo", fields | {"distortion_model": "plumb_bob", "roi": roi}


def transforms(stamp_ns, links):
    def one(parent, child, pose):
        transform = {"translation": axes(pose.t), "rotation": axes(pose.quaternion)}
        return {"header": header(stamp_ns, parent), "child_frame_id": child, "transform": transform}

    return TF, {"transforms": [one(*link) for link in links]}


def pose_stamped(stamp_ns, pose):
    fields = {"position": axes(pose.t), "orientation": axes(pose.quaternion)}
    return "geometry_msgs/msg/PoseStamped", {"header": header(stamp_ns, "world"), "pose": fields}


def odometry(stamp_ns, child, pose):
    still = {"linear": axes((0, 0, 0)), "angular": axes((0, 0, 0))}
    fields = pose_stamped(stamp_ns, pose)[1]
    fields |= {"child_frame_id": child, "twist": {"twist": still, "covariance": np.zeros(36)}}
    return "nav_msgs/msg/Odometry", fields | {"pose": {"pose": fields["pose"], "covariance": np.zeros(36)}}


def tidy(folder, cameras=None):
    """(time recorded, topic, type, fields) of raw images, each with its camera_info, and the extrinsics in TF."""
    recording = Folder(folder, cameras=cameras)
    links = [("optical0", f"optical{i}", camera.T_cam0_cam) for i, camera in enumerate(recording.rig.cameras) if i]
    yield recording.first.stamp_ns, "/tf_static", *transforms(0, links)
    for frame in recording.frames():
        for i, (camera, shot) in enumerate(zip(frame.rig.cameras, frame.images, strict=True)):
            yield shot.stamp_ns, f"/cam{i}/image_raw", *image(shot.stamp_ns, f"optical{i}", shot.pixels)
            yield shot.stamp_ns, f"/cam{i}/camera_info", *info(shot.stamp_ns, f"optical{i}", camera.lens)


def untidy(folder, cameras=(0, 1)):
    """Compressed images, camera_info once and late, the baseline only in P, and one camera recorded 0.25 s behind."""
    recording = Folder(folder, cameras=cameras)
    left, right = recording.rig.cameras
    x = right.T_cam0_cam.t / right.T_cam0_cam.distance_m
    y = np.cross((0, 0, 1), x) / np.linalg.norm(np.cross((0, 0, 1), x))
    R, P = np.array([x, y, np.cross(x, y)]), np.array([[400.0, 0, 100, 0], [0, 400, 100, 0], [0, 0, 1, 0]])
    shifted = P - np.outer((400, 0, 0), (0, 0, 0, right.T_cam0_cam.distance_m))
    late_ns = recording.first.stamp_ns + 2 * 10**9
    messages = [
        (late_ns, "/stereo/left/camera_info", *info(late_ns, "stereo", left.lens, R, P)),
        (late_ns, "/stereo/right/camera_info", *info(late_ns, "stereo", right.lens, R @ right.T_cam0_cam.R, shifted)),
    ]
    for instant in recording.instants():
        for side, delay_ns, (stamp_ns, file) in zip(("left", "right"), (0, 250_000_000), instant.members, strict=True):
            messages.append(
                (stamp_ns + delay_ns, f"/stereo/{side}/image_raw/compressed", *compressed(stamp_ns, "stereo", file))
            )
    return sorted(messages, key=lambda message: message[0])


def _built(store, kind, fields):
    def value(node, given):
        if isinstance(given, dict):
            return _built(store, node[1], given)
        return [value(node[1][0], item) for item in given] if isinstance(given, list) else given

    names = {field.name for field in dataclasses.fields(store.types[kind])}
    return store.types[kind](**{n: value(node, fields[n]) for n, node in store.fielddefs[kind][1] if n in names})


def write(path, messages, kind="mcap"):
    storage, _, compression = kind.partition("-")
    store = STORES[storage == "bag"]
    if storage == "bag":
        writer, serialize = rosbag1.Writer(path := path.with_suffix(".bag")), store.serialize_ros1
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin.MCAP if storage == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer, serialize = rosbag2.Writer(path, version=9, storage_plugin=plugin), store.serialize_cdr
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    writer.chunk_threshold = CHUNK_BYTES
    with writer:
        for log_ns, topic, message_kind, fields in messages:
            if storage == "mcap" and writer.storage.chunk.bio.tell() > CHUNK_BYTES:
                writer.storage.close_chunk()
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message_kind, typestore=store)
            writer.write(connections[topic], log_ns, serialize(_built(store, message_kind, fields), message_kind))
    return path
