"""The recorder's client for the render process."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from pathlib import Path

from testcam import console
from testcam.errors import Fault
from testcam.processes.children import HelperProcess
from testcam.session.render_process.messages import (
    FinishRequest,
    RenderCheckpoint,
    RendererMessage,
    RenderFinished,
    RenderProgress,
)

#: A render process that sends nothing for this long counts as hung.
_STALL_TIMEOUT_S = 60
_POLL_INTERVAL_S = 0.1
_PROGRESS_BAR_DELAY_S = 1

logger = logging.getLogger(__name__)


class RendererClient:
    """Starts a process that renders in `work_directory`, holds `lock_fd` and prints to `log_path`.

    `output_directory` is only for the message that says how to finish the run with `testcam render`.
    """

    def __init__(
        self,
        work_directory: Path,
        output_directory: Path,
        log_path: Path,
        lock_fd: int,
        on_checkpoint: Callable[[RenderCheckpoint], None],
    ) -> None:
        self._work_directory, self._output_directory = work_directory, output_directory
        self._log_path, self._lock_fd = log_path, lock_fd
        self._on_checkpoint = on_checkpoint
        self._start_process("follow")

    def finish_rendering(
        self, is_past_deadline: Callable[[], bool], secrets: frozenset[str]
    ) -> None:
        """Wait until the run is rendered, or raise a `Fault` once `is_past_deadline` returns True.

        A process that has died or hung is replaced once. The new one reuses its encoded segments.
        """
        if self._request_finish(is_past_deadline, secrets):
            return
        logger.warning("the render process died or hung, and is restarted")
        self.close()
        self._start_process("finish")
        if not self._request_finish(is_past_deadline, secrets):
            raise self._create_fault(f"rendering failed ({self._helper.read_last_log_line()})")

    def close(self) -> None:
        self._helper.kill_and_wait()

    def _start_process(self, mode: str) -> None:
        self._helper: HelperProcess[RendererMessage] = HelperProcess(
            "testcam.session.render_process.main",
            self._work_directory,
            mode,
            incoming_type=RendererMessage,
            log_path=self._log_path,
            pass_fds=[self._lock_fd],
        )
        #: None marks the end of the stream.
        self._messages: queue.SimpleQueue[RenderProgress | RenderFinished | None]
        self._messages = queue.SimpleQueue()
        threading.Thread(target=self._receive_messages, daemon=True).start()

    def _receive_messages(self) -> None:
        # A restart replaces the attribute, and this thread must not end the new queue.
        messages = self._messages
        for message in self._helper.channel:
            if isinstance(message, RenderCheckpoint):
                self._on_checkpoint(message)
            else:
                messages.put(message)
        messages.put(None)

    def _create_fault(self, reason: str) -> Fault:
        return Fault(
            "render-unfinished",
            f"{reason}. To finish the video: testcam render {self._output_directory}",
        )

    def _request_finish(
        self, is_past_deadline: Callable[[], bool], secrets: frozenset[str]
    ) -> bool:
        """Return True once the process has finished the run, or False if it died or hung."""
        self._helper.channel.send(FinishRequest(secrets))
        start_time = last_message_time = time.monotonic()
        while time.monotonic() - last_message_time < _STALL_TIMEOUT_S:
            if is_past_deadline():
                raise self._create_fault("the run was cancelled before rendering was done")
            try:
                message = self._messages.get(timeout=_POLL_INTERVAL_S)
            except queue.Empty:
                continue
            if not isinstance(message, RenderProgress):
                return message is not None
            last_message_time = time.monotonic()
            if last_message_time - start_time > _PROGRESS_BAR_DELAY_S:
                console.print_progress("rendering", message.fraction)
        return False
