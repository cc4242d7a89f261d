"""The liveness and the ancestors of a process, for `ownership`."""

import logging
from collections.abc import Iterator

import psutil

logger = logging.getLogger(__name__)


class TrackedProcess:
    """The process that has `pid` now. A later process with the same pid is not mistaken for it."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._process = psutil.Process(pid)

    def is_running(self) -> bool:
        return is_process_running(self._process)


def is_process_running(process: psutil.Process) -> bool:
    """Return whether `process` runs. A zombie does not: a container often has no init to reap it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        logger.debug("process %d counts as exited: %s", process.pid, error)
        return False


def iter_ancestor_pids(pid: int) -> Iterator[int]:
    """Yield `pid`, its parent's pid, and so on, as far as they can be read."""
    try:
        while pid > 0:
            yield pid
            pid = psutil.Process(pid).ppid()
    except psutil.Error as error:
        logger.debug("cannot read the parent of process %d: %s", pid, error)
