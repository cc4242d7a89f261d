"""Lists an attempt's steps and causes, with their times in the video that shows them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from testcam.manifest import Cause, Chapter, Step, Versus
from testcam.output.report.videos import ReportVideo


@dataclass
class TimelineItem:
    kind: Literal["step", "heading", "cause"]
    text: str
    #: The time of its frame in the whole recording, or None if it has none there.
    recording_t: float | None
    has_failed: bool = False
    cause: Cause | None = None
    #: Whether its result is the first that differs from a pass.
    is_first_difference: bool = False
    #: In the attempt's video: when the item begins, and when its frame shows. For a step, that is
    #: its result. Both are None if that video has no such frame.
    video_t: float | None = None
    display_t: float | None = None


def build_clip_items(chapter: Chapter, clip: ReportVideo) -> list[TimelineItem]:
    return _fill_missing_times([_build_clip_item(entry, clip) for entry in _iter_entries(chapter)])


def build_comparison_items(versus: Versus, clip: ReportVideo) -> list[TimelineItem]:
    items = [_build_clip_item(step, clip) for step in versus.steps]
    if items and versus.step:
        items[-1].is_first_difference = True
    return items


def build_recording_items(chapter: Chapter) -> list[TimelineItem]:
    items = []
    previous_result_s = 0.0
    for entry in _iter_entries(chapter):
        items.append(item := _build_item(entry))
        if isinstance(entry, Cause):
            item.video_t = item.display_t = entry.t_s
        elif entry.result_s is not None and entry.t_s is not None:
            # A step can start before the previous one's result has been painted.
            item.video_t = min(max(entry.t_s, previous_result_s), entry.result_s)
            item.display_t = previous_result_s = entry.result_s
    return _fill_missing_times(items)


def build_untimed_items(chapter: Chapter) -> list[TimelineItem]:
    return [_build_item(entry) for entry in _iter_entries(chapter)]


def _iter_entries(chapter: Chapter) -> Iterator[Step | Cause]:
    """Yield the steps of `chapter`, each followed by the causes that occurred during it."""
    causes = sorted(chapter.causes, key=lambda cause: -cause.before_s)
    yield from (cause for cause in causes if cause.step is None)
    for step in chapter.steps:
        yield step
        yield from (cause for cause in causes if cause.step == step.id)


def _build_item(entry: Step | Cause) -> TimelineItem:
    if isinstance(entry, Cause):
        return TimelineItem("cause", entry.text, entry.t_s, cause=entry)
    if entry.heading and not entry.failed:
        return TimelineItem("heading", entry.title, entry.t_s)
    return TimelineItem("step", entry.title, entry.result_s, entry.failed)


def _build_clip_item(entry: Step | Cause, clip: ReportVideo) -> TimelineItem:
    item = _build_item(entry)
    if entry.clip_s is None:
        return item
    video_t = clip.find_next_frame_time(entry.clip_s)
    if isinstance(entry, Cause):
        item.video_t = item.display_t = video_t
    elif entry.clip_result_s is not None:
        item.video_t = video_t
        item.display_t = max(video_t, min(entry.clip_result_s, clip.last_frame_s))
    return item


def _fill_missing_times(items: list[TimelineItem]) -> list[TimelineItem]:
    """Give a cause that is not drawn its step's result, and a heading its next step's start."""
    step: TimelineItem | None = None
    for item in items:
        if item.kind == "step":
            step = item
        elif item.kind == "cause" and item.video_t is None and step:
            item.video_t = item.display_t = step.display_t
    step = None
    for item in reversed(items):
        if item.kind == "step":
            step = item
        elif item.kind == "heading" and item.video_t is None and step:
            item.video_t = item.display_t = step.video_t
    return items
