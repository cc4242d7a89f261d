"""The interface for recording a browser's pages, which differs between headless and headed."""

from typing import Protocol

from testcam.capture.browser.devtools import Params
from testcam.capture.browser.page import Page
from testcam.capture.browser.reports import ObserverEvent
from testcam.ownership import Owner


class BrowserView(Protocol):
    """Receives the events of pages. Each `t` is in seconds since the run's start."""

    #: The owner of the steps and causes of its pages.
    owner: Owner

    def on_page_opened(self, page: Page) -> None: ...

    def on_page_closed(self, page: Page, t: float) -> None: ...

    def on_navigation(self, page: Page, t: float) -> None: ...

    def set_active_page(self, page: Page, t: float) -> None:
        """The test has started to use `page`."""

    def on_input(self, page: Page, t: float, event: ObserverEvent) -> None: ...

    def on_dom_change(self, page: Page) -> None:
        """`page` has changed by itself, after an idle period."""

    def on_step_start(self, t: float) -> None:
        """The test has started another action."""

    def handle_devtools_event(self, page: Page, method: str, params: Params) -> None:
        """Receive every DevTools event of the main session of `page`."""

    def on_sensitive_content(self, page: Page) -> None:
        """`page` has, or may have shown, something to hide."""

    def on_document_lost(self, page: Page) -> None:
        """A document of `page` has gone, so what it showed can no longer be scanned."""

    def block_capture(self, page: Page) -> None:
        """What must be hidden in `page` cannot be determined."""

    async def capture_latest_change(self) -> None:
        """Scan and store what the pages drew last, because one is about to close."""

    async def capture_failure_screenshot(self) -> None:
        """A test has failed. Store the page that it was using, as it is now."""
