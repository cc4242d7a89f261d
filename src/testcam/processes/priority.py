"""Scheduling priority for the processes that must not slow the tests."""

import logging
import os
import time
from pathlib import Path

from testcam.log import suppress_and_log

MAX_NICENESS = 19
#: The kernel allows one change of an autogroup in 100 ms.
_AUTOGROUP_RETRY_INTERVAL_S, _AUTOGROUP_ATTEMPT_COUNT = 0.11, 3

logger = logging.getLogger(__name__)


def set_idle_scheduler() -> None:
    """Gives the calling thread only the CPU that no other needs. It cannot undo this."""
    if hasattr(os, "SCHED_IDLE"):
        with suppress_and_log(logger, "enter SCHED_IDLE", OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def set_session_niceness(niceness: int) -> None:
    """Sets the `niceness` of this session: with autogroups, a priority counts only inside one."""
    with suppress_and_log(logger, "set the autogroup's niceness", OSError):
        for _ in range(_AUTOGROUP_ATTEMPT_COUNT):
            try:
                Path("/proc/self/autogroup").write_text(str(niceness))
                return
            except BlockingIOError:
                time.sleep(_AUTOGROUP_RETRY_INTERVAL_S)
