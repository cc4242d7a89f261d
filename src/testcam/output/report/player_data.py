"""Builds the JSON that the report embeds for its script.

templates/script/types.ts declares the same structures, and documents each field.
"""

import itertools
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct

from testcam.manifest import Manifest, RecordedScreen
from testcam.output.report.entries import AttemptView, ReportEntry, get_view_end
from testcam.output.report.videos import ReportVideo


class _VideoData(Struct, rename="camel"):
    file: str
    link: str
    size: tuple[int, int]
    frame_deltas_ms: list[int]


class _TimelineItemData(Struct, array_like=True):
    kind: str
    text: str
    start_time: float | None
    frame_time: float | None
    recording_time: float | None


class _ViewData(Struct, omit_defaults=True, rename="camel"):
    video_index: int | None = None
    start: float = 0.0
    end: float = 0.0
    label: str = ""
    has_clip: bool = False
    has_failed: bool = False
    items: list[_TimelineItemData] = []
    earlier_step_count: int = 0
    source_location: str = ""
    recording_range: tuple[int, float, float] | None = None
    has_no_frames: bool = False
    is_estimated: bool = False
    is_comparison: bool = False
    stacked_from: int | None = None
    input_times: list[float] = []
    cut_times: list[float] = []


class _TestData(Struct, omit_defaults=True, rename="camel"):
    views: list[_ViewData]
    initial_tab: int = 0
    failure_index: int | None = None


class _ReportData(Struct):
    videos: list[_VideoData]
    recordings: list[_ViewData]
    tests: list[_TestData]


def build_player_data(
    manifest: Manifest, entries: Sequence[ReportEntry], videos: Mapping[str, ReportVideo]
) -> object:
    """Return the script's data for `entries` and `videos`, as built-in types that JSON can hold."""
    data = _ReportData(
        [_build_video_data(video) for video in videos.values()],
        [_build_recording_data(screen, videos[screen.mp4_path]) for screen in manifest.recordings],
        [_build_test_data(entry) for entry in entries],
    )
    return msgspec.to_builtins(data)


def _build_video_data(video: ReportVideo) -> _VideoData:
    time_pairs = itertools.pairwise((0, *video.frame_times_ms))
    frame_deltas_ms = [later - earlier for earlier, later in time_pairs]
    return _VideoData(video.file, video.link, video.size, frame_deltas_ms)


def _build_recording_data(screen: RecordedScreen, video: ReportVideo) -> _ViewData:
    return _ViewData(
        video_index=video.index,
        end=video.last_frame_s,
        input_times=sorted({round(event.t_s, 1) for event in screen.events}),
        cut_times=[skip.t_s for skip in screen.skips],
    )


def _build_test_data(entry: ReportEntry) -> _TestData:
    return _TestData(
        views=[_build_attempt_data(view) for view in entry.views],
        initial_tab=entry.initial_tab,
        failure_index=entry.failure.index if entry.failure else None,
    )


def _build_attempt_data(view: AttemptView) -> _ViewData:
    chapter, location = view.chapter, view.chapter.location
    recording_range = None
    if view.recording_index is not None and chapter.status != "skipped":
        recording_range = view.recording_index, chapter.start_s or 0, get_view_end(chapter) or 0
    return _ViewData(
        video_index=view.video.index if view.video else None,
        start=view.start_s,
        end=view.end_s,
        label=view.label,
        has_clip=view.has_clip,
        has_failed=chapter.status == "failed",
        items=[
            _TimelineItemData(item.kind, item.text, item.video_t, item.display_t, item.recording_t)
            for item in view.items
        ],
        earlier_step_count=view.earlier_step_count,
        source_location=f"{location.file}:{location.line}" if location else "",
        recording_range=recording_range,
        has_no_frames=chapter.unseen,
        is_estimated=chapter.estimated,
        is_comparison=bool(view.comparison),
        stacked_from=view.comparison.stacked_from if view.comparison else None,
    )
