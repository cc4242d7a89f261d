"""Locates the viewports of a headed browser's pages on the screen."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import simplejpeg

from testcam.capture.browser.page import Page
from testcam.capture.browser.page_image import PageImage
from testcam.capture.browser.reports import Edges, Point
from testcam.capture.display_registry import ReplacementImage
from testcam.geometry import Box
from testcam.storage.pixels import JPEG_BLOCK_SIZE, paint_masks

_ENTIRE_SCREEN = Box(0, 0, 1 << 16, 1 << 16)
#: Pointer positions, from which a viewport's offset is derived, are rounded.
_REGION_MARGIN = 3


class _CachedImage(NamedTuple):
    source: PageImage
    screen_box: Box
    replacement: ReplacementImage


@dataclass
class _PagePosition:
    """Lengths are in device-independent pixels."""

    window_box: Box
    #: The last known origin of the viewport on the screen, and its offset in the window then.
    origin: Point | None = None
    offset: Point | None = None
    cached_image: _CachedImage | None = None


class ViewportLocator:
    def __init__(self, scale: float, requires_exact_position: bool) -> None:
        """`requires_exact_position` is for `--mask`: an image must not shift out of a rectangle."""
        self.scale, self._requires_exact_position = scale, requires_exact_position
        self._positions: WeakKeyDictionary[Page, _PagePosition] = WeakKeyDictionary()
        self._checked_origins: WeakKeyDictionary[Page, Point | None] = WeakKeyDictionary()

    async def measure_position(self, page: Page) -> None:
        """Also call it after a pointer event, since only those give the offset in the window."""
        if not (reply := await page.send_command("Browser.getWindowForTarget")):
            return
        window_box = Box(*(reply["bounds"][key] for key in ("left", "top", "width", "height")))
        position = self._positions.setdefault(page, _PagePosition(window_box))
        position.window_box = window_box
        if (origin := page.viewport_origin) and origin != position.origin:
            position.origin = origin
            position.offset = origin[0] - window_box.x, origin[1] - window_box.y

    def has_moved(self, page: Page) -> bool:
        """Return whether `page.viewport_origin` has changed since the previous call."""
        previous_origin = self._checked_origins.get(page)
        self._checked_origins[page] = page.viewport_origin
        return page.viewport_origin != previous_origin

    def to_screen_box(self, page: Page, edges: Edges | None) -> Box | None:
        """Convert `edges` in the viewport. Return None if its position is not known exactly."""
        if not (edges and (position := self._positions.get(page)) and position.offset):
            return None
        window_box = position.window_box
        x, y = window_box.x + position.offset[0], window_box.y + position.offset[1]
        box = self._to_pixels((edges[0] + x, edges[1] + y, edges[2] + x, edges[3] + y))
        return box.intersect_with(self._to_pixels((x, y, window_box.right, window_box.bottom)))

    def locate_unreadable_regions(self, page: Page) -> list[Box]:
        """Return `page.unreadable_edges` on the screen: its whole window, until a pointer event."""
        if not page.unreadable_edges:
            return []
        if not (position := self._positions.get(page)):
            return [_ENTIRE_SCREEN]
        if not position.offset:
            return [self._to_pixels(position.window_box.edges)]
        boxes = (self.to_screen_box(page, edges) for edges in page.unreadable_edges)
        return [box.expand_by(_REGION_MARGIN) for box in boxes if box]

    def make_replacement_image(self, page: Page, image: PageImage) -> ReplacementImage | None:
        position = self._positions.get(page)
        if not position or (self._requires_exact_position and not position.offset):
            return None
        window_box = position.window_box
        width, height = image.width / image.scale, image.height / image.scale
        offset_x, offset_y = position.offset or (0, max(0, window_box.h - height))
        x, y = window_box.x + offset_x, window_box.y + offset_y
        screen_box = self._to_pixels((x, y, x + width, y + height))
        if not (position.cached_image and position.cached_image[:2] == (image, screen_box)):
            if not (visible_box := screen_box.intersect_with(self._to_pixels(window_box.edges))):
                return None
            replacement = _decode_replacement_image(image, screen_box, visible_box)
            position.cached_image = _CachedImage(image, screen_box, replacement)
        return position.cached_image.replacement

    def _to_pixels(self, edges: Edges) -> Box:
        return Box.from_edges(*(round(edge * self.scale) for edge in edges))


def _decode_replacement_image(
    image: PageImage, screen_box: Box, visible_box: Box
) -> ReplacementImage:
    """Scale `image` to `screen_box`, and crop it to `visible_box`, the part inside its window."""
    pixels = np.empty((image.height, image.width, 4), np.uint8)
    # Smooth upsampling would carry a masked block's color into its neighbors.
    simplejpeg.decode_jpeg(image.jpeg, "BGRX", fastupsample=True, buffer=pixels)
    masks = tuple(box.align_to_grid(JPEG_BLOCK_SIZE) for box in image.masked_boxes)
    paint_masks(pixels, image.bounds, masks)
    if (screen_box.w, screen_box.h) != (image.width, image.height):
        rows = np.arange(screen_box.h) * image.height // screen_box.h
        columns = np.arange(screen_box.w) * image.width // screen_box.w
        pixels = pixels[rows][:, columns]

    def to_visible_box(box: Box) -> Box | None:
        scaled = Box(*(round(value * screen_box.w / image.width) for value in box))
        return scaled.translate_by(screen_box.x, screen_box.y).intersect_with(visible_box)

    crop_box = visible_box.translate_by(-screen_box.x, -screen_box.y)
    masked_boxes = tuple(filter(None, map(to_visible_box, masks)))
    unscanned_boxes = tuple(filter(None, map(to_visible_box, image.unscanned_boxes)))
    return ReplacementImage(pixels[crop_box.slices], visible_box, masked_boxes, unscanned_boxes)
