"""What a user's own program would be: plain rclpy, and the node in another process."""

import json
import signal
import subprocess
import sys
import time
from collections import defaultdict

import cv2
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String
from streamrig_ros.msg import Status
from tf2_msgs.msg import TFMessage

from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.pose import Pose

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MOUNT = Pose.from_rpy((-1.85, 0.12, -1.25), (0.45, -0.2, 1.1))


def stamp_ns(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def stamped(message, stamp, frame=""):
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
    message.header.frame_id = frame
    return message


def pose_of(position, q):
    return Pose.from_quaternion((q.x, q.y, q.z, q.w), (position.x, position.y, position.z))


def info_message(lens):
    k = [float(x) for x in (lens.fx, 0, lens.cx, 0, lens.fy, lens.cy, 0, 0, 1)]
    d = [float(x) for x in (*lens.distortion, 0, 0, 0, 0, 0)[:5]]
    return CameraInfo(width=lens.width, height=lens.height, distortion_model="plumb_bob", k=k, d=d)


def image_message(pixels, compressed=False):
    pixels = pixels if pixels.ndim == 2 else pixels[..., ::-1]
    if compressed:
        message, data = CompressedImage(format="png"), cv2.imencode(".png", pixels)[1]
    else:
        encoding = "mono8" if pixels.ndim == 2 else "bgr8"
        message, data = Image(height=len(pixels), width=pixels.shape[1], encoding=encoding, step=pixels[0].size), pixels
    message.data.frombytes(data.tobytes())
    return message


class Client:
    def __init__(self, folder):
        self.node, self.executor = rclpy.create_node("client"), SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.folder, self.processes, self.got = folder, [], defaultdict(list)
        self.listen(Odometry, "/odom")
        self.listen(TFMessage, "/tf")
        self.listen(DiagnosticArray, "/diagnostics")
        self.listen(Status, "/streamrig/status")

    def listen(self, kind, topic):
        self.node.create_subscription(kind, topic, self.got[topic].append, 1000)

    def spawn(self, *command, **options):
        with (self.folder / "log").open("a") as log:
            self.processes.append(subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options))
        return self.processes[-1]

    def start(self, cameras=2, suffix="", **parameters):
        parameters = {"image_topics": [f"/cam{i}/image_raw{suffix}" for i in range(cameras)]} | parameters
        words = [
            word for k, v in parameters.items() if v != [] for word in ("-p", f"{k}:={json.dumps(v, default=str)}")
        ]
        self.process = self.spawn(sys.executable, "-m", "streamrig_ros.cli.node", "--ros-args", *words)

    def streamrig(self, *args):
        return self.spawn(sys.executable, "-m", "streamrig_ros.cli", *args)

    def describe(self, urdf):
        self.node.create_publisher(String, "/robot_description", LATCHED).publish(String(data=urdf))

    def advertise(self, rig, *, reliable=True, compressed=False, info=True, names=None, others=0):
        """Returns when the node listens to every camera."""
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos, names = QoSProfile(depth=30, reliability=reliability), names or [f"cam{i}" for i in range(len(rig))]
        kind, suffix = (CompressedImage, "/compressed") if compressed else (Image, "")
        self.infos = [self.node.create_publisher(CameraInfo, f"/{name}/camera_info", qos) for name in names if info]
        self.images = [self.node.create_publisher(kind, f"/{name}/image_raw{suffix}", qos) for name in names]
        self.until(lambda: all(p.get_subscription_count() for p in self.infos + self.images), timeout_s=240)
        self.until(
            lambda: self.got["/streamrig/status"] and sum(not c.connected for c in self.status.cameras) == others
        )
        self.meet()

    def meet(self, topic="/odom"):
        """Returns when nothing that the node publishes can be missed. Discovery can take seconds."""
        self.until(lambda: self.node.count_publishers(topic), timeout_s=240)

    def change(self, transition):
        return self.call(ChangeState, "/streamrig/change_state", transition=Transition(id=transition)).success

    def send(self, frame, wait=True):
        for index, (camera, image) in enumerate(zip(frame.rig.cameras, frame.images, strict=True)):
            if self.infos:
                self.infos[index].publish(stamped(info_message(camera.lens), frame.stamp_ns, f"optical{index}"))
            if image:
                message = image_message(image.pixels, self.images[index].msg_type is CompressedImage)
                self.images[index].publish(stamped(message, image.stamp_ns, f"optical{index}"))
        if wait:
            self.until(lambda: stamp_ns(self.status) == frame.stamp_ns)

    def call(self, kind, name, **fields):
        service = self.node.create_client(kind, name)
        self.until(service.service_is_ready)
        self.pause(0.2)  # Fast DDS can lose the answer to a client that it has only just found.
        future = service.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def until(self, condition, timeout_s=120):
        end_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < end_s and self.process.poll() is None, self.log
            self.executor.spin_once(timeout_sec=0.02)

    def pause(self, seconds):
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            self.executor.spin_once(timeout_sec=min(0.02, seconds))

    def told(self, text):
        self.until(lambda: text in self.log, timeout_s=60)

    def trajectory(self, count):
        self.until(lambda: len(self.got["/odom"]) >= count, timeout_s=240)
        poses = [pose_of(m.pose.pose.position, m.pose.pose.orientation) for m in self.got["/odom"]]
        return Trajectory([stamp_ns(message) for message in self.got["/odom"]], poses)

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)

    @property
    def status(self):
        return self.got["/streamrig/status"][-1]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def close(self):
        for process in self.processes:
            process.send_signal(signal.SIGINT)
        for process in self.processes:
            try:
                process.wait(60)
            finally:
                process.kill()
        self.executor.shutdown()
        self.node.destroy_node()
        assert "Traceback" not in self.log, self.log


def assert_positive_definite(covariance):
    matrix = np.reshape(covariance, (6, 6))
    assert np.isfinite(matrix).all() and (matrix == matrix.T).all() and np.linalg.eigvalsh(matrix).min() > 0
