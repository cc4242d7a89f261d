"""Supplies a raw recording's records and markers to the timeline, without ever blocking."""

from collections.abc import Iterator

from testcam.results.run_results import RunResults
from testcam.storage.record_stream import RecordStream
from testcam.storage.records import RecordingEnd, Tick
from testcam.timeline.attempt_markers import AttemptMarkerReader
from testcam.timeline.entries import TimelineEntry, TimelineMarker


class TimelineInput:
    """While either stream has nothing new, it repeats its last tick and sets `is_starved`."""

    def __init__(self, results: RunResults) -> None:
        self.is_starved = False
        self._results = results

    def iter_records(self, stream: RecordStream) -> Iterator[TimelineEntry]:
        tick_t = last_t = 0.0
        while True:
            run_end = self._results.end_record
            for record in stream.read():
                last_t = max(last_t, record.t)
                if isinstance(record, Tick):
                    tick_t = record.t
                yield record
            if run_end:
                # The consumer stops at an end record, so this is reached only if capture was killed.
                yield Tick(last_t)
                if run_end.exit_code is None and run_end.is_cancelled:
                    yield RecordingEnd(last_t, "cancelled")
                yield RecordingEnd(max(last_t, run_end.t), "capture-failed")
                return
            self.is_starved = True
            yield Tick(tick_t)

    def iter_markers(self, reader: AttemptMarkerReader) -> Iterator[TimelineMarker | Tick]:
        watermark_t = -1.0
        while True:
            run_end, markers = self._results.end_record, reader.read()
            previous_t, watermark_t = watermark_t, reader.get_watermark()
            yield from markers
            if run_end:
                return
            self.is_starved = self.is_starved or watermark_t <= previous_t
            yield Tick(watermark_t)
