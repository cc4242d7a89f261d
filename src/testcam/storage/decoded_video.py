"""Decodes video frames, and converts them to pixels."""

import logging
import math
from typing import cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from testcam.geometry import Box, compute_bounding_box
from testcam.storage.pixels import Pixels

logger = logging.getLogger(__name__)

#: For each plane, the side in pixels that one sample covers.
PLANE_SUBSAMPLING = 1, 2, 2
#: A codec repeats static content bit for bit. Frames are compared in blocks of this side.
BLOCK_SIZE = 32
#: The colour matrices that FFmpeg can convert from, by their H.273 numbers.
_CONVERTIBLE_COLORSPACES = 0, 1, 2, 4, 5, 6, 7, 9


def to_yuv420(frame: av.VideoFrame) -> av.VideoFrame:
    """Return `frame` in 8-bit 4:2:0, which the rest of this module requires."""
    if frame.colorspace not in _CONVERTIBLE_COLORSPACES:
        frame.colorspace = Colorspace.ITU709
    if frame.format.name in ("yuv420p", "yuvj420p"):
        return frame
    return frame.reformat(
        format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
    )


def get_planes(frame: av.VideoFrame, box: Box | None = None) -> list[NDArray[np.uint8]]:
    """Return views of the luma and chroma planes of `frame` in `box`, which starts on even pixels."""
    box = box or Box(0, 0, frame.width, frame.height)
    return [
        np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size)[
            box.to_grid_cells(step).slices
        ]
        for plane, step in zip(frame.planes, PLANE_SUBSAMPLING, strict=True)
    ]


def find_changed_bounds(before: av.VideoFrame | None, after: av.VideoFrame) -> Box | None:
    """Return the block-aligned box around every sample in which `before` and `after` differ."""
    screen = Box(0, 0, after.width, after.height)
    if before is None or (before.width, before.height) != screen[2:]:
        return screen
    boxes = []
    for old, new, step in zip(
        get_planes(before), get_planes(after), PLANE_SUBSAMPLING, strict=True
    ):
        # Up to eight samples compare as fast as one.
        word_size = math.gcd(8, new.shape[1])
        diff_mask = old.view(f"u{word_size}") != new.view(f"u{word_size}")
        if len(rows := np.flatnonzero(diff_mask.any(axis=1))):
            top, bottom = int(rows[0]), int(rows[-1]) + 1
            columns = np.flatnonzero(diff_mask[top:bottom].any(axis=0))
            left, right = int(columns[0]) * word_size, (int(columns[-1]) + 1) * word_size
            boxes.append(Box.from_edges(left, top, right, bottom).scale_by(step))
    return (
        compute_bounding_box(boxes).align_to_grid(BLOCK_SIZE).intersect_with(screen)
        if boxes
        else None
    )


def to_pixels(frame: av.VideoFrame, box: Box, converter: VideoReformatter) -> Pixels:
    """`box` starts on even pixels."""
    cropped = frame
    if box[2:] != (frame.width, frame.height):
        cropped = av.VideoFrame(box.w, box.h, frame.format.name)
        cropped.colorspace, cropped.color_range = frame.colorspace, frame.color_range
        for target, source in zip(get_planes(cropped), get_planes(frame, box), strict=True):
            target[:] = source
    converted = converter.reformat(cropped, format="bgra", threads=1)
    return np.ascontiguousarray(converted.to_ndarray(), np.uint8)


class H264Decoder:
    """Decodes a device's H.264 stream, in which no frame is reordered."""

    def __init__(self) -> None:
        codec = av.CodecContext.create("h264", "r")
        assert isinstance(codec, av.VideoCodecContext)
        codec.thread_count = 1
        codec.options = {"flags": "low_delay"}
        self._codec = codec

    def decode_packet(self, data: bytes) -> av.VideoFrame | None:
        try:
            return next(map(to_yuv420, reversed(self._codec.decode(av.Packet(data)))), None)
        except av.FFmpegError as error:
            # A device that crashes leaves a truncated frame.
            logger.debug("cannot decode a packet of %d bytes: %s", len(data), error)
            return None
