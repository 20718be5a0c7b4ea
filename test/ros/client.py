"""What a user's own program would be: plain rclpy, and the node in another process."""

import json
import signal
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from ros.samples import LATCHED, MOUNT, image_message, info_message, pose_of, stamp_ns, stamped
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String
from streamrig_ros.msg import Status
from support import STEREO, mounted
from tf2_msgs.msg import TFMessage

from streamrig_ros.config import SETTINGS
from streamrig_ros.evaluation.trajectory import Trajectory

NODE = sys.executable, "-m", "streamrig_ros.cli.node"


class Client:
    may_crash = False

    def __init__(self, folder):
        self.node, self.executor = rclpy.create_node("client"), SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.folder, self.processes, self.got = folder, [], defaultdict(list)
        self._services, self._changed, self._log_start = {}, {}, 0
        self.listen(Odometry, "/odom")
        self.listen(TFMessage, "/tf")
        self.listen(DiagnosticArray, "/diagnostics")
        self.listen(Status, "/streamrig/status")
        self._kept = [*self.node.publishers, *self.node.subscriptions]

    def listen(self, kind, topic):
        self.node.create_subscription(kind, topic, self.got[topic].append, 1000)

    def spawn(self, *command, **options):
        with (self.folder / "log").open("a") as log:
            self.processes.append(subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options))
        return self.processes[-1]

    def start(self, cameras=2, suffix="", command=NODE, arguments=(), **parameters):
        parameters = {"image_topics": [f"/cam{i}/image_raw{suffix}" for i in range(cameras)]} | parameters
        words = [
            word for k, v in parameters.items() if v != [] for word in ("-p", f"{k}:={json.dumps(v, default=str)}")
        ]
        self.process = self.spawn(*command, "--ros-args", *words, *arguments)

    def restart(self, cameras=2, suffix="", **parameters):
        """As good as a new node and a new client, and much quicker."""
        state = self.call(GetState, "/streamrig/get_state").current_state.id
        assert state != State.PRIMARY_STATE_ACTIVE or self.change(Transition.TRANSITION_DEACTIVATE)
        assert state == State.PRIMARY_STATE_UNCONFIGURED or self.change(Transition.TRANSITION_CLEANUP)
        for entity in [e for e in (*self.node.publishers, *self.node.subscriptions) if e not in self._kept]:
            self.node.destroy_publisher(entity) or self.node.destroy_subscription(entity)
        self.until(lambda: not self.node.count_publishers("/odom"))
        defaults = {name: SETTINGS[name].default for name in self._changed}
        self._changed = {"image_topics": [f"/cam{i}/image_raw{suffix}" for i in range(cameras)]} | parameters
        assert self.set(**defaults | self._changed) and self.change(Transition.TRANSITION_CONFIGURE), self.log
        self.pause(0.05)
        for received in self.got.values():
            received.clear()
        self._log_start += len(self.log)
        assert self.change(Transition.TRANSITION_ACTIVATE), self.log

    def ready(self, rig=STEREO, urdf=None, publishers=None, **parameters):
        """Restarts the node, and returns when it can take the rig's frames."""
        self.restart(len(rig), **parameters)
        self.describe(urdf or mounted(rig, MOUNT, [f"optical{i}" for i in range(len(rig))]))
        self.advertise(rig, **publishers or {})

    def set(self, **parameters):
        values = {
            name: str(v) if hasattr(v, "suffix") else "" if v in ((), []) else v for name, v in parameters.items()
        }
        wanted = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return all(
            r.successful for r in self.call(SetParameters, "/streamrig/set_parameters", parameters=wanted).results
        )

    def publisher(self, kind, topic, qos=100):
        """Returns when the node listens to it."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(lambda: publisher.get_subscription_count() > (topic == "/tf"))
        return publisher

    def streamrig(self, *args):
        return self.spawn(sys.executable, "-m", "streamrig_ros.cli", *args)

    def describe(self, urdf):
        self.node.create_publisher(String, "/robot_description", LATCHED).publish(String(data=urdf))

    def advertise(
        self, rig, *, reliable=True, compressed=False, info=True, names=None, topic="image_raw", others=0, nodes=1
    ):
        """Returns when the node listens to every camera."""
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos, names = QoSProfile(depth=30, reliability=reliability), names or [f"cam{i}" for i in range(len(rig))]
        kind, suffix = (CompressedImage, "/compressed") if compressed else (Image, "")
        self.infos = [self.node.create_publisher(CameraInfo, f"/{name}/camera_info", qos) for name in names if info]
        self.images = [self.node.create_publisher(kind, f"/{name}/{topic}{suffix}", qos) for name in names]
        self.until(lambda: all(p.get_subscription_count() >= nodes for p in self.infos + self.images), timeout_s=240)
        if nodes == 1:
            self.until(lambda: self.got["/streamrig/status"])
            self.until(lambda: sum(not camera.connected for camera in self.status.cameras) == others)
            self.meet()

    def meet(self, topic="/odom"):
        """Returns when nothing that the node publishes can be missed. Discovery can take seconds."""
        self.until(lambda: self.node.count_publishers(topic), timeout_s=240)

    def change(self, transition):
        return self.call(ChangeState, "/streamrig/change_state", transition=Transition(id=transition)).success

    def send(self, frame, wait=True, encode=None):
        """Waiting does not suit a rig that lacks an image."""
        for index, (camera, image) in enumerate(zip(frame.rig.cameras, frame.images, strict=True)):
            if self.infos:
                self.infos[index].publish(stamped(info_message(camera.lens), frame.stamp_ns, f"optical{index}"))
            if image:
                compressed = self.images[index].msg_type is CompressedImage
                message = encode(image.pixels) if encode else image_message(image.pixels, compressed)
                self.images[index].publish(stamped(message, image.stamp_ns, f"optical{index}"))
        if wait:
            self.until(lambda: stamp_ns(self.status) == frame.stamp_ns)

    def play(self, frames, **options):
        """As fast as the node takes them, whether whole or not. Returns all the poses so far."""
        done = self.status.rigs
        for count, frame in enumerate(frames, 1):
            self.send(frame, wait=False, **options)
            self.until(lambda: self.status.rigs >= done + count - 2)  # noqa: B023
        self.until(lambda: self.status.rigs >= done + count)
        return self.trajectory(done + count)

    def call(self, kind, name, **fields):
        if name not in self._services:
            self._services[name] = self.node.create_client(kind, name)
            self.until(self._services[name].service_is_ready)
            self.pause(0.2)  # Fast DDS can lose the answer to a client that it has only just found.
        future = self._services[name].call_async(kind.Request(**fields))
        self.until(future.done, timeout_s=240)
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
        return (self.folder / "log").read_text()[self._log_start :]

    def memory_map(self):
        """It names each compiled module that the node has imported."""
        return Path(f"/proc/{self.process.pid}/maps").read_text()

    def diagnostic(self, name):
        """The newest entry whose name ends so."""
        entries = (entry for array in reversed(self.got["/diagnostics"]) for entry in array.status)
        return next((entry for entry in entries if entry.name.endswith(name)), None)

    def close(self):
        self._log_start = 0
        for process in self.processes:
            process.send_signal(signal.SIGINT)
        for process in self.processes:
            try:
                process.wait(60)
            finally:
                process.kill()
        self.executor.shutdown()
        self.node.destroy_node()
        assert self.may_crash or "Traceback" not in self.log, self.log
