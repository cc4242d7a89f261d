"""Writes "hidden" on the masked parts of a frame, so that they do not look like a rendering error."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from testcam.font import FONT_FILE
from testcam.geometry import Box
from testcam.storage.pixels import MASK_COLOR, Pixels, paint_masks

_LABEL_TEXT = "hidden"
_LABEL_COLOR = (200, 192, 188, 0)
#: In pixels. The largest that fits is used.
_FONT_SIZES = 18, 14, 11
_PADDING = 2


def build_mask_labels(masked_boxes: Iterable[Box], screen: Box) -> list[tuple[Box, Pixels]]:
    """Return the box and the pixels of a label for each of `masked_boxes` that is large enough."""
    labels: list[tuple[Box, Pixels]] = []
    for visible_box in filter(None, (box.intersect_with(screen) for box in masked_boxes)):
        for label_pixels in map(_render_label, _FONT_SIZES):
            h, w, _ = label_pixels.shape
            label_box = Box(
                visible_box.x + (visible_box.w - w) // 2,
                visible_box.y + (visible_box.h - h) // 2,
                w,
                h,
            )
            if visible_box.contains_box(label_box.expand_by(_PADDING)):
                if not any(label_box.intersect_with(other) for other, _ in labels):
                    labels.append((label_box, label_pixels))
                break
    return labels


def make_fully_masked_image(template: Pixels) -> Pixels:
    pixels, screen = np.empty_like(template), Box(0, 0, *template.shape[1::-1])
    paint_masks(pixels, screen, (screen,))
    for label_box, label_pixels in build_mask_labels([screen], screen):
        pixels[label_box.slices] = label_pixels
    return pixels


@lru_cache
def _render_label(size: int) -> Pixels:
    font = ImageFont.truetype(FONT_FILE, size)
    left, top, right, bottom = map(int, font.getbbox(_LABEL_TEXT))
    image = Image.new("RGBX", (right - left, bottom - top), MASK_COLOR)
    ImageDraw.Draw(image).text((-left, -top), _LABEL_TEXT, _LABEL_COLOR, font)
    return np.asarray(image)
