"""Reads a SQLite3 bag page by page, as https://sqlite.org/fileformat.html lays it out.

SQLite itself finds rows from the top of a tree whose upper pages are written last, so a file that is cut off can lose
all of them. This reads the tree's leaves directly, and the write-ahead log that a crash leaves beside the file.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from streamrig_ros.recordings.bags.salvage import DAMAGE, Stored

_TABLE_LEAF = 13
_INTEGER_BYTES = 0, 1, 2, 3, 4, 6, 8, 8, 0, 0

Value = int | bytes | str | None


def write_ahead_log(path: Path) -> Path | None:
    log = path.with_name(f"{path.name}-wal")
    return log if log.exists() and log.stat().st_size else None


def sqlite_messages(path: Path) -> Iterator[Stored]:
    topics: dict[Value, tuple[str, str]] = {}
    with ExitStack() as stack, suppress(*DAMAGE):
        log = write_ahead_log(path)
        pages = _Pages(stack.enter_context(path.open("rb")), stack.enter_context(log.open("rb")) if log else None)
        leaves = []
        for number in range(2, pages.count + 1):
            with suppress(*DAMAGE):
                for row_id, row in pages.rows(number, whole=False):
                    if row[3:4] == ["cdr"]:
                        topics[row_id] = str(row[1]), str(row[2])
                    elif len(row) == 4 and isinstance(row[3], bytes):
                        leaves.append((row_id, number))
                        break
        for _, number in sorted(leaves):
            with suppress(*DAMAGE):
                for _, (_, topic, log_ns, data) in pages.rows(number, whole=True):
                    if isinstance(log_ns, int) and isinstance(data, bytes):
                        yield Stored(*topics[topic], log_ns, data)


class _Pages:
    def __init__(self, file: BinaryIO, log: BinaryIO | None) -> None:
        size, _, _, reserved = struct.unpack_from(">HBBB", file.read(100), 16)
        self._size = 65536 if size == 1 else max(size, 512)
        self._file, self._usable = file, self._size - reserved
        self._logged: dict[int, tuple[BinaryIO, int]] = {}
        if log:
            salt = log.read(32)[16:24]
            for offset in range(32, log.seek(0, 2) - self._size - 23, self._size + 24):
                log.seek(offset)
                if (frame := log.read(24))[8:16] == salt:  # Other frames are left over from an earlier use.
                    self._logged[int.from_bytes(frame[:4], "big")] = log, offset + 24
        self.count = max([file.seek(0, 2) // self._size, *self._logged])

    def rows(self, number: int, *, whole: bool) -> Iterator[tuple[int, list[Value]]]:
        """A leaf's rows, or none for another page. Unless `whole`, long values are cut short."""
        page = self._page(number)
        for cell in (
            struct.unpack_from(f">{int.from_bytes(page[3:5], 'big')}H", page, 8) if page[0] == _TABLE_LEAF else ()
        ):
            size, at = _varint(page, cell)
            row_id, at = _varint(page, at)
            most, least = self._usable - 35, (self._usable - 12) * 32 // 255 - 23
            local = size if size <= most else least + (size - least) % (self._usable - 4)
            local = local if local <= most else least
            payload, following = bytearray(page[at : at + local]), page[at + local :]
            while whole and len(payload) < size:  # A chain of pages, each starting with the number of the next.
                following = self._page(int.from_bytes(following[:4], "big"))
                payload += following[4 : self._usable]
            yield row_id, _record(bytes(payload))

    def _page(self, number: int) -> bytes:
        file, offset = self._logged.get(number, (self._file, (number - 1) * self._size))
        file.seek(offset)
        if len(page := file.read(self._size)) < self._size:
            raise EOFError
        return page


def _record(payload: bytes) -> list[Value]:
    start, at = _varint(payload, 0)
    end = start
    values: list[Value] = []
    while at < start:
        kind, at = _varint(payload, at)
        size = _INTEGER_BYTES[kind] if kind < 12 else (kind - 12) // 2
        field, end = payload[end : end + size], end + size
        if kind >= 12:
            values.append(field.decode(errors="replace") if kind % 2 else field)
        else:
            values.append(kind - 8 if kind >= 8 else int.from_bytes(field, "big", signed=True) if kind else None)
    return values


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(at, at + 8):
        value = value << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
    return value << 8 | data[at + 8], at + 9
