"""Prints the summary of a finished run to stderr."""

import os
from pathlib import Path

from testcam import console, formatting
from testcam.manifest import Manifest, RecordedScreen
from testcam.output.failures import FailedTest, format_lead_time, list_failed_tests

_MAX_LISTED_FAILURES = 5
_MESSAGES_BY_HISTORY = {
    "passed-on-base": "It passed in the baseline",
    "failed-on-base": "It also fails in the baseline",
    "new-test": "It is a new test",
}


def format_path(path: Path) -> str:
    """Format `path` relative to the working directory if it is inside it, and in full otherwise."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def print_summary(manifest: Manifest | None, run_directory: Path) -> None:
    """Print the warnings, videos and first failures of a run. None means that it was not kept."""
    if manifest is None:
        console.print_message("nothing failed, so no recording was kept (--keep failures)")
        return
    for warning in manifest.warnings:
        console.print_message(f"warning: {warning.message} [{warning.code}]")
    for recording in manifest.recordings:
        console.print_message(_format_recording(recording, run_directory))
    failed_tests = list_failed_tests(manifest)
    for test in failed_tests[:_MAX_LISTED_FAILURES]:
        _print_failure(test, run_directory)
    if (omitted_count := len(failed_tests) - _MAX_LISTED_FAILURES) > 0:
        console.print_message(f"and {formatting.format_count(omitted_count, 'more failed test')}")
    if failed_tests:
        console.print_message(f"report: {format_path(run_directory / 'report.html')}")


def format_failure_lines(test: FailedTest) -> list[str]:
    """Return the headline with its location, and the likeliest cause. Either may be empty."""
    location = f" ({test.location.file}:{test.location.line})" if test.location else ""
    cause = test.likely_cause
    return [
        f"{test.headline}{location}".strip(),
        f"{format_lead_time(cause)}: {cause.text}" if cause else "",
    ]


def _format_recording(recording: RecordedScreen, run_directory: Path) -> str:
    """Format the video's path, its duration before and after the cut, and its size."""
    durations = map(formatting.format_duration, (recording.wall_s, recording.duration_s))
    details = [" → ".join(durations), formatting.format_size(recording.size_bytes)]
    if recording.stop_reason != "finished":
        details.append(recording.stop_reason)
    return f"{format_path(run_directory / recording.video)} ({', '.join(details)})"


def _print_failure(test: FailedTest, run_directory: Path) -> None:
    clip = format_path(run_directory / test.chapter.clip) if test.chapter.clip else "no clip"
    console.print_message(f"{'flaky' if test.flaky else 'failed'}: {test.title}: {clip}")
    lines = [*format_failure_lines(test), *_format_comparison_lines(test, run_directory)]
    for line in filter(None, lines):
        console.print_message(f"  {line}")


def _format_comparison_lines(test: FailedTest, run_directory: Path) -> list[str]:
    """Format the result of `test` in the baseline, and the path of its comparison clip."""
    lines = [_MESSAGES_BY_HISTORY[test.history]] if test.history else []
    if comparison := test.comparison:
        step = f', which first differs after "{comparison.step}"' if comparison.step else ""
        lines.append(f"Beside its pass{step}: {format_path(run_directory / comparison.clip)}")
    return lines
