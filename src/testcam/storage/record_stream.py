"""Reads a raw recording for the timeline. A device's video and raw JPEGs become ordinary frames."""

from collections import deque
from collections.abc import Iterator

import av
from av.video.reformatter import VideoReformatter

from testcam.geometry import Box
from testcam.storage.decoded_video import H264Decoder, to_pixels
from testcam.storage.directories import RawRecording
from testcam.storage.input_filter import InputFilter
from testcam.storage.jpeg_changes import JpegChangeDetector
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import (
    Frame,
    InputEvent,
    KeyEvent,
    PageAnnotation,
    PointerEvent,
    RecordingEnd,
    ScrollEvent,
    Tick,
    VideoPacket,
)
from testcam.storage.stable_spans import StableSpans
from testcam.storage.thumbnails import compute_thumbnails
from testcam.storage.video_changes import VideoChangeDetector

#: Before its start, the timeline needs only enough frames to know what was already periodic.
_WARM_UP_S = 3.0


class RecordStream:
    def __init__(self, raw_recording: RawRecording, start_t: float, masks: tuple[Box, ...]) -> None:
        self._input_filter = InputFilter(raw_recording, masks)
        self._stability_changes = deque(StableSpans(raw_recording).boundary_times if masks else ())
        self._reader = RawRecordingReader(raw_recording, start_t)
        self._decoder = H264Decoder()
        self._video_changes = VideoChangeDetector()
        self._jpeg_changes = JpegChangeDetector(start_t - _WARM_UP_S)
        self._converter = VideoReformatter()
        #: The last frame, if it changed too faintly to count. It is shown all the same.
        self._faint_frame: Frame | None = None
        self._last_frame: Frame | None = None

    def read(self) -> Iterator[Frame | InputEvent | PageAnnotation | Tick | RecordingEnd]:
        """Yield the records that have been written since the last call."""
        for record in self._read_records():
            if isinstance(record, Frame | Tick | RecordingEnd):
                yield from self._iter_rotation_frames(record.t)
            if isinstance(record, Frame):
                self._last_frame = record
            yield record

    def _iter_rotation_frames(self, until_t: float) -> Iterator[Frame]:
        """Yield a frame where the display rotated, since playback then masks or unmasks the whole
        screen.
        """
        while self._stability_changes and self._stability_changes[0] < until_t:
            t, last = self._stability_changes.popleft(), self._last_frame
            if last and t > last.t:
                screen = Box(0, 0, last.width, last.height)
                yield Frame(t, last.width, last.height, last.content_box, (screen,))

    def _read_records(self) -> Iterator[Frame | InputEvent | PageAnnotation | Tick | RecordingEnd]:
        for record, segment, payload in self._reader.read():
            if isinstance(record, Tick | RecordingEnd) and self._faint_frame:
                yield self._faint_frame
                self._faint_frame = None
            if isinstance(record, PointerEvent | ScrollEvent | KeyEvent):
                self._jpeg_changes.mark_activity(record.t)
            if isinstance(record, InputEvent):
                yield from self._input_filter.filter_event(record)
            elif isinstance(record, Frame) and record.is_raw_jpeg:
                yield self._jpeg_changes.annotate_changes(record, segment.read_payload(payload))
            elif isinstance(record, Frame):
                self._jpeg_changes.clear_previous_frame()
                yield record
            elif not isinstance(record, VideoPacket):
                yield record
            elif decoded := self._decoder.decode_packet(segment.read_payload(payload)):
                frame = self._to_frame(record.t, decoded)
                self._faint_frame = None if frame.changes else frame
                if frame.changes:
                    yield frame

    def _to_frame(self, t: float, decoded: av.VideoFrame) -> Frame:
        screen, changes = (
            Box(0, 0, decoded.width, decoded.height),
            self._video_changes.detect_changes(decoded),
        )
        thumbnails = compute_thumbnails(
            changes, screen, lambda box: to_pixels(decoded, box, self._converter)
        )
        return Frame(t, screen.w, screen.h, screen, tuple(changes), thumbnails=thumbnails)
