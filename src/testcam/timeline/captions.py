"""Tracks which test's title is the caption at each time of the main video."""

from collections import deque
from collections.abc import Iterable, Iterator

from testcam.timeline.entries import AttemptBoundary, FailureMarker, TimelineEntry
from testcam.timeline.layers import Caption

#: A caption turns red this much early, so that the failing frame has it.
_FAILURE_LEAD_S = 0.05


class CaptionTracker:
    """Captions are keyed by source time, so they also change inside the intervals that are cut."""

    def __init__(self) -> None:
        self._pending: deque[tuple[float, Caption]] = deque()
        self._current: Caption | None = None

    def collect_captions(self, entries: Iterable[TimelineEntry]) -> Iterator[TimelineEntry]:
        """Yield `entries` unchanged, and queue a caption for each attempt boundary and failure."""
        for entry in entries:
            if isinstance(entry, AttemptBoundary) and entry.caption:
                self._pending.append((entry.t, Caption(entry.caption, has_failed=False)))
            elif isinstance(entry, FailureMarker):
                self._pending.append(
                    (entry.t - _FAILURE_LEAD_S, Caption(entry.caption, has_failed=True))
                )
            yield entry

    def get_caption_at(self, source_t: float) -> Caption | None:
        """Return the caption at `source_t`, which must not decrease from call to call."""
        while self._pending and self._pending[0][0] <= source_t:
            self._current = self._pending.popleft()[1]
        return self._current
