"""Finds possible secrets in a line that the edge of a viewport cuts, which OCR cannot read."""

import numpy as np

from testcam.capture.ocr.messages import RecognizedLines, Word
from testcam.capture.ocr.text_regions import GrayPixels, detect_edges, iter_runs
from testcam.geometry import Box

#: A run of glyphs without a space may be a token if a row crosses this many strokes, which is about
#: eight characters in any font size.
_MIN_TOKEN_STROKE_COUNT = 14
_MIN_TOKEN_WIDTH = 50
#: Narrower gaps also open inside a token, where the cut removes the wide part of a glyph.
_MIN_SPACE_WIDTH = 8
#: A pixel with this ratio of the line's highest contrast belongs to a glyph.
_MIN_GLYPH_CONTRAST_RATIO = 0.35
_MAX_LINE_HEIGHT = 40
#: Whole capitals of the smallest legible font are taller than this, so a line of this height is cut
#: even where no boundary shows, as in a frame that caught an app while it was painting.
_MAX_FRAGMENT_HEIGHT = 7
#: The viewport's edge is at most this many rows from the cut glyphs.
MAX_EDGE_DISTANCE = 2
_MIN_EDGE_CONTRAST = 6
#: A cut row has at least this ratio of the edges of the line's densest row.
_MIN_CUT_DENSITY_RATIO = 0.4
#: A word that was read with this confidence is legible, so the matcher decides on it.
_MIN_CONFIDENCE = 80


def has_clipped_token(
    gray_pixels: GrayPixels, region: Box, recognized_lines: RecognizedLines
) -> bool:
    """Returns whether the top or bottom of `region` is cut off, and it has a long, illegible word."""
    if region.w < _MIN_TOKEN_WIDTH or region.h > _MAX_LINE_HEIGHT or len(recognized_lines) > 1:
        return False
    words = [word for line in recognized_lines for word in line]
    if words and all(word.confidence >= _MIN_CONFIDENCE for word in words):
        return False
    pixels = gray_pixels[region.slices]
    edge_counts = detect_edges(pixels).sum(axis=1)
    rows = np.flatnonzero(edge_counts >= _MIN_TOKEN_STROKE_COUNT // 2).tolist()
    if not rows:
        return False
    background = int(np.bincount(pixels[rows].ravel()).argmax())
    is_fragment = len(rows) <= _MAX_FRAGMENT_HEIGHT
    is_clipped = any(
        edge_counts[row] >= edge_counts.max() * _MIN_CUT_DENSITY_RATIO
        and (is_fragment or _has_boundary(gray_pixels, region, background, region.y + row, step))
        for row, step in ((rows[0], -1), (rows[-1], 1))
    )
    return is_clipped and _has_long_illegible_run(pixels[rows], background, words)


def _has_long_illegible_run(pixels: GrayPixels, background: int, words: list[Word]) -> bool:
    contrast = np.abs(pixels.astype(np.int16) - background)
    is_glyph = contrast > contrast.max() * _MIN_GLYPH_CONTRAST_RATIO
    for word in words:
        if word.confidence >= _MIN_CONFIDENCE:
            is_glyph[:, max(0, word.box.x) : word.box.right] = False
    is_stroke_start = is_glyph[:, 1:] & ~is_glyph[:, :-1]
    runs = iter_runs(is_glyph.any(axis=0), max(_MIN_SPACE_WIDTH, len(pixels) * 2 // 3))
    return any(
        is_stroke_start[:, left:right].sum(axis=1).max() >= _MIN_TOKEN_STROKE_COUNT
        for left, right in runs
    )


def _has_boundary(gray_pixels: GrayPixels, region: Box, background: int, y: int, step: int) -> bool:
    """Returns whether the `background` of `region` ends just beyond row `y`, in direction `step`."""
    for distance in range(1, MAX_EDGE_DISTANCE + 1):
        row = y + distance * step
        if not 0 <= row < len(gray_pixels):
            return True
        pixels = gray_pixels[row, region.x : region.right].astype(np.int16)
        if (np.abs(pixels - background) >= _MIN_EDGE_CONTRAST).mean() > 0.9:
            return True
    return False
