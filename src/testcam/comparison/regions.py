"""Finds and classifies the regions in which two downscaled images differ."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from testcam.geometry import Box
from testcam.storage.pixels import Pixels

BoolMask = NDArray[np.bool_]

#: The side of the squares that are compared as a unit. An image's sides are multiples of it.
CELL_SIZE = 4
#: Of 255, and above the noise of JPEG or H.264 in a downscaled image.
_MIN_VISIBLE_DISTANCE = 32
_MIN_PIXEL_COUNT = 5
_CARET_WIDTH = 2
_MAX_STROKE_LENGTH = 32
#: Differences this many cells apart on a line are one region, as the words of a sentence are.
_WORD_GAP_CELLS = 2


class Region(NamedTuple):
    #: The tight bounding box, in pixels.
    box: Box
    #: It has the size of the whole image.
    cell_mask: BoolMask


def compute_diff_mask(one: Pixels, other: Pixels) -> BoolMask:
    visible = np.maximum(one, other) - np.minimum(one, other) > _MIN_VISIBLE_DISTANCE
    mask: BoolMask = visible.view(np.uint32)[..., 0] != 0
    return mask


def to_cell_mask(pixels: BoolMask) -> BoolMask:
    """Return the mask of the cells that contain any of `pixels`."""
    row_words = np.ascontiguousarray(pixels).view(np.uint32) != 0
    cells: BoolMask = row_words.reshape(-1, CELL_SIZE, row_words.shape[1]).any(axis=1)
    return cells


def to_pixel_mask(cells: BoolMask) -> BoolMask:
    return cells.repeat(CELL_SIZE, 0).repeat(CELL_SIZE, 1)


def expand_mask(cells: BoolMask, radius: int) -> BoolMask:
    for _ in range(radius):
        expanded = cells.copy()
        expanded[1:] |= cells[:-1]
        expanded[:-1] |= cells[1:]
        cells = expanded.copy()
        cells[:, 1:] |= expanded[:, :-1]
        cells[:, :-1] |= expanded[:, 1:]
    return cells


def iter_regions(pixels: BoolMask) -> Iterator[Region]:
    """Yield the connected components of `pixels`, except carets and isolated pixels."""
    cell_mask = to_cell_mask(pixels)
    unvisited = set(map(tuple, np.argwhere(cell_mask).tolist()))
    offsets = [(dy, dx) for dy in (-1, 0, 1) for dx in range(-_WORD_GAP_CELLS, _WORD_GAP_CELLS + 1)]
    while unvisited:
        component = [unvisited.pop()]
        for row, column in component:
            neighbors = unvisited.intersection([(row + dy, column + dx) for dy, dx in offsets])
            unvisited -= neighbors
            component += neighbors
        cells = np.zeros_like(cell_mask)
        cells[tuple(np.transpose(component))] = True
        bounding_box = _get_bounding_box(cells).scale_by(CELL_SIZE)
        own_pixels = pixels[bounding_box.slices] & to_pixel_mask(
            cells[bounding_box.to_grid_cells(CELL_SIZE).slices]
        )
        if is_significant(own_pixels):
            yield Region(
                _get_bounding_box(own_pixels).translate_by(bounding_box.x, bounding_box.y), cells
            )


def is_significant(pixels: BoolMask) -> bool:
    """Return whether `pixels` are more than a caret or a few isolated pixels."""
    return bool(pixels.sum() >= _MIN_PIXEL_COUNT and pixels.any(axis=0).sum() > _CARET_WIDTH)


def _get_bounding_box(mask: BoolMask) -> Box:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return Box.from_edges(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)


def is_text_change(one: Pixels, other: Pixels, box: Box) -> bool:
    """Return whether both images have about as much text in `box`, in the same colors, as a clock
    does.
    """
    height, width, _ = one.shape
    if box.h > height / 5 or box.w > width / 2:
        return False
    # A clock's last digit is classified together with its neighbors.
    line = Box(box.x - box.h, box.y - 1, box.w + 2 * box.h, box.h + 2)
    slices = (line.intersect_with(Box(0, 0, width, height)) or box).slices
    pair = np.ascontiguousarray(one[slices]), np.ascontiguousarray(other[slices])
    if _contains_block(*pair, max(CELL_SIZE, box.h // 3)):
        return False
    backgrounds = [np.median(pixels, axis=(0, 1)).astype(np.uint8) for pixels in pair]
    foreground_counts = [
        int(compute_diff_mask(pixels, backgrounds[0][None, None]).sum()) for pixels in pair
    ]
    return min(foreground_counts) * 2.5 >= max(foreground_counts)


def is_short_stroke(one: Pixels, other: Pixels, box: Box) -> bool:
    """Return whether the difference in `box` is only a short stroke, such as a part of a spinner."""
    is_short = max(box.w, box.h) <= _MAX_STROKE_LENGTH
    return is_short and not _contains_block(one[box.slices], other[box.slices], CELL_SIZE)


def _compute_flat_mask(pixels: Pixels) -> BoolMask:
    """Return the mask of the pixels that equal their left and upper neighbors."""
    left, above = (np.roll(pixels, 1, axis) for axis in (1, 0))
    return ~(compute_diff_mask(pixels, left) | compute_diff_mask(pixels, above))


def _contains_block(one: Pixels, other: Pixels, side: int) -> bool:
    """Return whether a solid square of `side` pixels differs, as in a button but not in text."""
    pixels = compute_diff_mask(one, other) & _compute_flat_mask(one) & _compute_flat_mask(other)
    if min(pixels.shape) < side:
        return False
    windows = np.lib.stride_tricks.sliding_window_view
    return bool(windows(windows(pixels, side, 0).all(axis=2), side, 1).all(axis=2).any())


def is_blend(image: Pixels, start: Pixels, end: Pixels, mask: BoolMask) -> bool:
    """Return whether `image` is between `start` and `end` inside `mask`, as during a fade."""
    actual, first, last = (pixels[mask].astype(np.float32) for pixels in (image, start, end))
    change = last - first
    progress = np.clip(((actual - first) * change).sum() / max(float((change**2).sum()), 1), 0, 1)
    return bool(
        (np.abs(first + progress * change - actual).max(axis=1) > _MIN_VISIBLE_DISTANCE).mean()
        < 0.05
    )
