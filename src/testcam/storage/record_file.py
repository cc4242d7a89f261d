"""An append-only file of records, where a torn tail costs only the last one.

Each record is three little-endian u32s (the head's length, the payload's length, the head's
CRC-32), a MessagePack head and a payload that a reader may skip.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from testcam.errors import CorruptRecordingError

_PREFIX = struct.Struct("<III")
_MAX_HEAD_BYTES = 1 << 20
T = TypeVar("T")


def append_record(fd: int, head: msgspec.Struct, *payload: bytes) -> int:
    """Adds one record in a single write, so several writers may share a file. Returns its size."""
    packed = msgspec.msgpack.encode(head)
    prefix = _PREFIX.pack(len(packed), sum(map(len, payload)), zlib.crc32(packed))
    record = b"".join((prefix, packed, *payload))
    if os.write(fd, record) != len(record):
        raise OSError("No space left on device")
    return len(record)


def open_for_append(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


class Extent(NamedTuple):
    offset: int
    size: int


def replace_record(path: Path, extent: Extent, head: msgspec.Struct) -> None:
    """Replace the record at `extent` in `path` with `head`, padded by a payload of zeros.

    A concurrent reader that sees parts of both records fails the checksum, and retries later.
    """
    packed = msgspec.msgpack.encode(head)
    padding_size = extent.size - _PREFIX.size - len(packed)
    if padding_size < 0:
        raise OSError(f"the new record is longer than the old one of {extent.size} bytes")
    prefix = _PREFIX.pack(len(packed), padding_size, zlib.crc32(packed))
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), prefix + packed + bytes(padding_size), extent.offset)


class RecordFileReader(Generic[T]):
    """Follows a file that may still be growing, or that may be deleted while it is open."""

    def __init__(self, path: Path, record_type: Any) -> None:
        self._decoder: msgspec.msgpack.Decoder[T] = msgspec.msgpack.Decoder(record_type)
        self._offset = 0
        self._fd = -1
        self._fd = os.open(path, os.O_RDONLY)

    def __del__(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)

    def read(self) -> Iterator[tuple[T, Extent]]:
        """Yield the complete records that are new since the last call, each with its payload's
        extent.
        """
        length = os.fstat(self._fd).st_size
        while (start := self._offset + _PREFIX.size) <= length:
            head_size, size, crc = _PREFIX.unpack(os.pread(self._fd, _PREFIX.size, self._offset))
            if head_size > _MAX_HEAD_BYTES or start + head_size + size > length:
                return
            head = os.pread(self._fd, head_size, start)
            if zlib.crc32(head) != crc or not head:
                return
            self._offset = start + head_size + size
            try:
                record = self._decoder.decode(head)
            except ValueError as error:
                raise CorruptRecordingError(error) from None
            yield record, Extent(start + head_size, size)

    def read_payload(self, extent: Extent) -> bytes:
        return os.pread(self._fd, extent.size, extent.offset)
