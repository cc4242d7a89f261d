"""Drives the `RedactionPolicy` of a headed browser, which the X display's thread applies to frames.

A scan of the windows is a scan of all pages. While the windows are withheld for sensitive content,
the pages are captured as headless ones are, and their screenshots replace the windows.
"""

import asyncio
import logging

from testcam.capture.browser.browser_info import BrowserInfo
from testcam.capture.browser.devtools import Params
from testcam.capture.browser.page import Page
from testcam.capture.browser.page_capturer import PageCapturer
from testcam.capture.browser.page_image import PageImage
from testcam.capture.browser.page_scan import scan_page
from testcam.capture.browser.page_stack import PageStack
from testcam.capture.browser.tasks import SpawnTask
from testcam.capture.browser.viewport_changes import VIEWPORT_CHANGE_EVENTS, ViewportChangeTracker
from testcam.capture.browser.viewports import ViewportLocator
from testcam.capture.display_registry import AttachedBrowser
from testcam.capture.redaction.policy import (
    CLOSED_PAGE_LAG_S,
    DISPLAY_LAG_S,
    REPAINT_DELAY_S,
    SCAN_INTERVAL_S,
    RedactionPolicy,
    RedactionState,
    ScanResult,
    Verdict,
)
from testcam.capture.redaction.scan_scheduler import ScanScheduler
from testcam.capture.source import SourceHost
from testcam.injected.page_secrets import PageSecrets

logger = logging.getLogger(__name__)


class WindowRedactor:
    def __init__(
        self,
        browser: BrowserInfo,
        host: SourceHost,
        secrets: PageSecrets,
        pages: PageStack,
        viewports: ViewportLocator,
        spawn_task: SpawnTask,
    ) -> None:
        """The caller updates `pages` before it reports that a page has opened or closed."""
        self._browser, self._host, self._spawn_task = browser, host, spawn_task
        self._pages, self._viewports = pages, viewports
        self._options, self._secrets = host.run_info.options, secrets
        self._loop = asyncio.get_running_loop()
        self.policy = RedactionPolicy.from_window_options(self._options, host.run_info.get_run_time)
        self.attached_browser = AttachedBrowser(self.policy, self._request_scan_threadsafe)
        self.frame_interval_s = 1 / self._options.fps
        self._scheduler = ScanScheduler(self.policy, self._scan_windows, self._update_capturers)
        self._scan_task: asyncio.Task[None] | None = None
        #: Empty unless the state is `SENSITIVE`.
        self._capturers: dict[Page, PageCapturer] = {}
        self._page_images: dict[Page, PageImage] = {}
        #: Empty without `--mask`. A test's clipped screenshot moves content out of a rectangle.
        self._viewport_trackers: dict[Page, ViewportChangeTracker] = {}
        self._pages_with_secret_dialog: set[Page] = set()

    @property
    def is_masking_windows(self) -> bool:
        return self.policy.state is RedactionState.SENSITIVE

    def can_show_dialog(self, page: Page) -> bool:
        """Return whether the frames that show the open dialog of `page` will be stored."""
        if self.policy.state is RedactionState.SCANNING:
            return page.is_unpainted_since_scan
        return self.policy.state is RedactionState.UNRESTRICTED

    def on_page_opened(self, page: Page) -> None:
        if self.policy.state is RedactionState.UNRESTRICTED:
            return
        if self._options.mask:
            self._viewport_trackers[page] = ViewportChangeTracker(page)
        self._scan_task = self._scan_task or self._spawn_task(self._run_scans(page))
        self._update_capturers()
        self._scheduler.request_scan()

    def on_page_closed(self, page: Page) -> None:
        self._viewport_trackers.pop(page, None)
        self._pages_with_secret_dialog.discard(page)
        self.policy.discard_unverified_frames(CLOSED_PAGE_LAG_S)
        if capturer := self._capturers.pop(page, None):
            capturer.close()
            self._page_images.pop(page, None)
            # The display masks the closed window's area this long, so the others need their images.
            self.policy.discard_unverified_frames(DISPLAY_LAG_S + REPAINT_DELAY_S)
            self.publish_replacement_images()
        if self._pages:
            self._scheduler.request_scan()
        elif self._scan_task:
            self.policy.on_unknown_content()
            self._scan_task.cancel()
            self._scan_task = None

    def handle_devtools_event(self, page: Page, method: str, params: Params) -> None:
        if capturer := self._capturers.get(page):
            capturer.handle_devtools_event(method, params)
        is_main_frame_event = params.get("frameId") == page.main_session.frame_id
        if method in VIEWPORT_CHANGE_EVENTS and page in self._viewport_trackers:
            self._viewport_trackers[page].on_viewport_change()
            self._on_unknown_content()
        elif method == "Page.javascriptDialogClosed":
            self._pages_with_secret_dialog.discard(page)
            self._scheduler.request_scan()
        elif method == "Page.javascriptDialogOpening":
            if self._contains_secret(params["message"], params.get("defaultPrompt", "")):
                self._pages_with_secret_dialog.add(page)
                self._mask_windows()
            elif not self.can_show_dialog(page):
                self._on_unknown_content()
        elif is_main_frame_event and self._contains_secret(params.get("url", "")):
            # The address bar shows a URL before its page has loaded.
            self._mask_windows()

    def on_sensitive_content(self, page: Page) -> None:
        self._mask_windows()
        if capturer := self._capturers.get(page):
            capturer.redactor.on_sensitive_content()

    def on_document_lost(self, page: Page) -> None:
        self._on_unknown_content()
        if capturer := self._capturers.get(page):
            capturer.redactor.on_document_lost()

    def block_capture(self) -> None:
        self.policy.block_capture()
        self._update_capturers()

    def request_frames(self, page: Page) -> None:
        if capturer := self._capturers.get(page):
            capturer.screencast.request_frames()

    def on_dom_change(self, page: Page) -> None:
        if capturer := self._capturers.get(page):
            capturer.on_dom_change()

    def on_page_image(self, page: Page, t: float, image: PageImage) -> None:
        self._page_images[page] = image
        self.publish_replacement_images()

    def publish_replacement_images(self) -> None:
        images = (
            self._viewports.make_replacement_image(page, self._page_images[page])
            for page in self._pages
            if page in self._page_images
        )
        self.attached_browser.set_replacement_images(tuple(filter(None, images)))

    async def capture_replacement_image(self, page: Page) -> None:
        if capturer := self._capturers.get(page):
            await capturer.capture_screenshot()
            await self._viewports.measure_position(page)
            self.publish_replacement_images()

    async def capture_latest_change(self, page: Page) -> None:
        if capturer := self._capturers.get(page):
            await capturer.capture_latest_change()

    async def wait_until_verifiable(self) -> None:
        """Wait while a new frame would be withheld only because a document or page has just gone."""
        while self._pages and self.policy.state in (
            RedactionState.UNVERIFIED,
            RedactionState.SCANNING,
        ):
            if self.policy.get_verdict(self._host.run_info.get_run_time()) is not Verdict.WITHHOLD:
                return
            await asyncio.sleep(SCAN_INTERVAL_S)

    def _request_scan_threadsafe(self) -> None:
        try:
            self._loop.call_soon_threadsafe(self._scheduler.request_scan)
        except RuntimeError:
            logger.debug("A scan was requested after the browsers' event loop had closed")

    async def _run_scans(self, first_page: Page) -> None:
        reply = await first_page.connection.send_command(
            self._browser.session, "SystemInfo.getProcessInfo"
        )
        for process in (reply or {}).get("processInfo", []):
            if process["type"] == "browser":
                self._host.display_registry.add_browser(process["id"], self.attached_browser)
        await self._scheduler.run()

    async def _scan_windows(self) -> ScanResult:
        if self.policy.state is RedactionState.BLOCKED:
            return ScanResult.SENSITIVE
        if self._capturers:
            await asyncio.gather(*map(self._viewports.measure_position, self._capturers))
            self.publish_replacement_images()
        if self._has_known_sensitive_content():
            return ScanResult.SENSITIVE
        pages = list(self._pages)
        results = await asyncio.gather(*map(self._scan_page, pages))
        if self._has_known_sensitive_content():
            return ScanResult.SENSITIVE
        await self._publish_unscanned_boxes(pages)
        if not pages or set(pages) != set(self._pages):
            return ScanResult.INCOMPLETE
        result = min(results, key=lambda each: each.value)
        is_blocked = result in (ScanResult.DIALOG_OPEN, ScanResult.TIMED_OUT)
        if is_blocked and results[-1] is ScanResult.CLEAN and pages[-1].is_used_by_test:
            # A blocked page in the background must not cost the frames of the page in use.
            return ScanResult.SENSITIVE
        return result

    async def _scan_page(self, page: Page) -> ScanResult:
        tracker = self._viewport_trackers.get(page)
        if tracker and page.is_responsive and page.has_document:
            await tracker.verify_viewport()
            if tracker.has_unverified_change and page.is_responsive:
                return ScanResult.INCOMPLETE
        is_resuming = self.policy.state in (RedactionState.UNVERIFIED, RedactionState.DIALOG_OPEN)
        result = await scan_page(page, should_wait_for_paint=is_resuming)
        if result is ScanResult.SENSITIVE:
            self.on_sensitive_content(page)
        elif self._options.auto_mask:
            reply = await page.connection.send_command(
                self._browser.session, "Target.getTargetInfo", targetId=page.main_session.frame_id
            )
            if reply and self._contains_secret(*map(reply["targetInfo"].get, ("title", "url"))):
                return ScanResult.SENSITIVE
        return result

    async def _publish_unscanned_boxes(self, pages: list[Page]) -> None:
        pages = [page for page in pages if page.unreadable_edges]
        await asyncio.gather(*map(self._viewports.measure_position, pages))
        self.attached_browser.unscanned_boxes = tuple(
            box for page in pages for box in self._viewports.locate_unreadable_regions(page)
        )

    def _has_known_sensitive_content(self) -> bool:
        return bool(self._pages_with_secret_dialog) or any(
            capturer.requires_masking for capturer in self._capturers.values()
        )

    def _contains_secret(self, *texts: str) -> bool:
        return self._options.auto_mask and self._secrets.is_in_browser_text("\n".join(texts))

    def _on_unknown_content(self) -> None:
        self.policy.on_unknown_content()
        self._scheduler.request_scan()

    def _mask_windows(self) -> None:
        self.policy.on_sensitive_content()
        self._update_capturers()
        self._scheduler.request_scan()

    def _update_capturers(self) -> None:
        """Give each page a capturer while the state is `SENSITIVE`, and none otherwise."""
        if self.is_masking_windows:
            for page in self._pages:
                if page not in self._capturers:
                    # The display applies `--mask` rectangles, in screen pixels.
                    self._capturers[page] = PageCapturer(
                        page, self._host.run_info, self, self._spawn_task, mask_boxes=()
                    )
        elif self._capturers:
            for capturer in self._capturers.values():
                capturer.close()
            self._capturers.clear()
            self._page_images.clear()
            self.publish_replacement_images()
