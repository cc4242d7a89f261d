"""Keeps a run's test results when a disk fills up, and warns of that disk."""

import ctypes
import logging
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from testcam.log import suppress_and_log
from testcam.storage.journal import Journal

#: Enough for about 10,000 tests. On a small disk, `_MAX_RESERVED_FRACTION` of the free space.
_RESERVED_BYTES = 4 << 20
_MAX_RESERVED_FRACTION = 1 / 8
#: With less free space than this, a disk counts as full.
_MIN_FREE_BYTES = 64 << 10
_FALLOC_FL_KEEP_SIZE, _FALLOC_FL_PUNCH_HOLE = 1, 2

logger = logging.getLogger(__name__)


class ReservedFile:
    """Allocates blocks past the end of the file at `path`, so that appends outlast a full disk."""

    def __init__(self, path: Path) -> None:
        self.directory = path.parent
        self._fd = os.open(path, os.O_WRONLY)
        #: The file offsets up to which blocks have been allocated, and released again.
        self._reserved_end = self._released_end = 0

    def get_size(self) -> int:
        return os.fstat(self._fd).st_size

    def is_disk_full(self) -> bool:
        return self._get_free_bytes() < _MIN_FREE_BYTES

    def is_reservation_used_up(self) -> bool:
        return self.get_size() >= self._reserved_end

    def extend_reservation(self) -> None:
        """Reserve more once half of the reservation is used, as far as the disk has space."""
        size = self.get_size()
        byte_count = min(_RESERVED_BYTES, int(self._get_free_bytes() * _MAX_RESERVED_FRACTION))
        if self._reserved_end - size < byte_count // 2:
            self._reserve_range(size, byte_count)

    def reclaim_blocks(self, offset: int) -> None:
        """Release the blocks before `offset`, which then read as zeros, and reserve as many."""
        block_size = os.fstat(self._fd).st_blksize
        start, end = self._released_end, offset - offset % block_size
        mode = _FALLOC_FL_KEEP_SIZE | _FALLOC_FL_PUNCH_HOLE
        if end > start and _call_fallocate(self._fd, mode, start, end - start):
            self._released_end = end
            self._reserve_range(max(self._reserved_end, offset), end - start)

    def close(self) -> None:
        """Free the blocks past the end of the file. Nothing may append to it meanwhile."""
        with suppress_and_log(logger, "release reserved blocks", OSError):
            os.ftruncate(self._fd, self.get_size())
        os.close(self._fd)

    def _reserve_range(self, offset: int, byte_count: int) -> None:
        if _call_fallocate(self._fd, _FALLOC_FL_KEEP_SIZE, offset, byte_count):
            self._reserved_end = offset + byte_count

    def _get_free_bytes(self) -> int:
        stats = os.fstatvfs(self._fd)
        # Some FUSE and network file systems report no sizes.
        if not stats.f_blocks:
            return sys.maxsize
        return (stats.f_bavail if os.geteuid() else stats.f_bfree) * stats.f_frsize


def _call_fallocate(fd: int, mode: int, offset: int, byte_count: int) -> bool:
    """Return whether Linux's `fallocate` succeeded. `os.posix_fallocate` would grow the file."""
    if sys.platform != "linux":
        return False
    fallocate = ctypes.CDLL(None, use_errno=True).fallocate
    if fallocate(fd, mode, ctypes.c_int64(offset), ctypes.c_int64(byte_count)):
        logger.debug("fallocate failed: %s", os.strerror(ctypes.get_errno()))
        return False
    return True


class DiskSpaceGuard:
    """Reserves space for the marks file and the journal, through which every result passes.

    Warnings go to `journal`, whose file is at `journal_path`. Safe to call from any thread.
    """

    def __init__(self, marks_path: Path, journal_path: Path, journal: Journal) -> None:
        self._marks_file, self._journal_file = ReservedFile(marks_path), ReservedFile(journal_path)
        self._journal = journal
        self._is_closed = False
        self._lock = threading.Lock()

    def run_with_reservations(self, drain_marks: Callable[[], None]) -> None:
        """Warn of a disk that is full, call `drain_marks`, and renew the reservations."""
        with self._lock:
            if self._is_closed:
                return
            marks_file = self._marks_file
            is_marks_disk_full, drained_size = marks_file.is_disk_full(), marks_file.get_size()
            # First, since the journal must have `results-lost` before an attempt is stopped.
            self._warn_of_full_disks(is_marks_disk_full)
            drain_marks()
            if is_marks_disk_full:
                marks_file.reclaim_blocks(drained_size)
            marks_file.extend_reservation()
            self._journal_file.extend_reservation()

    def close(self) -> None:
        """Free the reserved space, which rendering can then use. It may be called again."""
        with self._lock:
            if not self._is_closed:
                self._is_closed = True
                self._marks_file.close()
                self._journal_file.close()

    def _warn_of_full_disks(self, is_marks_disk_full: bool) -> None:
        if is_marks_disk_full:
            directory = self._marks_file.directory.parent
            self._journal.warn_once_per_code(
                "disk-full",
                f"The disk of the temporary directory {directory} filled up, which can make tests "
                "fail. Free some space, or set TMPDIR.",
            )
            if self._marks_file.is_reservation_used_up():
                self._journal.warn_once_per_code(
                    "results-lost",
                    f"The disk of {directory} had no space for the tests' results, so some may be "
                    "missing. A test whose end is missing counts as skipped.",
                )
        elif self._journal_file.is_disk_full():
            self._journal.warn_once_per_code(
                "disk-full",
                f"The disk of {self._journal_file.directory} filled up, which can make tests fail. "
                "Free some space, or set --output-dir.",
            )
