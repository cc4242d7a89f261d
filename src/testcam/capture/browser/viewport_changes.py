"""Detects when a page is drawn at another offset or size than its layout reports.

For a clipped screenshot, Chromium moves the clip to the corner of a smaller view. That makes the
page evaluate its media queries, which the CSS domain reports before the page draws.
"""

from testcam.capture.browser.page import Page
from testcam.timeouts import SCREENSHOT_TIMEOUT_S

VIEWPORT_CHANGE_EVENTS = "Page.frameResized", "CSS.mediaQueryResultChanged"


class ViewportChangeTracker:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._is_css_enabled = False
        self._change_count = 0
        #: `_change_count` at the start of the last screenshot, and at the last verified one.
        self._count_at_screenshot, self._verified_count = 0, -1
        self._was_stable_at_screenshot = False

    @property
    def has_unverified_change(self) -> bool:
        return self._verified_count != self._change_count

    def on_viewport_change(self) -> None:
        """Call it for each of `VIEWPORT_CHANGE_EVENTS`."""
        self._change_count += 1

    async def prepare_for_screenshot(self) -> None:
        """Wait for any screenshot of the test. The browser serves screenshots in order."""
        if not self._is_css_enabled:
            self._page.send_command("DOM.enable")
            self._is_css_enabled = await self._page.send_command("CSS.enable") is not None
            self._change_count += 1
        if self._count_at_screenshot != self._change_count:
            await self._capture_probe_screenshot()

    def on_screenshot_start(self) -> None:
        # After a change, the first screenshot may still have been requested during the test's clip.
        self._was_stable_at_screenshot = self._count_at_screenshot == self._change_count
        self._count_at_screenshot = self._change_count

    def verify_screenshot(self) -> bool:
        """Return whether the last screenshot showed the page at its own offset and size."""
        is_unchanged = self._count_at_screenshot == self._change_count
        if self._is_css_enabled and self._was_stable_at_screenshot and is_unchanged:
            self._verified_count = self._change_count
        return not self.has_unverified_change

    async def verify_viewport(self) -> None:
        """Update `has_unverified_change` for a page of which no screenshot is needed."""
        async with self._page.limit_operation(SCREENSHOT_TIMEOUT_S, "a viewport check"):
            await self.prepare_for_screenshot()
            if self.has_unverified_change:
                await self._capture_probe_screenshot()

    async def _capture_probe_screenshot(self) -> None:
        self.on_screenshot_start()
        await self._page.send_command("Page.captureScreenshot", format="jpeg", quality=0)
        # The page reports any change that happened meanwhile before it answers this command.
        await self._page.send_command("Page.getLayoutMetrics")
        self.verify_screenshot()
