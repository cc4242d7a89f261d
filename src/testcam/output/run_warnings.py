"""The warnings that can only be determined once a run has ended."""

from collections import defaultdict
from collections.abc import Iterator

from testcam import formatting
from testcam.manifest import RunWarning
from testcam.render.clip_planner import MAX_CLIPS
from testcam.render.clip_records import NoClipReason
from testcam.render.queue import RenderQueue
from testcam.results.attempts import END_OF_RUN_TITLE, describe_exit_status, get_exit_signal
from testcam.results.run_results import RunResults

_NO_WINDOW_MESSAGE = (
    "No window appeared on a recorded screen. Check that the command runs a GUI, and that DISPLAY "
    "and XAUTHORITY reach it. A browser on a remote grid cannot be recorded: run it on this machine."
)
#: After one of these warnings, a window may have been open without being recorded.
_INCOMPLETE_CAPTURE_CODES = (
    "capture-failed",
    "browser-unobserved",
    "browser-crashed",
    "bad-selector",
    "size-limit",
    "time-limit",
    "watch-failed",
)


def iter_final_warnings(queue: RenderQueue) -> Iterator[RunWarning]:
    """Yield the journal's warnings, and then those about what the finished `queue` lacks."""
    results = queue.results
    yield from dict.fromkeys(results.warnings)
    for video in queue.main_videos.values():
        metadata = video.metadata if video.duration_s else video.planner.current_plan.metadata
        if metadata.gaps:
            yield _create_gap_warning(video.name, metadata.gaps)
    if not any(video.duration_s for video in queue.main_videos.values()):
        yield RunWarning("nothing-drawn", _describe_missing_video(results))
    elif [attempt.title for attempt in results.attempts.all_attempts] == [END_OF_RUN_TITLE]:
        yield RunWarning(
            "no-chapters",
            "Only the exit status is known, so the clip shows the end of the run, which may not be "
            "the failure. For a clip of each failed test, use a runner that gets chapters by itself, "
            "call `testcam mark`, or give --junit.",
        )
    yield from _iter_no_clip_warnings(queue)
    if omitted_count := len(queue.clip_planner.attempts_over_limit):
        yield RunWarning(
            "clips-limited",
            f"Only the first {MAX_CLIPS} failed tests have clips. The full video has the other "
            f"{formatting.format_count(omitted_count, 'failed attempt')}.",
        )


def _find_capture_warning_code(results: RunResults) -> str | None:
    """Return the code of the first warning which says that something was not recorded."""
    codes = (warning.code for warning in results.warnings)
    return next((code for code in codes if code in _INCOMPLETE_CAPTURE_CODES), None)


def _describe_missing_video(results: RunResults) -> str:
    assert results.end_record
    exit_code, exit_text = results.end_record.exit_code, describe_exit_status(results.end_record)
    causes = list(dict.fromkeys(results.hints))
    if code := _find_capture_warning_code(results):
        cause = f"The warning {code} says what was left out."
        return " ".join(["Nothing was recorded, so there is no video.", cause, *causes])
    if get_exit_signal(exit_code):
        causes.insert(0, f"{exit_text} Its own output should say why.")
    elif exit_code and not causes and len(results.attempts.all_attempts) == 1:
        causes = [exit_text, "Unless its own output says why, check that DISPLAY reaches it."]
    return f"Nothing was drawn, so there is no video. {' '.join(causes) or _NO_WINDOW_MESSAGE}"


def _iter_no_clip_warnings(queue: RenderQueue) -> Iterator[RunWarning]:
    """Yield one warning for each reason why failed tests have no clip."""
    reasons = queue.clip_planner.no_clip_reasons
    if queue.is_unedited:
        reasons = dict.fromkeys(queue.results.attempts.failed_attempts, NoClipReason.EDIT_FAILED)
    # The inner dict is an ordered set.
    titles_by_reason: dict[NoClipReason, dict[str, None]] = defaultdict(dict)
    for attempt, reason in reasons.items():
        titles_by_reason[reason][attempt.title] = None
    for reason, (first_title, *other_titles) in titles_by_reason.items():
        explanation = reason.value
        if reason is NoClipReason.NO_CONTENT and (
            code := _find_capture_warning_code(queue.results)
        ):
            explanation = f"no window or page of its own was recorded. See the warning {code}"
        message = f"“{first_title}” has no clip: {explanation}."
        if other_titles:
            others = formatting.format_count(len(other_titles), "more test")
            message += f" The same goes for {others}."
        yield RunWarning("no-clip", message)


def _create_gap_warning(recording_name: str, gaps: list[tuple[float, float]]) -> RunWarning:
    duration = formatting.format_duration(sum(end_t - start_t for start_t, end_t in gaps))
    return RunWarning(
        "capture-gap",
        f"Capture of {recording_name} missed {duration} in "
        f"{formatting.format_count(len(gaps), 'gap')}, the first at "
        f"{formatting.format_timecode(gaps[0][0])}. Unless another warning gives the cause, it was "
        "paused or starved of CPU: run fewer workers, or lower --fps.",
    )
