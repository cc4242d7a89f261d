"""Reads one raw recording, also while it is being written."""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

from testcam.storage import record_file
from testcam.storage.directories import RawRecording
from testcam.storage.records import Record, RecordingEnd, Tick


class StoredRecord(NamedTuple):
    record: Record
    segment_reader: record_file.RecordFileReader[Record]
    payload_extent: record_file.Extent


class RawRecordingReader:
    """Starts at the last whole frame at or before `start_t`."""

    def __init__(self, raw_recording: RawRecording, start_t: float = 0.0) -> None:
        self._raw_recording = raw_recording
        self._start_t = start_t
        self._segment_start_t = -1.0
        self._segment: record_file.RecordFileReader[Record] | None = None

    def read(self) -> Iterator[StoredRecord]:
        """Yield the records that have been written since the last call, in their stored order."""
        while True:
            # List the segments first: once a later one exists, the current one is complete.
            later = [
                pair
                for pair in self._raw_recording.list_segments()
                if pair[0] > self._segment_start_t
            ]
            if self._segment:
                yield from self._read_remaining(self._segment)
            elif earlier := [pair for pair in later if pair[0] <= self._start_t - 0.001]:
                later = later[len(earlier) - 1 :]
            if not later:
                return
            for index, (segment_start_t, path) in enumerate(later):
                self._segment_start_t = segment_start_t
                with contextlib.suppress(FileNotFoundError):
                    self._segment = record_file.RecordFileReader(path, Record)
                    if index < len(later) - 1:
                        yield from self._read_remaining(self._segment)

    @staticmethod
    def _read_remaining(segment: record_file.RecordFileReader[Record]) -> Iterator[StoredRecord]:
        return (StoredRecord(record, segment, extent) for record, extent in segment.read())


def read_last_record_time(raw_recording: RawRecording) -> float:
    """Return the time of the last record of `raw_recording`."""
    return max(
        (stored.record.t for stored in RawRecordingReader(raw_recording, math.inf).read()),
        default=0.0,
    )


def read_watermark(raw_recording: RawRecording) -> float:
    """Return the time before which no record will be added to `raw_recording`."""
    records = (stored.record for stored in RawRecordingReader(raw_recording, math.inf).read())
    watermarks = (record for record in records if isinstance(record, Tick | RecordingEnd))
    return max((math.inf if isinstance(r, RecordingEnd) else r.t for r in watermarks), default=0.0)
