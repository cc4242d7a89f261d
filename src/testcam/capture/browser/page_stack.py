"""Tracks which of the open pages a test is using."""

from collections.abc import Iterator

from testcam.capture.browser.devtools import Params
from testcam.capture.browser.page import Page

_DOCUMENT_TIMEOUT_S = 0.5
_START_PAGE_URLS = ("chrome://new", "chrome-search:", "edge://newtab")


class PageStack:
    """The open pages, from the least to the most recently activated."""

    def __init__(self) -> None:
        self._pages: list[Page] = []

    def __iter__(self) -> Iterator[Page]:
        return iter(self._pages)

    def __len__(self) -> int:
        return len(self._pages)

    @property
    def top_page(self) -> Page | None:
        return self._pages[-1] if self._pages else None

    def add_page(self, page: Page) -> None:
        """Add `page` at the bottom: a pop-up or a leftover tab is not in use until it is activated."""
        self._pages.insert(0, page)

    def remove_page(self, page: Page) -> None:
        self._pages.remove(page)

    def activate_page(self, page: Page) -> None:
        self._pages.remove(page)
        self._pages.append(page)

    async def find_page_in_use(self) -> Page | None:
        """Move the page that the test is using to the top, and return it.

        On a debugging port, the driver's commands are invisible and the pages that were open before
        we attached come in any order. So an empty page that the test is not known to have used,
        such as the browser's first tab, is chosen only if there is no other.
        """
        for page in self._pages[::-1]:
            if len(self._pages) == 1 or page.is_used_by_test:
                break
            if not await _is_page_empty(page) and not page.is_closed:
                self.activate_page(page)
                break
        return self.top_page


async def _is_page_empty(page: Page) -> bool:
    """Return whether `page` shows an untouched `about:blank` or the browser's start page."""
    if not page.has_document:
        return True
    if page.is_responsive:
        async with page.limit_operation(_DOCUMENT_TIMEOUT_S, "reading a page's root nodes"):
            reply = await page.send_command("DOM.getDocument", depth=2)
            if reply and (url := reply["root"]["documentURL"]):
                is_blank = url == "about:blank" and not _has_content(reply["root"])
                return is_blank or url.startswith(_START_PAGE_URLS)
    return False


def _has_content(node: Params) -> bool:
    if node.get("attributes"):
        return True
    if node["nodeName"] in ("#document", "HTML"):
        return any(map(_has_content, node.get("children", [])))
    return node["nodeName"] not in ("HEAD", "BODY") or bool(node.get("childNodeCount"))
