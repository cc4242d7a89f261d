"""Turns a raw recording's records into the frames of a video, each with its overlays."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from testcam import formatting
from testcam.storage.records import (
    MAX_SMALL_CHANGE_RATIO,
    Frame,
    KeyEvent,
    PageChange,
    PointerEvent,
    RecordingEnd,
    ScrollEvent,
    Tick,
    TypingEvent,
)
from testcam.timeline.captions import CaptionTracker
from testcam.timeline.cut import Resume, TimedEntry, cut_timeline
from testcam.timeline.entries import (
    CaptureGap,
    LayerCue,
    Pause,
    ResultMarker,
    TimelineEntry,
    TimelineMarker,
    merge_markers,
    sort_and_mark_gaps,
)
from testcam.timeline.labels import LabelTracker
from testcam.timeline.layers import Cursor, Layer, Point, TimestampOverlay, TouchPoint
from testcam.timeline.periodic_changes import PeriodicChange, mark_periodic_changes
from testcam.timeline.pointers import CURSOR_TRAVEL_S, PointerTracker
from testcam.timeline.typing_ticks import TYPING_TICK_INTERVAL_S

FINAL_HOLD_S = 1.0
#: Players seek and show progress better when no frame lasts longer.
MAX_FRAME_DURATION_S = 1.0
#: How long an overlay, a spinner or a typed letter may wait for a frame, and the same with smooth
#: motion. A frame costs the encoder the same however little changed, so only clips are smooth.
MAX_UPDATE_DELAY_S, _MAX_SMOOTH_UPDATE_DELAY_S = 1 / 7.5, 1 / 15
#: Of a frame that is inserted between two regular ones. Timestamps are whole milliseconds.
_MIN_FRAME_DURATION_S = 0.003
_ROUNDING_ERROR_S = 1e-9


@dataclass(frozen=True)
class RenderStyle:
    fps: float = 30.0
    should_trim: bool = True
    speed: float = 1.0
    has_overlays: bool = True
    #: The text beside the elapsed time, or None for no timestamp.
    timestamp_label: str | None = None
    final_hold_s: float = FINAL_HOLD_S
    #: Whether the pointer moves at the full frame rate.
    has_smooth_motion: bool = False


class OutputFrame(NamedTuple):
    """One frame of the video. It shows until the next one."""

    video_t: float
    source_t: float
    frame: Frame
    layers: tuple[Layer, ...]


def build_video_timeline(
    records: Iterable[TimelineEntry],
    style: RenderStyle,
    start_t: float = 0.0,
    video_t: float = 0.0,
    markers: Iterable[TimelineMarker | Tick] = (),
) -> Iterator[OutputFrame | TimedEntry]:
    """Yield the output frames of `records` from `start_t` on, the first of them at `video_t`.

    Each entry that the cut keeps is yielded too, in step with the frames.
    """
    captions = CaptionTracker()
    entries = captions.collect_captions(merge_markers(records, markers))
    entries = mark_periodic_changes(sort_and_mark_gaps(entries))
    timed_entries = cut_timeline(
        entries, should_trim=style.should_trim, speed=style.speed, start_t=start_t, video_t=video_t
    )
    return _FrameSampler(style, video_t, captions).sample_entries(timed_entries)


def iter_output_frames(entries: Iterable[TimedEntry], style: RenderStyle) -> Iterator[OutputFrame]:
    """Yield the output frames of `entries`, which have been cut already and start the video."""
    items = _FrameSampler(style, 0, CaptionTracker()).sample_entries(entries)
    return (item for item in items if isinstance(item, OutputFrame))


def _list_pointer_positions(frame: OutputFrame) -> list[Point]:
    return [layer.position for layer in frame.layers if isinstance(layer, Cursor | TouchPoint)]


class _FrameSampler:
    """Samples the timeline at the frame rate, and emits a frame where something has changed."""

    def __init__(self, style: RenderStyle, video_t: float, captions: CaptionTracker) -> None:
        self._style = style
        self._captions = captions
        self._next_sample_index = math.ceil(video_t * style.fps - 0.001)
        self._pointers = PointerTracker(has_motion_trail=style.has_smooth_motion)
        self._labels = LabelTracker(gap_rate=0 if style.should_trim else 1 / style.speed)
        self._pending: deque[TimedEntry] = deque()
        #: The last `Resume` or `Pause`, which relates video time to source time.
        self._anchor = TimedEntry(video_t, Resume(0, 0))
        self._frame: Frame | None = None
        self._last_output: OutputFrame | None = None
        self._cued_layers: dict[str, Layer | None] = {}
        self._is_dirty = False
        #: Set while `_frame` is a step's result that has not been emitted: when it appeared.
        self._result_video_t: float | None = None
        self._typing_until_t = 0.0
        #: Since when the frame has been that of a closed page, which keeps its own test's caption.
        self._page_closed_t = math.inf
        self._end_video_t = math.inf

    def sample_entries(self, entries: Iterable[TimedEntry]) -> Iterator[OutputFrame | TimedEntry]:
        for timed in entries:
            video_t, entry = timed
            if isinstance(entry, RecordingEnd):
                yield from self._finish_video(video_t)
                yield timed
                return
            if isinstance(entry, PointerEvent | ScrollEvent):
                self._pointers.add_event(video_t, entry)
            if not isinstance(entry, Tick):
                self._pending.append(timed)
            # The cursor leaves for a position before the event that puts it there.
            yield from self._sample_until(video_t - CURSOR_TRAVEL_S)
            if isinstance(entry, Tick):
                yield timed

    def _finish_video(self, video_t: float) -> Iterator[OutputFrame | TimedEntry]:
        style, self._end_video_t = self._style, video_t
        hold_s = style.final_hold_s if style.should_trim else 0
        yield from self._sample_until(video_t + max(hold_s, 1 / style.fps))
        yield from self._pending
        last_sample_t = (self._next_sample_index - 1) / style.fps
        if self._last_output and last_sample_t > self._last_output.video_t:
            yield self._last_output._replace(video_t=last_sample_t)

    def _sample_until(self, limit_t: float) -> Iterator[OutputFrame | TimedEntry]:
        while (now := self._next_sample_index / self._style.fps) < limit_t - _ROUNDING_ERROR_S:
            self._next_sample_index += 1
            while self._pending and self._pending[0].video_t <= now + _ROUNDING_ERROR_S:
                timed = self._pending.popleft()
                if self._result_video_t is not None and isinstance(timed.entry, Frame):
                    yield from self._insert_result_frame(self._result_video_t, now)
                self._apply_entry(timed)
                yield timed
            if self._frame is None:
                continue
            output, last = self._build_output(self._frame, now), self._last_output
            if (
                not last
                or now - last.video_t >= self._get_max_delay(last, output) - _ROUNDING_ERROR_S
            ):
                self._last_output, self._is_dirty, self._result_video_t = output, False, None
                yield output

    def _insert_result_frame(self, video_t: float, next_sample_t: float) -> Iterator[OutputFrame]:
        """Emit a step's result that would otherwise be replaced before `next_sample_t`."""
        self._result_video_t = None
        earliest_t = self._last_output.video_t + _MIN_FRAME_DURATION_S if self._last_output else 0
        video_t = round(max(earliest_t, min(video_t, next_sample_t - _MIN_FRAME_DURATION_S)), 3)
        if (
            self._frame
            and self._last_output
            and next_sample_t - video_t > _MIN_FRAME_DURATION_S / 2
        ):
            self._last_output = self._build_output(self._frame, video_t)
            yield self._last_output

    def _build_output(self, frame: Frame, video_t: float) -> OutputFrame:
        anchor_video_t, anchor = self._anchor
        rate = 0 if isinstance(anchor, Pause) else self._style.speed
        source_t = anchor.t + (min(video_t, self._end_video_t) - anchor_video_t) * rate
        return OutputFrame(video_t, source_t, frame, self._build_layers(video_t, source_t))

    def _get_max_delay(self, last: OutputFrame, output: OutputFrame) -> float:
        """Return how long the difference between `last` and `output` may wait to be shown."""
        is_smooth = self._style.has_smooth_motion
        if self._is_dirty:
            return 0
        if is_smooth and _list_pointer_positions(last) != _list_pointer_positions(output):
            return 0
        if last.frame is output.frame and last.layers == output.layers:
            return MAX_FRAME_DURATION_S
        return _MAX_SMOOTH_UPDATE_DELAY_S if is_smooth else MAX_UPDATE_DELAY_S

    def _apply_entry(self, timed: TimedEntry) -> None:
        video_t, entry = timed
        if isinstance(entry, Frame):
            self._apply_frame(entry)
        elif isinstance(entry, ResultMarker):
            if not (self._last_output and self._last_output.frame is self._frame):
                self._result_video_t, self._is_dirty = video_t, True
        elif isinstance(entry, PageChange):
            self._pointers.on_page_change(video_t)
        elif isinstance(entry, PointerEvent) and entry.phase != "move":
            # A press or a release is drawn on the frame that it was made on.
            self._is_dirty = True
        elif isinstance(entry, KeyEvent | TypingEvent | Resume | CaptureGap):
            self._labels.add_entry(video_t, entry)
            if isinstance(entry, TypingEvent) and entry.phase == "beat":
                self._typing_until_t = entry.t + TYPING_TICK_INTERVAL_S
        elif isinstance(entry, LayerCue):
            self._cued_layers[entry.slot], self._is_dirty = entry.layer, True
        if isinstance(entry, Resume | Pause):
            self._anchor = timed

    def _apply_frame(self, frame: Frame) -> None:
        if self._frame and (self._frame.width, self._frame.height) != (frame.width, frame.height):
            self._pointers.reset_positions()
        self._frame = frame
        self._page_closed_t = math.inf if frame.content_box or frame.changes else frame.t
        changed_area = sum(box.area for box in frame.changes)
        is_small = changed_area <= frame.width * frame.height * MAX_SMALL_CHANGE_RATIO
        is_typed_text = is_small and frame.t < self._typing_until_t
        if not (is_typed_text or isinstance(frame, PeriodicChange)):
            self._is_dirty = True

    def _build_layers(self, video_t: float, source_t: float) -> tuple[Layer, ...]:
        style = self._style
        pointer_layers = self._pointers.build_layers(video_t)
        layers: list[Layer] = []
        if style.timestamp_label is not None:
            parts = style.timestamp_label, formatting.format_timecode(source_t)
            layers.append(TimestampOverlay(" · ".join(filter(None, parts))))
        if style.has_overlays:
            if caption := self._captions.get_caption_at(min(source_t, self._page_closed_t)):
                layers.append(caption)
            layers += filter(None, self._cued_layers.values())
            layers += pointer_layers + self._labels.build_layers(video_t)
        return tuple(layers)
