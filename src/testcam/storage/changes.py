"""Finds the rectangles in which two images differ."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from testcam.geometry import Box
from testcam.storage.pixels import Pixels

#: Changes this far apart get separate boxes, so that a caret is distinguished from a clock.
_MIN_BOX_DISTANCE_PX = 24
_MAX_RUNS = 6
#: Above this area, a sample of the rows is compared first.
_MIN_SAMPLED_AREA = 200_000
_SAMPLE_ROW_STEP = 12


def find_changed_boxes(before: Pixels, after: Pixels, *, is_approximate: bool = False) -> list[Box]:
    """Return the boxes in which `before` and `after` differ.

    A large change is found in a sample of the rows, and then only the rest is compared exactly.
    With `is_approximate` the rest counts as changed too, for a caller that compresses faster than
    it compares.
    """
    old, new = before.view(np.uint32)[..., 0], after.view(np.uint32)[..., 0]
    screen = Box(0, 0, *new.shape[::-1])
    if screen.area < _MIN_SAMPLED_AREA or not (large_box := _find_large_change(old, new, screen)):
        return find_bounding_boxes(old != new)
    if is_approximate:
        return [screen]
    return [large_box] + [
        box.translate_by(part.x, part.y)
        for part in screen.subtract_box(large_box)
        for box in find_bounding_boxes(old[part.slices] != new[part.slices])
    ]


def _find_large_change(old: NDArray[np.uint32], new: NDArray[np.uint32], screen: Box) -> Box | None:
    step = _SAMPLE_ROW_STEP
    for x, y, w, h in find_bounding_boxes(old[::step] != new[::step], cell_height=step):
        if w * h * step > screen.area / 3:
            return Box(x, (y - 1) * step, w, (h + 1) * step).intersect_with(screen)
    return None


def find_bounding_boxes(
    diff_mask: NDArray[np.bool_], cell_width: int = 1, cell_height: int = 1
) -> list[Box]:
    """Return boxes around the set cells of `diff_mask`, in cells of the given size in pixels."""
    boxes = []
    for top, bottom in _find_runs(diff_mask.any(axis=1), _MIN_BOX_DISTANCE_PX // cell_height):
        band = diff_mask[top:bottom]
        columns = _find_runs(band.any(axis=0), _MIN_BOX_DISTANCE_PX // cell_width)
        for left, right in columns:
            first, last = 0, bottom - top
            if len(columns) > 1:
                rows = np.flatnonzero(band[:, left:right].any(axis=1))
                first, last = int(rows[0]), int(rows[-1]) + 1
            boxes.append(Box.from_edges(left, top + first, right, top + last))
    return boxes


def _find_runs(flags: ArrayLike, max_gap: int) -> list[tuple[int, int]]:
    """Return the index ranges of the set `flags`. Gaps of up to `max_gap` do not end a range."""
    indices = np.flatnonzero(flags)
    if not len(indices):
        return []
    breaks = np.flatnonzero(indices[1:] - indices[:-1] > max_gap)
    if not 0 < len(breaks) < _MAX_RUNS:
        return [(int(indices[0]), int(indices[-1]) + 1)]
    starts = [int(indices[0]), *indices[breaks + 1].tolist()]
    ends = [*indices[breaks].tolist(), int(indices[-1])]
    return [(start, end + 1) for start, end in zip(starts, ends, strict=True)]
