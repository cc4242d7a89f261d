"""Expands an outline to whitespace, since a difference between similar words can start inside a
glyph.
"""

from collections.abc import Sequence

import numpy as np

from testcam.geometry import Box
from testcam.storage.pixels import Pixels

#: A gap must be wider than the spacing between glyphs.
_MIN_GAP_PX, _MAX_EXPANSION_PX = 5, 64
#: Above JPEG noise, on a scale of 0 to 255.
_MIN_CONTRAST = 48


def expand_to_whitespace(box: Box, images: Sequence[Pixels]) -> Box:
    """Move each edge of `box` out to the nearest gap that is blank in all `images`, if one is in
    range.
    """
    bounds = Box(0, 0, *images[0].shape[1::-1])
    around = box.expand_by(_MIN_GAP_PX // 2).intersect_with(bounds) or bounds
    left, right = _expand_range(
        box.x, box.right, [image[around.y : around.bottom] for image in images]
    )
    columns = [image[:, max(0, left) : right].swapaxes(0, 1) for image in images]
    top, bottom = _expand_range(box.y, box.bottom, columns)
    return Box.from_edges(left, top, right, bottom)


def _expand_range(start: int, end: int, bands: list[Pixels]) -> tuple[int, int]:
    """Expand the column range from `start` to `end` to gaps that are blank in all `bands`."""

    def is_blank_gap(x: int) -> bool:
        gaps = (band[:, max(0, x) : max(0, x + _MIN_GAP_PX), :3] for band in bands)
        return all(not gap.size or np.ptp(gap, axis=(0, 1)).max() < _MIN_CONTRAST for gap in gaps)

    return (
        next(
            (
                x
                for x in range(start, start - _MAX_EXPANSION_PX, -1)
                if is_blank_gap(x - _MIN_GAP_PX)
            ),
            start,
        ),
        next((x for x in range(end, end + _MAX_EXPANSION_PX) if is_blank_gap(x)), end),
    )
