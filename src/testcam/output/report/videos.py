"""Reads the report's videos: their frame times, their posters and, within a limit, their data."""

import base64
import bisect
import io
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import av
from markupsafe import Markup
from PIL import Image

#: A poster is reduced by the largest integer factor that leaves its longer side this long.
_MIN_POSTER_SIDE = 960
_POSTER_THREAD_COUNT = 3


@dataclass(frozen=True)
class ReportVideo:
    #: The index among the report's videos.
    index: int
    #: The path relative to the report.
    file: str
    #: None if the video is not embedded, and plays from its file.
    data_uri: Markup | None
    poster: Markup | None
    size: tuple[int, int]
    frame_times_ms: list[int]

    @property
    def link(self) -> str:
        return quote(self.file)

    @property
    def last_frame_s(self) -> float:
        return self.frame_times_ms[-1] / 1000

    def find_next_frame_time(self, seconds: float) -> float:
        """Return the time of the first frame at or after `seconds`, or else of the last frame."""
        index = bisect.bisect_left(self.frame_times_ms, round(seconds * 1000))
        return self.frame_times_ms[min(index, len(self.frame_times_ms) - 1)] / 1000


def read_videos(
    run_directory: Path, posters: Mapping[str, str | None], max_embedded_bytes: int
) -> dict[str, ReportVideo]:
    """Read the videos in `run_directory` and return them by path.

    `posters` maps each video's path to its poster's. In that order, each video is embedded if it
    fits in what remains of `max_embedded_bytes`.
    """

    def encode_poster(name: str | None) -> Markup | None:
        return _encode_poster(run_directory / name) if name else None

    remaining_bytes = max_embedded_bytes
    videos: dict[str, ReportVideo] = {}
    with ThreadPoolExecutor(_POSTER_THREAD_COUNT) as pool:
        for name, poster in zip(posters, pool.map(encode_poster, posters.values()), strict=True):
            path, data_uri = run_directory / name, None
            if (size := path.stat().st_size) <= remaining_bytes:
                remaining_bytes -= size
                data_uri = _to_data_uri("video/mp4", path.read_bytes())
            videos[name] = ReportVideo(len(videos), name, data_uri, poster, *_probe_video(path))
    return videos


def _probe_video(path: Path) -> tuple[tuple[int, int], list[int]]:
    """Return the size of the video at `path`, and its frame times in milliseconds.

    The video has no B-frames, so the container's index holds the presentation times.
    """
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert stream.time_base
        tick_ms = float(stream.time_base * 1000)
        frame_times_ms = [round(entry.timestamp * tick_ms) for entry in stream.index_entries]
        return (stream.codec_context.width, stream.codec_context.height), frame_times_ms


def _to_data_uri(media_type: str, data: bytes) -> Markup:
    return Markup(f"data:{media_type};base64,{base64.b64encode(data).decode()}")


def _encode_poster(path: Path) -> Markup:
    jpeg = io.BytesIO()
    with Image.open(path) as image:
        image.reduce(max(1, max(image.size) // _MIN_POSTER_SIDE)).save(jpeg, "JPEG", quality=80)
    return _to_data_uri("image/jpeg", jpeg.getvalue())
