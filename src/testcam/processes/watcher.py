"""Detects the processes that the command starts, and no others."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil

from testcam.log import suppress_and_log
from testcam.processes.children import own_processes

#: A process is inspected for this long, since a new one is often a shell or a fork before `exec`.
_INSPECTION_PERIOD_S = 3.0
#: The same, while an observer asks to be called again.
_MAX_INSPECTION_PERIOD_S = 30.0
#: The poll interval is short for `_FAST_POLL_PERIOD_S` after a process was found, or while an
#: observer is pending. It is long once none has been found for `_IDLE_AFTER_S`.
_FAST_POLL_INTERVAL_S, _POLL_INTERVAL_S, _IDLE_POLL_INTERVAL_S = 0.06, 0.18, 0.4
_FAST_POLL_PERIOD_S, _IDLE_AFTER_S = 0.3, 3.0

#: Receives a process and its arguments. Returns whether it must be called for them again.
ProcessObserver = Callable[[psutil.Process, list[str]], bool]

logger = logging.getLogger(__name__)


@dataclass
class _NewProcess:
    process: psutil.Process
    found_time: float
    arguments: list[str]
    pending_observers: list[ProcessObserver]


class ProcessWatcher:
    """Calls `observers` for each new process of the command.

    The command and its orphans are the children of this process that are not in `own_processes`.
    After `testcam start` there is no command, and a process counts if its TESTCAM_MARKS is
    `marks_path`.
    """

    def __init__(self, observers: list[ProcessObserver], marks_path: str) -> None:
        self._marks_path = marks_path
        self._observers = observers
        self._command_pids: set[int] = set()
        self._known_pids = set(psutil.pids())
        self._new_processes: dict[int, _NewProcess] = {}
        self._newest_pid = b""
        self._last_found_time = time.monotonic()
        #: Its last field is the newest pid, which is far cheaper to read than the process list.
        self._loadavg = open("/proc/loadavg", "rb", 0) if sys.platform == "linux" else None  # noqa: SIM115
        self._lock = threading.Lock()

    @property
    def poll_interval_s(self) -> float:
        """The time until the next scan. One new process is often followed by more."""
        idle_s = time.monotonic() - self._last_found_time
        entries = list(self._new_processes.values())
        if any(entry.pending_observers or idle_s < _FAST_POLL_PERIOD_S for entry in entries):
            return _FAST_POLL_INTERVAL_S
        return _IDLE_POLL_INTERVAL_S if idle_s > _IDLE_AFTER_S else _POLL_INTERVAL_S

    def scan_processes(self) -> None:
        with self._lock:
            if self._has_new_pid():
                self._find_new_processes()
            for pid, entry in list(self._new_processes.items()):
                age_s = time.monotonic() - entry.found_time
                # Removed first, so that after any error it cannot block the others' next scan.
                del self._new_processes[pid]
                try:
                    self._notify_observers(entry)
                except (psutil.Error, OSError, ValueError) as error:
                    logger.debug("process %d has exited or cannot be read: %s", pid, error)
                    continue
                period_s = (
                    _MAX_INSPECTION_PERIOD_S if entry.pending_observers else _INSPECTION_PERIOD_S
                )
                if age_s <= period_s:
                    self._new_processes[pid] = entry

    def _has_new_pid(self) -> bool:
        if not self._loadavg:
            return True
        previous_pid = self._newest_pid
        self._newest_pid = os.pread(self._loadavg.fileno(), 100, 0).split()[-1]
        return previous_pid != self._newest_pid

    def _find_new_processes(self) -> None:
        pids = set(psutil.pids())
        new_pids, self._known_pids = pids - self._known_pids, pids
        self._command_pids &= pids
        children: dict[int, list[psutil.Process]] = {}
        for pid in new_pids:
            with suppress_and_log(logger, "read a new process", psutil.Error):
                process = psutil.Process(pid)
                children.setdefault(process.ppid(), []).append(process)
        found = [child for parent in self._command_pids for child in children.pop(parent, ())]
        with own_processes.lock:
            found += [
                child
                for child in children.pop(os.getpid(), ())
                if child.pid not in own_processes.pids
            ]
        others = [child for siblings in children.values() for child in siblings]
        found += filter(self._has_marks_variable, others)
        for process in found:
            found += children.pop(process.pid, ())
            self._command_pids.add(process.pid)
            self._last_found_time = time.monotonic()
            self._new_processes[process.pid] = _NewProcess(process, self._last_found_time, [], [])

    def _has_marks_variable(self, process: psutil.Process) -> bool:
        try:
            return process.environ().get("TESTCAM_MARKS") == self._marks_path
        except psutil.Error as error:
            # Only the type: the message would name a program that is not the command's.
            logger.debug("cannot read a new process's variables: %s", type(error).__name__)
            return False

    def _notify_observers(self, entry: _NewProcess) -> None:
        arguments = entry.process.cmdline()
        if arguments and arguments != entry.arguments:
            # Chromium joins its arguments into the first one, and they may hold a password.
            logger.debug("process %d runs %s", entry.process.pid, arguments[0].partition(" ")[0])
            entry.arguments, entry.pending_observers = arguments, self._observers
        entry.pending_observers = [
            observer
            for observer in entry.pending_observers
            if observer(entry.process, entry.arguments)
        ]
