"""Locates the lines of text in a frame without reading them, by recursive XY-cuts of its edges."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from testcam.geometry import Box, compute_bounding_box

GrayPixels = NDArray[np.uint8]
EdgeMap = NDArray[np.bool_]

#: The least difference between horizontal neighbours that is an edge. Codec noise stays below it.
MIN_EDGE_CONTRAST = 28
_MIN_TEXT_HEIGHT, _MIN_TEXT_WIDTH = 4, 4
#: A region up to this height cannot hold two legible lines.
_MAX_SMALL_LINE_HEIGHT = 19
_MAX_AMBIGUOUS_HEIGHT = 30
#: A vertical edge through this many consecutive cells is a border, not a glyph.
_BORDER_CELL_HEIGHT, _MIN_BORDER_CELL_COUNT = 16, 4
#: So is a column with an edge in this ratio of its region's rows.
_MIN_BORDER_RATIO = 0.9
#: The gap that separates two texts on one row, as a multiple of their height.
_MIN_GAP_TO_HEIGHT_RATIO = 1.6
_MIN_COLUMN_GAP, _MAX_COLUMN_GAP = 4, 12
_MAX_LINE_HEIGHT = 160
_MAX_DEPTH = 50
#: A row with this ratio of the most edges in its region is inside a line, not between two.
_MIN_DENSE_ROW_RATIO = 0.45
#: A row of one line crosses about three strokes in a width equal to the line's height.
_MAX_STROKES_PER_LINE_HEIGHT = 4.6
#: In an undivided region of this height, only edges of this contrast are taken for text.
_MIN_PHOTO_HEIGHT, _MIN_CONTRAST_ON_PHOTO = 100, 70


def detect_edges(gray_pixels: GrayPixels, min_contrast: int = MIN_EDGE_CONTRAST) -> EdgeMap:
    """Flags each pixel that differs from its left neighbour, so horizontal lines are ignored."""
    left, right = gray_pixels[:, :-1], gray_pixels[:, 1:]
    edges = np.zeros(gray_pixels.shape, np.bool_)
    difference = np.maximum(left, right)
    difference -= np.minimum(left, right)
    np.greater_equal(difference, min_contrast, out=edges[:, 1:])
    return edges


class TextRegionFinder:
    """Divides the successive frames of one screen, reusing the result for each unchanged box."""

    def __init__(self) -> None:
        self._regions_by_box: dict[Box, list[Box]] = {}

    def find_regions(self, gray_pixels: GrayPixels, edges: EdgeMap, changed_box: Box) -> list[Box]:
        """Returns a box for each line of text among the `edges` of `gray_pixels`, and modifies `edges`.

        Both differ from those of the last call only in `changed_box`. Content that cannot be
        divided, such as a sharp photo, is returned as one larger box.
        """
        # A change can create or remove a long border that extends this far beyond it.
        margin = (_MIN_BORDER_CELL_COUNT + 2) * _BORDER_CELL_HEIGHT
        x, y, width, height = changed_box
        stale_box = Box(x - 1, y - margin, width + 2, height + 2 * margin)
        self._regions_by_box = {
            box: regions
            for box, regions in self._regions_by_box.items()
            if not box.intersect_with(stale_box)
        }
        _remove_long_borders(edges)
        return _merge_neighbors(
            self._divide_box(gray_pixels, edges, Box(0, 0, *edges.shape[::-1]), 0)
        )

    def _divide_box(
        self, gray_pixels: GrayPixels, edges: EdgeMap, box: Box, depth: int
    ) -> list[Box]:
        if depth > _MAX_DEPTH:
            return [box]
        regions: list[Box] = []
        for band in _split_rows(edges, box):
            if band not in self._regions_by_box:
                self._regions_by_box[band] = self._divide_band(gray_pixels, edges, band, depth)
            regions += self._regions_by_box[band]
        return regions

    def _divide_band(
        self, gray_pixels: GrayPixels, edges: EdgeMap, band: Box, depth: int
    ) -> list[Box]:
        parts = _split_columns(edges, band)
        if len(parts) == 1 and parts[0].w >= _MIN_TEXT_WIDTH:
            box = parts[0]
            if is_single_line(gray_pixels[box.slices]):
                return parts
            if lines := _split_touching_lines(edges, box):
                parts = lines
            elif not (_remove_texture(gray_pixels, edges, box) or _remove_borders(edges, box)):
                return parts
        return [
            region
            for part in parts
            if part.w >= _MIN_TEXT_WIDTH
            for region in self._divide_box(gray_pixels, edges, part, depth + 1)
        ]


def is_single_line(gray_pixels: GrayPixels) -> bool:
    """Returns whether the text in `gray_pixels` is large enough to fill their height."""
    height, width = len(gray_pixels), len(gray_pixels[0])
    if height <= _MAX_SMALL_LINE_HEIGHT:
        return True
    # Two small lines resemble one large line here, so only a single letter is certain.
    if height <= _MAX_AMBIGUOUS_HEIGHT:
        return height / 4 < width < height
    is_rising = np.diff(gray_pixels.astype(np.int16)) >= MIN_EDGE_CONTRAST
    stroke_count = int((is_rising[:, 1:] & ~is_rising[:, :-1]).sum(axis=1).max())
    return (
        height <= _MAX_LINE_HEIGHT
        and stroke_count * height <= max(width, height) * _MAX_STROKES_PER_LINE_HEIGHT
    )


def iter_runs(flags: ArrayLike, min_gap: int) -> Iterator[tuple[int, int]]:
    """Yields `(start, end)` of each run of true `flags`, joining runs under `min_gap` apart."""
    indices = np.asarray(flags).nonzero()[0]
    if len(indices):
        breaks = (indices[1:] - indices[:-1] > min_gap).nonzero()[0]
        start = int(indices[0])
        for index in breaks.tolist():
            yield start, int(indices[index]) + 1
            start = int(indices[index + 1])
        yield start, int(indices[-1]) + 1


def _remove_long_borders(edges: EdgeMap) -> None:
    """Clears the borders of windows, tables and scroll bars, which would join the lines beside them."""
    row_count = len(edges) // _BORDER_CELL_HEIGHT
    if row_count < _MIN_BORDER_CELL_COUNT:
        return
    cells = edges[: row_count * _BORDER_CELL_HEIGHT].reshape(row_count, _BORDER_CELL_HEIGHT, -1)
    is_full: EdgeMap = np.logical_and.reduce(cells, axis=1)
    is_border_start = is_full[: row_count - _MIN_BORDER_CELL_COUNT + 1].copy()
    for offset in range(1, _MIN_BORDER_CELL_COUNT):
        is_border_start &= is_full[offset : offset + len(is_border_start)]
    for x in np.flatnonzero(is_border_start.any(axis=0)).tolist():
        for start, end in iter_runs(is_border_start[:, x], 1):
            # One more cell at each end holds the rest of the border.
            top = max(0, start - 1) * _BORDER_CELL_HEIGHT
            edges[top : (end + _MIN_BORDER_CELL_COUNT) * _BORDER_CELL_HEIGHT, x] = False


def _remove_borders(edges: EdgeMap, box: Box) -> bool:
    """Clears the columns of `box` that are a field's border, and returns whether there were any."""
    region = edges[box.slices]
    is_border = np.count_nonzero(region, axis=0) >= box.h * _MIN_BORDER_RATIO
    region[:, is_border] = False
    return bool(is_border.any())


def _remove_texture(gray_pixels: GrayPixels, edges: EdgeMap, box: Box) -> bool:
    """Clears the weak edges of a `box` that is as tall as a photo, and returns whether there were any."""
    if box.h < _MIN_PHOTO_HEIGHT:
        return False
    region = edges[box.slices]
    is_weak = region & ~detect_edges(gray_pixels[box.slices], _MIN_CONTRAST_ON_PHOTO)
    region[is_weak] = False
    return bool(is_weak.any())


def _split_touching_lines(edges: EdgeMap, box: Box) -> list[Box]:
    """Cuts `box` at the sparsest row between dense ones. Returns nothing unless it holds several lines."""
    edge_counts = edges[box.slices].sum(axis=1)
    runs = iter_runs(edge_counts > edge_counts.max() * _MIN_DENSE_ROW_RATIO, 1)
    cores = [(top, bottom) for top, bottom in runs if bottom - top >= _MIN_TEXT_HEIGHT]
    heights = [bottom - top for top, bottom in cores]
    # The ascenders of one large line are dense too, but less than half as tall as the rest of it.
    if (
        len(cores) < 2
        or max(heights) > 2 * _MAX_SMALL_LINE_HEIGHT
        or (len(cores) == 2 and max(heights) > 2 * min(heights))
    ):
        return []
    cuts = [
        start + int(edge_counts[start:end].argmin())
        for (_, start), (end, _) in itertools.pairwise(cores)
    ]
    return [
        Box(box.x, box.y + top, box.w, bottom - top)
        for top, bottom in itertools.pairwise([0, *cuts, box.h])
    ]


def _split_rows(edges: EdgeMap, box: Box) -> list[Box]:
    runs = iter_runs(edges[box.slices].any(axis=1), 1)
    return [
        Box(box.x, box.y + top, box.w, bottom - top)
        for top, bottom in runs
        if bottom - top >= _MIN_TEXT_HEIGHT
    ]


def _split_columns(edges: EdgeMap, band: Box) -> list[Box]:
    min_gap = min(max(band.h // 4, _MIN_COLUMN_GAP), _MAX_COLUMN_GAP)
    if band.h <= _MAX_SMALL_LINE_HEIGHT:
        min_gap = max(int(band.h * _MIN_GAP_TO_HEIGHT_RATIO), _MAX_COLUMN_GAP)
    runs = iter_runs(edges[band.slices].any(axis=0), min_gap)
    return [Box(band.x + left, band.y, right - left, band.h) for left, right in runs]


def _merge_neighbors(regions: list[Box]) -> list[Box]:
    """Joins the words and letters of one line, which the cuts of a tall band have separated."""
    finished: list[Box] = []
    active: list[Box] = []
    for box in sorted(regions):
        for index, line in enumerate(active):
            if line.y < box.y + box.h and box.y < line.y + line.h and _is_same_line(line, box):
                active[index] = compute_bounding_box((line, box))
                break
        else:
            (finished if box.h > _MAX_LINE_HEIGHT else active).append(box)
    return finished + active


def _is_same_line(left: Box, right: Box) -> bool:
    min_height, max_height = sorted((left.h, right.h))
    overlap = min(left.bottom, right.bottom) - max(left.y, right.y)
    max_gap = min(max_height * _MIN_GAP_TO_HEIGHT_RATIO, max(min_height, 2 * _MAX_COLUMN_GAP))
    return (
        right.x - left.right < max_gap
        and overlap >= 0.7 * min_height
        and max_height < 2 * min_height
    )
