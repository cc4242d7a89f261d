"""Draws two labelled runs in one frame. Wide screens are stacked, to be legible on a phone."""

from typing import NamedTuple

import numpy as np
import simplejpeg

from testcam.comparison.frames import ComparisonFrame, Panel
from testcam.comparison.snapshots import Snapshot
from testcam.geometry import Box
from testcam.render.draw import text
from testcam.render.draw.bitmap import Bitmap, Color
from testcam.render.draw.canvas import Canvas
from testcam.render.draw.header import ClipHeader, compute_font_size
from testcam.render.draw.layout import compute_frame_size
from testcam.render.draw.overlays import WHITE
from testcam.storage.mask_labels import build_mask_labels
from testcam.storage.pixels import JPEG_BLOCK_SIZE, Pixels, paint_masks, translate_decode_errors

_WIDTH = 780
#: A screen whose aspect ratio exceeds this is stacked.
_MIN_STACKED_ASPECT_RATIO = 1.15
_GAP = 4
_PASSED_COLOR: Color = (22, 116, 66)
_FAILED_COLOR: Color = (176, 40, 48)


class ComparisonLabels(NamedTuple):
    title: str
    headline: str
    failing_label: str
    passing_label: str


class _PanelCanvas:
    def __init__(self, box: Box, crop: Box) -> None:
        self.box, self.canvas = box, Canvas((box.w, box.h), crop)
        self._current_input: tuple[Snapshot, tuple[Box, ...]] | None = None
        self._pixels: Pixels = np.zeros((0, 0, 4), np.uint8)

    def paint_frame(self, panel: Panel, masks: tuple[Box, ...]) -> list[Box]:
        changed_boxes = []
        if self._current_input != (panel.snapshot, masks):
            self._current_input, self._pixels = (
                (panel.snapshot, masks),
                decode_snapshot(panel.snapshot, masks),
            )
            changed_boxes = [Box(0, 0, *panel.snapshot.size)]
        return self.canvas.paint_frame(self._pixels, changed_boxes, panel.layers)


class ComparisonCanvas:
    """A passing and a failing panel below a header.

    The passing panel is covered by `masks` and by the masks of the failing frame beside it.
    """

    def __init__(
        self, crop: Box, labels: ComparisonLabels, has_step_bar: bool, masks: tuple[Box, ...]
    ) -> None:
        is_stacked = crop.w > crop.h * _MIN_STACKED_ASPECT_RATIO
        max_panel_width = _WIDTH if is_stacked else (_WIDTH - _GAP) // 2
        w, h = compute_frame_size(
            crop.w, crop.h, min(max_panel_width / crop.w, _WIDTH * 1.1 / crop.h)
        )
        width = w if is_stacked else 2 * w + _GAP
        font_size = compute_font_size(width)
        label_bars = (
            _draw_label_bar(labels.passing_label, w, font_size, _PASSED_COLOR),
            _draw_label_bar(labels.failing_label, w, font_size, _FAILED_COLOR),
        )
        first = Box(0, label_bars[0].height, w, h)
        second = (
            first.translate_by(0, first.bottom) if is_stacked else first.translate_by(w + _GAP, 0)
        )
        self._combined_pixels: Pixels = np.zeros((second.bottom, width, 4), np.uint8)
        for label_bar, box in zip(label_bars, (first, second), strict=True):
            bounds = Box(0, 0, label_bar.width, label_bar.height)
            label_bar.composite_onto(
                bounds,
                self._combined_pixels[bounds.translate_by(box.x, box.y - label_bar.height).slices],
            )
        self._passing, self._failing, self._masks = (
            _PanelCanvas(first, crop),
            _PanelCanvas(second, crop),
            masks,
        )
        header = ClipHeader(width, labels.title, labels.headline, has_step_bar)
        self.canvas = Canvas((width, second.bottom), None, header)
        self.stacked_from = header.height if is_stacked else None

    def paint_frame(self, frame: ComparisonFrame) -> list[Box]:
        """Paint `frame`, and return the boxes of `canvas` that changed."""
        existing_masks = frame.passing.snapshot.masked_boxes
        additional_masks = (
            box
            for box in (*self._masks, *frame.failing.snapshot.masked_boxes)
            if box not in existing_masks
        )
        dirty = []
        for panel_canvas, panel, masks in (
            (self._passing, frame.passing, tuple(dict.fromkeys(additional_masks))),
            (self._failing, frame.failing, ()),
        ):
            for box in panel_canvas.paint_frame(panel, masks):
                dirty.append(box.translate_by(panel_canvas.box.x, panel_canvas.box.y))
                self._combined_pixels[dirty[-1].slices] = panel_canvas.canvas.pixels[box.slices]
        return self.canvas.paint_frame(self._combined_pixels, dirty, (frame.step_bar,))


def _draw_label_bar(label: str, width: int, font_size: int, color: Color) -> Bitmap:
    bitmap = Bitmap(width, round(font_size * 0.8) * 2)
    bitmap.fill_color(color)
    glyphs = text.render_text(
        text.truncate_text(label, font_size, width - 2 * font_size), font_size
    )
    bitmap.blend_color(glyphs, WHITE, 1, font_size, (bitmap.height - len(glyphs)) // 2)
    return bitmap


def decode_snapshot(snapshot: Snapshot, masks: tuple[Box, ...]) -> Pixels:
    bounds = Box(0, 0, *snapshot.size)
    pixels: Pixels = np.empty((bounds.h, bounds.w, 4), np.uint8)
    with translate_decode_errors():
        simplejpeg.decode_jpeg(snapshot.jpeg, "BGRX", buffer=pixels)
    # Each pixel of a JPEG block carries information about the whole block, and the decoder blends
    # it one pixel further.
    aligned_masks = tuple(mask.align_to_grid(JPEG_BLOCK_SIZE).expand_by(1) for mask in masks)
    paint_masks(pixels, bounds, aligned_masks)
    for box, label_pixels in build_mask_labels(aligned_masks, bounds):
        pixels[box.slices] = label_pixels
    return pixels
