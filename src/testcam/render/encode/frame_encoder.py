"""Paints and encodes output frames, for the main video, clips and previews."""

from collections.abc import Iterable

from testcam.options.table import Options
from testcam.render.draw.canvas import Canvas
from testcam.render.encode.encoders import EncodedChunk, open_encoder
from testcam.storage.playback import Playback
from testcam.timeline.output_frames import OutputFrame


class OutputFrameEncoder:
    """Paints frames on `canvas`, and encodes them in each of `formats`. A still needs no format."""

    def __init__(
        self,
        playback: Playback,
        canvas: Canvas,
        options: Options,
        formats: Iterable[str] = (),
        expects_page_changes: bool = True,
    ) -> None:
        self._playback, self._canvas = playback, canvas
        self._encoders = {
            format: open_encoder(format, canvas, options.fps, options.bitrate, expects_page_changes)
            for format in formats
        }

    def encode_frame(self, output_frame: OutputFrame, start_video_t: float = 0.0) -> None:
        """Paint and encode `output_frame`. `start_video_t` is the time of the file's first frame."""
        changed_boxes = self._playback.advance_to(output_frame.frame.t)
        dirty = self._canvas.paint_frame(self._playback.pixels, changed_boxes, output_frame.layers)
        for encoder in self._encoders.values():
            encoder.encode_frame(round((output_frame.video_t - start_video_t) * 1000), dirty)

    def close(self) -> dict[str, list[EncodedChunk]]:
        return {format: encoder.close() for format, encoder in self._encoders.items()}
