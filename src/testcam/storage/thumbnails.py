"""Computes thumbnails of small changes for the timeline, which reads no pixels."""

from collections.abc import Callable, Sequence

import numpy as np

from testcam.geometry import Box
from testcam.storage.pixels import Pixels
from testcam.storage.records import MAX_SMALL_CHANGE_RATIO, RegionThumbnail

#: A cell's mean color is free of codec noise and of the colored fringes of text, and still
#: distinguishes a tick from a slash.
_CELL_SIZE = 4
#: Larger screens draw the same things with more pixels, so their cells are twice as large.
_DENSE_SCREEN_AREA = 2560 * 1440
#: The box of a change varies, and its thumbnail must still lie inside an earlier one.
_MARGIN_CELLS = 2


def compute_thumbnails(
    changes: Sequence[Box], screen: Box, get_pixels: Callable[[Box], Pixels]
) -> tuple[RegionThumbnail, ...]:
    """Return a thumbnail for each of `changes`, or none if one is large, since that frame is always
    kept.

    `get_pixels` returns a part of the screen, at its full size or already downscaled.
    """
    if any(box.area > screen.area * MAX_SMALL_CHANGE_RATIO for box in changes):
        return ()
    cell_size = _CELL_SIZE * 2 if screen.area > _DENSE_SCREEN_AREA else _CELL_SIZE
    grid = Box(0, 0, screen.w // cell_size, screen.h // cell_size)
    thumbnails = []
    for box in changes:
        cells = box.to_grid_cells(cell_size).expand_by(_MARGIN_CELLS).intersect_with(grid)
        if cells is None:
            return ()
        thumbnails.append(
            RegionThumbnail(
                cell_size, cells, _compute_cell_means(get_pixels(cells.scale_by(cell_size)), cells)
            )
        )
    return tuple(thumbnails)


def _compute_cell_means(pixels: Pixels, cells: Box) -> bytes:
    cell_size = len(pixels) // cells.h
    rows = pixels.reshape(cells.h, cell_size, -1).sum(axis=1, dtype=np.uint16)
    # The four 16-bit sums of a pixel add up as one word.
    sums = rows.view(np.uint64).reshape(cells.h, cells.w, cell_size).sum(axis=2, keepdims=True)
    return bytes((sums.view(np.uint16)[..., :3] // cell_size**2).astype(np.uint8).tobytes())
