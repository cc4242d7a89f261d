"""The fallback after an error in the timeline: every frame at its own time, with no overlays."""

from collections.abc import Iterable, Iterator

from testcam.storage.records import Frame, RecordingEnd, Tick
from testcam.timeline.cut import Resume, TimedEntry
from testcam.timeline.entries import TimelineEntry
from testcam.timeline.output_frames import OutputFrame


def iter_unedited_frames(
    records: Iterable[TimelineEntry], start_t: float, video_t: float
) -> Iterator[OutputFrame | TimedEntry]:
    first_t: float | None = None
    last_video_t = -1.0
    for record in records:
        if isinstance(record, Frame) and first_t is None:
            first_t = max(start_t, record.t)
            yield TimedEntry(video_t, Resume(first_t, 0))
        now = video_t if first_t is None else video_t + max(0, record.t - first_t)
        if isinstance(record, Frame) and now - last_video_t > 0.002:
            last_video_t = now
            yield OutputFrame(now, max(start_t, record.t), record, ())
        elif isinstance(record, Tick | RecordingEnd):
            yield TimedEntry(now, record)
            if isinstance(record, RecordingEnd):
                return
