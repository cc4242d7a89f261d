"""A JPEG image of a page, from a screencast or a screenshot."""

import binascii
import io
import math
from typing import NamedTuple

import numpy as np
import simplejpeg

from testcam.capture.browser.reports import Edges, Point
from testcam.geometry import Box
from testcam.storage.changes import find_bounding_boxes

JPEG_QUALITY = 85
#: Covers anti-aliasing, shadows and glyphs that overhang their box.
_MASK_MARGIN = 3
_MAX_HEIGHT_ERROR = 2
_MIN_WHITE_LEVEL = 250
#: Two encodings of the same pixels differ by at most this much in each channel.
_MAX_JPEG_NOISE = 24


class PageImage(NamedTuple):
    jpeg: bytes
    width: int
    height: int
    #: Image pixels per device-independent pixel of the page.
    scale: float
    masked_boxes: tuple[Box, ...] = ()
    #: The areas that no page scan could read, which OCR has to search.
    unscanned_boxes: tuple[Box, ...] = ()

    @classmethod
    def from_base64(cls, data: str, viewport_size: Point) -> "PageImage | None":
        """Return None if the aspect ratio differs, as it does during a test's clipped screenshot."""
        jpeg = binascii.a2b_base64(data)
        height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
        scale = width / (viewport_size[0] or 1)
        if abs(height - viewport_size[1] * scale) > _MAX_HEIGHT_ERROR:
            return None
        return cls(jpeg, width, height, scale)

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def is_white(self) -> bool:
        thumbnail = simplejpeg.decode_jpeg(
            self.jpeg, "GRAY", min_factor=8, min_width=1, min_height=1
        )
        return bool(thumbnail.min() >= _MIN_WHITE_LEVEL)

    def to_pixel_box(self, edges: Edges, margin: int = 0) -> Box | None:
        left, top = (math.floor(edge * self.scale) for edge in edges[:2])
        right, bottom = (math.ceil(edge * self.scale) for edge in edges[2:])
        box = Box.from_edges(left, top, right, bottom)
        return box.expand_by(margin).intersect_with(self.bounds)

    def with_masks(self, mask_edges: list[Edges]) -> "PageImage":
        margin = math.ceil(_MASK_MARGIN * self.scale)
        boxes = (self.to_pixel_box(edges, margin) for edges in mask_edges)
        return self._replace(masked_boxes=tuple(filter(None, boxes)))

    def with_unscanned_regions(self, region_edges: list[Edges]) -> "PageImage":
        boxes = (self.to_pixel_box(edges, _MASK_MARGIN) for edges in region_edges)
        return self._replace(unscanned_boxes=tuple(filter(None, boxes)))

    def with_full_mask(self) -> "PageImage":
        return self._replace(masked_boxes=(self.bounds,))

    def with_changes_masked(self, newer: "PageImage") -> "PageImage":
        """Return this image with a mask over each area that differs in `newer`."""
        if newer.bounds != self.bounds:
            return self.with_full_mask()
        old, new = (simplejpeg.decode_jpeg(image.jpeg).astype(np.int16) for image in (self, newer))
        is_changed = np.abs(old - new).max(axis=2) > _MAX_JPEG_NOISE
        # A box inside a mask would reveal, for example, which key of a masked keypad was pressed.
        for box in self.masked_boxes:
            is_changed[box.slices] = False
        return self._replace(masked_boxes=(*self.masked_boxes, *find_bounding_boxes(is_changed)))

    def resize_to_match(self, reference: "PageImage") -> "PageImage":
        """Scale to `reference`: screenshots have the emulated pixel ratio, and screencasts do not."""
        if self.scale == reference.scale:
            return self
        from PIL import Image

        factor = reference.scale / self.scale
        size, output = (round(self.width * factor), round(self.height * factor)), io.BytesIO()
        with Image.open(io.BytesIO(self.jpeg)) as image:
            image.resize(size, Image.Resampling.BOX).save(output, "JPEG", quality=JPEG_QUALITY)
        return PageImage(output.getvalue(), *size, reference.scale)
