"""Writes decoded video to a raw recording, for a video file or a device's stream that is masked."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from testcam.errors import Fault
from testcam.geometry import Box, compute_bounding_box
from testcam.options.values import MAX_SIDE_PIXELS
from testcam.storage.decoded_video import find_changed_bounds, to_pixels, to_yuv420
from testcam.storage.video_changes import VideoChangeDetector
from testcam.storage.writer import TICK_INTERVAL_S, RawRecordingWriter

#: In pixels. It includes the soft edge of a change, which may be under the detector's threshold.
_CHANGE_MARGIN = 4
#: A faint change can be mistaken for noise, so the frame is stored exactly at this interval.
_EXACT_FRAME_INTERVAL_S = 1.0
#: A still screen is one long frame, but a file that declares a longer duration is corrupt.
_MAX_DURATION_S = 24 * 3600
#: Ticks trail the decoded frames by this much, since one frame is still pending.
_TICK_DELAY_S = 0.2
#: Playlists are excluded, since they make the decoder open other files and URLs.
_ALLOWED_FORMATS = "mov,mp4,matroska,webm,avi,gif,h264,hevc,mpegts,flv,ogg,asf,mpeg,apng,ivf"
#: PyAV 18, the last for Python 3.11, otherwise rejects a file whose tags are not UTF-8.
_METADATA_OPTIONS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)


class VideoFrameWriter:
    """Stores decoded frames at no more than the frame rate, always including the last of a burst."""

    def __init__(self, writer: RawRecordingWriter, pixel_aspect_ratio: float = 1.0) -> None:
        """`pixel_aspect_ratio` is a source pixel's width over its height. Stored pixels are square."""
        self._writer = writer
        self._pixel_aspect_ratio = pixel_aspect_ratio
        self._scaler = VideoReformatter()
        self._change_detector = VideoChangeDetector()
        self._color_converter = VideoReformatter()
        self._pending_frame: tuple[float, av.VideoFrame] | None = None
        self._last_stored_t = -1.0
        #: The last frame that was stored exactly, and its time.
        self._exact_frame: av.VideoFrame | None = None
        self._exact_frame_t = 0.0
        #: The bounding box of the changes that were stored since `_exact_frame`.
        self._patched_box: Box | None = None

    def add_frame(self, t: float, frame: av.VideoFrame) -> None:
        self.flush(t)
        self._pending_frame = t, frame

    def flush(self, next_frame_t: float = float("inf")) -> None:
        """Stores the pending frame, unless a frame at `next_frame_t` replaces it within the interval."""
        min_interval_s = self._writer.frame_interval_s * 1.4
        if not self._pending_frame or next_frame_t - self._last_stored_t < min_interval_s:
            return
        (t, frame), self._pending_frame = self._pending_frame, None
        self._last_stored_t = t
        quarter_turns = round(frame.rotation / 90)
        frame = self._scale_to_square_pixels(to_yuv420(frame))
        screen = Box(0, 0, frame.width, frame.height)
        changes = self._change_detector.detect_changes(frame)
        if changes and (quarter_turns or sum(box.area for box in changes) > screen.area / 3):
            self._store_exact_region(t, frame, screen, quarter_turns, is_noise=False)
            return
        if changes:
            self._store_changes(t, frame, changes)
        if next_frame_t - self._exact_frame_t >= _EXACT_FRAME_INTERVAL_S:
            changed_box = find_changed_bounds(self._exact_frame, frame)
            if stale_boxes := list(filter(None, (changed_box, self._patched_box))):
                region = screen if quarter_turns else compute_bounding_box(stale_boxes)
                self._store_exact_region(t, frame, region, quarter_turns, is_noise=True)

    def _store_changes(self, t: float, frame: av.VideoFrame, changes: list[Box]) -> None:
        """Stores only the `changes` of `frame`, so that the codec's noise between them is ignored."""
        screen = Box(0, 0, frame.width, frame.height)
        boxes = [
            box.expand_by(_CHANGE_MARGIN).align_to_grid(2).intersect_with(screen) or box
            for box in changes
        ]
        region = compute_bounding_box(boxes)
        pixels = self._writer.last_pixels[region.slices].copy()
        for box in boxes:
            pixels[box.translate_by(-region.x, -region.y).slices] = to_pixels(
                frame, box, self._color_converter
            )
        self._writer.write_frame(t, screen[2:], region, pixels, screen)
        self._patched_box = compute_bounding_box(filter(None, (self._patched_box, region)))

    def _scale_to_square_pixels(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Must precede any rotation, since the aspect ratio describes the coded pixels."""
        width = _compute_display_width(frame, self._pixel_aspect_ratio)
        if width == frame.width:
            return frame
        return self._scaler.reformat(frame, width, frame.height, interpolation="BICUBIC")

    def _store_exact_region(
        self, t: float, frame: av.VideoFrame, region: Box, quarter_turns: int, is_noise: bool
    ) -> None:
        self._exact_frame, self._exact_frame_t, self._patched_box = frame, t, None
        screen = Box(0, 0, frame.width, frame.height)
        pixels = to_pixels(frame, region, self._color_converter)
        if quarter_turns:
            pixels = np.ascontiguousarray(np.rot90(pixels, quarter_turns))
            region = screen = Box(0, 0, *pixels.shape[1::-1])
        self._writer.write_frame(t, screen[2:], region, pixels, screen, is_noise=is_noise)


def _compute_display_width(frame: av.VideoFrame, pixel_aspect_ratio: float) -> int:
    if pixel_aspect_ratio == 1:
        return frame.width
    return max(2, round(frame.width * pixel_aspect_ratio / 2) * 2)


def import_video(
    path: Path,
    writer: RawRecordingWriter,
    start_t: float,
    end_t: float | None,
    on_progress: Callable[[float], None],
) -> None:
    """Writes the video file at `path` to `writer`, and closes `writer`.

    The first frame is at `start_t`. The last one lasts until `end_t`, if that is later than the
    file's end. `on_progress` receives the imported ratio, from 0 to 1.
    """
    frame_writer = VideoFrameWriter(writer)
    first_video_t: float | None = None
    t = last_tick_t = start_t
    options = {"format_whitelist": _ALLOWED_FORMATS, "protocol_whitelist": "file"}
    try:
        with av.open(f"file:{path}", options=options, **_METADATA_OPTIONS) as container:
            if not container.streams.video:
                raise ValueError("it has no video stream")
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            pixel_aspect_ratio = float(stream.sample_aspect_ratio or 1)
            frame_writer = VideoFrameWriter(writer, pixel_aspect_ratio)
            frame_rate = float(stream.guessed_rate or 30)
            duration_s = (
                float((stream.duration or 0) * (stream.time_base or 0))
                or (container.duration or 0) / 1e6
            )
            for index, frame in enumerate(container.decode(stream)):
                video_t = index / frame_rate if frame.time is None else frame.time
                if first_video_t is None:
                    first_video_t = video_t
                t = max(t, start_t + video_t - first_video_t)
                display_width = _compute_display_width(frame, pixel_aspect_ratio)
                if (
                    max(frame.width, display_width, frame.height) > MAX_SIDE_PIXELS
                    or max(t - start_t, duration_s) > _MAX_DURATION_S
                ):
                    raise ValueError(
                        f"it is over the limit of {MAX_SIDE_PIXELS} pixels a side or 24 hours"
                    )
                frame_writer.add_frame(t, frame)
                on_progress(min(1, (t - start_t) / (duration_s or 1)))
                last_tick_t = _write_ticks(writer, last_tick_t, t - _TICK_DELAY_S)
            t = max(t, start_t + duration_s)
    except (av.FFmpegError, ValueError) as error:
        cause = error.strerror if isinstance(error, av.FFmpegError) else error
        if first_video_t is None or not isinstance(error, av.FFmpegError):
            raise Fault("bad-video", f"cannot read {path} as a video: {cause}") from None
        writer.journal.add_warning(
            "video-damaged", f"{path.name} is damaged ({cause}), so only its start is used."
        )
    frame_writer.flush()
    t = max(t, end_t or 0)
    _write_ticks(writer, last_tick_t, t)
    writer.close("finished", t)


def _write_ticks(writer: RawRecordingWriter, last_tick_t: float, until_t: float) -> float:
    """Writes the ticks that are due after `last_tick_t` and up to `until_t`. Returns the last one's time."""
    while last_tick_t + TICK_INTERVAL_S <= until_t:
        last_tick_t += TICK_INTERVAL_S
        writer.write_tick(last_tick_t)
    return last_tick_t
