"""A device's display geometry over time, as far as polling can determine it."""

import bisect
import threading
from typing import NamedTuple

from testcam.capture.android.display import DisplayGeometry
from testcam.storage.stable_spans import TimeSpan

#: The rotation animation starts before it is logged, and moves content out from under every mask.
_ROTATION_LEAD_S, _ROTATION_TAIL_S = 0.5, 3.0
#: After a fold or a resize, the previous content is shown stretched for up to this long.
_RESIZING_S = 1.5
_UNBOUNDED_T = 1e9


class _Interval(NamedTuple):
    """A time range in which every sample had the same geometry."""

    start: float
    end: float
    display: DisplayGeometry


class DisplayHistory:
    """Thread-safe."""

    def __init__(self, initial_display: DisplayGeometry, t: float) -> None:
        self.initial_display = initial_display
        self._intervals = [_Interval(-_UNBOUNDED_T, t, initial_display)]
        self._rotation_times: list[float] = []
        self._lock = threading.Lock()

    @property
    def known_until_t(self) -> float:
        return self._intervals[-1].end

    def add_sample(
        self, request_t: float, response_t: float, display: DisplayGeometry | None
    ) -> None:
        with self._lock:
            last = self._intervals[-1]
            if display == last.display:
                self._intervals[-1] = last._replace(end=max(request_t, last.end))
            elif display:
                start = response_t + (0 if is_same_size(display, last.display) else _RESIZING_S)
                self._intervals.append(_Interval(max(start, last.end), response_t, display))

    def add_rotation(self, t: float) -> None:
        self._rotation_times.append(t)

    def mark_complete(self) -> None:
        """Extend the last sample indefinitely. Call this if it was taken after the last frame."""
        with self._lock:
            self._intervals[-1] = self._intervals[-1]._replace(end=_UNBOUNDED_T)

    def is_rotating(self, t: float) -> bool:
        return any(
            -_ROTATION_LEAD_S <= t - rotation_t <= _ROTATION_TAIL_S
            for rotation_t in self._rotation_times
        )

    def has_initial_size(self, t: float) -> bool:
        """Return whether the display is known to have had its initial size at `t`, in any rotation."""
        with self._lock:
            index = bisect.bisect_left(self._intervals, t, key=lambda interval: interval.end)
            if index == len(self._intervals):
                return False
            is_between_intervals = t < self._intervals[index].start
            candidates = self._intervals[index - is_between_intervals : index + 1]
        return all(is_same_size(interval.display, self.initial_display) for interval in candidates)

    def get_stable_spans(self) -> list[TimeSpan]:
        """Return the time spans with the initial geometry. A rotation by 180° does not change the
        video.
        """
        with self._lock:
            spans = [
                (interval.start, interval.end)
                for interval in self._intervals
                if interval.display[:2] == self.initial_display[:2]
            ]
        for rotation_t in self._rotation_times:
            before = [(start, min(end, rotation_t - _ROTATION_LEAD_S)) for start, end in spans]
            after = [(max(start, rotation_t + _ROTATION_TAIL_S), end) for start, end in spans]
            spans = [(start, end) for start, end in before + after if start < end]
        return sorted((start, end) for start, end in spans if start < end)


def is_same_size(one: DisplayGeometry, other: DisplayGeometry) -> bool:
    return one.rotate_by(-one.rotation) == other.rotate_by(-other.rotation)
