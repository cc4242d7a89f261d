"""Merges the input events that a browser reports with those of the X server, without duplicates."""

from collections import deque

from testcam.storage.records import InputEvent, KeyEvent, PageAnnotation, TypingEvent

#: The largest difference between the two timestamps of one event.
DUPLICATE_TOLERANCE_S = 0.15
_MAX_SERVER_EVENT_COUNT = 2000


class RelayedEventQueue:
    def __init__(self) -> None:
        self._browser_events: deque[InputEvent | PageAnnotation] = deque()
        self._recent_server_events: deque[InputEvent] = deque(maxlen=_MAX_SERVER_EVENT_COUNT)

    def add_event(self, event: InputEvent | PageAnnotation) -> None:
        """May be called from any thread."""
        self._browser_events.append(event)

    def merge_events(
        self, server_events: list[InputEvent], end_t: float
    ) -> list[InputEvent | PageAnnotation]:
        """Return `server_events` and the browser's other events up to `end_t`.

        The X server must have reported its duplicates of those by now.
        """
        recent = self._recent_server_events
        recent += server_events
        merged: list[InputEvent | PageAnnotation] = [*server_events]
        while self._browser_events and self._browser_events[0].t <= end_t:
            event = self._browser_events.popleft()
            while recent and recent[0].t < event.t - 2 * DUPLICATE_TOLERANCE_S:
                recent.popleft()
            if isinstance(event, PageAnnotation) or not any(
                _is_duplicate(event, other) for other in recent
            ):
                merged.append(event)
        return merged


def _is_duplicate(first: InputEvent, second: InputEvent) -> bool:
    keyboard_types = KeyEvent, TypingEvent
    is_same_device = isinstance(first, keyboard_types) == isinstance(second, keyboard_types)
    return is_same_device and abs(first.t - second.t) <= DUPLICATE_TOLERANCE_S
