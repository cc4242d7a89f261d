"""The recorder's client for the capture process."""

import itertools
import logging
import queue
import threading
from collections.abc import Callable
from pathlib import Path

from testcam.capture.source import Spec
from testcam.manifest import StopReason
from testcam.processes.children import HelperProcess, wait_or_kill
from testcam.session.capture_process.messages import (
    CaptureRequest,
    CaptureResponse,
    MarkLineMessage,
    MessageFromCapture,
    OpenRequest,
    RenderProgressMessage,
    SecretsRequest,
    StopRequest,
    SyncRequest,
    WorkersMessage,
)
from testcam.storage.journal import Journal, SensitiveText, TestEvent
from testcam.timeouts import CAPTURE_REQUEST_TIMEOUT_S, FAILURE_SYNC_TIMEOUT_S

logger = logging.getLogger(__name__)

_OPEN_TIMEOUT_S = 60
_CLOSE_TIMEOUT_S = 20
#: OCR may still have to read the last frames.
_OCR_STOP_TIMEOUT_S = 15


class CaptureClient:
    """No call raises or waits without bound, even if the process has died or hangs."""

    def __init__(
        self,
        work_directory: Path,
        log_path: Path,
        lock_fd: int,
        journal: Journal,
        on_entry: Callable[[TestEvent | SensitiveText], None],
        on_mark_line: Callable[[bytes], None],
    ) -> None:
        self._on_mark_line = on_mark_line
        self._journal, self._on_entry = journal, on_entry
        self._helper: HelperProcess[MessageFromCapture] = HelperProcess(
            "testcam.session.capture_process.main",
            work_directory,
            incoming_type=MessageFromCapture,
            log_path=log_path,
            pass_fds=[lock_fd],
        )
        self.pid = self._helper.process.pid
        self._request_ids = itertools.count()
        self._response_queues: dict[int, queue.SimpleQueue[str]] = {}
        self._is_stopped = self._has_exited = False
        self._stop_lock, self._secrets_lock = threading.Lock(), threading.Lock()
        #: The values that no stored frame may show.
        self.secrets: frozenset[str] = frozenset()
        threading.Thread(target=self._read_messages, daemon=True).start()

    def open_source(self, spec: Spec) -> str:
        """Return "" once capture is live, or the reason why it is not."""
        request = OpenRequest.from_spec(next(self._request_ids), spec)
        return "" if self._is_stopped else self._send_request(request, _OPEN_TIMEOUT_S)

    def sync_capture(self, failed_worker_id: str | None) -> None:
        timeout_s = (
            CAPTURE_REQUEST_TIMEOUT_S if failed_worker_id is None else FAILURE_SYNC_TIMEOUT_S
        )
        self._send_request(SyncRequest(next(self._request_ids), failed_worker_id), timeout_s)

    def add_secrets(
        self, secrets: frozenset[str], timeout_s: float = CAPTURE_REQUEST_TIMEOUT_S
    ) -> None:
        with self._secrets_lock:
            if not secrets <= self.secrets:
                self.secrets |= secrets
                request = SecretsRequest(next(self._request_ids), self.secrets)
                self._send_request(request, timeout_s)

    def set_worker_ids(self, worker_ids_by_pid: dict[int, str]) -> None:
        self._helper.channel.send(WorkersMessage(worker_ids_by_pid))

    def report_render_progress(self, recording_name: str, rendered_until_t: float) -> None:
        self._helper.channel.send(RenderProgressMessage(recording_name, rendered_until_t))

    def stop(self, reason: StopReason, timeout_s: float) -> None:
        with self._stop_lock:
            if not self._is_stopped:
                self._is_stopped = True
                if self.secrets:
                    timeout_s += _OCR_STOP_TIMEOUT_S
                if self._send_request(StopRequest(next(self._request_ids), reason), timeout_s):
                    self._helper.process.kill()

    def close(self) -> None:
        self._is_stopped = True
        self._helper.channel.close_output()
        # The process may still have to restore a device's settings.
        wait_or_kill(self._helper.process, _CLOSE_TIMEOUT_S)

    def _send_request(self, request: CaptureRequest, timeout_s: float) -> str:
        """Return the response's error message, which is empty on success."""
        response_queue = self._response_queues[request.request_id] = queue.SimpleQueue()
        try:
            if not self._has_exited and self._helper.channel.send(request):
                return response_queue.get(timeout=timeout_s)
        except queue.Empty:
            logger.debug("No response to a %s within %s s", type(request).__name__, timeout_s)
        return "the capture process did not answer"

    def _read_messages(self) -> None:
        for message in self._helper.channel:
            if isinstance(message, CaptureResponse):
                self._response_queues.pop(message.request_id).put(message.error)
            elif isinstance(message, MarkLineMessage):
                self._on_mark_line(message.line)
            else:
                self._on_entry(message.entry)
        self._has_exited = True
        reason = self._helper.read_last_log_line()
        if not self._is_stopped:
            warning = f"The capture process ended early ({reason}), so the recording stops there."
            self._journal.add_warning("capture-failed", f"{warning} Check the machine's memory.")
        for response_queue in list(self._response_queues.values()):
            response_queue.put(reason)
