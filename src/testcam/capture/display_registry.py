"""The interface between the threads of X displays and the thread of the browsers that draw on them."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from testcam.capture.redaction.policy import RedactionPolicy
from testcam.geometry import Box
from testcam.storage.pixels import Pixels
from testcam.storage.records import InputEvent, PageAnnotation


@dataclass(frozen=True, eq=False)
class ReplacementImage:
    """A screenshot of a page that is safe to store. Its boxes are in screen pixels."""

    pixels: Pixels
    box: Box
    #: The areas of `pixels` that have been painted over.
    masked_boxes: tuple[Box, ...]
    #: The areas of `pixels` that no page scan could read, which OCR has to search.
    unscanned_boxes: tuple[Box, ...] = ()


@dataclass(frozen=True)
class WindowImages:
    """What to draw over a browser's windows."""

    #: Drawn from the bottom up, in frames in which the windows are withheld.
    replacement_images: tuple[ReplacementImage, ...] = ()
    #: Drawn in all other frames: a page whose test failed while another page covered it.
    front_image: ReplacementImage | None = None


class AttachedBrowser:
    """A headed browser that is being scanned. The browsers' thread writes, and any thread reads."""

    def __init__(self, policy: RedactionPolicy, request_scan: Callable[[], None]) -> None:
        self.policy = policy
        #: Call it, from any thread, when a frame waits for the verdict of `policy`.
        self.request_scan = request_scan
        self._images = WindowImages()
        #: The parts of the screen that the last scan could not read. It is replaced, never mutated.
        self.unscanned_boxes: tuple[Box, ...] = ()

    @property
    def images(self) -> WindowImages:
        """An immutable snapshot."""
        return self._images

    def set_replacement_images(self, images: tuple[ReplacementImage, ...]) -> None:
        self._images = replace(self._images, replacement_images=images)

    def set_front_image(self, image: ReplacementImage | None) -> None:
        self._images = replace(self._images, front_image=image)


class DisplaySource(Protocol):
    """The part of an X display's source that any thread may call."""

    def relay_event(self, event: InputEvent | PageAnnotation) -> None:
        """Record an `event` that the X server cannot see. Its position is in screen pixels."""

    def sync_capture(self, failed_worker_id: str | None) -> None:
        """See `Source.sync_capture`."""

    def limit_to_worker(self) -> None:
        """From the next frame on, leave out the windows of other workers than its own."""


class DisplayRegistry:
    """Finds a display by its name, and a headed browser by its pid. Safe to call from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        #: By the display's name and, for a worker's view of it, that worker's id.
        self._displays: dict[tuple[str, str | None], DisplaySource] = {}
        #: The live workers. It is replaced as a whole, and never changed.
        self.worker_ids_by_pid: Mapping[int, str] = {}
        #: Entries outlive their browsers, whose last frames may still wait for a verdict.
        self._browsers: dict[int, AttachedBrowser] = {}

    def add_display(self, name: str, source: DisplaySource, worker_id: str | None = None) -> None:
        with self._lock:
            self._displays[name, worker_id] = source

    def remove_display(self, source: DisplaySource) -> None:
        with self._lock:
            self._displays = {
                key: each for key, each in self._displays.items() if each is not source
            }

    def get_display(self, name: str, worker_id: str | None = None) -> DisplaySource | None:
        """Return the view that `worker_id` has of the display `name`, or else the display."""
        with self._lock:
            return self._displays.get((name, worker_id)) or self._displays.get((name, None))

    def add_browser(self, pid: int, browser: AttachedBrowser) -> None:
        with self._lock:
            self._browsers[pid] = browser

    def get_browser(self, pid: int) -> AttachedBrowser | None:
        with self._lock:
            return self._browsers.get(pid)
