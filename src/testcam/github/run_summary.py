"""Reduces a run's manifest to the data that the comment shows.

A manifest may come from a fork, so text is truncated and numbers are clamped. The structs are
stored in the comment's state, and `rename` pins their stored keys.
"""

import hashlib
import logging
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from testcam import formatting
from testcam.manifest import BaselineHistory, Chapter, Location, Manifest, RecordedScreen
from testcam.output import failures
from testcam.output.failures import FailedTest, FailureGroup, NewTest, RecentStep
from testcam.output.report.verdict import Verdict, build_verdict

logger = logging.getLogger(__name__)

MAX_FAILURE_ENTRIES = 10
#: The most tests that are listed under an entry because they share its cause.
MAX_RELATED_FAILURES = 10
MAX_NEW_TESTS = 3
CANCELLED_VERDICT = "Cancelled"
_MAX_WARNINGS = 3
_MAX_TEXT_LENGTH = 200
_MAX_HEADLINE_LENGTH = 300
_MAX_STEP_TITLE_LENGTH = 80
_MAX_BRANCH_LENGTH = 60
_MAX_NUMBER = 10**9


class Media(Struct, omit_defaults=True):
    """Paths relative to the run directory, and the files' URLs once they are uploaded."""

    preview: str = ""
    clip: str = ""
    image_url: str = ""
    video_url: str = ""


class CauseSummary(
    Struct,
    omit_defaults=True,
    rename={"lead_time_text": "when", "is_common": "common", "is_in_passing_attempt": "in_pass"},
):
    lead_time_text: str
    kind: str
    text: str
    count: int = 1
    is_common: bool = False
    is_in_passing_attempt: bool = False


class FailureSummary(
    Struct,
    omit_defaults=True,
    rename={
        "is_flaky": "flaky",
        "attempt_count": "attempts",
        "is_cancelled": "stopped",
        "earlier_step_count": "earlier_steps",
        "related_failures": "alike",
        "related_failure_count": "alike_count",
        "comparison_target": "versus",
        "comparison_clip": "versus_clip",
        "first_differing_step": "differs_after",
    },
):
    """A failed test. As an entry of the comment, it also lists the tests that share its cause."""

    title: str
    headline: str = msgspec.field(name="error")
    is_flaky: bool
    #: The URL fragment that opens the report at this failure.
    fragment: str = msgspec.field(name="moment")
    media: Media = msgspec.field(default_factory=Media)
    location: Location | None = None
    attempt_count: int = 1
    #: Whether the test has no result because it was running when the run was cancelled.
    is_cancelled: bool = False
    causes: list[CauseSummary] = []
    earlier_step_count: int = 0
    steps: list[RecentStep] = []
    shared_cause: str = ""
    #: The other tests with `shared_cause`. The list may be truncated, but the count is complete.
    related_failures: list["FailureSummary"] = []
    related_failure_count: int = 0
    history: BaselineHistory | None = None
    #: The passing attempt that it is compared with: "base", "retry", or empty for none.
    comparison_target: str = ""
    comparison_clip: str = ""
    first_differing_step: str = ""

    @property
    def is_already_failing(self) -> bool:
        return self.history == "failed-on-base" and not self.is_flaky


class NewTestSummary(Struct, omit_defaults=True, rename={"earlier_step_count": "earlier_steps"}):
    title: str
    fragment: str
    media: Media
    earlier_step_count: int
    steps: list[RecentStep]


class BaselineSummary(
    Struct,
    omit_defaults=True,
    rename={
        "is_found": "found",
        "can_detect_new_tests": "knows_new_tests",
        "regression_count": "broken",
        "new_test_failure_count": "new_failures",
        "already_failing_count": "failing",
        "pull_base_commit": "other_base",
        "commits_behind_count": "behind",
        "unknown_count": "unknown",
        "has_stopped_early": "stopped_early",
    },
):
    commit: str = ""
    branch: str = ""
    is_found: bool = True
    can_detect_new_tests: bool = False
    #: Counts of this run's failed tests that passed, were absent and failed in the baseline.
    regression_count: int = 0
    new_test_failure_count: int = 0
    already_failing_count: int = 0
    #: The pull request's base commit if it differs from `commit`, and the distance between them.
    pull_base_commit: str = ""
    commits_behind_count: int | None = None
    #: The count of this run's failed tests whose result in the baseline is unknown.
    unknown_count: int = 0
    #: Whether the baseline's run crashed or was cancelled.
    has_stopped_early: bool = False


class ArtifactLinks(
    Struct,
    omit_defaults=True,
    rename={
        "report_url": "report",
        "video_url": "video",
        "bundle_url": "folder",
        "expiry_date": "expires",
    },
):
    report_url: str = ""
    video_url: str = ""
    bundle_url: str = ""
    expiry_date: str = ""


class RunSummary(
    Struct,
    omit_defaults=True,
    rename={
        "status": "tone",
        "counts_text": "counts",
        "duration_text": "length",
        "head_commit": "head",
        "run_order": "order",
        "start_time": "started",
    },
):
    #: Identifies the job and step across workflow runs, so that a newer run replaces an older one.
    key: str
    name: str
    #: "passed", "flaky" or "failed". A cancelled run is stored as "failed": see `outcome`.
    status: str
    verdict: str
    counts_text: str
    duration_text: str = ""
    commit: str = ""
    #: The pull request's head commit when this run was published.
    head_commit: str = ""
    #: (workflow run id, attempt number), or (0, Unix time) outside GitHub Actions.
    run_order: tuple[int, int] = (0, 0)
    start_time: str = ""
    failures: list[FailureSummary] = []
    #: The count of failed tests, including those omitted from `failures`.
    failure_count: int = 0
    media: Media = msgspec.field(default_factory=Media)
    warnings: list[str] = []
    links: ArtifactLinks = msgspec.field(default_factory=ArtifactLinks)
    baseline: BaselineSummary | None = None
    #: Empty if the run failed.
    new_tests: list[NewTestSummary] = []
    new_test_count: int = 0

    @property
    def outcome(self) -> str:
        """One of "failed", "cancelled", "flaky" and "passed"."""
        return "cancelled" if self.verdict == CANCELLED_VERDICT else self.status

    @property
    def has_baseline(self) -> bool:
        return bool(self.baseline and self.baseline.is_found)

    def list_media(self) -> list[Media]:
        """List the media that the comment shows. Without clips or a baseline, that is the video."""
        clips = [failure.media for failure in self.failures]
        clips += [test.media for test in self.new_tests]
        return clips if clips or self.has_baseline else [self.media]


@dataclass
class RunToPublish:
    summary: RunSummary
    #: The run directory, to which the paths in the summary's media are relative.
    directory: Path

    def resolve_file(self, relative_path: str) -> Path | None:
        """Return the file at the untrusted `relative_path`, if there is one inside `directory`."""
        try:
            path = (self.directory / relative_path).resolve()
            if path.is_relative_to(self.directory.resolve()) and path.is_file():
                return path
        except (OSError, ValueError) as error:
            logger.debug("cannot resolve %r: %s", relative_path, error)
        return None


def compute_run_key(*parts: str) -> str:
    """Hash `parts`, which identify a job and step, into a `RunSummary.key`."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:10]


def summarize_manifest(manifest: Manifest, key: str, name: str, links: ArtifactLinks) -> RunSummary:
    """Summarize the finished run that `manifest` describes. The comment labels it `name`."""
    failed_tests = failures.list_failed_tests(manifest)
    cancelled_count = sum(_is_cancelled(test, manifest) for test in failed_tests)
    verdict = _build_verdict(manifest, cancelled_count)
    groups = failures.group_by_cause(failed_tests)[:MAX_FAILURE_ENTRIES]
    run = RunSummary(
        key=key,
        name=_truncate_text(name),
        status=verdict.status,
        verdict=verdict.label,
        counts_text=_truncate_text(verdict.counts),
        commit=_sanitize_commit(manifest.commit),
        start_time=manifest.started[:30],
        failures=[_summarize_group(group, manifest) for group in groups],
        failure_count=len(failed_tests),
        warnings=[
            _truncate_text(warning.message, 2 * _MAX_TEXT_LENGTH)
            for warning in manifest.warnings[:_MAX_WARNINGS]
        ],
        links=links,
        baseline=_summarize_baseline(manifest, failed_tests),
    )
    if run.status != "failed":
        new_tests = failures.list_new_tests(manifest)
        run.new_tests = [_summarize_new_test(test) for test in new_tests[:MAX_NEW_TESTS]]
        run.new_test_count = len(new_tests)
    if manifest.recordings:
        main_recording = max(manifest.recordings, key=lambda recording: bool(recording.preview))
        run.media = _create_media(main_recording.preview, main_recording.mp4_path)
        run.duration_text = _format_durations(manifest.recordings)
    return run


def summarize_unfinished_run(
    key: str, name: str, links: ArtifactLinks, is_cancelled: bool
) -> RunSummary:
    """Summarize a run that has no manifest because its rendering did not finish."""
    verdict = CANCELLED_VERDICT if is_cancelled else "Unfinished"
    warning = "Rendering did not finish. Download the files and run: testcam render DIRECTORY"
    return RunSummary(
        key, _truncate_text(name), "failed", verdict, "", warnings=[warning], links=links
    )


def _summarize_baseline(
    manifest: Manifest, failed_tests: list[FailedTest]
) -> BaselineSummary | None:
    """Count `failed_tests` by their result in the baseline, except flaky and cancelled ones."""
    if not (baseline := manifest.baseline):
        return None
    history_counts = Counter(
        test.history for test in failed_tests if not (test.flaky or _is_cancelled(test, manifest))
    )
    return BaselineSummary(
        commit=_sanitize_commit(baseline.commit),
        branch=_truncate_text(baseline.branch, _MAX_BRANCH_LENGTH),
        is_found=baseline.found,
        can_detect_new_tests=baseline.knows_new_tests,
        regression_count=history_counts["passed-on-base"],
        new_test_failure_count=history_counts["new-test"],
        already_failing_count=history_counts["failed-on-base"],
        unknown_count=history_counts[None],
        has_stopped_early=baseline.stopped_early,
    )


def _format_durations(recordings: list[RecordedScreen]) -> str:
    """Format the total duration before and after the cut, or one value if it did not shrink.

    A short run's video is longer than the run, because its last frame is held.
    """
    wall_s = _clamp_number(sum(recording.wall_s for recording in recordings))
    video_s = _clamp_number(sum(recording.duration_s for recording in recordings))
    durations = map(formatting.format_duration, (max(wall_s, video_s), video_s))
    text = " → ".join(dict.fromkeys(durations))
    return f"{text} in {len(recordings):,} videos" if len(recordings) > 1 else text


def _is_cancelled(test: FailedTest, manifest: Manifest) -> bool:
    """Return whether `test` was still running when the run was cancelled."""
    return manifest.cancelled and test.chapter.interrupted


def _build_verdict(manifest: Manifest, cancelled_count: int) -> Verdict:
    """Build the verdict, with `cancelled_count` of the manifest's failed tests counted as stopped."""
    totals = replace(manifest.tests, failed=max(manifest.tests.failed - cancelled_count, 0))
    verdict = build_verdict(replace(manifest, tests=totals))
    counts = [verdict.counts, f"{cancelled_count:,} stopped" if cancelled_count else ""]
    return Verdict(verdict.status, verdict.label, ", ".join(filter(None, counts)))


def _summarize_group(group: FailureGroup, manifest: Manifest) -> FailureSummary:
    """Build the comment's entry for `group`: its first test in full, and the others as related."""
    first_test, *related_tests = group.tests
    entry = _summarize_failure(first_test, manifest)
    entry.media = _create_media(first_test.chapter.preview, first_test.chapter.clip)
    entry.causes = [
        CauseSummary(
            failures.format_lead_time(replace(cause, before_s=_clamp_number(cause.before_s))),
            cause.kind,
            _truncate_text(cause.text),
            int(_clamp_number(cause.count)),
            cause.common,
            cause.in_pass,
        )
        for cause in first_test.causes
    ]
    entry.earlier_step_count, entry.steps = _summarize_steps(first_test.chapter)
    if comparison := first_test.comparison:
        entry.comparison_target = comparison.against
        entry.comparison_clip = _truncate_text(comparison.clip)
        entry.first_differing_step = _truncate_text(comparison.step or "", _MAX_STEP_TITLE_LENGTH)
    entry.shared_cause = _truncate_text(group.cause)
    entry.related_failures = [
        _summarize_failure(test, manifest) for test in related_tests[:MAX_RELATED_FAILURES]
    ]
    entry.related_failure_count = len(related_tests)
    return entry


def _summarize_failure(test: FailedTest, manifest: Manifest) -> FailureSummary:
    """Summarize `test` without its media, causes, steps or comparison."""
    summary = FailureSummary(
        title=_truncate_title(test.title),
        headline=_truncate_text(test.headline, _MAX_HEADLINE_LENGTH),
        is_flaky=test.flaky,
        fragment=test.fragment,
        attempt_count=test.attempt_count,
        is_cancelled=_is_cancelled(test, manifest),
        history=test.history,
    )
    location = test.location
    if location and len(location.file) <= _MAX_TEXT_LENGTH and location.line < _MAX_NUMBER:
        summary.location = replace(location, text=_truncate_text(location.text))
    return summary


def _summarize_new_test(test: NewTest) -> NewTestSummary:
    chapter = test.chapter
    title, media = _truncate_title(chapter.title), _create_media(chapter.preview, chapter.clip)
    return NewTestSummary(title, test.fragment, media, *_summarize_steps(chapter))


def _summarize_steps(chapter: Chapter) -> tuple[int, list[RecentStep]]:
    """Return `(earlier_step_count, last_steps)` of `chapter`, with truncated titles."""
    earlier_step_count, steps = failures.list_recent_steps(chapter)
    truncated_steps = [
        RecentStep(
            _truncate_text(step.title, _MAX_STEP_TITLE_LENGTH), step.is_failed, step.repeat_count
        )
        for step in steps
    ]
    return int(_clamp_number(earlier_step_count)), truncated_steps


def _create_media(preview: str | None, clip: str | None) -> Media:
    return Media(_truncate_text(preview or ""), _truncate_text(clip or ""))


def _sanitize_commit(text: str) -> str:
    """Return `text` if it is a commit SHA, and an empty string otherwise."""
    return text if re.fullmatch("[0-9a-f]{7,64}", text) else ""


def _truncate_title(title: str) -> str:
    """Truncate `title` from the left, since tests of one file or class differ only at the end."""
    return title if len(title) <= _MAX_TEXT_LENGTH else "…" + title[1 - _MAX_TEXT_LENGTH :]


def _truncate_text(text: str, max_length: int = _MAX_TEXT_LENGTH) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def _clamp_number(number: float) -> float:
    return max(-_MAX_NUMBER, min(number, _MAX_NUMBER))
