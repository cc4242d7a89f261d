"""Measures the CPU and memory of other processes."""

import contextlib
import ctypes
import os
import resource
from pathlib import Path

import psutil

PR_SET_CHILD_SUBREAPER = 36


def enable_subreaper():
    """Make this process the parent of orphaned descendants, so that their CPU time is counted."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def reap_children_and_get_cpu_s(excluded_pids=()):
    """Wait for every child not in `excluded_pids`, and return the CPU seconds of all reaped
    children.
    """
    while children := [
        child for child in psutil.Process().children() if child.pid not in excluded_pids
    ]:
        for child in children:
            os.waitpid(child.pid, 0)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def get_cpu_times_s(processes):
    """Return the CPU seconds that `processes` have used: `[at normal priority, at idle priority]`."""
    cpu_times_s = [0.0, 0.0]
    for process in processes:
        for task in Path(f"/proc/{process.pid}/task").glob("*"):
            with contextlib.suppress(OSError):
                is_idle_priority = os.sched_getscheduler(int(task.name)) == os.SCHED_IDLE
                cpu_times_s[is_idle_priority] += (
                    int((task / "schedstat").read_text().split()[0]) / 1e9
                )
    return cpu_times_s


def get_memory_mb(processes):
    """Return the proportional set size of `processes`, which counts shared pages once."""
    total_bytes = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total_bytes += process.memory_full_info().pss
    return total_bytes / 1e6


def list_recorder_processes(parent):
    """Return the descendants of `parent`, except workload.py and its descendants."""
    processes = []
    for child in parent.children():
        with contextlib.suppress(psutil.Error, IndexError):
            if not child.cmdline()[1].endswith("workload.py"):
                processes += [child, *list_recorder_processes(child)]
    return processes
