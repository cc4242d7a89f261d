"""Inserts evenly spaced events between the start and the end of typing.

They make the cut keep that interval, and keep the "typing…" badge visible. A recording stores the
end of typing only after a pause, so the entries after a start are held for that long.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from testcam.storage.records import TYPING_PAUSE_S, RecordingEnd, Tick, TypingEvent
from testcam.timeline.entries import TimelineEntry

#: Short enough to keep the badge visible in a video that is slowed down.
TYPING_TICK_INTERVAL_S = 0.25


def add_typing_ticks(entries: Iterable[TimelineEntry]) -> Iterator[TimelineEntry]:
    interval: _TypingInterval | None = None
    for entry in entries:
        if isinstance(entry, TypingEvent) and entry.phase == "end":
            if interval:
                yield from interval.finish_at(interval.start_t + entry.duration_s)
            interval = None
        elif isinstance(entry, RecordingEnd) or (
            isinstance(entry, TypingEvent) and entry.phase == "start"
        ):
            if interval:
                yield from interval.finish_at(interval.start_t)
            interval = _TypingInterval(entry.t) if isinstance(entry, TypingEvent) else None
            yield entry
        elif interval is None:
            yield entry
        elif isinstance(entry, Tick):
            known_t = max(interval.start_t, entry.t - TYPING_PAUSE_S)
            yield from interval.advance_to(known_t)
            yield Tick(min(entry.t, known_t))
        else:
            interval.held_entries.append(entry)


class _TypingInterval:
    def __init__(self, start_t: float) -> None:
        self.start_t = start_t
        self.held_entries: deque[TimelineEntry] = deque()
        self._tick_count = 0

    def advance_to(self, t: float) -> Iterator[TimelineEntry]:
        """Yield the ticks and held entries up to `t`, until when typing is known to have continued."""
        while (tick_t := self.start_t + (self._tick_count + 1) * TYPING_TICK_INTERVAL_S) <= t:
            yield from self._release_entries(tick_t)
            yield TypingEvent(tick_t, "beat")
            self._tick_count += 1
        yield from self._release_entries(t)

    def finish_at(self, t: float) -> Iterator[TimelineEntry]:
        yield from self.advance_to(t)
        yield from self.held_entries

    def _release_entries(self, t: float) -> Iterator[TimelineEntry]:
        while self.held_entries and self.held_entries[0].t <= t:
            yield self.held_entries.popleft()
