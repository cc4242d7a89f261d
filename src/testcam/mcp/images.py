"""Renders PNG images for an agent: a screenshot of a live recording, and a video's contact sheet."""

import io
import math
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from testcam import formatting
from testcam.geometry import Box
from testcam.render.draw import overlays
from testcam.render.draw.canvas import Canvas
from testcam.render.draw.layout import compute_frame_size
from testcam.storage.directories import RawRecording
from testcam.storage.playback import Playback

#: Language models scale a larger image down.
_MAX_SIDE_PIXELS = 1536
_CELL_COUNT = 9
_GUTTER_PIXELS = 6
_GUTTER_GRAY_LEVEL = 90
_LABEL_FONT_SIZE = 14


def render_screenshot(raw_recording: RawRecording) -> bytes | None:
    """Render the latest frame of `raw_recording`, or return None if it has no frame yet."""
    playback = Playback(raw_recording, math.inf)
    playback.advance_to(math.inf)
    if not playback.pixels.size:
        return None
    height, width, _ = playback.pixels.shape
    canvas = Canvas(compute_frame_size(width, height, _MAX_SIDE_PIXELS / max(width, height)))
    canvas.paint_frame(playback.pixels, [], ())
    return _encode_png(canvas.to_image())


def render_contact_sheet(video_path: Path) -> bytes:
    """Render a grid of `_CELL_COUNT` evenly spaced frames of a video, each with its timestamp."""
    with av.open(str(video_path)) as container:
        codec = container.streams.video[0].codec_context
        column_count = 3 if codec.width > codec.height * 0.7 else 5
        row_count = math.ceil(_CELL_COUNT / column_count)
        width, height = compute_frame_size(
            codec.width, codec.height, _MAX_SIDE_PIXELS / column_count / codec.width
        )
        x_pitch, y_pitch = width + _GUTTER_PIXELS, height + _GUTTER_PIXELS
        shape = (row_count * y_pitch - _GUTTER_PIXELS, column_count * x_pitch - _GUTTER_PIXELS, 4)
        sheet = np.full(shape, _GUTTER_GRAY_LEVEL, np.uint8)
        for index in range(_CELL_COUNT):
            time_us = (container.duration or 0) * index // (_CELL_COUNT - 1)
            frame = _decode_frame_at(container, time_us)
            row, column = divmod(index, column_count)
            cell = sheet[Box(column * x_pitch, row * y_pitch, width, height).slices]
            cell[:] = frame.reformat(width, height, "bgra", interpolation="AREA").to_ndarray()
            label = overlays.draw_badge(formatting.format_duration(time_us / 1e6), _LABEL_FONT_SIZE)
            label_box = Box(0, 0, label.width, label.height)
            if visible_box := label_box.intersect_with(Box(0, 0, width, height)):
                label.composite_onto(visible_box, cell[visible_box.slices])
    return _encode_png(Image.fromarray(sheet[..., 2::-1]))


def _decode_frame_at(container: InputContainer, time_us: int) -> av.VideoFrame:
    """Return the frame that is displayed at `time_us` microseconds."""
    container.seek(time_us)
    displayed_frame = None
    for frame in container.decode(video=0):
        if displayed_frame and (frame.time or 0) * 1e6 > time_us:
            break
        displayed_frame = frame
    assert displayed_frame
    return displayed_frame


def _encode_png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
