"""Selects, orders and groups a run's failures for the comment, the report, the terminal and MCP.

A manifest may come from a fork. Its text is returned unchanged, so each output must escape it.
"""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from testcam import formatting
from testcam.manifest import BaselineHistory, Cause, Chapter, Location, Manifest, Versus
from testcam.results.ids import merge_texts, normalize_ids

MAX_CAUSES = 3
MAX_RECENT_STEPS = 6
#: The sort order of failures: first those that this change caused, last those that preceded it.
_BLAME_RANKS = {"passed-on-base": 0, "new-test": 1, None: 2, "flaky": 3, "failed-on-base": 4}


@dataclass(frozen=True)
class FailedAttempt:
    chapter: Chapter
    #: The index in the manifest's `recordings`. None where no video holds the attempt.
    recording_index: int | None


@dataclass(frozen=True)
class FailedTest:
    #: The index in the list that `list_failed_tests` returns.
    index: int
    #: Oldest first. An attempt that was recorded on several screens is listed once for each.
    attempts: tuple[FailedAttempt, ...]
    #: The attempt to display: the last that has a clip, or else the last.
    primary_attempt: FailedAttempt

    @property
    def chapter(self) -> Chapter:
        return self.primary_attempt.chapter

    @property
    def title(self) -> str:
        return self.chapter.title

    @property
    def headline(self) -> str:
        """Why it failed, in one line. Empty if the runner did not say."""
        return formatting.get_first_line(self.chapter.headline) or formatting.get_first_line(
            self.chapter.message
        )

    @property
    def location(self) -> Location | None:
        """The failure's source location, or None unless it is inside the repository."""
        location = self.chapter.location
        if location and location.line > 0 and not {"", ".."} & set(location.file.split("/")):
            return location
        return None

    @property
    def flaky(self) -> bool:
        """Whether a retry passed."""
        return _is_flaky(self.attempts)

    @property
    def history(self) -> BaselineHistory | None:
        """The test's result in the baseline."""
        return self.chapter.history

    @property
    def is_already_failing(self) -> bool:
        return self.history == "failed-on-base" and not self.flaky

    @property
    def comparison(self) -> Versus | None:
        """The clip that shows the failure beside a passing attempt."""
        return self.chapter.versus

    @property
    def attempt_count(self) -> int:
        """The number of failed attempts."""
        return len({attempt.chapter.attempt for attempt in self.attempts})

    @property
    def causes(self) -> list[Cause]:
        """At most `MAX_CAUSES` causes, with the most likely first and common ones last."""
        return sorted(self.chapter.causes, key=lambda c: (c.common, c.in_pass))[:MAX_CAUSES]

    @property
    def likely_cause(self) -> Cause | None:
        return next((cause for cause in self.chapter.causes if not cause.common), None)

    @property
    def fragment(self) -> str:
        """The URL fragment that opens `report.html` at this failure."""
        if self.primary_attempt.recording_index is None:
            return f"#f={self.index}"
        chapter = self.chapter
        seconds = chapter.start_s if chapter.failed_s is None else chapter.failed_s
        return f"#f={self.index}&r={self.primary_attempt.recording_index}&t={seconds or 0:.9g}"


@dataclass(frozen=True)
class NewTest:
    chapter: Chapter
    recording_index: int | None

    @property
    def fragment(self) -> str:
        """The URL fragment that opens `report.html` at the start of this test."""
        start = self.chapter.start_s or 0
        return "" if self.recording_index is None else f"#r={self.recording_index}&t={start:.9g}"


@dataclass(frozen=True)
class FailureGroup:
    #: The first test represents the group.
    tests: tuple[FailedTest, ...]
    #: Their likely cause, with `…` for an id in which they differ. Empty if they have none.
    cause: str


class RecentStep(Struct, frozen=True, rename={"is_failed": "failed", "repeat_count": "count"}):
    title: str
    is_failed: bool = False
    #: The number of consecutive identical steps.
    repeat_count: int = 1


def list_failed_tests(manifest: Manifest) -> list[FailedTest]:
    """List each failed test of `manifest` once, by `_BLAME_RANKS`, then clips first, then run order."""
    attempts_by_test: dict[str, list[FailedAttempt]] = {}
    for recording_index, chapters in _list_chapters_by_recording(manifest):
        for chapter in chapters:
            if chapter.status == "failed":
                attempt = FailedAttempt(chapter, recording_index)
                attempts_by_test.setdefault(chapter.id or chapter.title, []).append(attempt)
    tests = [
        (_sort_attempts(attempts), _choose_primary_attempt(attempts))
        for attempts in attempts_by_test.values()
    ]
    tests.sort(key=lambda test: (_get_blame_rank(*test), not test[1].chapter.clip))
    return [FailedTest(index, *test) for index, test in enumerate(tests)]


def _list_chapters_by_recording(manifest: Manifest) -> list[tuple[int | None, list[Chapter]]]:
    return [*enumerate(r.chapters for r in manifest.recordings), (None, manifest.unplaced)]


def _get_blame_rank(attempts: Iterable[FailedAttempt], primary_attempt: FailedAttempt) -> int:
    return _BLAME_RANKS["flaky" if _is_flaky(attempts) else primary_attempt.chapter.history]


def _sort_attempts(attempts: list[FailedAttempt]) -> tuple[FailedAttempt, ...]:
    return tuple(sorted(attempts, key=lambda attempt: attempt.chapter.attempt))


def _choose_primary_attempt(attempts: list[FailedAttempt]) -> FailedAttempt:
    def get_priority(attempt: FailedAttempt) -> tuple[bool, bool, int]:
        chapter = attempt.chapter
        return not chapter.flaky, bool(chapter.clip), chapter.attempt

    return max(attempts, key=get_priority)


def _is_flaky(attempts: Iterable[FailedAttempt]) -> bool:
    return all(attempt.chapter.flaky for attempt in attempts)


def group_by_cause(tests: Iterable[FailedTest]) -> list[FailureGroup]:
    """Group `tests` by their likely cause, in order. A test without one has its own group."""
    groups: dict[Hashable, list[FailedTest]] = {}
    for test in tests:
        cause = test.likely_cause
        blame_rank = _get_blame_rank(test.attempts, test.primary_attempt)
        key = (blame_rank, cause.kind, normalize_ids(cause.text)) if cause else test.index
        groups.setdefault(key, []).append(test)
    return [
        FailureGroup(tuple(members), _merge_cause_texts(members)) for members in groups.values()
    ]


def list_new_tests(manifest: Manifest) -> list[NewTest]:
    """List the tests that the baseline lacks and that passed on attempt 1, with clips first."""
    attempts = [
        NewTest(chapter, recording_index)
        for recording_index, chapters in _list_chapters_by_recording(manifest)
        for chapter in chapters
        if (chapter.history, chapter.status, chapter.attempt) == ("new-test", "passed", 1)
    ]
    attempts_by_test: dict[str, NewTest] = {}
    for attempt in sorted(attempts, key=lambda attempt: not attempt.chapter.clip):
        attempts_by_test.setdefault(attempt.chapter.id, attempt)
    return [*attempts_by_test.values()]


def _merge_cause_texts(tests: Sequence[FailedTest]) -> str:
    return merge_texts([cause.text for test in tests if (cause := test.likely_cause)])


def list_recent_steps(chapter: Chapter) -> tuple[int, list[RecentStep]]:
    """Return `(omitted_count, steps)`: `chapter`'s last `MAX_RECENT_STEPS` up to the failed one."""
    steps = chapter.steps
    end = max((index + 1 for index, step in enumerate(steps) if step.failed), default=len(steps))
    runs = itertools.groupby(reversed(steps[:end]), key=lambda step: (step.title, step.failed))
    recent_steps = [
        RecentStep(title, failed, sum(1 for _ in run))
        for (title, failed), run in itertools.islice(runs, MAX_RECENT_STEPS)
    ]
    return max(chapter.earlier_steps, 0) + end - sum(
        step.repeat_count for step in recent_steps
    ), recent_steps[::-1]


def format_lead_time(cause: Cause) -> str:
    """Format the time of `cause` relative to the failure, such as `2 s earlier`."""
    if abs(cause.before_s) < 0.05:
        return "Just before"
    duration = formatting.format_duration(abs(cause.before_s)).replace(".0 ", " ")
    return f"{duration} {'earlier' if cause.before_s > 0 else 'later'}"


def format_history_label(history: BaselineHistory | None, branch: str) -> str:
    labels = {
        "passed-on-base": f"passed on {branch}",
        "failed-on-base": f"also fails on {branch}",
        "new-test": "new test",
    }
    return labels[history] if history else ""
