"""The process that runs every source and writes the raw recordings. Tests survive its death."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from testcam import formatting, log
from testcam.capture.display_registry import DisplayRegistry
from testcam.capture.ocr.schedule import LiveSchedule
from testcam.capture.ocr.service import OcrService
from testcam.capture.ocr.writer import OcrRecordingWriter
from testcam.capture.source import Source, Spec
from testcam.comparison.baseline.location import should_store_passes
from testcam.errors import Fault
from testcam.manifest import StopReason
from testcam.ownership import Owner
from testcam.processes.channel import MessageChannel, open_parent_channel
from testcam.processes.tuning import configure_malloc, raise_gc_threshold
from testcam.session.capture_process.messages import (
    CaptureResponse,
    EntryMessage,
    MarkLineMessage,
    MessageToCapture,
    OpenRequest,
    RenderProgressMessage,
    SecretsRequest,
    StopRequest,
    SyncRequest,
    WorkersMessage,
)
from testcam.session.capture_process.reclaim import DiskSpaceReclaimer
from testcam.storage.budget import StorageBudget
from testcam.storage.directories import RunDirectory
from testcam.storage.journal import Journal, Mark, SensitiveText, TestEvent
from testcam.storage.records import RecordingHeader
from testcam.storage.writer import RawRecordingWriter

_STOP_TIMEOUT_S = 20

logger = logging.getLogger(__name__)


class CaptureServer:
    """The `SourceHost` of every source."""

    def __init__(
        self, run_directory: RunDirectory, recorder: MessageChannel[MessageToCapture]
    ) -> None:
        self.run_directory = run_directory
        self.run_info = run_directory.read_info()
        self.journal = Journal(run_directory)
        self.display_registry = DisplayRegistry()
        self.secrets: frozenset[str] = frozenset()
        self._secrets_listeners: list[Callable[[], None]] = []
        options = self.run_info.options
        self.should_store_passes = should_store_passes(options)
        self.reclaimer = DiskSpaceReclaimer(run_directory, self.journal, options.keep_take)
        self._budget = StorageBudget(
            options.max_size, run_directory.path, self.reclaimer.reclaim_bytes
        )
        self._recorder = recorder
        self._threads_by_source: dict[Source, threading.Thread] = {}
        self.ocr = OcrService()
        self._writers: list[OcrRecordingWriter] = []
        self._reserved_names: set[str] = set()
        self._lock = threading.Lock()
        self._is_stopped = self._has_source_failed = False

    def handle_request(
        self, request: OpenRequest | SyncRequest | SecretsRequest | StopRequest
    ) -> None:
        error = ""
        try:
            match request:
                case OpenRequest():
                    self._open_source(request.decode_spec())
                case SyncRequest():
                    if request.failed_worker_id is not None:
                        self._sync_sources(request.failed_worker_id)
                    # Also after a failure, since a headed browser may draw during the first sync.
                    self._sync_sources(None)
                case SecretsRequest():
                    self.secrets = request.values
                    for on_change in self._secrets_listeners:
                        on_change()
                case StopRequest():
                    self.stop(request.reason)
        except Fault as fault:
            logger.debug("A %s failed: %s", type(request).__name__, fault)
            error = str(fault)
        # The recorder is waiting for the response.
        except Exception as exception:
            logger.exception("A %s failed", type(request).__name__)
            error = repr(exception)
        self._recorder.send(CaptureResponse(request.request_id, error))

    def stop(self, reason: StopReason) -> None:
        self._is_stopped = True
        threads_by_source = dict(self._threads_by_source)
        for writer in self._writers:
            writer.begin_close()
        for source in threads_by_source:
            source.stop()
        for thread in threads_by_source.values():
            thread.join(_STOP_TIMEOUT_S)
        for writer in self._writers:
            writer.close(
                "capture-failed" if self._has_source_failed and writer.is_stalled else reason
            )
        self.ocr.close()

    def create_recording_writer(
        self, source_kind: str, name: str, owner: Owner
    ) -> RawRecordingWriter:
        header = RecordingHeader(
            source_kind, name, owner.screen, owner.worker_id, self.run_info.get_run_time()
        )
        raw_recording = self.run_directory.get_raw_recording(self.reserve_name(name))
        writer = OcrRecordingWriter(
            raw_recording,
            header,
            self.run_info,
            self._budget,
            self.journal,
            self.ocr,
            LiveSchedule(),
        )
        with self._lock:
            self._writers = [*(other for other in self._writers if not other.is_closed), writer]
        return writer

    def reserve_name(self, name: str) -> str:
        with self._lock:
            return formatting.make_unique_name(
                formatting.make_slug(name).lower() or "screen", self._reserved_names
            )

    def add_secrets_listener(self, on_change: Callable[[], None]) -> None:
        self._secrets_listeners.append(on_change)

    def report_entry(self, entry: TestEvent | SensitiveText) -> None:
        if isinstance(entry, Mark) and entry.event != "start":
            # A device reports its own tests, and sends no sync request for them.
            for writer in self._writers:
                writer.add_pinned_time(entry.failed_t or entry.t)
        if isinstance(entry, SensitiveText) and self.run_info.options.auto_mask:
            from testcam.scrub.variables import iter_password_secrets

            # A canvas can show a typed password long before the recorder next sends its secrets.
            self.ocr.add_secrets(frozenset(s.value for s in iter_password_secrets(entry.text)))
        self._recorder.send(EntryMessage(entry))

    def report_mark_line(self, line: bytes) -> None:
        self._recorder.send(MarkLineMessage(line))

    def _sync_sources(self, failed_worker_id: str | None) -> None:
        for source in list(self._threads_by_source):
            source.sync_capture(failed_worker_id)
        for writer in self._writers:
            writer.add_pinned_time(self.run_info.get_run_time())

    def _open_source(self, spec: Spec) -> None:
        if not self._is_stopped:
            source = spec.open_source(self)
            thread = threading.Thread(target=self._run_source, args=(source,), daemon=True)
            with self._lock:
                thread.start()
                self._threads_by_source[source] = thread

    def _run_source(self, source: Source) -> None:
        try:
            source.run()
        # An error in one source must not end the others.
        except Exception as error:
            logger.exception("%s stopped on an error", type(source).__name__)
            self.journal.add_warning(
                "capture-failed", f"Capture stopped on an error: {error!r}. {log.REPORT_REQUEST}"
            )
            self._has_source_failed = True
        with self._lock:
            del self._threads_by_source[source]


def main(path: Path) -> None:
    log.configure_helper_process()
    configure_malloc()
    raise_gc_threshold()
    recorder: MessageChannel[MessageToCapture] = open_parent_channel(MessageToCapture)
    capture = CaptureServer(RunDirectory(path), recorder)
    for message in recorder:
        if isinstance(message, SecretsRequest):
            # Before any later request can open a source.
            capture.ocr.add_secrets(message.values)
        if isinstance(message, RenderProgressMessage):
            capture.reclaimer.rendered_until_by_recording[message.recording_name] = (
                message.rendered_until_t
            )
        elif isinstance(message, WorkersMessage):
            capture.display_registry.worker_ids_by_pid = message.worker_ids_by_pid
        elif isinstance(message, StopRequest):
            capture.handle_request(message)
            break
        else:
            threading.Thread(target=capture.handle_request, args=(message,), daemon=True).start()
    else:
        capture.stop("cancelled")
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
