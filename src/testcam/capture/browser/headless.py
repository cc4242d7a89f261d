"""The view of a worker's headless browsers: a capturer for each page, and one recording for all."""

import asyncio

from testcam.capture.browser import annotations
from testcam.capture.browser.devtools import Params
from testcam.capture.browser.page import Page
from testcam.capture.browser.page_capturer import PageCapturer
from testcam.capture.browser.page_image import PageImage
from testcam.capture.browser.page_multiplexer import PageMultiplexer
from testcam.capture.browser.reports import ObserverEvent
from testcam.capture.browser.tasks import SpawnTask, limit_duration
from testcam.capture.source import SourceHost
from testcam.ownership import Owner

_FAILURE_STATE_TIMEOUT_S = 1.0


class HeadlessView:
    def __init__(self, worker_id: str, host: SourceHost, spawn_task: SpawnTask) -> None:
        self.owner = Owner(worker_id)
        self.multiplexer = PageMultiplexer(
            host.create_recording_writer("browser", f"browser {worker_id}".strip(), self.owner)
        )
        self._host, self._spawn_task = host, spawn_task
        self._capturers: dict[Page, PageCapturer] = {}
        #: With `--keep failures`, this is true only for a baseline or once a test has failed.
        self._should_store_passes = host.should_store_passes

    def on_page_opened(self, page: Page) -> None:
        run_info = self._host.run_info
        self.multiplexer.on_page_opened(page)
        self._capturers[page] = PageCapturer(
            page, run_info, self.multiplexer, self._spawn_task, run_info.options.mask
        )

    def on_page_closed(self, page: Page, t: float) -> None:
        self._capturers.pop(page).close()
        self.multiplexer.on_page_closed(page, t)
        if page.has_dialog:
            annotations.report_dialog(self._host, self.owner, {})

    def on_navigation(self, page: Page, t: float) -> None:
        self._capturers[page].screencast.request_frames()
        self.multiplexer.on_navigation(page, t)

    def set_active_page(self, page: Page, t: float) -> None:
        self.multiplexer.set_active_page(page, t)

    def on_input(self, page: Page, t: float, event: ObserverEvent) -> None:
        self._capturers[page].screencast.request_frames()
        self.multiplexer.on_input(page, t, event)

    def on_dom_change(self, page: Page) -> None:
        self._capturers[page].on_dom_change()

    def on_step_start(self, t: float) -> None:
        self.multiplexer.on_step_start(t)

    def handle_devtools_event(self, page: Page, method: str, params: Params) -> None:
        self._capturers[page].handle_devtools_event(method, params)
        # A headless browser draws no dialog, so the clip has to.
        if method in ("Page.javascriptDialogOpening", "Page.javascriptDialogClosed"):
            annotations.report_dialog(self._host, self.owner, params)

    def on_sensitive_content(self, page: Page) -> None:
        self._capturers[page].redactor.on_sensitive_content()

    def on_document_lost(self, page: Page) -> None:
        self._capturers[page].redactor.on_document_lost()

    def block_capture(self, page: Page) -> None:
        self._capturers[page].redactor.block_capture()

    async def scan_pending_frames(self) -> None:
        await asyncio.gather(
            *(capturer.redactor.scan_pending_frames() for capturer in self._capturers.values())
        )

    async def capture_latest_change(self) -> None:
        if self._should_store_passes and (page := self.multiplexer.pages.top_page):
            await self._capturers[page].capture_latest_change()
        await self.scan_pending_frames()

    async def capture_failure_screenshot(self) -> None:
        self._should_store_passes = True
        self.multiplexer.unlock_failure_frame(self._host.run_info.get_run_time())
        if not (page := await self.multiplexer.pages.find_page_in_use()):
            return
        capturer = self._capturers[page]
        if not await capturer.capture_screenshot():
            annotations.warn_of_unscanned_failure(self._host)
        if not page.is_closed:
            self.multiplexer.lock_failure_frame(page, self._host.run_info.get_run_time())
        if (image := capturer.redactor.last_image) and page.is_responsive:
            async with limit_duration(_FAILURE_STATE_TIMEOUT_S, "reading a page's failure state"):
                await self._report_failure_state(page, image)

    async def _report_failure_state(self, page: Page, image: PageImage) -> None:
        state = await page.get_failure_state()
        if target := annotations.report_targets(self._host, self.owner, state, image.to_pixel_box):
            self.multiplexer.writer.write_annotation(target)
        if dropdown := state.open_dropdown:
            box = dropdown.box and image.to_pixel_box(dropdown.box)
            annotations.report_open_dropdown(self._host, self.owner, dropdown, box)
