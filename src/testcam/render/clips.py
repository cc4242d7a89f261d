"""Creates the jobs that write clips, stills, posters and previews."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from testcam.geometry import Box
from testcam.render.clip_data import ClipData, compute_crop
from testcam.render.draw.canvas import Canvas
from testcam.render.draw.header import ClipHeader
from testcam.render.draw.layout import compute_frame_size, compute_scale
from testcam.render.draw.stills import save_png
from testcam.render.encode.containers import open_container
from testcam.render.encode.encoders import EncodedChunk
from testcam.render.encode.frame_encoder import OutputFrameEncoder
from testcam.render.main_video import MainVideo, RenderJob
from testcam.results.attempt import Attempt
from testcam.results.explanation import build_attempt_headline
from testcam.storage.directories import write_atomically
from testcam.timeline.layers import TimestampOverlay
from testcam.timeline.output_frames import OutputFrame

K = TypeVar("K")

#: Both include the final hold.
MAX_CLIP_S, MAX_PREVIEW_S = 12.0, 8.0
INITIAL_PREVIEW_S = 6.0
#: Timestamps are rounded to milliseconds, so this is certainly in the frame before a caption.
_BEFORE_CAPTION_S = 0.002
_PREVIEW_FPS = 10
_MAX_CLIP_SIDE, _MAX_PREVIEW_SIDE = 1920, 720


@dataclass
class ClipFiles:
    """Paths relative to the run's directory. Each is set once its file is complete."""

    clip: str | None = None
    still: str | None = None
    preview: str | None = None
    #: By step id: when the clip shows its caption, and the last time at which it shows its result.
    step_times: dict[int, float] = field(default_factory=dict)
    result_times: dict[int, float] = field(default_factory=dict)
    #: By the time of a cause in the raw recording: when the clip shows it.
    cause_times: dict[float, float] = field(default_factory=dict)


class ClipWriter:
    """Creates jobs for the recording of `video`. Each job sets its file's name in `clip_files`."""

    def __init__(self, video: MainVideo, directory: Path) -> None:
        self.clip_files = ClipFiles()
        self._video, self._directory = video, directory

    def create_clip_jobs(self, attempt: Attempt, clip_data: ClipData, stem: str) -> list[RenderJob]:
        """Return the jobs for the clip, still and preview of `attempt`, whose paths start with
        `stem`.
        """
        (self._directory / stem).parent.mkdir(exist_ok=True)
        timeline, crop, files = clip_data.timeline, clip_data.crop, self.clip_files
        headline = (
            build_attempt_headline(attempt, clip_data.result)
            if attempt.status == "failed"
            else None
        )
        frames, header_texts = timeline.get_trailing_frames(MAX_CLIP_S), (attempt.caption, headline)
        files.step_times = _to_clip_times(timeline.step_times, frames[0].video_t)
        files.cause_times = _to_clip_times(timeline.cause_times, frames[0].video_t)
        result_times = list_result_times(
            files.step_times.values(), frames[-1].video_t - frames[0].video_t
        )
        captured_ids = {step.id for step in clip_data.result.steps if step.frame_t is not None}
        files.result_times = {
            step_id: video_t
            for step_id, video_t in zip(files.step_times, result_times, strict=False)
            if step_id in captured_ids
        }
        resolution = self._video.options.resolution
        scale = min(_MAX_CLIP_SIDE / max(crop[2:]), compute_scale(frames[-1].frame, resolution))

        def render_clip() -> RenderJob:
            yield from self._encode_frames(
                frames, self._create_canvas(crop, scale, header_texts), f"{stem}.mp4"
            )
            files.clip = f"{stem}.mp4"

        def render_still() -> RenderJob:
            yield from self._render_still(
                frames[-1], self._create_canvas(crop, scale, header_texts), f"{stem}.png"
            )
            files.still = f"{stem}.png"

        preview = self._render_preview(
            timeline.get_trailing_frames(MAX_PREVIEW_S), crop, header_texts, f"{stem}.webp"
        )
        return [render_clip(), render_still(), preview]

    def create_poster_job(self, clip_data: ClipData) -> RenderJob:
        """Return the job for the video's poster, which shows the whole screen at a failure."""
        frame = clip_data.timeline.output_frames[-1]._replace(layers=())
        scale = compute_scale(frame.frame, self._video.options.resolution)
        canvas = Canvas(compute_frame_size(frame.frame.width, frame.frame.height, scale))
        return self._render_still(frame, canvas, self._video.poster_path.name)

    def create_test_preview_job(self, attempt: Attempt, clip_data: ClipData) -> RenderJob:
        """Return the job for the preview of a run with no failure, from its test `attempt`."""
        frames, header_texts = (
            clip_data.timeline.get_trailing_frames(MAX_PREVIEW_S),
            (attempt.caption, None),
        )
        return self._render_preview(
            frames, clip_data.crop, header_texts, f"{self._video.name}.webp"
        )

    def create_initial_preview_job(self) -> RenderJob:
        """Return the job for the preview of a run whose tests have no steps, from the video's
        start.
        """
        frames = self._video.planner.initial_frames
        initial_frames = [
            frame._replace(
                layers=tuple(
                    layer for layer in frame.layers if not isinstance(layer, TimestampOverlay)
                )
            )
            for frame in itertools.takewhile(
                lambda frame: frame.video_t - frames[0].video_t <= INITIAL_PREVIEW_S, frames
            )
        ]
        return self._render_preview(
            initial_frames, compute_crop(initial_frames), None, f"{self._video.name}.webp"
        )

    def _create_canvas(
        self, crop: Box, scale: float, header_texts: tuple[str, str | None] | None
    ) -> Canvas:
        size = compute_frame_size(crop.w, crop.h, scale)
        return Canvas(
            size,
            crop,
            header_texts and ClipHeader(size[0], *header_texts, self._video.options.overlays),
        )

    def _render_preview(
        self,
        frames: list[OutputFrame],
        crop: Box,
        header_texts: tuple[str, str | None] | None,
        name: str,
    ) -> RenderJob:
        canvas = self._create_canvas(crop, _MAX_PREVIEW_SIDE / max(crop[2:]), header_texts)
        sampled = {int(frame.video_t * _PREVIEW_FPS): frame for frame in frames}
        yield from self._encode_frames(list(sampled.values()), canvas, name)
        self.clip_files.preview = name

    def _render_still(self, frame: OutputFrame, canvas: Canvas, name: str) -> RenderJob:
        OutputFrameEncoder(
            self._video.open_playback(frame), canvas, self._video.options
        ).encode_frame(frame)
        save_png(canvas, self._directory / name)
        yield True

    def _encode_frames(self, frames: list[OutputFrame], canvas: Canvas, name: str) -> RenderJob:
        path, options = self._directory / name, self._video.options
        format = path.suffix[1:]
        encoder = OutputFrameEncoder(
            self._video.open_playback(frames[0]), canvas, options, [format]
        )
        for frame in frames:
            encoder.encode_frame(frame, frames[0].video_t)
            yield True
        duration_s = frames[-1].video_t - frames[0].video_t + 1 / options.fps
        write_chunks(path, encoder.close()[format], canvas.size, duration_s)


def list_result_times(caption_times: Iterable[float], last_frame_t: float) -> list[float]:
    """Return the last time at which each caption shows, which is when its step's result does."""
    next_caption_times = [*caption_times][1:]
    return [*(round(t - _BEFORE_CAPTION_S, 3) for t in next_caption_times), round(last_frame_t, 3)]


def _to_clip_times(times: dict[K, float], start_t: float) -> dict[K, float]:
    return {key: round(t - start_t, 3) for key, t in times.items() if t >= start_t}


def write_chunks(
    path: Path, chunks: list[EncodedChunk], size: tuple[int, int], duration_s: float
) -> None:
    if path.suffix == ".webp":
        write_atomically(path, chunks[0].data)
    else:
        container = open_container(path, size)
        container.append_chunks(chunks, round(duration_s * 1000))
        container.close()
