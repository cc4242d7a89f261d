"""The frame times and input events of a raw recording, without its pixels."""

import bisect
import math
from array import array
from collections.abc import Sequence
from typing import TypeVar

from testcam.geometry import Box
from testcam.storage.directories import RawRecording
from testcam.storage.input_filter import InputFilter
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import (
    MIN_CAPTURE_GAP_S,
    FailureTarget,
    Frame,
    InputEvent,
    PageChange,
    Record,
    RecordingEnd,
    Tick,
    TimedRecord,
    VideoPacket,
)

T = TypeVar("T", bound=TimedRecord)

#: A window that disappears within this long of a frame was being destroyed in that frame.
_WINDOW_TEARDOWN_S = 0.05


class RecordingIndex:
    """Follows `raw_recording` as it grows, and outlives segments that are deleted to free space.

    `masks` are the boxes that were given at render time. Pointer input inside them is dropped.
    """

    def __init__(self, raw_recording: RawRecording, masks: tuple[Box, ...]) -> None:
        #: No record before this time will be added.
        self.watermark_t = 0.0
        self.has_records = False
        self._frame_times = array("d")
        #: The frames in which the screen was empty.
        self._blank_frames: list[Frame] = []
        self._inputs: list[InputEvent] = []
        self._page_changes: list[PageChange] = []
        self._failure_targets: list[FailureTarget] = []
        self._gaps: list[tuple[float, float]] = []
        self._captured_until_t = 0.0
        self._reader = RawRecordingReader(raw_recording)
        self._raw_recording, self._masks = raw_recording, masks

    def read(self) -> None:
        """Index the records that have been written since the last call."""
        input_filter = InputFilter(self._raw_recording, self._masks)
        for record, _, _ in self._reader.read():
            self._track_coverage(record)
            if isinstance(record, Frame) and record.content_box is None:
                self._blank_frames.append(record)
            elif isinstance(record, Frame | VideoPacket):
                self._frame_times.append(record.t)
            elif isinstance(record, InputEvent):
                for event in input_filter.filter_event(record):
                    bisect.insort(self._inputs, event, key=_get_time)
            elif isinstance(record, PageChange):
                bisect.insort(self._page_changes, record, key=_get_time)
            elif isinstance(record, FailureTarget):
                bisect.insort(self._failure_targets, record, key=_get_time)

    def list_inputs(self, start_t: float, end_t: float) -> list[InputEvent]:
        return _slice_records(self._inputs, start_t, end_t)

    def list_page_change_times(self, start_t: float, end_t: float) -> list[float]:
        return [change.t for change in _slice_records(self._page_changes, start_t, end_t)]

    def find_failure_target(self, start_t: float, end_t: float) -> FailureTarget | None:
        return next(reversed(_slice_records(self._failure_targets, start_t, end_t)), None)

    def find_screen_exit(self, start_t: float, end_t: float) -> float | None:
        """Return when the screen first went from showing something to empty in this interval."""
        for blank in _slice_records(self._blank_frames, start_t, end_t):
            count = bisect.bisect_left(self._frame_times, blank.t)
            if count and self._find_next_blank(self._frame_times[count - 1]) is blank:
                return blank.t
        return None

    def list_frame_times(self, start_t: float, end_t: float) -> Sequence[float]:
        """Return the frames that showed a window or a page from `start_t` to `end_t`."""
        first = bisect.bisect_right(self._frame_times, start_t)
        if first:
            blank = self._find_next_blank(self._frame_times[first - 1])
            if blank is None or blank.t > start_t:
                first -= 1
        times = self._frame_times[first : bisect.bisect_right(self._frame_times, end_t)]
        for blank in _slice_records(self._blank_frames, start_t, end_t):
            # A browser's page goes without a paint, so its blank frame has no patches.
            if blank.patches:
                teardown_start = bisect.bisect_right(times, blank.t - _WINDOW_TEARDOWN_S)
                del times[teardown_start : bisect.bisect_left(times, blank.t)]
        return times

    def has_gap(self, start_t: float, end_t: float) -> bool:
        """Return whether capture had stalled or stopped at any time from `start_t` to `end_t`."""
        index = bisect.bisect_right(self._gaps, start_t, key=lambda gap: gap[1])
        has_stalled = index < len(self._gaps) and self._gaps[index][0] < end_t
        return has_stalled or end_t > self._captured_until_t

    def _find_next_blank(self, t: float) -> Frame | None:
        index = bisect.bisect_right(self._blank_frames, t, key=_get_time)
        return self._blank_frames[index] if index < len(self._blank_frames) else None

    def _track_coverage(self, record: Record) -> None:
        if self.has_records and record.t - self._captured_until_t > MIN_CAPTURE_GAP_S:
            self._gaps.append((self._captured_until_t, record.t))
        self.has_records = True
        self._captured_until_t = max(self._captured_until_t, record.t)
        if isinstance(record, Tick):
            self.watermark_t = record.t
        elif isinstance(record, RecordingEnd):
            self.watermark_t = math.inf
            if record.reason == "finished":
                self._captured_until_t = math.inf


def _get_time(record: TimedRecord) -> float:
    return record.t


def _slice_records(records: list[T], start_t: float, end_t: float) -> list[T]:
    first = bisect.bisect_left(records, start_t, key=_get_time)
    return records[first : bisect.bisect_right(records, end_t, key=_get_time)]
