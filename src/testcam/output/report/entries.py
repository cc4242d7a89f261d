"""The report's entries: one for each test, with a view of each of its attempts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from testcam.manifest import Chapter, Manifest, Versus
from testcam.output.failures import FailedTest
from testcam.output.report import timeline_items
from testcam.output.report.timeline_items import TimelineItem
from testcam.output.report.videos import ReportVideo

#: `::` splits a title only after a file or a dotted class name, and before any parameters.
_SUITE_AND_NAME = re.compile(r"([^\s:\[]*[./][^\s:\[]*(?:::\w+)*)::(.+)|(.+) › (.+)", re.DOTALL)
#: The pattern takes quadratic time, so it is matched against this many characters at most.
_MAX_MATCHED_LENGTH = 500


@dataclass(frozen=True)
class AttemptView:
    """One tab of the report: an attempt on one screen, and the range of a video that shows it."""

    chapter: Chapter
    #: The tab's title. Empty if the test has one view.
    label: str
    recording_index: int | None
    items: list[TimelineItem]
    #: The attempt's clip, or else its recording. None if no frame is known to show the attempt.
    video: ReportVideo | None = None
    start_s: float = 0.0
    end_s: float = 0.0
    #: Set if the video shows the attempt beside a passing one.
    comparison: Versus | None = None

    @property
    def has_clip(self) -> bool:
        """Whether the video belongs to this attempt, and is not a recording that tests share."""
        return bool(self.comparison or self.chapter.clip)

    @property
    def earlier_step_count(self) -> int:
        """How many steps precede `items` and are omitted."""
        return (self.comparison or self.chapter).earlier_steps


@dataclass(frozen=True)
class ReportEntry:
    name: str
    #: The part of the title before `name`: the file and any enclosing suites.
    suite: str
    #: passed, failed, flaky or skipped.
    status: str
    views: list[AttemptView]
    failure: FailedTest | None

    @property
    def clip_views(self) -> list[AttemptView]:
        return [view for view in self.views if view.has_clip]

    @property
    def initial_tab(self) -> int:
        """The index of the view that opens first: the failure, or else the first with a video."""
        if not self.failure:
            return next((index for index, view in enumerate(self.views) if view.video), 0)
        chapter = self.failure.chapter
        return next(index for index, view in enumerate(self.views) if view.chapter is chapter)


def list_entries(
    manifest: Manifest, failures: Sequence[FailedTest], videos: Mapping[str, ReportVideo]
) -> list[ReportEntry]:
    """Return an entry for each test in `manifest`, sorted by suite and then in execution order.

    `videos` is keyed by path.
    """
    chapter_lists = [recording.chapters for recording in manifest.recordings]
    attempts_by_test: dict[str, list[tuple[Chapter, int | None]]] = {}
    for recording_index, chapters in [*enumerate(chapter_lists), (None, manifest.unplaced)]:
        for chapter in chapters:
            attempts = attempts_by_test.setdefault(_get_test_id(chapter), [])
            attempts.append((chapter, recording_index))
    failures_by_test = {_get_test_id(test.chapter): test for test in failures}
    entries = []
    for test_id, attempts in attempts_by_test.items():
        attempts.sort(key=lambda attempt: attempt[0].attempt)
        views = _build_attempt_views(manifest, attempts, videos)
        failure = failures_by_test.get(test_id)
        if failure and failure.comparison:
            views = [replace(view, label=view.label or "The failure") for view in views]
            clip = videos[failure.comparison.clip]
            views.append(
                _build_comparison_view(manifest, failure.chapter, failure.comparison, clip)
            )
        suite, name = split_title(attempts[0][0].title)
        entries.append(ReportEntry(name, suite, _get_status(views, failure), views, failure))
    return sorted(entries, key=lambda entry: entry.suite)


def get_baseline_label(manifest: Manifest) -> str:
    return (manifest.baseline and manifest.baseline.branch) or "the base"


def split_title(title: str) -> tuple[str, str]:
    """Split `title` into the suite, which may be empty, and the test's name."""
    match = _SUITE_AND_NAME.fullmatch(title[:_MAX_MATCHED_LENGTH])
    if not match:
        return "", title
    return match[1] or match[3], (match[2] or match[4]) + title[_MAX_MATCHED_LENGTH:]


def get_view_end(chapter: Chapter) -> float | None:
    """Return the time of `chapter`'s failure in its recording, or else the time of its end."""
    return chapter.end_s if chapter.failed_s is None else chapter.failed_s


def _get_test_id(chapter: Chapter) -> str:
    return chapter.id or chapter.title


def _get_status(views: list[AttemptView], failure: FailedTest | None) -> str:
    if failure:
        return "flaky" if failure.flaky else "failed"
    return "passed" if any(view.chapter.status == "passed" for view in views) else "skipped"


def _build_attempt_views(
    manifest: Manifest,
    attempts: Sequence[tuple[Chapter, int | None]],
    videos: Mapping[str, ReportVideo],
) -> list[AttemptView]:
    """Build a view for each of one test's `attempts`: a chapter and its recording's index."""
    attempt_count = len({chapter.attempt for chapter, _ in attempts})
    views = []
    for chapter, recording_index in attempts:
        screen = None if recording_index is None else manifest.recordings[recording_index]
        label_parts = [f"Attempt {chapter.attempt}"] if attempt_count > 1 else []
        # An attempt that was recorded on several screens has a chapter on each.
        if screen and len(attempts) > attempt_count:
            label_parts.append(screen.name)
        label = " · ".join(label_parts)
        clip = videos[chapter.clip] if chapter.clip else None
        recording = videos[screen.mp4_path] if screen else None
        views.append(_build_attempt_view(chapter, label, recording_index, clip, recording))
    return views


def _build_attempt_view(
    chapter: Chapter,
    label: str,
    recording_index: int | None,
    clip: ReportVideo | None,
    recording: ReportVideo | None,
) -> AttemptView:
    """Build the view of `chapter` from its `clip`, or else from its range in `recording`."""
    if clip:
        items = timeline_items.build_clip_items(chapter, clip)
        return AttemptView(chapter, label, recording_index, items, clip, 0, clip.last_frame_s)
    start_s, end_s = chapter.start_s, get_view_end(chapter)
    has_frames = not chapter.unseen and chapter.status != "skipped"
    if not (recording and has_frames) or start_s is None or end_s is None:
        items = timeline_items.build_untimed_items(chapter)
        return AttemptView(chapter, label, recording_index, items)
    items = timeline_items.build_recording_items(chapter)
    return AttemptView(chapter, label, recording_index, items, recording, start_s, end_s)


def _build_comparison_view(
    manifest: Manifest, chapter: Chapter, comparison: Versus, clip: ReportVideo
) -> AttemptView:
    reference = "the retry" if comparison.against == "retry" else get_baseline_label(manifest)
    items = timeline_items.build_comparison_items(comparison, clip)
    return AttemptView(
        chapter, f"Beside {reference}", None, items, clip, 0, clip.last_frame_s, comparison
    )
