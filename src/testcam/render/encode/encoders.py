"""Encodes a canvas's frames into chunks that can be concatenated without re-encoding."""

from fractions import Fraction
from typing import NamedTuple, Protocol

import av
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from PIL import GifImagePlugin, Image

from testcam.geometry import Box, compute_bounding_box
from testcam.render.draw.canvas import Canvas
from testcam.render.encode import scrolling
from testcam.storage.decoded_video import get_planes

MILLISECOND = Fraction(1, 1000)

# Interfaces move by whole pixels and have sharp edges, so sub-pixel search, B-frames, deblocking,
# large transforms and lookahead cost time and gain little.
_X264 = (
    "bframes=0:ref=1:weightp=0:scenecut=0:rc-lookahead=0:sync-lookahead=0:keyint=infinite:"
    "psy=0:no-deblock=1:8x8dct=0:aq-mode=0:subme=0:chroma-me=0:partitions=i4x4:stitchable=1"
)
# Interfaces have flat colours, so fine chroma quantisation is cheap. With a coarser one, a faded
# ripple leaves a tint. Narrow dead zones keep text as sharp as trellis does, in a fifth less time.
_X264_INTERFACE = "qp=31:chroma-qp-offset=-8:ipratio=1.2:deadzone-inter=13:deadzone-intra=8"
_X264_STATIC = f"{_X264_INTERFACE}:me=hex"
# A wide search finds scrolled text, but takes three times as long over a new page.
_X264_SCROLLING = f"{_X264_INTERFACE}:me=umh:merange={scrolling.MAX_SCROLL_ROWS}"
_X264_CAPPED = "crf=25:me=dia:vbv-maxrate={kbits}:vbv-bufsize={kbits}"
#: With no --bitrate, this still limits full-screen motion: 8 Mbit/s at 1080p.
_DEFAULT_BITS_PER_PIXEL_S = 4
_MIN_GIF_FRAME_MS = 60


class EncodedChunk(NamedTuple):
    pts_ms: int
    is_keyframe: bool
    data: bytes


class Encoder(Protocol):
    def encode_frame(self, pts_ms: int, dirty: list[Box]) -> None: ...

    def close(self) -> list[EncodedChunk]: ...


def open_encoder(
    format: str, canvas: Canvas, fps: float, bitrate: float, expects_page_changes: bool = True
) -> Encoder:
    """Return an encoder of `canvas` for `format`.

    `expects_page_changes` tunes H.264 for new pages instead of scrolling. The first scroll then
    costs a keyframe.
    """
    if format == "gif":
        return _GifEncoder(canvas)
    if format == "mp4":
        return _H264Encoder(
            canvas, fps, bitrate, _X264_STATIC if expects_page_changes else _X264_SCROLLING
        )
    return {"webm": _Vp9Encoder, "webp": _WebpEncoder}[format](canvas, fps, bitrate)


class _VideoEncoder:
    _COLOR_MATRIX = Colorspace.ITU709

    def __init__(self, canvas: Canvas, fps: float, bitrate: float) -> None:
        self._canvas = canvas
        self._fps = fps
        width, height = canvas.size
        self._max_bitrate = int(
            bitrate * 1e6 or max(width * height * _DEFAULT_BITS_PER_PIXEL_S, 2e6)
        )
        self._frame = av.VideoFrame(width, height, "yuv420p")
        self._converter = VideoReformatter()
        self._chunks: list[EncodedChunk] = []
        self._codec = self._open_codec()

    def _open_codec(self) -> av.VideoCodecContext:
        raise NotImplementedError

    def _create_codec_context(self, name: str, options: dict[str, str]) -> av.VideoCodecContext:
        codec = av.CodecContext.create(name, "w")
        assert isinstance(codec, av.VideoCodecContext)
        codec.width, codec.height = self._canvas.size
        codec.pix_fmt, codec.time_base = "yuv420p", MILLISECOND
        codec.framerate = Fraction(self._fps).limit_denominator(1001)
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.IEC61966_2_1
        # Work stays on the calling thread, and so at its priority.
        codec.thread_count = 1
        codec.options = {**options}
        return codec

    def encode_frame(self, pts_ms: int, dirty: list[Box]) -> None:
        for box in dirty:
            self._convert_region(box)
        self._update_tuning(dirty)
        self._frame.pts = pts_ms
        self._send_frame(self._frame)

    def _update_tuning(self, dirty: list[Box]) -> None:
        """Runs between a frame's conversion and its encoding."""

    def close(self) -> list[EncodedChunk]:
        self._send_frame(None)
        return self._chunks

    def _send_frame(self, frame: av.VideoFrame | None) -> None:
        for packet in self._codec.encode(frame):
            self._chunks.append(EncodedChunk(packet.pts or 0, packet.is_keyframe, bytes(packet)))

    def _convert_region(self, box: Box) -> None:
        part = self._converter.reformat(
            av.VideoFrame.from_numpy_buffer(self._canvas.pixels[box.slices], "bgra"),
            format="yuv420p",
            dst_colorspace=self._COLOR_MATRIX,
            dst_color_range=ColorRange.MPEG,
            interpolation="POINT",
            threads=1,
        )
        for plane, converted in zip(get_planes(self._frame, box), get_planes(part), strict=True):
            plane[:] = converted


class _H264Encoder(_VideoEncoder):
    """Encodes at constant quality until the bitrate limit is exceeded, and then with rate control."""

    def __init__(self, canvas: Canvas, fps: float, bitrate: float, tuning: str) -> None:
        self._tuning = _X264_CAPPED if bitrate else tuning
        super().__init__(canvas, fps, bitrate)
        self._detector = scrolling.ScrollDetector(get_planes(self._frame)[0])
        self._backlog_bits = 0.0
        self._counted_chunk_count = 0

    def _open_codec(self) -> av.VideoCodecContext:
        tuning = self._tuning.format(kbits=self._max_bitrate // 1000)
        return self._create_codec_context(
            "libx264", {"preset": "superfast", "x264-params": f"{_X264}:{tuning}"}
        )

    def _update_tuning(self, dirty: list[Box]) -> None:
        for index in range(max(1, self._counted_chunk_count), len(self._chunks)):
            drained_bits = (
                (self._chunks[index].pts_ms - self._chunks[index - 1].pts_ms)
                / 1000
                * self._max_bitrate
            )
            self._backlog_bits = max(
                0, self._backlog_bits + 8 * len(self._chunks[index].data) - drained_bits
            )
        self._counted_chunk_count = len(self._chunks)
        if self._backlog_bits > self._max_bitrate:
            self._switch_tuning(_X264_CAPPED)
        elif self._tuning == _X264_STATIC and any(map(self._detector.detect_scroll, dirty)):
            self._switch_tuning(_X264_SCROLLING)

    def _switch_tuning(self, tuning: str) -> None:
        if self._tuning not in (tuning, _X264_CAPPED):
            self._send_frame(None)
            self._tuning = tuning
            self._codec = self._open_codec()


class _Vp9Encoder(_VideoEncoder):
    def _open_codec(self) -> av.VideoCodecContext:
        options = {"deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0", "g": "9999"}
        options |= {"tune-content": "screen", "static-thresh": "1", "qmin": "12", "qmax": "50"}
        return self._create_codec_context(
            "libvpx-vp9", options | {"crf": "30", "b": str(self._max_bitrate)}
        )


class _WebpEncoder(_VideoEncoder):
    """Produces a single chunk, which is the whole file."""

    _COLOR_MATRIX = Colorspace.ITU601

    def _open_codec(self) -> av.VideoCodecContext:
        return self._create_codec_context(
            "libwebp_anim", {"compression_level": "0", "quality": "70"}
        )


class _GifEncoder:
    """Encodes each frame as the rectangle that changed, with a local palette."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self._chunks: list[EncodedChunk] = []
        #: The frame that is not yet encoded. A frame within `_MIN_GIF_FRAME_MS` of it is merged
        #: into it.
        self._pending_frame: tuple[int, Box, Image.Image] | None = None

    def encode_frame(self, pts_ms: int, dirty: list[Box]) -> None:
        if not dirty:
            return
        if self._pending_frame and pts_ms - self._pending_frame[0] < _MIN_GIF_FRAME_MS:
            pts_ms, dirty = self._pending_frame[0], [*dirty, self._pending_frame[1]]
        else:
            self._flush_pending_frame()
        box = compute_bounding_box(dirty)
        self._pending_frame = pts_ms, box, self._canvas.to_image(box)

    def close(self) -> list[EncodedChunk]:
        self._flush_pending_frame()
        return self._chunks

    def _flush_pending_frame(self) -> None:
        if self._pending_frame:
            pts_ms, box, image = self._pending_frame
            indexed = image.quantize(256, Image.Quantize.FASTOCTREE)
            data = GifImagePlugin.getdata(indexed, box[:2], include_color_table=True)
            self._chunks.append(EncodedChunk(pts_ms, True, b"".join(data)))
