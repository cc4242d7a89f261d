"""Finds the regions of a page that no script can read, such as a canvas. OCR searches those."""

import asyncio

from testcam.capture.browser.page import FrameObserver, Page, get_quad_bounds
from testcam.capture.browser.reports import Edges, UnreadableRegions


async def measure_unreadable_regions(page: Page, observers: list[FrameObserver]) -> bool:
    """Update `page.unreadable_edges`. Return False if an observer did not answer.

    The frames that this scan covers were captured since the previous scan, so regions that have
    moved are replaced by the bounding box of both measurements.
    """
    results = await asyncio.gather(*(_measure_frame(page, observer) for observer in observers))
    if None in results:
        return False
    previous = page.last_unreadable_edges
    current = page.last_unreadable_edges = [edges for each in results for edges in each or ()]
    if previous and current and previous != current:
        lefts, tops, rights, bottoms = zip(*previous, *current, strict=True)
        page.unreadable_edges = [(min(lefts), min(tops), max(rights), max(bottoms))]
    else:
        page.unreadable_edges = current or previous
    return True


async def _measure_frame(page: Page, observer: FrameObserver) -> list[Edges] | None:
    """Return the regions in the page's viewport. A child frame that has any counts as one."""
    regions = await page.call_observer(observer, "findUnreadableRegions", UnreadableRegions)
    if not regions:
        return None
    if observer.is_top_frame or not regions.boxes:
        return list(regions.boxes)
    corners = await page.get_outermost_quad(observer)
    return [get_quad_bounds(corners)] if corners else []
