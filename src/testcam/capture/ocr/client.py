"""The capture process's end of the OCR workers."""

import os
import threading
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from testcam.capture.ocr.messages import RecognizedLines, RecognizeRequest, RecognizeResponse
from testcam.processes.children import HelperProcess

_MAX_CACHED_REGION_COUNT = 10_000


class OcrError(Exception):
    """An OCR worker could not be loaded, or has ended. The message gives the cause."""


class OcrClient:
    """Recognises regions in worker processes, and caches the results by a hash of their pixels.

    An unprivileged process cannot leave idle priority, so each priority has its own worker.
    Neither starts before its first request.
    """

    def __init__(self) -> None:
        self._idle_worker, self._urgent_worker = _Worker("idle"), _Worker("normal")
        self._cache: OrderedDict[int, RecognizedLines] = OrderedDict()
        self._cache_lock = threading.Lock()

    @property
    def urgent_cpu_s(self) -> float:
        """The CPU time used at normal priority so far."""
        return self._urgent_worker.total_cpu_s

    def get_cached_lines(self, request: RecognizeRequest) -> RecognizedLines | None:
        key = hash(request)
        with self._cache_lock:
            if key in self._cache:
                self._cache.move_to_end(key)
            return self._cache.get(key)

    def submit_request(self, request: RecognizeRequest, is_urgent: bool) -> Future[RecognizedLines]:
        """Queues `request`, at normal priority if `is_urgent`. The future may raise `OcrError`."""
        worker = self._urgent_worker if is_urgent else self._idle_worker
        return worker.executor.submit(self._read_text, worker, request)

    def close(self) -> None:
        self._idle_worker.close()
        self._urgent_worker.close()

    def _read_text(self, worker: "_Worker", request: RecognizeRequest) -> RecognizedLines:
        lines = self.get_cached_lines(request)
        if lines is None:
            lines = worker.read_text(request)
            with self._cache_lock:
                self._cache[hash(request)] = lines
                if len(self._cache) > _MAX_CACHED_REGION_COUNT:
                    self._cache.popitem(last=False)
        return lines


class _Worker:
    """One worker process, and the thread that waits for its responses."""

    def __init__(self, priority: str) -> None:
        self.executor = ThreadPoolExecutor(1)
        self.total_cpu_s = 0.0
        self._priority = priority
        self._helper: HelperProcess[RecognizeResponse] | None = None
        self._error = ""

    def read_text(self, request: RecognizeRequest) -> RecognizedLines:
        if self._error:
            raise OcrError(self._error)
        helper = self._helper or self._start_process()
        helper.channel.send(request)
        response = self._receive_response(helper)
        self.total_cpu_s = response.total_cpu_s
        return response.lines

    def close(self) -> None:
        self._error = "OCR has been stopped"
        if self._helper:
            self._helper.kill_and_wait()

    def _start_process(self) -> HelperProcess[RecognizeResponse]:
        try:
            # Its output is discarded, since Tesseract's diagnostics may quote what it has read.
            self._helper = HelperProcess(
                "testcam.capture.ocr.worker",
                self._priority,
                incoming_type=RecognizeResponse,
                log_path=Path(os.devnull),
            )
        except OSError as error:
            raise OcrError(f"its process could not start: {error.strerror}") from None
        self._receive_response(self._helper)
        return self._helper

    def _receive_response(self, helper: HelperProcess[RecognizeResponse]) -> RecognizeResponse:
        response = helper.channel.receive_message()
        if response and not response.error:
            return response
        helper.kill_and_wait()
        if response:
            self._error = f"it could not be loaded: {response.error}"
        else:
            self._error = f"its process ended with status {helper.process.returncode}"
        raise OcrError(self._error)
