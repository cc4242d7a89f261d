"""Decides when and how the images of one page are captured. `PageRedactor` decides which are stored.

While the page has nothing to hide, the frames of its screencast are used. Otherwise only measured
screenshots can be stored, and the screencast just signals when to capture one.
"""

import asyncio
from typing import Protocol

from testcam.capture.browser.devtools import Params
from testcam.capture.browser.page import Page
from testcam.capture.browser.page_image import PageImage
from testcam.capture.browser.page_redactor import PageRedactor
from testcam.capture.browser.reports import Point
from testcam.capture.browser.screencast import Screencast
from testcam.capture.browser.screenshots import Screenshot, capture_measured_screenshot
from testcam.capture.browser.tasks import SpawnTask, limit_duration
from testcam.capture.browser.viewport_changes import VIEWPORT_CHANGE_EVENTS, ViewportChangeTracker
from testcam.capture.redaction.policy import RedactionState, Scan, Verdict
from testcam.geometry import Box
from testcam.storage.directories import RunInfo
from testcam.timeouts import SCREENSHOT_TIMEOUT_S

_MIN_SCREENSHOT_INTERVAL_S = 0.05
#: Between two attempts at a screenshot for which a test is waiting.
_RETRY_DELAY_S = 0.01
#: The screencast has delivered any change that is older than this.
_MAX_FRAME_LATENCY_S = 0.7
#: A change that produces no frame within this time may be invisible, which a screenshot settles.
_NEXT_FRAME_TIMEOUT_S = 0.06
#: A frame's timestamp is the start of the next frame, so one from before a change may seem newer.
_HALF_FRAME_S = 0.008
_FRAME_REQUEST_EVENTS = ("Page.frameNavigated", "Page.loadEventFired", *VIEWPORT_CHANGE_EVENTS)


class PageImageSink(Protocol):
    @property
    def frame_interval_s(self) -> float: ...

    def on_page_image(self, page: Page, t: float, image: PageImage) -> None: ...


class PageCapturer:
    def __init__(
        self,
        page: Page,
        run_info: RunInfo,
        sink: PageImageSink,
        spawn_task: SpawnTask,
        mask_boxes: tuple[Box, ...],
    ) -> None:
        """`mask_boxes` are fixed rectangles to hide, in the page's device-independent pixels."""
        self._page, self._run_info, self._sink = page, run_info, sink
        self._mask_edges = [box.edges for box in mask_boxes]
        self.screencast = Screencast(page, spawn_task)
        self.redactor = PageRedactor(
            page,
            run_info,
            lambda t, image: sink.on_page_image(page, t, image),
            self._request_image,
            spawn_task,
        )
        #: The viewport's size and the image of the newest screencast frame.
        self._newest_frame: tuple[Point, PageImage] | None = None
        self._viewport_changes = ViewportChangeTracker(page)
        self._frame_arrived, self._screenshot_requested = asyncio.Event(), asyncio.Event()
        self._screenshot_lock = asyncio.Lock()
        if mask_boxes:
            # A test's clipped screenshot moves content out of a rectangle in screencast frames.
            self.redactor.on_sensitive_content()
        self._task = spawn_task(self._capture_images())

    @property
    def requires_masking(self) -> bool:
        return self.redactor.policy.state is RedactionState.SENSITIVE

    def handle_devtools_event(self, method: str, params: Params) -> None:
        if method == "Page.screencastFrame":
            self._on_screencast_frame(params)
        elif method == "Page.javascriptDialogClosed":
            self.redactor.on_dialog_closed()
        if method in VIEWPORT_CHANGE_EVENTS:
            self._viewport_changes.on_viewport_change()
        if method in _FRAME_REQUEST_EVENTS:
            self.screencast.request_frames()

    def on_dom_change(self) -> None:
        """Capture one frame now, since the stream may be paused. A ticker causes this often."""
        self.screencast.request_frames(frame_count=1)

    async def capture_screenshot(self) -> bool:
        """Store the page as it is now. Return False if changes had to be masked instead."""
        deadline_t = self._run_info.get_run_time() + SCREENSHOT_TIMEOUT_S
        while self._can_capture() and (timeout_s := deadline_t - self._run_info.get_run_time()) > 0:
            if await self._try_screenshot(timeout_s):
                return True
            await asyncio.sleep(_RETRY_DELAY_S)
        if self._page.has_dialog:
            await self.redactor.scan_pending_frames()
        return not self.redactor.mask_unverified_changes()

    async def capture_latest_change(self) -> None:
        """Store an image of the page's latest change. Usually the screencast has already sent it."""
        if not self._can_capture():
            return
        draw_t = await self._page.get_last_draw_time(self._run_info)
        is_recent = self._run_info.get_run_time() - draw_t < _MAX_FRAME_LATENCY_S
        if is_recent and not await self._wait_for_frame(draw_t + _HALF_FRAME_S):
            await self.capture_screenshot()
        else:
            await self.redactor.scan_pending_frames()

    def close(self) -> None:
        self.redactor.close()
        self._task.cancel()
        self.screencast.stop()

    def _can_capture(self) -> bool:
        return self._page.is_responsive and self.redactor.policy.state is not RedactionState.BLOCKED

    def _request_image(self) -> None:
        if self.requires_masking:
            self._screenshot_requested.set()
        else:
            self.screencast.restart_stream()

    def _on_screencast_frame(self, frame: Params) -> None:
        # Half the interval, since the acknowledgement and the next frame take time too.
        has_changed = self.screencast.receive_frame(frame, self._sink.frame_interval_s / 2)
        metadata = frame["metadata"]
        viewport_size = metadata["deviceWidth"], metadata["deviceHeight"]
        if not (image := PageImage.from_base64(frame["data"], viewport_size)):
            return
        self._newest_frame = viewport_size, image
        if self.requires_masking and not has_changed:
            return
        # The timestamp may be slightly in the future.
        t = self._run_info.convert_epoch_time(metadata["timestamp"], 0)
        verdict = self.redactor.add_frame(self._run_info.get_run_time() if t is None else t, image)
        self._frame_arrived.set()
        can_get_better_image = self.redactor.policy.state in (
            RedactionState.SCANNING,
            RedactionState.SENSITIVE,
        )
        if verdict is Verdict.WITHHOLD and has_changed and can_get_better_image:
            self._request_image()

    async def _wait_for_frame(self, since_t: float) -> bool:
        """Return whether a usable frame from `since_t` or later has arrived, or arrives shortly."""
        async with limit_duration(_NEXT_FRAME_TIMEOUT_S, "the wait for a screencast frame"):
            while self.redactor.newest_frame_t < since_t and not self.requires_masking:
                self._frame_arrived.clear()
                self.screencast.request_frame_immediately()
                await self._frame_arrived.wait()
        return self.redactor.newest_frame_t >= since_t

    async def _capture_images(self) -> None:
        await self._page.get_observers()
        self.screencast.start()
        while await self._screenshot_requested.wait():
            self._screenshot_requested.clear()
            while self.requires_masking and not await self._try_screenshot(SCREENSHOT_TIMEOUT_S):
                await asyncio.sleep(_MIN_SCREENSHOT_INTERVAL_S)
            await asyncio.sleep(max(_MIN_SCREENSHOT_INTERVAL_S, self._sink.frame_interval_s))

    async def _try_screenshot(self, timeout_s: float) -> bool:
        """Return whether a screenshot was stored."""
        if not self._can_capture():
            return False
        async with self._page.limit_operation(timeout_s, "a screenshot"), self._screenshot_lock:
            if self.requires_masking:
                await self._viewport_changes.prepare_for_screenshot()
            scan = self.redactor.policy.begin_scan()
            self._viewport_changes.on_screenshot_start()
            if screenshot := await capture_measured_screenshot(self._page):
                if screenshot.has_sensitive_content:
                    self.redactor.on_sensitive_content()
                if self._viewport_changes.verify_screenshot() or not self.requires_masking:
                    return self._submit_screenshot(scan, screenshot)
        return False

    def _submit_screenshot(self, scan: Scan, screenshot: Screenshot) -> bool:
        viewport_size, reference = self._newest_frame or (screenshot.inner_size, None)
        image = PageImage.from_base64(screenshot.jpeg_base64, viewport_size)
        if not (image and screenshot.matches_viewport(viewport_size)):
            # The viewport has changed since the newest frame, so its size needs another.
            self.screencast.restart_stream()
            return False
        if reference:
            image = image.resize_to_match(reference)
        # The writer applies the rectangles too, but without the page's scale.
        scaled_edges = self._mask_edges if image.scale != 1 else []
        image = image.with_masks([*screenshot.mask_edges, *scaled_edges])
        image = image.with_unscanned_regions(screenshot.unreadable_edges)
        is_sensitive = screenshot.has_sensitive_content or bool(self._mask_edges)
        self.redactor.add_screenshot(scan, image, is_sensitive)
        # Masks are enlarged while elements move. And a navigation during a clean screenshot voids it.
        if self.requires_masking and (screenshot.has_moving_masks or not is_sensitive):
            self._screenshot_requested.set()
        return True
