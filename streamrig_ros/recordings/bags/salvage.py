"""Reads MCAP files and ROS 1 bags without their index, front to back, up to where they are cut off."""

from __future__ import annotations

import bz2
import io
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
from rosbags.rosbag1.reader import normalize

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# What reading past the cut can raise.
DAMAGE = (EOFError, OSError, RuntimeError, ValueError, LookupError, struct.error, zstd.ZstdError)
_MAX_RECORD_BYTES = 1 << 30
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"zstd": zstd.open,
    b"lz4": lz4.frame.open,
    b"bz2": bz2.open,
}


class Stored(NamedTuple):
    """A message as a bag holds it."""

    topic: str
    kind: str
    log_ns: int
    data: bytes


class _Shortened(io.FileIO):
    end = 0

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[: max(0, self.end - self.tell())]) or 0


def written_part(path: Path) -> BinaryIO:
    """Without the zeros that a file system leaves where a power loss kept data from reaching the disk."""
    file = _Shortened(path)
    end = file.seek(0, io.SEEK_END)
    while end and not file.end:
        file.seek(start := max(0, end - (1 << 20)))
        written = len(file.read(end - start).rstrip(b"\0"))
        file.end, end = written and start + written, start
    file.seek(0)
    return io.BufferedReader(file)


def mcap_messages(path: Path) -> Iterator[Stored]:
    schemas, channels = {}, {}
    with written_part(path) as file, suppress(*DAMAGE):
        file.seek(8)
        for code, record in _mcap_records(file):
            (key,) = _unpack("<H", record) if code in (3, 4, 5) else (0,)
            if code == 3:
                schemas[key] = _sized(record).decode()
            elif code == 4:
                kind = schemas.get(_unpack("<H", record)[0], "")
                channels[key] = _sized(record).decode(), kind
            elif code == 5:
                _, log_ns, _ = _unpack("<IQQ", record)
                yield Stored(*channels[key], log_ns, record.read())


def _mcap_records(stream: BinaryIO) -> Iterator[tuple[int, BinaryIO]]:
    while head := stream.read(9):
        code, size = struct.unpack("<BQ", head)
        if code in (0, 2, 15):  # zeros, the footer, the end of the data
            return
        if code != 6:
            yield code, io.BytesIO(_exactly(stream, size))
            continue
        _exactly(stream, 28)
        compression, (size,) = _sized(stream), _unpack("<Q", stream)
        if compression:  # The records of a plain chunk simply follow.
            yield from _mcap_records(_decompressed(stream, compression, size))


def ros1_messages(path: Path) -> Iterator[Stored]:
    connections = {}
    with written_part(path) as file, suppress(*DAMAGE):
        file.readline(20)
        for header, data in _ros1_records(file):
            if header["op"] == b"\x07":
                package, _, name = _ros1_fields(data)["type"].decode().partition("/")
                connections[header["conn"]] = normalize(header["topic"].decode()), f"{package}/msg/{name}"
            elif header["op"] == b"\x02":
                seconds, nanoseconds = struct.unpack("<II", header["time"])
                yield Stored(*connections[header["conn"]], seconds * 1_000_000_000 + nanoseconds, data)


def _ros1_records(stream: BinaryIO) -> Iterator[tuple[dict[str, bytes], bytes]]:
    while head := stream.read(4):
        header = _ros1_fields(_exactly(stream, *struct.unpack("<I", head)))
        (size,) = _unpack("<I", stream)
        if header["op"] != b"\x05":
            yield header, _exactly(stream, size)
        elif header["compression"] != b"none":
            # The chunk that was being written has no size yet.
            yield from _ros1_records(_decompressed(stream, header["compression"], size or _MAX_RECORD_BYTES))


def _ros1_fields(header: bytes) -> dict[str, bytes]:
    stream, fields = io.BytesIO(header), {}
    while stream.tell() < len(header):
        name, _, value = _sized(stream).partition(b"=")
        fields[name.decode()] = value
    return fields


def _decompressed(stream: BinaryIO, compression: bytes, size: int) -> BinaryIO:
    """As a stream, so that a chunk which is cut off still gives its first messages."""
    return _DECOMPRESSORS[compression](io.BytesIO(stream.read(min(size, _MAX_RECORD_BYTES))))


def _exactly(stream: BinaryIO, size: int) -> bytes:
    if size > _MAX_RECORD_BYTES or len(data := stream.read(size)) < size:
        raise EOFError
    return data


def _unpack(layout: str, stream: BinaryIO) -> tuple[int, ...]:
    return struct.unpack(layout, stream.read(struct.calcsize(layout)))


def _sized(stream: BinaryIO) -> bytes:
    return _exactly(stream, *_unpack("<I", stream))
