"""Runs the user's command so that its streams, terminal, signals and exit status pass through."""

import ctypes
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence

import psutil

from testcam.log import suppress_and_log
from testcam.processes.children import spawn_with_unblocked_signals
from testcam.processes.scripts import start_with_shell_fallback

_CANCEL_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_FORWARDED_SIGNALS = _CANCEL_SIGNALS | {signal.SIGUSR1, signal.SIGUSR2}
_PR_SET_CHILD_SUBREAPER = 36
#: If the command runs for this long after a signal, that signal did not cancel the run.
_CANCEL_EXPIRY_S = 30
#: Bounds the wait for a signal that was delivered to another thread while it started a process.
_SIGNAL_WAIT_TIMEOUT_S = 3

logger = logging.getLogger(__name__)


class Supervisor:
    """Takes over this process's signals. Construct it before any thread starts."""

    def __init__(self) -> None:
        self.cancel_signal: int | None = None
        self.cancel_time = 0.0
        # A signal that was ignored at start-up, as under nohup, stays ignored for the command too.
        self._handled_signals = {
            number for number in _FORWARDED_SIGNALS if signal.getsignal(number) != signal.SIG_IGN
        }
        signal.pthread_sigmask(signal.SIG_BLOCK, {*self._handled_signals, signal.SIGCHLD})
        #: Those that arrived while a thread had unblocked them in order to start a process.
        self._queued_signals: list[int] = []
        for number in self._handled_signals:
            signal.signal(number, lambda number, _: self._queued_signals.append(number))
        signal.signal(signal.SIGCHLD, lambda *_: None)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def poll_signals(self) -> bool:
        """Consume the signals that came while no command ran. Return whether the run is cancelled."""
        while self._queued_signals or signal.sigpending() & self._handled_signals:
            if self._queued_signals:
                self._record_signal(self._queued_signals.pop())
            else:
                self._record_signal(signal.sigwait(self._handled_signals))
        return self.cancel_signal is not None

    def run(
        self, command: Sequence[str], env: dict[str, str], on_start: Callable[[int], None]
    ) -> int:
        """Run `command` in `env`, and return its exit status. `on_start` receives its pid."""
        # On a terminal the command must stay in the foreground group. Elsewhere a group of its own
        # gets each signal exactly once, whether that was sent to us or to our group.
        has_terminal = _has_terminal()
        process_group = None if has_terminal else 0
        process = start_with_shell_fallback(
            lambda arguments: spawn_with_unblocked_signals(
                arguments, env=env, close_fds=False, process_group=process_group
            ),
            command,
        )
        on_start(process.pid)
        # Not its arguments, which may hold a password that no variable names.
        logger.debug("started the command %s as process %d", command[0], process.pid)
        while (status := _reap_children(process.pid)) is None:
            number, is_from_terminal = self._wait_for_signal(has_terminal)
            if number != signal.SIGCHLD:
                self._record_signal(number)
                if not is_from_terminal:
                    with suppress_and_log(logger, "forward a signal", OSError, psutil.Error):
                        _forward_signal(number, process.pid, has_own_group=not has_terminal)
        logger.debug("the command exited with status %d", status)
        process.returncode = status
        self.poll_signals()
        if time.monotonic() - self.cancel_time > _CANCEL_EXPIRY_S:
            self.cancel_signal = None
        return status

    def _record_signal(self, number: int) -> None:
        logger.debug("received signal %d", number)
        if number in _CANCEL_SIGNALS:
            self.cancel_signal, self.cancel_time = number, time.monotonic()

    def _wait_for_signal(self, has_terminal: bool) -> tuple[int, bool]:
        """Return the next signal's number, and whether the terminal sent it to the command too."""
        if self._queued_signals:
            return self._queued_signals.pop(), False
        signals = {*self._handled_signals, signal.SIGCHLD}
        if sys.platform == "darwin":
            number = signal.sigwait(signals)
            return number, has_terminal and number in (signal.SIGINT, signal.SIGQUIT)
        info = signal.sigtimedwait(signals, _SIGNAL_WAIT_TIMEOUT_S)
        if info is None:
            return signal.SIGCHLD, False
        # The kernel sends a key's signal to the whole foreground group, with a positive code.
        return info.si_signo, has_terminal and info.si_code > 0 and info.si_signo != signal.SIGHUP


def _has_terminal() -> bool:
    with suppress_and_log(logger, "open the controlling terminal", OSError):
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NOCTTY))
        return True
    return False


def _reap_children(command_pid: int) -> int | None:
    """Reap the exited children, as PID 1 must. Return the status of `command_pid` if it exited."""
    with suppress_and_log(logger, "wait for a child", ChildProcessError):
        while True:
            pid, wait_status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                break
            if pid == command_pid:
                return to_shell_exit_status(os.waitstatus_to_exitcode(wait_status))
    return None


def to_shell_exit_status(exit_code: int) -> int:
    return 128 - exit_code if exit_code < 0 else exit_code


def _forward_signal(number: int, pid: int, has_own_group: bool) -> None:
    """Send signal `number` to the command `pid`. One that cancels also goes to its descendants."""
    if number not in _CANCEL_SIGNALS:
        os.kill(pid, number)
    elif has_own_group and os.getpgid(pid) == pid:
        os.killpg(pid, number)
    else:
        group, command = os.getpgid(pid), psutil.Process(pid)
        for process in (command, *command.children(recursive=True)):
            with suppress_and_log(logger, f"signal {process.pid}", OSError, psutil.Error):
                if os.getpgid(process.pid) == group:
                    process.send_signal(number)
