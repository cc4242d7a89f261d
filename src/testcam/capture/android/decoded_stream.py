"""Decodes a device's video as it arrives, so that OCR can cover secrets before it is stored."""

import math

from testcam.capture.android.h264 import AccessUnit
from testcam.capture.video import VideoFrameWriter
from testcam.storage.decoded_video import H264Decoder
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import VideoPacket
from testcam.storage.writer import RawRecordingWriter


class DecodedStreamWriter:
    def __init__(self, writer: RawRecordingWriter) -> None:
        """Continues the stream that `writer` has stored so far, since a secret may be set later."""
        self._writer = writer
        self._decoder, self._frame_writer = H264Decoder(), VideoFrameWriter(writer)
        # The last segment begins with the keyframe that the next frames refer to.
        for record, segment, extent in RawRecordingReader(writer.raw_recording, math.inf).read():
            if isinstance(record, VideoPacket):
                self._decoder.decode_packet(segment.read_payload(extent))

    def add_access_unit(self, unit: AccessUnit) -> None:
        t, _, data = unit
        if frame := self._decoder.decode_packet(data):
            self._frame_writer.add_frame(t, frame)
            # A recording ignores input until it has a frame, so the first one does not wait.
            if not self._writer.last_pixels.size:
                self.flush()

    def flush(self) -> None:
        self._frame_writer.flush()
