"""The messages in a bag's files, whatever their format and state."""

from __future__ import annotations

import itertools
import logging
import math
import re
import shutil
import struct
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from streamrig_ros.errors import InputError
from streamrig_ros.recordings.bags.files import bag_files, storage_of
from streamrig_ros.recordings.bags.salvage import Stored, mcap_messages, ros1_messages, written_part, zstd
from streamrig_ros.recordings.bags.salvage_sqlite import sqlite_messages, write_ahead_log

_log = logging.getLogger(__name__)

TF, ODOMETRY = "tf2_msgs/msg/TFMessage", "nav_msgs/msg/Odometry"

_SALVAGERS = {"mcap": mcap_messages, "db3": sqlite_messages, "bag": ros1_messages}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MANY_CHUNKS = 64


@cache
def typestore(ros1: bool = False) -> Typestore:
    """The standard messages, which have not changed within ROS 1 or ROS 2, so a bag need not define them."""
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if ros1:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store


class Storage:
    """`kinds` has each topic's message type, and `counts` its number of messages."""

    def __init__(self, path: Path) -> None:
        files = bag_files(path)
        series = {(re.sub(r"(_[\d-]+)*\..*", "", file.name), storage_of(file)) for file in files}
        if len(series) > 1:
            raise InputError(f"{path}: holds several bags, such as {files[0].name} and {files[-1].name}. Give one.")
        self.path, self.ros1 = path, storage_of(files[0]) == "bag"
        self.kinds: dict[str, str] = {}
        self.counts = Counter[str]()
        self._streamed_from: dict[Path, float] = {}  # A pass over this many messages does without the file's index.
        self._files = {self._unpacked(file): file for file in files}
        self._topics = {file: self._survey(file) for file in self._files}
        if not self.counts:
            raise InputError(f"{path}: holds no message that can be read. Check that it is a bag, and copied whole.")

    def messages(self, topics: Collection[str]) -> Iterator[Stored]:
        """In the order of recording. Several of these may run at once."""
        for file, held in self._topics.items():
            wanted = Counter({topic: held[topic] for topic in held.keys() & topics})
            for stored in self._read(file, wanted) if wanted else ():
                # No CDR starts like this, so compression is known without metadata.yaml.
                compressed = not self.ros1 and stored.data[:4] == _ZSTD_MAGIC
                with suppress(zstd.ZstdError):
                    yield stored._replace(data=zstd.decompress(stored.data)) if compressed else stored

    def parse(self, stored: Stored) -> Any:
        store, kind = typestore(self.ros1), self.kinds[stored.topic]
        try:
            return (store.deserialize_ros1 if self.ros1 else store.deserialize_cdr)(stored.data, kind)
        except Exception as error:  # The generated readers raise whatever the bytes lead them to.
            raise InputError(
                f"{self.path}: a message on {stored.topic} is not a valid {kind}. It may be damaged."
            ) from error

    def stamp_ns(self, stored: Stored) -> int:
        """Of a message that starts with a header, without parsing it. If the stamp is unset, when it was recorded."""
        order = "<" if self.ros1 or stored.data[1:2] == b"\x01" else ">"
        seconds, nanoseconds = struct.unpack(f"{order}iI", stored.data[4:12].ljust(8, b"\0"))
        return seconds * 1_000_000_000 + nanoseconds or stored.log_ns

    def _survey(self, file: Path) -> Counter[str]:
        try:
            if write_ahead_log(file):  # which rosbags does not read
                raise EOFError
            with self._reader(file) as reader:
                found = Counter[tuple[str, str]]()
                for connection in reader.connections:
                    found[connection.topic, connection.msgtype] += connection.msgcount
                self._streamed_from[file] = _worth_streaming(reader)
        except PermissionError:
            raise
        except Exception:  # A reader fails in many ways on a file that ends early.
            self._streamed_from[file] = 0
            found = Counter(stored[:2] for stored in _SALVAGERS[storage_of(file)](file))
            if found or len(self._files) > 1:
                _log.warning(
                    "%s was not closed properly. Using the %d messages in it.", self._files[file], found.total()
                )
        held = Counter[str]()
        for (topic, kind), count in (+found).items():
            self.kinds[topic] = TF if kind == "tf/msg/tfMessage" else kind
            held[topic] += count
        self.counts += held
        return held

    def _read(self, file: Path, counts: Counter[str]) -> Iterator[Stored]:
        left = counts.total()
        if left >= self._streamed_from[file]:
            messages = (stored for stored in _SALVAGERS[storage_of(file)](file) if stored.topic in counts)
        else:
            messages = self._by_index(file, counts)
        for stored in itertools.islice(messages, left):
            left -= 1
            yield stored
        if left:
            _log.warning("%s is damaged. Skipping the last %d messages that it lists.", self._files[file], left)

    def _by_index(self, file: Path, topics: Collection[str]) -> Generator[Stored, None, None]:
        with suppress(Exception), self._reader(file) as reader:
            for connection, log_ns, data in reader.messages([c for c in reader.connections if c.topic in topics]):
                yield Stored(connection.topic, connection.msgtype, log_ns, data)

    def _reader(self, file: Path) -> rosbag1.Reader | rosbag2.Reader:
        return rosbag1.Reader(file) if self.ros1 else rosbag2.Reader(file)

    def _unpacked(self, file: Path) -> Path:
        """A compressed file can only be read from the front, so it goes to the temporary folder first."""
        if file.suffix != ".zstd":
            return file
        folder = tempfile.mkdtemp()
        weakref.finalize(self, shutil.rmtree, folder)
        with (
            written_part(file) as source,
            zstd.open(source) as packed,
            (Path(folder) / file.stem).open("wb") as plain,
            suppress(EOFError, zstd.ZstdError),
        ):
            plain.writelines(iter(lambda: packed.read1(1 << 20), b""))
        return Path(folder) / file.stem


def _worth_streaming(reader: rosbag1.Reader | rosbag2.Reader) -> float:
    """How many messages a pass must want, for the file to be read front to back.

    An index takes 1 to 2 KB a chunk for each pass. It pays only to skip most chunks, or to put them in order.
    """
    if isinstance(reader, rosbag1.Reader):
        chunks = [(chunk.pos, chunk.start_time, chunk.end_time) for chunk in reader.chunk_infos]
    else:
        indexed = getattr(reader.storage, "chunks", ())
        if indexed and not any(chunk.message_index_offsets for chunk in indexed):
            return 0  # After rosbag2's `noMessageIndex`, rosbags finds no message.
        chunks = [(chunk.chunk_start_offset, chunk.message_start_time, chunk.message_end_time) for chunk in indexed]
    if len(chunks) < _MANY_CHUNKS:
        return math.inf
    _, starts_ns, ends_ns = np.array(sorted(chunks), float).T
    return len(chunks) / 8 if (starts_ns[1:] > np.maximum.accumulate(ends_ns)[:-1] - 1e9).all() else math.inf
