"""Writes any recording as a ROS 2 bag."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from streamrig_ros.errors import InputError
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.recordings.ahead import Ahead
from streamrig_ros.recordings.bags.storage import ODOMETRY, typestore
from streamrig_ros.recordings.bags.survey import CAMERA_ORDER
from streamrig_ros.recordings.base import Recording
from streamrig_ros.recordings.broadcast import STRING, Broadcast, Outgoing

_UNSET = QosTime(0, 0)


def write_bag(recording: Recording, broadcast: Broadcast, out: Path, *, sqlite: bool = False) -> None:
    """`out` appears only when it is whole."""
    if out.exists():
        raise InputError(f"{out}: already exists, and a bag is never overwritten. Remove it, or name another.")
    labels = {f"/{name}": poses for name, poses in recording.labels().items()}
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        # Version 8 writes QoS as Humble reads it.
        writer = Writer(
            Path(scratch) / out.name, version=8, storage_plugin=StoragePlugin.SQLITE3 if sqlite else StoragePlugin.MCAP
        )
        if not sqlite:
            writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        with writer:
            connections = {
                topic: writer.add_connection(topic, kind, typestore=typestore(), offered_qos_profiles=[_qos(topic)])
                for topic, kind in (broadcast.kinds | dict.fromkeys(labels, ODOMETRY) | {CAMERA_ORDER: STRING}).items()
            }
            for message in _messages(recording, broadcast, labels):
                writer.write(connections[message.topic], message.stamp_ns, message.data)
        (Path(scratch) / out.name).rename(out)


def _messages(recording: Recording, broadcast: Broadcast, labels: dict[str, Trajectory]) -> Iterator[Outgoing]:
    yield from (broadcast.static(), broadcast.order())
    with Ahead(recording) as frames:
        for frame in frames:
            yield from broadcast.rig(frame)
            for topic, poses in labels.items():
                if pose := poses.at(frame.stamp_ns):
                    yield broadcast.odometry(topic, "world", frame.stamp_ns, pose)


def _qos(topic: str) -> Qos:
    durability = QosDurability.TRANSIENT_LOCAL if topic == "/tf_static" else QosDurability.VOLATILE
    reliable = QosReliability.RELIABLE
    return Qos(QosHistory.KEEP_LAST, 10, reliable, durability, _UNSET, _UNSET, QosLiveliness.AUTOMATIC, _UNSET, False)
