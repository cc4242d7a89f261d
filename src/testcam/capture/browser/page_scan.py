"""Asks the observers of a page whether it has anything to hide."""

import asyncio

from testcam.capture.browser.page import Page
from testcam.capture.browser.unreadable_regions import measure_unreadable_regions
from testcam.capture.redaction.policy import ScanResult
from testcam.timeouts import PAGE_SCAN_TIMEOUT_S

#: By the time that a page begins this many animation frames, it has painted the first.
_PAINT_FRAME_COUNT = 2


async def scan_page(page: Page, *, should_wait_for_paint: bool = False) -> ScanResult:
    """Scan every frame of `page`.

    With `should_wait_for_paint`, first wait until the scanned document has been painted, since a
    window shows the previous document until then.
    """
    if page.has_crashed or not page.has_document:
        return ScanResult.CLEAN
    loop = asyncio.get_running_loop()
    deadline = loop.time() + PAGE_SCAN_TIMEOUT_S
    if not page.has_dialog:
        async with page.limit_operation(PAGE_SCAN_TIMEOUT_S, "a page scan"):
            return await _scan_frames(page, should_wait_for_paint)
    if page.has_dialog:
        # A page cannot paint while its dialog is open.
        return ScanResult.CLEAN if page.is_unpainted_since_scan else ScanResult.DIALOG_OPEN
    return ScanResult.TIMED_OUT if loop.time() >= deadline else ScanResult.INCOMPLETE


async def _scan_frames(page: Page, should_wait_for_paint: bool) -> ScanResult:
    observers = await page.get_observers()
    top_observer = next((observer for observer in observers if observer.is_top_frame), None)
    if not top_observer:
        return ScanResult.INCOMPLETE
    if should_wait_for_paint:
        for _ in range(_PAINT_FRAME_COUNT):
            await page.call_observer(top_observer, "waitForAnimationFrame", bool)
    scans = page.call_observers(observers, "scanPage", bool)
    if page.has_secret_patterns:
        results, is_measured = await asyncio.gather(
            scans, measure_unreadable_regions(page, observers)
        )
    else:
        results, is_measured = await scans, True
    if any(results):
        return ScanResult.SENSITIVE
    if None in results or not is_measured or observers != await page.get_observers():
        return ScanResult.INCOMPLETE
    return ScanResult.CLEAN
