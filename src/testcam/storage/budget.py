"""Keeps a run's raw recordings within their size limit."""

import shutil
import threading
from collections.abc import Callable
from pathlib import Path

#: Left free for the tests, unless that is over half of the free space.
_DISK_RESERVE_BYTES = 200_000_000
#: Above each fraction of the size limit, the highest frame rate.
_FPS_LIMITS = ((0.75, 5.0), (0.5, 10.0))
#: Fractions of the size limit at which reclaiming starts, and which it aims for.
_RECLAIM_THRESHOLD, _RECLAIM_TARGET = 0.9, 0.7
#: The fraction of the size limit that is written between two attempts to reclaim.
_RECLAIM_INTERVAL = 0.01


class StorageBudget:
    """The `max_bytes` that all raw recordings in `directory` share, or less on a small disk.

    `reclaim` deletes about the given number of bytes, and returns how many it deleted.
    """

    def __init__(self, max_bytes: int, directory: Path, reclaim: Callable[[int], int]) -> None:
        free_bytes = shutil.disk_usage(directory).free
        self.max_bytes = min(max_bytes, max(free_bytes - _DISK_RESERVE_BYTES, free_bytes // 2, 1))
        self._used_bytes = 0
        self._reclaim = reclaim
        self._next_reclaim_bytes = 0.0
        self._lock = threading.Lock()

    def consume_bytes(self, byte_count: int) -> bool:
        """Account for `byte_count` written bytes. Return whether more may be written."""
        with self._lock:
            self._used_bytes += byte_count
            threshold = max(self.max_bytes * _RECLAIM_THRESHOLD, self._next_reclaim_bytes)
            if self._used_bytes > threshold:
                excess_bytes = self._used_bytes - int(self.max_bytes * _RECLAIM_TARGET)
                self._used_bytes -= self._reclaim(excess_bytes)
                self._next_reclaim_bytes = self._used_bytes + self.max_bytes * _RECLAIM_INTERVAL
            return self._used_bytes < self.max_bytes

    def limit_fps(self, requested_fps: float) -> float:
        """Return `requested_fps`, or a lower rate as the budget runs out."""
        used_fraction = self._used_bytes / self.max_bytes
        for fraction, max_fps in _FPS_LIMITS:
            if used_fraction > fraction:
                return min(requested_fps, max_fps)
        return requested_fps
