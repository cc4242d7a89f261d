"""Reduces typed keys to a start and an end, which reveal neither their count nor their timing."""

import math

from testcam.storage.records import TYPING_PAUSE_S, TypingEvent

#: A duration is rounded down to this, so that two or three keys cannot be distinguished from one.
_DURATION_STEP_S = 0.5


class TypingIntervalTracker:
    """Each method returns the records to store."""

    def __init__(self) -> None:
        self._start_t: float | None = None
        #: The last key, unless other input has come since.
        self._last_key_t: float | None = None

    def on_key(self, t: float) -> list[TypingEvent]:
        records, last_key_t = self.on_tick(t), self._last_key_t
        self._last_key_t = t
        # One key after a long pause starts nothing, or very slow typing would store every key.
        if self._start_t is None and (last_key_t is None or t - last_key_t <= TYPING_PAUSE_S):
            self._start_t = t
            records.append(TypingEvent(t, "start"))
        return records

    def on_tick(self, t: float) -> list[TypingEvent]:
        has_paused = self._last_key_t is not None and t - self._last_key_t > TYPING_PAUSE_S
        return self._close_interval(t) if has_paused else []

    def end_interval(self, t: float) -> list[TypingEvent]:
        """End the current interval, because of other input or the end of the recording."""
        records, self._last_key_t = self._close_interval(t), None
        return records

    def _close_interval(self, t: float) -> list[TypingEvent]:
        start_t, self._start_t = self._start_t, None
        if start_t is None or self._last_key_t is None:
            return []
        return [
            TypingEvent(
                max(t, start_t),
                "end",
                math.floor((self._last_key_t - start_t) / _DURATION_STEP_S) * _DURATION_STEP_S,
            )
        ]
