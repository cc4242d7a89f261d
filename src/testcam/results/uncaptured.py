"""Finds the times at which a test used a page before that page's first frame was captured."""

import bisect
from collections.abc import Sequence


class UncapturedPages:
    """`frame_times` and `page_change_times` are those of one attempt, in order."""

    def __init__(self, frame_times: Sequence[float], page_change_times: Sequence[float]) -> None:
        self._frame_times = frame_times
        self._page_change_times = page_change_times

    def find_first_frame(self, t: float) -> float | None:
        """Return the first frame of the page that was open at `t`, if that frame came later."""
        change_count = bisect.bisect_right(self._page_change_times, t)
        opened_t = self._page_change_times[change_count - 1] if change_count else 0.0
        index = bisect.bisect_left(self._frame_times, opened_t)
        if index < len(self._frame_times) and self._frame_times[index] > t:
            return self._frame_times[index]
        return None

    def is_previous_page_shown(self, t: float) -> bool:
        """Return whether the page had changed by `t`, and its first frame was still to come."""
        has_changed = bool(self._page_change_times) and self._page_change_times[0] <= t
        return has_changed and self.find_first_frame(t) is not None
