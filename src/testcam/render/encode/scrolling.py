"""Detects scrolling that exceeds the range of an encoder's default motion search."""

import numpy as np
from numpy.typing import NDArray

from testcam.geometry import Box

#: Any motion search finds a shift below the minimum, and none finds one above the maximum.
_MIN_SCROLL_ROWS, MAX_SCROLL_ROWS = 12, 144
_COLUMN_STEP = 16
#: The required correlation of two frames' row gradients after the shift, from 0 to 1.
_MIN_CORRELATION = 0.6


class ScrollDetector:
    """Correlates the row gradients of consecutive frames, which costs far less than a motion
    search.
    """

    def __init__(self, luma: NDArray[np.uint8]) -> None:
        self._luma = luma
        self._previous_luma = luma[:, ::_COLUMN_STEP].copy()

    def detect_scroll(self, changed: Box) -> bool:
        """Return whether the region `changed` has scrolled. Call this for each frame that `luma`
        holds.
        """
        slices = Box.from_edges(
            changed.x // _COLUMN_STEP, changed.y, changed.right // _COLUMN_STEP, changed.bottom
        ).slices
        current = self._luma[:, ::_COLUMN_STEP][slices]
        has_scrolled = changed.h > MAX_SCROLL_ROWS and _is_shifted(
            _compute_row_gradient(self._previous_luma[slices]), _compute_row_gradient(current)
        )
        self._previous_luma[slices] = current
        return has_scrolled


def _compute_row_gradient(columns: NDArray[np.uint8]) -> NDArray[np.float32]:
    return np.asarray(np.diff(columns.sum(axis=1, dtype=np.float32)))


def _is_shifted(before: NDArray[np.float32], after: NDArray[np.float32]) -> bool:
    correlation = np.correlate(np.pad(before, MAX_SCROLL_ROWS), after)
    shift = abs(int(correlation.argmax()) - MAX_SCROLL_ROWS)
    max_correlation = np.linalg.norm(before) * np.linalg.norm(after)
    return shift > _MIN_SCROLL_ROWS and bool(
        correlation.max() > _MIN_CORRELATION * max_correlation > 0
    )
