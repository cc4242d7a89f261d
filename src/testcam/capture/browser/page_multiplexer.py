"""Merges a worker's headless pages into one recording, which shows the page that is in use."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass

from testcam.capture.browser.page import Page
from testcam.capture.browser.page_image import PageImage
from testcam.capture.browser.page_stack import PageStack
from testcam.capture.browser.reports import ObserverEvent
from testcam.storage.records import PageChange
from testcam.storage.writer import RawRecordingWriter

#: A frame that was in flight during a failure's screenshot is delayed so as not to replace it.
_FAILURE_FRAME_LOCK_S = 0.15
#: Everything that was in flight when a page closed has been written after this long.
_CLOSED_PAGE_RETENTION_S = 5.0


@dataclass
class _PageState:
    #: These three are as of the time up to which the recording has been written.
    image: PageImage | None = None
    image_t: float = 0.0
    is_blank: bool = True
    #: As of now: whether the page has ever shown anything but the white of a new tab.
    has_content: bool = False


class PageMultiplexer:
    """Frames arrive later than input events, so both are queued and written in the order of time."""

    def __init__(self, writer: RawRecordingWriter) -> None:
        self.writer = writer
        self.pages = PageStack()
        self._page_states: dict[Page, _PageState] = {}
        self._write_queue: list[tuple[float, int, Callable[[], object]]] = []
        self._sequence_numbers = itertools.count()
        self._shown_page: Page | None = None
        #: The page to show as soon as it has an image.
        self._requested_page: Page | None = None
        self._last_switch_t = 0.0
        #: The start and end of the interval in which the last failure's frame is not replaced.
        self._locked_interval = 0.0, 0.0

    @property
    def frame_interval_s(self) -> float:
        return self.writer.frame_interval_s

    def on_page_opened(self, page: Page) -> None:
        self.pages.add_page(page)
        self._page_states[page] = _PageState()

    def set_active_page(self, page: Page, t: float) -> None:
        if page in self.pages:
            self.pages.activate_page(page)
            self._schedule_write(t, lambda: self._switch_to_page(page, t))

    def unlock_failure_frame(self, t: float) -> None:
        """End the last failure's lock at `t`, by when that failure has been reported."""
        start_t, end_t = self._locked_interval
        self._locked_interval = start_t, min(t, end_t)

    def lock_failure_frame(self, page: Page, t: float) -> None:
        """Show `page` at `t`, even if it is white or has no image."""
        self._last_switch_t, self._locked_interval = t, (t, t + _FAILURE_FRAME_LOCK_S)
        self._schedule_write(t, lambda: self._show_page(page, t))

    def on_page_image(self, page: Page, image_t: float, image: PageImage) -> None:
        state = self._page_states[page]
        is_first_content = not state.has_content and not image.is_white
        has_content = state.has_content = state.has_content or is_first_content
        lock_start_t, lock_end_t = self._locked_interval
        t = lock_end_t if lock_start_t < image_t < lock_end_t else image_t

        def write_image() -> None:
            if image_t < state.image_t:
                return
            state.image, state.image_t, state.is_blank = image, image_t, not has_content
            if page is self._shown_page:
                self._write_image(t, image)
            elif page is self._requested_page or (
                is_first_content and image_t > self._last_switch_t
            ):
                self._switch_to_page(page, t)

        self._schedule_write(t, write_image)

    def on_input(self, page: Page, t: float, event: ObserverEvent) -> None:
        def write_input() -> None:
            self._show_page(page, t)
            if image := self._page_states[page].image:
                origin = page.viewport_origin or (0, 0)
                self.writer.write_input(event.to_input_event(t, origin, image.scale))

        self.set_active_page(page, t)
        self._schedule_write(t, write_input)

    def on_navigation(self, page: Page, t: float) -> None:
        def write_page_change() -> None:
            if page is self._shown_page:
                self.writer.write_annotation(PageChange(t))

        self._schedule_write(t, write_page_change)

    def on_step_start(self, t: float) -> None:
        self._schedule_write(t, lambda: self.writer.end_typing(t))

    def on_page_closed(self, page: Page, t: float) -> None:
        def hide_page() -> None:
            if page is self._shown_page:
                others = [other for other in self.pages if not self._page_states[other].is_blank]
                self._show_page(others[-1] if others else None, t)
            self._page_states[page] = _PageState()

        self.pages.remove_page(page)
        self._schedule_write(t, hide_page)
        self._schedule_write(t + _CLOSED_PAGE_RETENTION_S, lambda: self._page_states.pop(page))

    def flush_until(self, end_t: float) -> None:
        while self._write_queue and self._write_queue[0][0] <= end_t:
            _, _, write = heapq.heappop(self._write_queue)
            write()

    def _schedule_write(self, t: float, write: Callable[[], object]) -> None:
        heapq.heappush(self._write_queue, (t, next(self._sequence_numbers), write))

    def _switch_to_page(self, page: Page, t: float) -> None:
        """Show `page`, but skip the white of a tab that is about to draw or has closed unused."""
        state = self._page_states[page]
        self._requested_page, self._last_switch_t = page, max(t, self._last_switch_t)
        if state.image and not (state.is_blank and (state.has_content or page.is_closed)):
            self._show_page(page, t)

    def _show_page(self, page: Page | None, t: float) -> None:
        image = self._page_states[page].image if page else None
        self._requested_page = page
        if page is self._shown_page:
            return
        self._shown_page = page if image else None
        self.writer.write_annotation(PageChange(t))
        if image:
            self._write_image(t, image)
        else:
            self.writer.mark_screen_empty(t)

    def _write_image(self, t: float, image: PageImage) -> None:
        self.writer.write_jpeg(t, image.jpeg, image.masked_boxes, image.unscanned_boxes)
