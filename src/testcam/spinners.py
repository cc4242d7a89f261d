"""Detects a small region that keeps changing, such as a spinner, a caret or a clock.

X11 capture uses it to grab such a region less often, and the timeline uses it to cut the wait.
"""

from collections import deque

from testcam.geometry import Box, compute_bounding_box
from testcam.storage.records import MAX_SMALL_CHANGE_RATIO

#: The longest interval between two changes, which allows for a clock that ticks late.
MAX_PERIOD_S = 1.3
#: Changes that are closer than this are an animation, however irregular they are.
_MAX_ANIMATION_PERIOD_S = 0.3
#: A region is periodic only after this long, so that a viewer sees a spinner start.
_MIN_AGE_S = 0.4
#: The ratio by which a period may differ from an earlier one, since timers run late under load.
_PERIOD_TOLERANCE = 0.3
#: A clock's digit may grow into a few digits, but a caret may not grow into a letter.
_MAX_AREA_GROWTH = 3.5
#: A bar of this height can hold no text.
_MAX_BAR_HEIGHT_PX = 6
#: The width of a clock's last digits, plus the cell that a box in decoded video may add.
_MAX_DIGITS_WIDTH_PX = 36


class ChangingRegion:
    """The history of the changes in one part of a screen, from a first change in `box` at `t`."""

    def __init__(self, t: float, box: Box) -> None:
        #: Around the changes of the last `MAX_PERIOD_S`.
        self.box = box
        self._first_t = t
        self._changes = deque([(t, box)])
        #: The last two intervals, since a caret is often on for longer than it is off.
        self._periods_s = (0.0, 0.0)

    @property
    def last_change_t(self) -> float:
        return self._changes[-1][0]

    @property
    def timeout_s(self) -> float:
        """How soon the next change must come to continue the pattern."""
        period_s = max(self._periods_s) * (1 + _PERIOD_TOLERANCE)
        return min(MAX_PERIOD_S, max(_MAX_ANIMATION_PERIOD_S, period_s))

    def matches_box(self, box: Box) -> bool:
        """Return whether a change in `box` has about the position and size of the earlier ones."""
        if self.box.expand_by(1).contains_box(box):
            return True
        overlap = self.box.intersect_with(box)
        return (
            overlap is not None
            and overlap.area * 2 >= min(box.area, self.box.area)
            and box.area <= self.box.area * _MAX_AREA_GROWTH
        )

    def add_change(self, t: float, box: Box, screen_area: int) -> bool:
        """Record a change in `box` at `t`, and return whether it only continues the pattern."""
        is_periodic = self.matches_box(box) and t - self._first_t >= _MIN_AGE_S
        if period_s := t - self.last_change_t:
            is_regular = any(abs(period_s - s) <= s * _PERIOD_TOLERANCE for s in self._periods_s)
            is_periodic = is_periodic and (is_regular or period_s <= _MAX_ANIMATION_PERIOD_S)
            self._periods_s = self._periods_s[1], period_s
        self._changes.append((t, box))
        while len(self._changes) > 2 and t - self._changes[0][0] > MAX_PERIOD_S:
            self._changes.popleft()
        self.box = compute_bounding_box(box for _, box in self._changes)
        return is_periodic and is_small_change(self.box, screen_area) and not _is_text(self.box)


def is_small_change(box: Box, screen_area: int) -> bool:
    return box.area <= screen_area * MAX_SMALL_CHANGE_RATIO


def _is_text(box: Box) -> bool:
    """Return whether `box` has the shape of a line of text, whose changes always matter."""
    return box.h > _MAX_BAR_HEIGHT_PX and box.w > max(_MAX_DIGITS_WIDTH_PX, box.h * 2.5)
