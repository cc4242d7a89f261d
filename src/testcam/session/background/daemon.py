"""The process behind `testcam start`. It reads its options, replies once, and waits for a signal."""

import logging
import os
import secrets
import select
import signal
import sys
import time

from testcam import log, state_directory
from testcam.errors import Fault
from testcam.processes.channel import MessageChannel, open_parent_channel
from testcam.session.background import registry
from testcam.session.background.messages import (
    DISCARD_SIGNAL,
    FINISH_SIGNAL,
    StartFailed,
    StartRequest,
    StartSucceeded,
)
from testcam.session.recorder import Recorder
from testcam.session.run_info import create_run_info
from testcam.session.screens import xvfb

logger = logging.getLogger(__name__)


class _StopSignals:
    """Collects the signals that end a recording, and lets the main thread wait for one."""

    def __init__(self) -> None:
        self.received: list[int] = []
        for number in (FINISH_SIGNAL, signal.SIGINT, signal.SIGHUP, DISCARD_SIGNAL):
            signal.signal(number, lambda number, _: self.received.append(number))
        self._read_fd, self._write_fd = os.pipe()
        os.set_blocking(self._write_fd, False)
        signal.set_wakeup_fd(self._write_fd)

    def notify_main_thread(self) -> None:
        os.write(self._write_fd, b".")

    def wait_for_wakeup(self) -> None:
        """Wait for a signal or for `notify_main_thread`."""
        os.read(self._read_fd, 1)

    def wait_for_signal(self, should_exit_with_parent: bool) -> None:
        """Wait for a signal or, if `should_exit_with_parent`, for the parent's exit."""
        fds = [self._read_fd]
        if should_exit_with_parent:
            # The parent sends nothing more, so the channel is readable only once it has exited.
            fds.append(sys.stdin.fileno())
        while not self.received and select.select(fds, [], [])[0] == [self._read_fd]:
            self.wait_for_wakeup()


def main() -> None:
    log.configure_helper_process()
    channel: MessageChannel[StartRequest] = open_parent_channel(StartRequest)
    if not (request := channel.receive_message()):
        return
    options, signals = request.options, _StopSignals()
    has_private_display = options.target == "x11" and not options.display
    # Held for as long as the recording goes on.
    lock_fds: list[int] = []
    try:
        info = create_run_info(options, "recording")
        if has_private_display:
            # `run` continues without Xvfb, but here the display is what the caller asks for.
            xvfb.require_xvfb()
            screen = f"the private screen {info.options.name!r}"
            lock_fds.append(
                state_directory.lock_screen(screen, "Stop it first, or start another with --name")
            )
        recorder = Recorder(info, is_cancelled=lambda: bool(signals.received))
    except Fault as fault:
        channel.send(StartFailed(fault.code, str(fault), fault.exit_code))
        return
    try:
        session = registry.Session(
            secrets.token_hex(4),
            info.options.name,
            recorder.provider.screens,
            str(recorder.output_directory),
            os.getpid(),
            time.time(),
            options.max_duration,
            recorder.env,
        )
        lock_fds.append(session.register_and_lock())
        recorder.on_time_limit = signals.notify_main_thread
        channel.send(StartSucceeded(session.id))
        signals.wait_for_wakeup()
        logger.debug("stopping session %s, after the signals %s", session.id, signals.received)
        # At the time limit, an app may still be running on a screen that we provide.
        should_keep_screen = not signals.received and (has_private_display or bool(options.avd))
        if DISCARD_SIGNAL not in signals.received:
            _finish_recording(recorder, should_keep_screen)
            if should_keep_screen:
                for lock_fd in lock_fds:
                    os.close(lock_fd)
                signals.wait_for_signal(request.should_exit_with_parent)
        if DISCARD_SIGNAL in signals.received:
            recorder.discard_run()
    finally:
        recorder.close()


def _finish_recording(recorder: Recorder, should_keep_screen: bool) -> None:
    """Finish the run. If that fails, `testcam stop` renders it again and reports the error."""
    try:
        recorder.finish_run(None, should_keep_screen=should_keep_screen)
    except Fault as fault:
        logger.debug("the run is unfinished: %s", fault)
    except Exception:
        logger.exception("cannot finish the run")


if __name__ == "__main__":
    main()
