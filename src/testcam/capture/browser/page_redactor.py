"""Applies the `RedactionPolicy` of one page to its images, however they were captured."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from testcam.capture.browser.page import Page
from testcam.capture.browser.page_image import PageImage
from testcam.capture.browser.page_scan import scan_page
from testcam.capture.browser.tasks import SpawnTask
from testcam.capture.redaction.policy import (
    STALE_FRAME_TIMEOUT_S,
    RedactionPolicy,
    RedactionState,
    Scan,
    ScanResult,
    Verdict,
)
from testcam.capture.redaction.scan_scheduler import ScanScheduler
from testcam.storage.directories import RunInfo
from testcam.timeouts import SCREENSHOT_TIMEOUT_S

_MAX_PENDING_FRAME_COUNT = 60


class _Frame(NamedTuple):
    t: float
    image: PageImage


class PageRedactor:
    """Every image of the page goes through this class on its way to the recording."""

    def __init__(
        self,
        page: Page,
        run_info: RunInfo,
        store_image: Callable[[float, PageImage], None],
        request_image: Callable[[], None],
        spawn_task: SpawnTask,
    ) -> None:
        """`request_image` is called when the recording lacks the page's current content."""
        self._page, self._clock = page, run_info.get_run_time
        self._store_image, self._request_image = store_image, request_image
        self.policy = RedactionPolicy.from_page_options(run_info.options, self._clock)
        #: The last image that was verified and stored.
        self.last_image: PageImage | None = None
        self._last_image_t = -math.inf
        self._pending_frames: deque[_Frame] = deque(maxlen=_MAX_PENDING_FRAME_COUNT)
        #: The newest frame that was withheld after `last_image`. It is compared, never stored.
        self._withheld_image: PageImage | None = None
        self._stale_timer: asyncio.TimerHandle | None = None
        self._known_state = self.policy.state
        self._scheduler = ScanScheduler(self.policy, self._scan_page, self._apply_policy)
        self._scan_task = spawn_task(self._scheduler.run())

    @property
    def newest_frame_t(self) -> float:
        """The capture time of the newest frame that is stored or can still be."""
        return self._pending_frames[-1].t if self._pending_frames else self._last_image_t

    def add_frame(self, t: float, image: PageImage) -> Verdict:
        """Store, queue or withhold an unmasked frame that was captured at `t`."""
        # With secrets, our own scan is still needed to find the regions for OCR.
        if not self._page.has_secret_patterns:
            self._accept_relay_scan()
        verdict = self.policy.get_verdict(t)
        self._pending_frames.append(_Frame(t, image))
        self._apply_policy()
        return verdict

    def add_screenshot(self, scan: Scan, image: PageImage, is_sensitive: bool) -> None:
        """Store a screenshot whose masks were measured during `scan`."""
        if self._page.has_secret_patterns:
            # Their unreadable regions have not been measured.
            self._pending_frames.clear()
        self.policy.finish_scan(scan, ScanResult.SENSITIVE if is_sensitive else ScanResult.CLEAN)
        self._apply_policy()
        if self.policy.state is not RedactionState.BLOCKED:
            self._pending_frames.clear()
            self._store_verified_image(self._clock(), image)
            self._last_image_t = scan.start_t

    def on_sensitive_content(self) -> None:
        self.policy.on_sensitive_content()
        self._apply_policy()

    def on_document_lost(self) -> None:
        self.policy.discard_unverified_frames()
        self._apply_policy()
        if self._withheld_image and self.policy.state is RedactionState.SCANNING:
            self._request_image()

    def on_dialog_closed(self) -> None:
        if self.policy.state is RedactionState.DIALOG_OPEN:
            self._scheduler.request_scan()

    def block_capture(self) -> None:
        self.policy.block_capture()
        self.close()

    async def scan_pending_frames(self) -> None:
        if self._pending_frames:
            await self._scheduler.scan_now()

    def mask_unverified_changes(self) -> bool:
        """Store `last_image` with a mask wherever an unverified frame shows that it is outdated.

        Return whether anything was masked.
        """
        self._store_prescanned_frames()
        self._cancel_stale_timer()
        newest = self._pending_frames[-1].image if self._pending_frames else self._withheld_image
        if not newest:
            return False
        previous = self.last_image
        image = previous.with_changes_masked(newest) if previous else newest.with_full_mask()
        if image == previous:
            return False
        self._store_image(self._clock(), image)
        return True

    def close(self) -> None:
        """Drop the frames that no scan has covered."""
        self._store_prescanned_frames()
        self._scan_task.cancel()
        self._cancel_stale_timer()
        self._pending_frames.clear()
        self._withheld_image = None

    def _accept_relay_scan(self) -> None:
        if self._page.has_prescanned_frames and self.policy.state is RedactionState.SCANNING:
            self.policy.finish_scan(self.policy.begin_scan(), ScanResult.CLEAN)

    def _store_prescanned_frames(self) -> None:
        """The page can no longer name its unreadable regions, so OCR searches these frames whole."""
        self._accept_relay_scan()
        while self._pending_frames:
            t, image = self._pending_frames[0]
            if self.policy.get_verdict(t) is not Verdict.STORE:
                return
            self._pending_frames.popleft()
            self._store_verified_image(t, image._replace(unscanned_boxes=(image.bounds,)))

    async def _scan_page(self) -> ScanResult:
        # Only a screenshot shows that sensitive content has left the screen as well as the DOM.
        if self.policy.state is RedactionState.SENSITIVE:
            return ScanResult.SENSITIVE
        return await scan_page(self._page)

    def _apply_policy(self) -> None:
        """Act on the verdict of each pending frame, and on a change of state."""
        state = self.policy.state
        if state is RedactionState.BLOCKED or self._page.is_closed:
            self._pending_frames.clear()
            return
        while self._pending_frames:
            frame = self._pending_frames[0]
            verdict = self.policy.get_verdict(frame.t)
            if verdict is Verdict.WAIT:
                self._scheduler.request_scan()
                break
            self._pending_frames.popleft()
            if verdict is Verdict.STORE:
                image = frame.image.with_unscanned_regions(self._page.unreadable_edges)
                self._store_verified_image(frame.t, image)
            else:
                self._reject_frame(frame)
        if state is not self._known_state:
            self._known_state = state
            if state in (RedactionState.SCANNING, RedactionState.SENSITIVE):
                self._request_image()

    def _store_verified_image(self, t: float, image: PageImage) -> None:
        self._cancel_stale_timer()
        self.last_image, self._last_image_t, self._withheld_image = image, t, None
        self._store_image(t, image)

    def _reject_frame(self, frame: _Frame) -> None:
        if frame.t < self._last_image_t:
            return
        self._withheld_image = frame.image
        if not self._stale_timer:
            # Before its first image a page has none that could mislead, so it can wait longer.
            timeout_s = STALE_FRAME_TIMEOUT_S if self.last_image else SCREENSHOT_TIMEOUT_S
            self._stale_timer = asyncio.get_running_loop().call_later(
                frame.t + timeout_s - self._clock(), self.mask_unverified_changes
            )

    def _cancel_stale_timer(self) -> None:
        if self._stale_timer:
            self._stale_timer.cancel()
            self._stale_timer = None
