"""Finds the worker that a window belongs to, through the process of its X client."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import psutil
from Xlib import display
from Xlib.ext import res

from testcam.capture.x11.windows import MAX_SEARCH_DEPTH
from testcam.log import suppress_and_log
from testcam.ownership import WORKER_ID_VARIABLE
from testcam.processes.ancestry import iter_ancestor_pids

_UNKNOWN_WORKER_ID = "?"

logger = logging.getLogger(__name__)


def query_client_pid(connection: display.Display, top_level: Any) -> int:
    """Return the pid of the application that draws in `top_level`, or 0 if it is not local.

    Unlike `_NET_WM_PID`, the X-Resource extension knows it for every toolkit.
    """
    window = _find_framed_window(connection, top_level, MAX_SEARCH_DEPTH - 1) or top_level
    return _query_resource_pid(connection, window.id)


def can_identify_clients(connection: display.Display) -> bool:
    """Return False if the X server's pids are not ours, as on another host or in a container."""
    return _query_resource_pid(connection, connection.display.info.resource_id_base) == os.getpid()


def _query_resource_pid(connection: display.Display, resource_id: int) -> int:
    reply = connection.res_query_client_ids(
        [{"client": resource_id, "mask": res.LocalClientPIDMask}]
    )
    return next((int(entry.value[0]) for entry in reply.ids if entry.value), 0)


def _find_framed_window(connection: display.Display, frame: Any, max_depth: int) -> Any:
    """Return a descendant of `frame` that another client created, as under a window manager."""
    client_mask = ~connection.display.info.resource_id_mask
    children = frame.query_tree().children
    for child in children:
        if (child.id ^ frame.id) & client_mask:
            return child
    if max_depth > 1:
        for child in children:
            if window := _find_framed_window(connection, child, max_depth - 1):
                return window
    return None


def find_worker_id(pid: int, worker_ids_by_pid: Mapping[int, str]) -> str | None:
    """Return the id of the worker that is, or that started, the process `pid`. None if none did.

    A daemon has left its worker's process tree, but still has the worker's variable. A window
    whose process has exited could be any worker's, and gets an id that none has.
    """
    if not (pid and psutil.pid_exists(pid)):
        return _UNKNOWN_WORKER_ID
    for ancestor_pid in iter_ancestor_pids(pid):
        # From the recorder upwards, the variable is an enclosing run's.
        if ancestor_pid == os.getppid():
            break
        if ancestor_pid in worker_ids_by_pid:
            return worker_ids_by_pid[ancestor_pid]
        with suppress_and_log(logger, f"read the variables of {ancestor_pid}", psutil.Error):
            variables = psutil.Process(ancestor_pid).environ()
            if WORKER_ID_VARIABLE in variables:
                return variables[WORKER_ID_VARIABLE]
    return None
