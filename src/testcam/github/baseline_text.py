"""Formats the comment's text about the baseline."""

from testcam import formatting
from testcam.github.run_summary import BaselineSummary


def format_baseline_name(baseline: BaselineSummary, branch_markdown: str) -> str:
    """Return text such as `main at 1a2b3c4 (2 commits behind this pull request's base)`.

    `branch_markdown` is the branch's name, already escaped.
    """
    name = f"{branch_markdown} at {baseline.commit[:7]}" if baseline.commit else branch_markdown
    notes = ["it stopped early"] if baseline.has_stopped_early else []
    if age := _format_age(baseline):
        notes.append(age)
    return f"{name} ({'; '.join(notes)})" if notes else name


def _format_age(baseline: BaselineSummary) -> str:
    """Describe the distance from the pull request's base. Empty if `baseline` is of that commit."""
    if baseline.commits_behind_count:
        direction = "behind" if baseline.commits_behind_count > 0 else "ahead of"
        distance = formatting.format_count(abs(baseline.commits_behind_count), "commit")
        return f"{distance} {direction} this pull request's base"
    if baseline.pull_base_commit:
        return f"may be behind this pull request's base, {baseline.pull_base_commit[:7]}"
    return ""


def format_failure_counts(baselines: list[BaselineSummary]) -> str:
    """Sum the failed tests by their result in `baselines`: passed, absent, failed or unknown."""
    regression_count = sum(baseline.regression_count for baseline in baselines)
    new_test_count = sum(baseline.new_test_failure_count for baseline in baselines)
    already_failing_count = sum(baseline.already_failing_count for baseline in baselines)
    unknown_count = sum(baseline.unknown_count for baseline in baselines)
    parts = [
        f"**{regression_count:,} newly failing**" if regression_count else "",
        f"{formatting.format_count(new_test_count, 'new test')} failing" if new_test_count else "",
        f"{already_failing_count:,} already failing" if already_failing_count else "",
        f"{unknown_count:,} failing with no clear result there" if unknown_count else "",
    ]
    return ", ".join(filter(None, parts))
