"""Opens the recordings of parallel workers' own windows, on the displays that are recorded."""

import logging
import threading

from msgspec.structs import replace

from testcam.capture.x11.spec import X11Spec
from testcam.session.capture_process.client import CaptureClient
from testcam.storage.journal import Journal

#: For each display. The first worker's view is the display's own recording.
MAX_WORKER_COUNT = 32

logger = logging.getLogger(__name__)


class X11WorkerViews:
    """The `WorkerViews` of the X11 target. Safe to call from any thread."""

    def __init__(self, capture: CaptureClient, journal: Journal) -> None:
        self._capture, self._journal = capture, journal
        #: By display: its own recording, and the ids of the workers that have a view of it.
        self._specs: dict[str, X11Spec] = {}
        self._viewer_ids: dict[str, set[str]] = {}
        self._worker_ids_by_pid: dict[int, str] = {}
        #: Until a view is needed, the capture process is sent nothing.
        self._is_in_use = False
        self._open_lock, self._send_lock = threading.Lock(), threading.Lock()

    def add_display(self, spec: X11Spec) -> None:
        """Register a display that is being recorded. It may reuse the name of one that has ended."""
        self._viewer_ids[spec.display] = {spec.worker_id}
        self._specs[spec.display] = spec

    def has_views(self, display: str) -> bool:
        return len(self._viewer_ids.get(display, ())) > 1

    def set_worker_ids(self, worker_ids_by_pid: dict[int, str]) -> None:
        with self._send_lock:
            self._worker_ids_by_pid = worker_ids_by_pid
            if self._is_in_use:
                self._capture.set_worker_ids(worker_ids_by_pid)

    def open_view(self, worker_id: str, display: str) -> bool:
        if not (spec := self._specs.get(display)):
            return False
        with self._open_lock:
            viewer_ids = self._viewer_ids[display]
            if worker_id in viewer_ids:
                return True
            if len(viewer_ids) >= MAX_WORKER_COUNT:
                self._journal.add_warning(
                    "capture-failed",
                    f"Only the windows of the first {MAX_WORKER_COUNT} workers are recorded. "
                    "Run fewer, or give --shared-screen for one recording of them all.",
                )
                return True
            with self._send_lock:
                self._is_in_use = True
                self._capture.set_worker_ids(self._worker_ids_by_pid)
            name = f"worker {worker_id or 0}"
            view_spec = replace(spec, name=name, worker_id=worker_id, is_worker_view=True)
            if error := self._capture.open_source(view_spec):
                self._journal.warn_once_per_code(
                    "shared-screen",
                    f"Workers share one recording, so a frame may show another test: {error}.",
                )
                return False
            logger.debug("opened a view of display %s for worker %r", display, worker_id)
            viewer_ids.add(worker_id)
            return True
