"""Captures a screenshot of a page together with the positions of everything to hide in it.

A screencast frame can be from any recent time. A screenshot is from between its request and its
reply, so a measurement that spans both includes every position that it can show.
"""

import asyncio
import binascii
from typing import NamedTuple

import simplejpeg

from testcam.capture.browser.page import FrameObserver, Page, get_quad_bounds
from testcam.capture.browser.page_image import JPEG_QUALITY, PageImage
from testcam.capture.browser.reports import Edges, MaskMeasurement, Point

_MAX_SCROLL_BAR_WIDTH = 25
#: An off-screen child frame gets no animation frames.
_CHILD_FRAME_TIMEOUT_S = 0.1
#: By the time that a frame begins this many animation frames, the first is on the screen.
_PIPELINE_FRAME_COUNT = 4
#: Screenshots are repeated this often for a sensitive frame that has not painted.
_MAX_UNPAINTED_RETRIES = 8
#: Screenshots are rejected this often for a sensitive frame that has no observer.
_MAX_UNOBSERVED_RETRIES = 50
_ENTIRE_PAGE: Edges = (0, 0, 1e5, 1e5)


class Screenshot(NamedTuple):
    jpeg_base64: str
    #: The size of the viewport without its scroll bars.
    inner_size: Point
    #: Whether the page has anything to hide, even off screen.
    has_sensitive_content: bool
    mask_edges: list[Edges]
    has_moving_masks: bool
    #: The regions that no script can read.
    unreadable_edges: list[Edges]

    def to_page_image(self) -> PageImage | None:
        """Use it where no screencast gives the viewport's size. The scale is off by a scroll bar."""
        if not all(self.inner_size):
            return None
        jpeg = binascii.a2b_base64(self.jpeg_base64)
        height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
        scale = min(width / self.inner_size[0], height / self.inner_size[1])
        return PageImage(jpeg, width, height, scale).with_unscanned_regions(self.unreadable_edges)

    def matches_viewport(self, viewport_size: Point) -> bool:
        lengths = zip(self.inner_size, viewport_size, strict=True)
        return all(-1 <= outer - inner <= _MAX_SCROLL_BAR_WIDTH for inner, outer in lengths)


class _MeasuredFrame(NamedTuple):
    observer: FrameObserver
    measurement: MaskMeasurement
    corners: list[float] | None
    #: Whether the screenshot shows the frame as it was measured, and not an earlier paint.
    is_current: bool


async def capture_measured_screenshot(page: Page) -> Screenshot | None:
    """Return None if the masks could not be measured reliably.

    It updates `page.sensitive_frame_retry_counts`.
    """
    observers, retry_counts = await page.get_observers(), page.sensitive_frame_retry_counts
    previously_sensitive_ids = set(retry_counts)
    await page.call_observers(observers, "beginMeasurement", bool)
    current_flags = await asyncio.gather(*(_wait_for_paint(page, each) for each in observers))
    reply = await page.send_command("Page.captureScreenshot", format="jpeg", quality=JPEG_QUALITY)
    await asyncio.gather(*(_wait_for_frame(page, each, "waitForPositions") for each in observers))
    quads = await asyncio.gather(*(page.get_outermost_quad(each) for each in observers))
    measurements, metrics = await asyncio.gather(
        page.call_observers(observers, "endMeasurement", MaskMeasurement),
        page.send_command("Page.getLayoutMetrics"),
    )
    results = zip(observers, measurements, quads, current_flags, strict=True)
    frames = [frame for frame in map(_MeasuredFrame._make, results) if frame.measurement]
    sensitive_children = _update_sensitive_children(frames, retry_counts)
    top = next((frame.measurement for frame in frames if frame.observer.is_top_frame), None)
    is_complete = len(frames) == len(observers) and observers == await page.get_observers()
    if not (reply and metrics and top and is_complete):
        return None
    if any(frame.measurement.is_unreliable for frame in frames):
        return None
    if sensitive_children and any(frame.measurement.has_moving_frames for frame in frames):
        return None
    if _has_unobserved_sensitive_frame(page, observers):
        return None
    sensitive_ids = {frame.observer.frame_id for frame in sensitive_children}
    for frame_id in previously_sensitive_ids - sensitive_ids:
        retry_counts.pop(frame_id, None)
    mask_edges = top.boxes + [
        edges
        for frame in sensitive_children
        for edges in _to_page_edges(frame, frame.measurement.boxes)
    ]
    unreadable_edges = top.unreadable_boxes + [
        edges
        for frame in frames
        if frame.measurement.unreadable_boxes and not frame.observer.is_top_frame
        for edges in _to_page_edges(frame, frame.measurement.unreadable_boxes)
    ]
    zoom = metrics["cssVisualViewport"].get("zoom", 1)
    needs_retry = any(0 < count <= _MAX_UNPAINTED_RETRIES for count in retry_counts.values())
    return Screenshot(
        reply["data"],
        (top.size[0] * zoom, top.size[1] * zoom),
        top.has_sensitive_content or bool(sensitive_children),
        [_scale_edges(edges, zoom) for edges in mask_edges],
        needs_retry or any(frame.measurement.has_moving_masks for frame in frames),
        [_scale_edges(edges, zoom) for edges in unreadable_edges],
    )


def _scale_edges(edges: Edges, factor: float) -> Edges:
    left, top, right, bottom = edges
    return left * factor, top * factor, right * factor, bottom * factor


def _update_sensitive_children(
    frames: list[_MeasuredFrame], retry_counts: dict[str, int]
) -> list[_MeasuredFrame]:
    """Return the child frames that have sensitive content or may still show it, and count them."""
    sensitive_children = []
    for frame in frames:
        frame_id = frame.observer.frame_id
        may_show_old_content = frame_id in retry_counts and not frame.is_current
        if frame.observer.is_top_frame:
            continue
        if frame.measurement.has_sensitive_content or may_show_old_content:
            sensitive_children.append(frame)
            retry_counts[frame_id] = 0 if frame.is_current else retry_counts.get(frame_id, 0) + 1
    return sensitive_children


def _has_unobserved_sensitive_frame(page: Page, observers: list[FrameObserver]) -> bool:
    """Return whether a sensitive frame is between documents, and so may show its last paint.

    The retries are limited because a frame that has crashed never gets an observer again.
    """
    retry_counts = page.sensitive_frame_retry_counts
    attached_ids = {session.frame_id for session in page.sessions if session.parent}
    unobserved_ids = (attached_ids & retry_counts.keys()) - {each.frame_id for each in observers}
    for frame_id in unobserved_ids:
        retry_counts[frame_id] += 1
    return any(retry_counts[frame_id] <= _MAX_UNOBSERVED_RETRIES for frame_id in unobserved_ids)


async def _wait_for_paint(page: Page, observer: FrameObserver) -> bool:
    """Return whether the next screenshot will show the current content of the frame of `observer`.

    A screenshot does not wait for an out-of-process frame, so this waits for a sensitive one.
    """
    if not observer.session.parent:
        return True
    if observer.frame_id not in page.sensitive_frame_retry_counts:
        return False
    for _ in range(_PIPELINE_FRAME_COUNT):
        if not await _wait_for_frame(page, observer, "waitForAnimationFrame"):
            return False
    return True


async def _wait_for_frame(page: Page, observer: FrameObserver, function: str) -> bool:
    """Call the observer's `function`, and return whether it saw an animation frame begin."""
    call = asyncio.ensure_future(page.call_observer(observer, function, bool))
    await asyncio.wait([call], timeout=None if observer.is_top_frame else _CHILD_FRAME_TIMEOUT_S)
    return not call.cancel() and bool(call.result())


def _to_page_edges(frame: _MeasuredFrame, boxes: list[Edges]) -> list[Edges]:
    """Convert `boxes` of a child `frame`. Where that is not exact, return the entire frame."""
    observer, measurement, corners, is_current = frame
    width, height = measurement.size
    if not corners:
        # A frame that is not laid out has no quad, and nothing in it has a position.
        return [_ENTIRE_PAGE] if boxes and width and height else []
    left, top, right, bottom = get_quad_bounds(corners)
    is_axis_aligned = corners == [left, top, right, top, right, bottom, left, bottom]
    session = observer.session
    is_own_quad = not session.parent or (
        not session.parent.parent and observer.frame_id == session.frame_id
    )
    if not (is_current and is_own_quad and is_axis_aligned and width and height):
        return [(left, top, right, bottom)]
    scale_x, scale_y = (right - left) / width, (bottom - top) / height
    return [
        (
            max(left, left + box_left * scale_x),
            max(top, top + box_top * scale_y),
            min(right, left + box_right * scale_x),
            min(bottom, top + box_bottom * scale_y),
        )
        for box_left, box_top, box_right, box_bottom in boxes
        if box_left < width and box_top < height and box_right > 0 and box_bottom > 0
    ]
