"""The view of a browser that draws on an X display. The display's source captures its frames."""

import asyncio
from functools import partial

from testcam.capture.browser import annotations
from testcam.capture.browser.browser_info import BrowserInfo
from testcam.capture.browser.devtools import Params
from testcam.capture.browser.page import Page
from testcam.capture.browser.page_stack import PageStack
from testcam.capture.browser.reports import ObserverEvent
from testcam.capture.browser.screenshots import capture_measured_screenshot
from testcam.capture.browser.tasks import SpawnTask, limit_duration
from testcam.capture.browser.viewports import ViewportLocator
from testcam.capture.browser.window_redactor import WindowRedactor
from testcam.capture.redaction.policy import RedactionState
from testcam.capture.source import SourceHost
from testcam.injected.page_secrets import PageSecrets
from testcam.ownership import Owner
from testcam.storage.records import InputEvent, PageAnnotation, PageChange
from testcam.timeouts import WINDOW_SCREENSHOT_TIMEOUT_S

#: How long a page whose test failed behind another page is drawn in front.
_FRONT_IMAGE_DURATION_S = 0.5
#: A change is on the display this long after the page has begun to draw it.
_PRESENTATION_DELAY_S = 0.06


class HeadedView:
    def __init__(
        self, browser: BrowserInfo, host: SourceHost, secrets: PageSecrets, spawn_task: SpawnTask
    ) -> None:
        self.owner = Owner(browser.worker_id or "", browser.display.removesuffix(".0"))
        self._host, self._spawn_task, self._options = host, spawn_task, host.run_info.options
        scale = float(browser.get_flag_value("force-device-scale-factor") or 1)
        self._viewports = ViewportLocator(scale, requires_exact_position=bool(self._options.mask))
        self._pages = PageStack()
        self._redactor = WindowRedactor(
            browser, host, secrets, self._pages, self._viewports, spawn_task
        )
        #: The page whose dialog the clip has to draw, since the frames that show it are withheld.
        self._page_with_drawn_dialog: Page | None = None

    def on_page_opened(self, page: Page) -> None:
        self._pages.add_page(page)
        self._redactor.on_page_opened(page)

    def on_page_closed(self, page: Page, t: float) -> None:
        self._pages.remove_page(page)
        self._redactor.on_page_closed(page)
        self._end_drawn_dialog(page)

    def on_navigation(self, page: Page, t: float) -> None:
        self._redactor.request_frames(page)
        self._relay_event(PageChange(t))

    def set_active_page(self, page: Page, t: float) -> None:
        was_on_top = page is self._pages.top_page
        self._pages.activate_page(page)
        if not was_on_top:
            self._redactor.publish_replacement_images()

    def on_input(self, page: Page, t: float, event: ObserverEvent) -> None:
        self.set_active_page(page, t)
        self._redactor.request_frames(page)
        self._relay_event(event.to_input_event(t, (0, 0), self._viewports.scale))
        if self._viewports.has_moved(page):
            self._spawn_task(self._viewports.measure_position(page))

    def on_dom_change(self, page: Page) -> None:
        self._redactor.on_dom_change(page)

    def on_step_start(self, t: float) -> None:
        pass

    def handle_devtools_event(self, page: Page, method: str, params: Params) -> None:
        self._redactor.handle_devtools_event(page, method, params)
        if method == "Page.javascriptDialogClosed":
            self._end_drawn_dialog(page)
        elif method == "Page.javascriptDialogOpening" and not self._redactor.can_show_dialog(page):
            self._page_with_drawn_dialog = page
            annotations.report_dialog(self._host, self.owner, params)

    def on_sensitive_content(self, page: Page) -> None:
        self._redactor.on_sensitive_content(page)

    def on_document_lost(self, page: Page) -> None:
        self._redactor.on_document_lost(page)

    def block_capture(self, page: Page) -> None:
        self._redactor.block_capture()

    async def capture_latest_change(self) -> None:
        page, run_info = self._pages.top_page, self._host.run_info
        if not (page and page.is_responsive and page.has_document):
            return
        if self._redactor.is_masking_windows:
            await self._redactor.capture_latest_change(page)
        elif self._host.should_store_passes:
            draw_t = await page.get_last_draw_time(run_info)
            await asyncio.sleep(max(0, draw_t + _PRESENTATION_DELAY_S - run_info.get_run_time()))
            await self._redactor.wait_until_verifiable()
        await self._sync_display(None)

    async def capture_failure_screenshot(self) -> None:
        async with limit_duration(WINDOW_SCREENSHOT_TIMEOUT_S, "preparing a failure's frame"):
            if (page := await self._pages.find_page_in_use()) and page.is_responsive:
                await self._prepare_failure_frame(page)
                await self._report_failure_state(page)
            await self._redactor.wait_until_verifiable()
        # The frame has to be scanned while the page is still open.
        await self._sync_display(self.owner.worker_id)
        if self._pages and self._redactor.policy.state is RedactionState.UNVERIFIED:
            annotations.warn_of_unscanned_failure(self._host)

    async def _sync_display(self, failed_worker_id: str | None) -> None:
        if display := self._host.display_registry.get_display(
            self.owner.screen, self.owner.worker_id
        ):
            await asyncio.to_thread(display.sync_capture, failed_worker_id)

    async def _prepare_failure_frame(self, page: Page) -> None:
        await self._viewports.measure_position(page)
        await self._redactor.wait_until_verifiable()
        if self._redactor.is_masking_windows:
            await self._redactor.capture_replacement_image(page)
        elif len(self._pages) > 1 and not self._options.mask:
            await self._draw_page_in_front(page)
        else:
            # A screenshot returns only once the page's newest frame is on the display.
            await page.send_command("Page.captureScreenshot", format="jpeg", quality=0)

    async def _report_failure_state(self, page: Page) -> None:
        state = await page.get_failure_state()
        to_box = partial(self._viewports.to_screen_box, page)
        if target := annotations.report_targets(self._host, self.owner, state, to_box):
            self._relay_event(target)
        has_front_image = self._redactor.attached_browser.images.front_image is not None
        if state.open_dropdown and (self._redactor.is_masking_windows or has_front_image):
            # A popup's box is in the recording's pixels, which with --window are not the screen's.
            box = None if self._options.window else to_box(state.open_dropdown.box)
            annotations.report_open_dropdown(self._host, self.owner, state.open_dropdown, box)

    async def _draw_page_in_front(self, page: Page) -> None:
        """Another tab or window may cover `page`, and raising it would change what the test sees."""
        screenshot = await capture_measured_screenshot(page)
        if not screenshot or screenshot.has_sensitive_content:
            return
        if image := screenshot.to_page_image():
            browser = self._redactor.attached_browser
            browser.set_front_image(self._viewports.make_replacement_image(page, image))
            loop = asyncio.get_running_loop()
            loop.call_later(_FRONT_IMAGE_DURATION_S, browser.set_front_image, None)

    def _end_drawn_dialog(self, page: Page) -> None:
        if page is self._page_with_drawn_dialog:
            self._page_with_drawn_dialog = None
            annotations.report_dialog(self._host, self.owner, {})

    def _relay_event(self, event: InputEvent | PageAnnotation) -> None:
        if display := self._host.display_registry.get_display(
            self.owner.screen, self.owner.worker_id
        ):
            display.relay_event(event)
