"""The process that cleans up after a recorder that was killed. Until then, only a shell waits."""

import logging
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Literal

import psutil

from testcam import log
from testcam.log import suppress_and_log
from testcam.processes.ancestry import is_process_running
from testcam.processes.log_collector import LogCollector
from testcam.scrub import Scrubber
from testcam.storage.work_directory import move_to_output

ProcessRole = Literal["command", "helper", "server"]

_TERMINATE_TIMEOUT_S = 2
_HELPER_EXIT_TIMEOUT_S = 8
_POLL_INTERVAL_S = 0.02
#: A start time is derived from the boot time, which is in whole seconds and follows the wall clock.
_START_TIME_TOLERANCE_S = 2

logger = logging.getLogger(__name__)


def format_process_entry(pid: int, role: ProcessRole) -> str:
    """Describe a process to the cleaner. With its start time, a reused `pid` is never signalled."""
    return f"{role}:{pid}:{psutil.Process(pid).create_time()}"


def main(
    scratch_directory: Path, work_directory: Path, output_directory: Path, entries: list[str]
) -> None:
    """Terminate the processes in `entries`, and move the run to `output_directory`."""
    log.configure_helper_process()
    processes: dict[str, list[psutil.Process]] = {"command": [], "helper": [], "server": []}
    for role, pid, start_time in (entry.split(":") for entry in entries):
        with suppress_and_log(logger, f"find process {pid}", psutil.Error):
            process = psutil.Process(int(pid))
            if abs(process.create_time() - float(start_time)) < _START_TIME_TOLERANCE_S:
                processes[role].append(process)
    terminate_process_trees(processes["command"])
    # Helper processes exit by themselves, and capture needs its X server for a last frame.
    hung_helpers = _wait_for_exit(processes["helper"], _HELPER_EXIT_TIMEOUT_S)
    with suppress_and_log(logger, f"move {work_directory}", OSError):
        move_to_output(work_directory, output_directory)
    terminate_process_trees(hung_helpers + processes["server"])
    with suppress_and_log(logger, "recover the log", OSError):
        collector = LogCollector(scratch_directory, Scrubber(os.environ), is_debug=False)
        collector.recover_errors(work_directory if work_directory.exists() else output_directory)
    shutil.rmtree(scratch_directory, ignore_errors=True)


def terminate_process_trees(roots: list[psutil.Process]) -> None:
    """Send SIGTERM to `roots` and their descendants, and then SIGKILL to those that remain."""
    processes = list(roots)
    for root in roots:
        with suppress_and_log(logger, f"list the children of {root.pid}", psutil.Error):
            processes += root.children(recursive=True)
    for send_signal in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress_and_log(logger, f"signal process {process.pid}", psutil.Error):
                send_signal(process)
        processes = _wait_for_exit(processes, _TERMINATE_TIMEOUT_S)


def _wait_for_exit(processes: list[psutil.Process], timeout_s: float) -> list[psutil.Process]:
    """Return those of `processes` that still run after `timeout_s`."""
    deadline = time.monotonic() + timeout_s
    while True:
        processes = list(filter(is_process_running, processes))
        if not processes or time.monotonic() >= deadline:
            return processes
        time.sleep(_POLL_INTERVAL_S)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4].split())
