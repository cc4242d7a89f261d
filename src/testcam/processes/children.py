"""The processes that a run starts. None outlives the run, however it ends."""

import logging
import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import psutil

from testcam import interpreter, log
from testcam.log import suppress_and_log
from testcam.processes.channel import MessageChannel, create_channel
from testcam.processes.cleaner import ProcessRole, format_process_entry
from testcam.processes.tuning import NUMPY_ENVIRONMENT

Process = subprocess.Popen[bytes]
T = TypeVar("T")

_STOP_TIMEOUT_S = 2
_MAX_LOG_LINE_LENGTH = 300
_CLEANER_MODULE = "testcam.processes.cleaner"
#: Waits for the end of stdin, and then executes its arguments, with that input as the last one.
_EXEC_AFTER_INPUT_SCRIPT = 'read -r entries; exec "$@" "$entries"'

logger = logging.getLogger(__name__)


class _OwnProcesses:
    """The children that are testcam's own, and not the command's.

    `lock` is held from a fork until its pid is in `pids`.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pids: set[int] = set()

    def start(self, command: list[str], **options: Any) -> Process:
        # In a new session, so that Ctrl+C reaches the tests and not their X server.
        with self.lock:
            process = spawn_with_unblocked_signals(command, start_new_session=True, **options)
            self.pids.add(process.pid)
        logger.debug("started process %d: %s", process.pid, command)
        return process


own_processes = _OwnProcesses()


def spawn_with_unblocked_signals(command: list[str], **options: Any) -> Process:
    """Start `command` with `Popen`'s `options`, without the signal mask that `Supervisor` sets."""
    previous_mask = signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        return subprocess.Popen(command, **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def wait_or_kill(process: Process, timeout_s: float = _STOP_TIMEOUT_S) -> None:
    """Wait for a `process` that was asked to exit, and kill it after `timeout_s`."""
    try:
        process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        logger.debug("killing process %d, which did not exit in %s s", process.pid, timeout_s)
        process.kill()
        process.wait()
    if process.stdout:
        process.stdout.close()


class HelperProcess(Generic[T]):
    """Runs our `module` with `arguments` as a process, which exits when `channel` is closed.

    It sends messages of `incoming_type`, inherits `pass_fds`, and logs where this process does. Its
    stdout and stderr go to `log_path`.
    """

    def __init__(
        self,
        module: str,
        *arguments: str | Path,
        incoming_type: Any,
        log_path: Path,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._log_path = log_path
        self.channel: MessageChannel[T]
        self.channel, child_socket = create_channel(incoming_type)
        command = [*interpreter.build_module_command(module), *map(str, arguments)]
        env = os.environ | NUMPY_ENVIRONMENT | log.get_helper_variables()
        with child_socket, log_path.open("ab") as output:
            streams = {"stdin": child_socket, "stdout": output, "stderr": output}
            self.process = own_processes.start(command, env=env, pass_fds=pass_fds, **streams)

    def read_last_log_line(self) -> str:
        """Return the last line of the process's output, which after a crash is its exception."""
        lines: list[str] = []
        with suppress_and_log(logger, f"read {self._log_path}", OSError):
            lines = self._log_path.read_text(errors="replace").strip().splitlines()
        return lines[-1][:_MAX_LOG_LINE_LENGTH] if lines else "it was killed"

    def kill_and_wait(self) -> None:
        self.process.kill()
        self.process.wait()


class ChildProcesses:
    """A run's servers, and the cleaner process that takes over if this process is killed.

    The cleaner holds `lock_fd`, terminates the registered processes, moves `work_directory` to
    `output_directory` and removes `scratch_directory`.
    """

    def __init__(
        self, scratch_directory: Path, work_directory: Path, output_directory: Path, lock_fd: int
    ) -> None:
        command = ["/bin/sh", "-c", _EXEC_AFTER_INPUT_SCRIPT, _CLEANER_MODULE]
        command += interpreter.build_module_command(_CLEANER_MODULE)
        command += map(str, (scratch_directory, work_directory, output_directory))
        self._cleaner = own_processes.start(
            command,
            bufsize=0,
            pass_fds=[lock_fd],
            env=os.environ | log.get_helper_variables(),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._servers: list[Process] = []

    def spawn_server(self, command: list[str], **options: Any) -> Process:
        process = own_processes.start(command, stdin=subprocess.DEVNULL, **options)
        self._servers.append(process)
        self.register_process(process.pid, "server")
        return process

    def register_process(self, pid: int, role: ProcessRole = "command") -> None:
        """Have the cleaner terminate the process `pid` if this process is killed."""
        assert self._cleaner.stdin
        with suppress_and_log(logger, f"register process {pid}", psutil.Error, OSError):
            self._cleaner.stdin.write(f"{format_process_entry(pid, role)} ".encode())

    def terminate_servers(self) -> None:
        for process in reversed(self._servers):
            if process.poll() is None:
                with suppress_and_log(logger, f"terminate server {process.pid}", OSError):
                    os.killpg(process.pid, signal.SIGTERM)

    def close(self) -> None:
        self.terminate_servers()
        for process in self._servers:
            wait_or_kill(process)
        self._cleaner.kill()
        self._cleaner.communicate()
