"""Emits an annotation for each failed test. GitHub shows it on the test's line in the diff."""

from testcam.github import markdown, workflow
from testcam.github.run_summary import FailureSummary, RunSummary

#: The runner's limit for one step.
_MAX_ANNOTATIONS = 10


def annotate_failures(runs: list[RunSummary]) -> None:
    """Annotate up to `_MAX_ANNOTATIONS` failed tests of `runs`, except cancelled ones.

    Failures with an entry of their own in the comment take priority over their related failures.
    """
    entries = [entry for run in runs for entry in run.failures]
    candidates = [
        (entry, [markdown.format_cause_line(cause, str) for cause in entry.causes])
        for entry in entries
    ]
    candidates += [
        (related_failure, [f"Earlier: {entry.shared_cause}"])
        for entry in entries
        for related_failure in entry.related_failures
    ]
    candidates = [(failure, lines) for failure, lines in candidates if not failure.is_cancelled]
    candidates.sort(key=lambda candidate: _get_sort_key(candidate[0]))
    for failure, cause_lines in candidates[:_MAX_ANNOTATIONS]:
        _annotate_failure(failure, cause_lines)


def _get_sort_key(failure: FailureSummary) -> tuple[bool, bool]:
    """Sort new failures first, then flaky tests, then tests that also fail on the base."""
    return failure.is_already_failing, failure.is_flaky


def _annotate_failure(failure: FailureSummary, cause_lines: list[str]) -> None:
    lines = [failure.headline or "Failed", *cause_lines]
    if failure.is_already_failing:
        lines.append("It also fails on the base.")
    location = failure.location
    properties = {"file": location.file, "line": location.line} if location else {}
    level = "warning" if failure.is_flaky else "error"
    workflow.emit_annotation(level, failure.title, "\n".join(lines), **properties)
