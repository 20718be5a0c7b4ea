"""The node in real time under seeded random faults. STREAMRIG_SOAK_S sets the length; the default suits CI."""

import os
import re
import time
from pathlib import Path

import numpy as np
import pytest
from support import LENS

pytest.importorskip("rclpy", reason="needs ROS 2: run `make setup`")

from lifecycle_msgs.msg import Transition
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage
from ros.samples import (
    MOUNT,
    assert_positive_definite,
    filtered,
    image_message,
    odometry_message,
    pose_of,
    shifted,
    stamp_ns,
    twist_of,
    without,
)
from streamrig_ros.msg import Status

from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Camera, Rig
from streamrig_ros.simulation import Simulation

SECONDS, RATE_HZ, TOP_SPEED_MPS = float(os.environ.get("STREAMRIG_SOAK_S", 20)), 10, 1.5
SMALL = LENS.resized(240, 180)
RIG = Rig((Camera("cam0", SMALL), Camera("cam1", SMALL, Pose(t=np.array([0.15, 0, 0])))))
LASTING = "left dead", "right dead", "silence", "loss", "black", "frozen", "noise", "cut off", "no wheels", "NaN wheels"
SUDDEN = "clock back", "clock on", "bad stamp", "repeat", "wrong size", "new drivers", "wheels reset", "reactivate"


def schedule(rigs, rng):
    """Each rig's fault. Every kind comes up before any comes again, and the end is calm."""
    faults, long = [""] * 10, rigs > 1000
    while len(faults) < rigs:
        for fault in rng.permutation(LASTING + SUDDEN).tolist():
            faults += [fault] * (rng.integers(2, 30 if long else 8) if fault in LASTING else 1)
            faults += [""] * rng.integers(3, 100 if long else 9)
    return faults[: rigs - 15] + [""] * 15


def cut_off(pixels):
    message = image_message(pixels[:10])
    message.height = len(pixels)
    return message


class Saboteur:
    def __init__(self, client, rng):
        self.client, self.rng, self.wheels = client, rng, client.publisher(Odometry, "/wheel/odom")
        self.offset_ns, self.T_reset, self.last, self.reliable = 0, Pose(), None, True

    def send(self, frame, fault):
        """Returns the stamp that the rig was given."""
        client, rng, T_prior_base = self.client, self.rng, frame.T_prior_base @ MOUNT.inverse()
        self.offset_ns += {"clock back": -1, "clock on": 1}.get(fault, 0) * int(rng.integers(2 * 10**9, 10**11))
        frame = shifted(frame, self.offset_ns)
        if fault == "new drivers":
            for publisher in client.images + client.infos:
                client.node.destroy_publisher(publisher)
            self.reliable = not self.reliable
            client.advertise(RIG, reliable=self.reliable)
        if fault == "reactivate":
            assert client.change(Transition.TRANSITION_DEACTIVATE) and client.change(Transition.TRANSITION_ACTIVATE)
        if fault == "wheels reset":
            self.T_reset = Pose(t=-T_prior_base.t * (1, 1, 0))
        if fault != "no wheels":
            message = odometry_message(frame.stamp_ns, "base_link", self.T_reset @ T_prior_base)
            message.pose.pose.position.x *= np.nan if fault == "NaN wheels" else 1
            self.wheels.publish(message)
        spoilt = {
            "left dead": lambda: without(frame, 0),
            "right dead": lambda: without(frame, 1),
            "silence": lambda: without(frame, 0, 1),
            "loss": lambda: without(frame, *np.flatnonzero(rng.random(2) < 0.3)),
            "black": lambda: filtered(frame, np.zeros_like),
            "frozen": lambda: shifted(self.last, frame.stamp_ns - self.last.stamp_ns),
            "noise": lambda: filtered(frame, lambda pixels: rng.integers(256, size=pixels.shape, dtype=np.uint8)),
            "bad stamp": lambda: shifted(without(frame, 0), -frame.stamp_ns),
            "repeat": lambda: self.last,
            "wrong size": lambda: filtered(frame, lambda pixels: pixels[::2, ::2]),
        }.get(fault, lambda: frame)()
        client.send(spoilt, wait=False, encode=cut_off if fault == "cut off" else None)
        self.last = self.last if fault else frame
        return frame.stamp_ns


def test_no_crash_no_jump_nothing_infinite_and_flat_memory(client):
    simulation, rng = Simulation(RIG, world=1, seconds=SECONDS, rate_hz=RATE_HZ, wheels=1), np.random.default_rng(7)
    client.start(autostart=False)
    client.ready(RIG, prior_topic="wheel/odom")
    client.listen(PathMessage, "/streamrig/path")
    client.send(shifted(simulation.frame(0), -(10**8)))  # which may have to compile
    saboteur, faults, indices, memory_mb, longest_path = (
        Saboteur(client, rng),
        schedule(len(simulation), rng),
        {},
        [],
        0,
    )
    due_s = time.monotonic()
    for index, (frame, fault) in enumerate(zip(simulation.frames(), faults, strict=True)):
        due_s = max(due_s + 1 / RATE_HZ, time.monotonic() + 0.01)
        client.until(lambda: time.monotonic() > due_s)  # noqa: B023
        indices[saboteur.send(frame, fault)] = index
        memory_mb.append(
            int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{client.process.pid}/status").read_text())[1]) / 1e3
        )
        longest_path = max([longest_path, *(len(path.poses) for path in client.got["/streamrig/path"])])
        for topic in ("/streamrig/status", "/streamrig/path", "/diagnostics", "/tf"):
            del client.got[topic][:-1]
    client.until(lambda: indices.get(stamp_ns(client.status)) == index)
    assert client.status.state == Status.TRACKING, client.status

    published = [
        (indices[stamp_ns(message)], message) for message in client.got["/odom"] if stamp_ns(message) in indices
    ]
    poses = [pose_of(message.pose.pose.position, message.pose.pose.orientation) for _, message in published]
    for _, message in published:
        assert np.isfinite(twist_of(message)).all()
        assert_positive_definite(message.pose.covariance)
        assert_positive_definite(message.twist.covariance)
    # After a loss, a pose may make up for all the way since the last good one, and for no more.
    good = np.maximum.accumulate([0 if fault else index for index, fault in enumerate(faults)])
    steps = [
        ((a.inverse() @ b).distance_m, i, j)
        for a, b, (i, _), (j, _) in zip(poses, poses[1:], published, published[1:], strict=False)
    ]
    jumps = [
        (step_m, j, faults[j - 5 : j + 1])
        for step_m, i, j in steps
        if step_m > 0.3 + TOP_SPEED_MPS * (j - good[max(i - 3, 0)]) / RATE_HZ
    ]
    quarters_mb = [round(float(np.median(part))) for part in np.array_split(memory_mb, 4)]
    print(f"{len(poses)} poses for {len(faults)} rigs, {sum(map(bool, faults))} of them faulty; {quarters_mb} MB")
    print(f"the longest step is {max(steps)[0]:.2f} m, with {client.status.breaks} fresh starts")
    assert not jumps and len(poses) > 0.5 * faults.count("") and 0 < longest_path <= 1000
    assert quarters_mb[3] < quarters_mb[1] + 20 and client.interrupt() == 0
