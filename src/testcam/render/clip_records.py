"""Reads the records of one clip, and refuses a clip that would end on a wrong frame."""

from collections.abc import Iterator
from enum import Enum

from testcam.storage.record_stream import RecordStream
from testcam.storage.records import MIN_CAPTURE_GAP_S, RecordingEnd, Tick
from testcam.timeline.entries import TimelineEntry


class NoClipReason(Enum):
    """Why a failure has no clip, and what to do about it."""

    NO_TIMESTAMP = (
        "the JUnit file does not say when it ran. Use a runner that gets chapters by itself, call "
        "`testcam mark`, or have the file timestamp each test (Surefire does from 3.5.5)"
    )
    NOT_CAPTURED = (
        "the screen was not being captured when it failed. Another warning says why, and what to do"
    )
    NO_CONTENT = (
        "no window or page of its own was open while it ran. If it should have had one, look at "
        "its set-up, and check that DISPLAY reaches the app"
    )
    SHARED_BROWSER = (
        "parallel workers shared one browser, so its page cannot be told from theirs. Launch a "
        "browser in each worker, or run one worker"
    )
    EDIT_FAILED = "editing failed. Run `testcam render` on the directory with a newer testcam"


class NoClipError(Exception):
    def __init__(self, reason: NoClipReason) -> None:
        self.reason = reason


def read_clip_records(
    stream: RecordStream, start_t: float, end_t: float
) -> Iterator[TimelineEntry]:
    """Yield the records of `stream` up to `end_t`. Raises `NoClipError` if they do not reach it."""
    reached_t = 0.0
    for record in stream.read():
        if record.t <= end_t:
            reached_t = max(reached_t, record.t)
        if isinstance(record, RecordingEnd):
            # Nothing was missed after a screen was closed.
            if record.reason == "finished" and record.t - reached_t <= MIN_CAPTURE_GAP_S:
                end_t = min(end_t, record.t)
            break
        if isinstance(record, Tick) and record.t >= end_t:
            break
        if record.t <= end_t:
            yield record
    if end_t <= start_t or not reached_t:
        raise NoClipError(NoClipReason.NO_CONTENT)
    if end_t - reached_t > MIN_CAPTURE_GAP_S:
        raise NoClipError(NoClipReason.NOT_CAPTURED)
    yield Tick(end_t)
    yield RecordingEnd(end_t, "finished")
