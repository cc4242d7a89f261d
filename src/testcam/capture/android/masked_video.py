"""Stores a device's video with masks. It is decoded during capture, so that no unmasked frame
reaches the disk.
"""

import math
from collections import deque

import av
import numpy as np

from testcam.capture.android.display_history import DisplayHistory
from testcam.capture.android.h264 import AccessUnit
from testcam.capture.android.masks import compute_mask_boxes
from testcam.capture.video import VideoFrameWriter
from testcam.geometry import Box
from testcam.storage.decoded_video import H264Decoder
from testcam.storage.writer import RawRecordingWriter

#: A frame is delayed by this long, since a rotation is logged only after its first frames.
_MIN_DELAY_S = 1.0
#: The timeout for a display sample that confirms the size at a frame's time.
_MAX_DELAY_S = 8.0
#: A frame that lasts this long is not part of a rotation animation.
_MIN_STABLE_FRAME_S = 0.5
#: A letterbox bar is black except for codec noise.
_MAX_BLACK_LUMA, _MAX_NOISE_FRACTION = 28, 0.005


class MaskedVideoWriter:
    def __init__(self, writer: RawRecordingWriter, history: DisplayHistory) -> None:
        self._writer, self._history, self._initial_display = (
            writer,
            history,
            history.initial_display,
        )
        self._decoder, self._frame_writer = H264Decoder(), VideoFrameWriter(writer)
        self._pending: deque[AccessUnit] = deque()
        #: The newest frame, if all of it was hidden.
        self._hidden_frame: av.VideoFrame | None = None

    @property
    def oldest_pending_t(self) -> float:
        return self._pending[0].t if self._pending else math.inf

    def add_access_unit(self, unit: AccessUnit) -> None:
        self._pending.append(unit)
        # A raw recording ignores input until it has a frame, so the first frame is not delayed.
        if not self._writer.last_pixels.size:
            self._store_next_frame(has_initial_size=True)
            self._frame_writer.flush()

    def flush(self, ended: bool = False) -> None:
        """Store the frames whose delay has passed, or all of them if the stream has `ended`."""
        now = self._writer.get_run_time()
        while self._pending:
            t = self._pending[0].t
            delay_s = _MIN_DELAY_S if t <= self._history.known_until_t else _MAX_DELAY_S
            if not ended and now - t < delay_s:
                break
            self._store_next_frame(self._history.has_initial_size(t))
        # A static screen sends no new frame once its size is confirmed, so store the hidden one
        # again.
        t = min(now - _MIN_DELAY_S, self.oldest_pending_t, self._history.known_until_t)
        if self._hidden_frame and self._history.has_initial_size(t):
            self._store_frame(t, self._hidden_frame, has_initial_size=True)
        self._frame_writer.flush()

    def _store_next_frame(self, has_initial_size: bool) -> None:
        t, _, data = self._pending.popleft()
        is_brief = min(self.oldest_pending_t, self._writer.get_run_time()) - t < _MIN_STABLE_FRAME_S
        if frame := self._decoder.decode_packet(data):
            self._hidden_frame = None
            if not (is_brief and self._history.is_rotating(t)):
                self._store_frame(t, frame, has_initial_size)

    def _store_frame(self, t: float, frame: av.VideoFrame, has_initial_size: bool) -> None:
        size = frame.width, frame.height
        masks = compute_mask_boxes(
            self._writer.options.mask, self._initial_display, size, self._is_sideways(frame)
        )
        self._hidden_frame = None if has_initial_size else frame
        if not has_initial_size:
            masks = (Box(0, 0, *size),)
            self._writer.journal.add_warning(
                "mask-lost",
                "A part of the video is hidden, since the device's display had another size than "
                "the one that --mask was given for, or did not say. Fold or resize it before the run.",
            )
        if masks != self._writer.masks:
            self._frame_writer.flush()
            # A new frame writer starts with a full frame, which repaints the regions that are no
            # longer masked.
            self._writer.masks, self._frame_writer = masks, VideoFrameWriter(self._writer)
        self._frame_writer.add_frame(t, frame)

    def _is_sideways(self, frame: av.VideoFrame) -> bool:
        """Detect a rotation by 90° from the letterbox bars in `frame`. Unlike a log line, they
        cannot be late or missing.
        """
        rotated = self._initial_display.rotate_by(1)
        content_box = rotated.to_frame_box((frame.width, frame.height), Box(0, 0, *rotated[:2]))
        is_lit = np.asarray(frame.to_ndarray(format="yuv420p")[: frame.height] > _MAX_BLACK_LUMA)
        bounds = Box(0, 0, frame.width, frame.height)
        # The codec's blocks smear the content's edge into the bars.
        inside = content_box.expand_by(16).intersect_with(bounds) or bounds
        is_lit[inside.slices] = False
        return bool(np.count_nonzero(is_lit) <= (bounds.area - inside.area) * _MAX_NOISE_FRACTION)
