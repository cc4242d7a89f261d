"""Cuts the idle intervals out of a timeline, and gives each remaining entry its video time."""

import bisect
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from testcam.storage.records import Frame, PageAnnotation, RecordingEnd, Tick, TimedRecord
from testcam.timeline.entries import CaptureGap, ResultMarker, TimelineEntry
from testcam.timeline.periodic_changes import PeriodicChange
from testcam.timeline.typing_ticks import add_typing_ticks

LEAD_IN_S = 0.25
LEAD_OUT_S = 1.0


class Resume(TimedRecord, frozen=True):
    """The video starts, or continues after `skipped_s` seconds were cut."""

    skipped_s: float
    #: Whether capture stalled in that interval, so that it cannot be called idle.
    has_capture_gap: bool = False


class TimedEntry(NamedTuple):
    video_t: float
    entry: TimelineEntry | Resume


def cut_timeline(
    entries: Iterable[TimelineEntry],
    *,
    should_trim: bool,
    speed: float,
    start_t: float = 0.0,
    video_t: float = 0.0,
) -> Iterator[TimedEntry]:
    """Yield `entries` from source time `start_t` on with their video times, from `video_t` on."""
    cutter = _Cutter(should_trim, speed, start_t, video_t)
    for entry in add_typing_ticks(entries):
        yield from cutter.process_entry(entry)


class _Cutter:
    def __init__(self, should_trim: bool, speed: float, start_t: float, video_t: float) -> None:
        self._should_trim = should_trim
        self._speed = speed
        self._start_t = start_t
        #: The current kept span: its start in source time and in video time, and its end.
        self._span_start_t, self._span_video_t, self._span_end_t = -math.inf, video_t, -math.inf
        self._is_blank = True
        self._gap_end_t = -math.inf
        #: Frames after the kept span that the next lead-in may show, and the one before those.
        self._held_frames: deque[Frame] = deque()
        #: Entries before the first frame, since a test can click a window before it is captured.
        self._early_entries: deque[TimelineEntry] = deque()

    def process_entry(self, entry: TimelineEntry) -> Iterator[TimedEntry]:
        if entry.t < self._start_t and not isinstance(entry, RecordingEnd):
            yield from self._skip_entry(entry)
            return
        yield from self._start_with_held_frame()
        was_blank = self._is_blank
        if isinstance(entry, Frame):
            self._is_blank = entry.content_box is None
        if self._should_trim:
            yield from self._keep_if_active(entry, was_blank)
        elif self._has_started or isinstance(entry, Frame):
            yield from self._keep_time(entry.t, math.inf)
        if isinstance(entry, CaptureGap):
            self._gap_end_t = entry.end_t
        yield from self._emit_or_hold(entry)

    def _skip_entry(self, entry: TimelineEntry) -> Iterator[TimedEntry]:
        """Skip `entry`, which precedes the start. Only the last frame before the start is kept."""
        if isinstance(entry, Frame):
            self._held_frames, self._is_blank = deque([entry]), entry.content_box is None
        elif isinstance(entry, Tick):
            yield TimedEntry(self._span_video_t, entry)

    def _start_with_held_frame(self) -> Iterator[TimedEntry]:
        """Start the video with the frame that was on the screen at the start, if there was one."""
        if not self._has_started and self._held_frames and not self._is_dropping_blank:
            yield from self._keep_time(self._start_t, LEAD_OUT_S if self._should_trim else math.inf)

    def _keep_if_active(self, entry: TimelineEntry, was_blank: bool) -> Iterator[TimedEntry]:
        if isinstance(entry, RecordingEnd) or self._is_blank:
            if not was_blank:
                # Keep the time up to when the screen went blank, with no lead-out.
                yield from self._keep_time(entry.t, 0)
                self._span_end_t = entry.t
        elif was_blank or not isinstance(
            entry, Tick | PeriodicChange | PageAnnotation | ResultMarker
        ):
            yield from self._keep_time(entry.t, LEAD_OUT_S)

    def _emit_or_hold(self, entry: TimelineEntry) -> Iterator[TimedEntry]:
        """Yield `entry`, or hold it if it is outside the kept span, since a lead-in may include it."""
        if isinstance(entry, Frame) and (entry.t > self._span_end_t or self._is_dropping_blank):
            self._held_frames.append(entry)
            self._drop_held_frames(entry.t - LEAD_IN_S)
        elif self._has_started:
            yield TimedEntry(self._to_video_time(entry.t), entry)
            yield from self._flush_early_entries(entry.t)
        elif isinstance(entry, Tick | RecordingEnd | CaptureGap):
            yield TimedEntry(self._span_video_t, entry)
        else:
            self._early_entries.append(entry)
            while self._early_entries[0].t < entry.t - LEAD_IN_S:
                self._early_entries.popleft()

    @property
    def _is_dropping_blank(self) -> bool:
        return self._should_trim and self._is_blank

    @property
    def _has_started(self) -> bool:
        return self._span_start_t > -math.inf

    def _to_video_time(self, t: float) -> float:
        if not self._has_started:
            return self._span_video_t
        return (
            self._span_video_t
            + (max(self._span_start_t, min(t, self._span_end_t)) - self._span_start_t) / self._speed
        )

    def _drop_held_frames(self, before_t: float) -> None:
        while len(self._held_frames) > 1 and self._held_frames[1].t <= before_t:
            self._held_frames.popleft()

    def _keep_time(self, t: float, lead_out_s: float) -> Iterator[TimedEntry]:
        """Extend the kept span to `t` plus `lead_out_s`, or start a new span if `t` is too far on."""
        lead_in_t = t - LEAD_IN_S if self._has_started else t
        if lead_in_t > self._span_end_t:
            skipped_s = lead_in_t - self._span_end_t if self._has_started else 0.0
            resume = Resume(
                lead_in_t,
                skipped_s,
                has_capture_gap=self._has_started and self._gap_end_t > self._span_end_t,
            )
            self._span_video_t, self._span_start_t, self._span_end_t = (
                self._to_video_time(self._span_end_t),
                lead_in_t,
                lead_in_t,
            )
            self._drop_held_frames(lead_in_t)
            yield TimedEntry(self._span_video_t, resume)
        self._span_end_t = max(self._span_end_t, t + lead_out_s)
        while self._held_frames:
            frame = self._held_frames.popleft()
            yield TimedEntry(self._to_video_time(frame.t), frame)

    def _flush_early_entries(self, t: float) -> Iterator[TimedEntry]:
        while self._early_entries:
            if (entry := self._early_entries.popleft()).t >= t - LEAD_IN_S:
                yield TimedEntry(self._span_video_t, entry)


class KeptSpan(NamedTuple):
    """An interval that the cut keeps, by its start in the raw recording and in the video."""

    source_t: float
    video_t: float


def to_video_time(
    spans: Sequence[KeptSpan], speed: float, duration_s: float, source_t: float
) -> float:
    """Return the video time of `source_t`. A time that was cut maps to the position of the cut."""
    index = bisect.bisect_right(spans, source_t, key=lambda span: span.source_t) - 1
    if index < 0:
        return 0.0
    span_end_video_t = spans[index + 1].video_t if index + 1 < len(spans) else duration_s
    return min(span_end_video_t, spans[index].video_t + (source_t - spans[index].source_t) / speed)
