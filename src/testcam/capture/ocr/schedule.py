"""Decides at which priority a pending frame is read, and when it is dropped."""

import bisect
import enum
import math
import time

from testcam.capture.ocr.pending_frame import PendingFrame

#: A frame that is replaced sooner than this is part of a motion, not a state of the screen.
_MIN_STABLE_DURATION_S = 0.4
#: How long each kind of frame waits for the idle worker.
_TRANSIENT_TIMEOUT_S, _PINNED_TIMEOUT_S, _STABLE_TIMEOUT_S = 1.0, 1.0, 3.0
#: A transient frame that needs no OCR is still stored at this age.
_SCAN_TIMEOUT_S = 5.0
#: Frames that are not pinned may use this ratio of one CPU at normal priority.
_URGENT_TIME_RATIO = 0.1
_MAX_URGENT_BURST_S = 3.0
#: After `close`, how long stable frames, and then pinned frames, are still read.
_STABLE_CLOSE_TIMEOUT_S, _PINNED_CLOSE_TIMEOUT_S = 3.0, 8.0
#: A frame that is still unread after this long means that the worker hangs.
_READ_TIMEOUT_S = 60.0
#: In a video file, transient frames are read at this interval.
_FILE_SAMPLE_INTERVAL_S = 0.5


class ReadAction(enum.Enum):
    READ_AT_IDLE_PRIORITY = enum.auto()
    READ_AT_NORMAL_PRIORITY = enum.auto()
    #: The previous frame stays on screen until the next one.
    DROP = enum.auto()
    #: The unread parts are covered, since the previous frame would be wrong evidence.
    HIDE = enum.auto()


class LiveSchedule:
    """For a screen that is being captured, while the tests have first call on the CPU."""

    #: Whether a source waits for OCR, instead of queueing more frames.
    should_block_source = False

    def __init__(self) -> None:
        self._pinned_times: list[float] = []
        self._close_monotonic_s = math.inf
        self._urgent_budget_s = _MAX_URGENT_BURST_S
        self._budget_monotonic_s = time.monotonic()

    def add_pinned_time(self, t: float) -> None:
        bisect.insort(self._pinned_times, t)

    def is_pinned(self, frame: PendingFrame) -> bool:
        index = bisect.bisect_left(self._pinned_times, frame.t)
        next_t = math.inf if frame.next_t is None else frame.next_t
        return index < len(self._pinned_times) and self._pinned_times[index] < next_t

    def is_transient(self, frame: PendingFrame) -> bool:
        return (
            frame.next_t is not None
            and frame.next_t - frame.t < _MIN_STABLE_DURATION_S
            and not self.is_pinned(frame)
        )

    def should_skip_scan(self, frame: PendingFrame) -> bool:
        """Returns whether `frame` is too late even to look its lines up in the cache."""
        age_s = time.monotonic() - frame.queued_monotonic_s
        return self.is_transient(frame) and age_s > _SCAN_TIMEOUT_S

    def on_close(self) -> None:
        self._close_monotonic_s = min(self._close_monotonic_s, time.monotonic())

    def on_frame_stored(self, frame: PendingFrame) -> None:
        pass

    def consume_urgent_time(self, duration_s: float) -> None:
        self._urgent_budget_s = max(self._urgent_budget_s - duration_s, -_MAX_URGENT_BURST_S)

    def choose_action(self, frame: PendingFrame) -> ReadAction:
        """Returns what to do now with `frame`, the oldest pending one, which has unread text."""
        now = time.monotonic()
        age_s, closing_s = now - frame.queued_monotonic_s, now - self._close_monotonic_s
        is_closing = closing_s >= 0
        if self.is_pinned(frame) or (is_closing and frame.next_t is None):
            if closing_s > _PINNED_CLOSE_TIMEOUT_S or age_s > _READ_TIMEOUT_S:
                return ReadAction.HIDE
            if is_closing or age_s > _PINNED_TIMEOUT_S:
                return ReadAction.READ_AT_NORMAL_PRIORITY
            return ReadAction.READ_AT_IDLE_PRIORITY
        if self.is_transient(frame) and age_s > _TRANSIENT_TIMEOUT_S:
            return ReadAction.DROP
        if is_closing:
            is_late = closing_s > _STABLE_CLOSE_TIMEOUT_S
            return ReadAction.DROP if is_late else ReadAction.READ_AT_NORMAL_PRIORITY
        if age_s <= _STABLE_TIMEOUT_S:
            return ReadAction.READ_AT_IDLE_PRIORITY
        if self._has_urgent_budget(now) and age_s <= _READ_TIMEOUT_S:
            return ReadAction.READ_AT_NORMAL_PRIORITY
        return ReadAction.READ_AT_IDLE_PRIORITY if frame.next_t is None else ReadAction.DROP

    def _has_urgent_budget(self, now: float) -> bool:
        refill_s = (now - self._budget_monotonic_s) * _URGENT_TIME_RATIO
        self._urgent_budget_s = min(self._urgent_budget_s + refill_s, _MAX_URGENT_BURST_S)
        self._budget_monotonic_s = now
        return self._urgent_budget_s > 0


class FileSchedule(LiveSchedule):
    """For a video file that is imported after the tests, so that no frame is late."""

    should_block_source = True

    def __init__(self) -> None:
        super().__init__()
        self._last_stored_t = -math.inf

    def on_frame_stored(self, frame: PendingFrame) -> None:
        self._last_stored_t = frame.t

    def choose_action(self, frame: PendingFrame) -> ReadAction:
        if time.monotonic() - frame.queued_monotonic_s > _READ_TIMEOUT_S:
            return ReadAction.HIDE
        if self.is_transient(frame) and frame.t - self._last_stored_t < _FILE_SAMPLE_INTERVAL_S:
            return ReadAction.DROP
        return ReadAction.READ_AT_NORMAL_PRIORITY
