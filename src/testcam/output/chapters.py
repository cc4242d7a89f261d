"""Converts an attempt and the results of its steps into a chapter of the manifest."""

import math
from collections.abc import Collection

from testcam.manifest import Cause, Chapter, Step
from testcam.output.frame_finder import FrameFinder
from testcam.render.clips import ClipFiles
from testcam.results.attempt import Attempt
from testcam.results.causes import CauseFingerprint
from testcam.results.explanation import build_attempt_headline
from testcam.results.steps import AttemptResult, StepKind


def build_chapter(
    attempt: Attempt,
    result: AttemptResult,
    common_fingerprints: Collection[CauseFingerprint],
    clip_files: ClipFiles,
    finder: FrameFinder | None = None,
) -> Chapter:
    """Return the chapter of `attempt`. With `finder`, it has times in that finder's video."""
    has_failed = attempt.status == "failed"
    chapter = Chapter(
        attempt.title,
        attempt.status or "passed",
        attempt.number,
        message=attempt.message,
        flaky=attempt.is_flaky,
        interrupted=attempt.is_interrupted,
        estimated=attempt.is_estimated,
        clip=clip_files.clip,
        still=clip_files.still,
        preview=clip_files.preview,
        id=attempt.test_id,
        headline=build_attempt_headline(attempt, result) if has_failed else "",
        location=attempt.location,
        earlier_steps=result.earlier_step_count,
        trace=attempt.trace_path,
    )
    causes = result.rank_causes(common_fingerprints) if has_failed else []
    chapter.steps = [
        Step(
            step.title,
            failed=has_failed and step.has_failed,
            clip_s=clip_files.step_times.get(step.id),
            heading=step.kind is StepKind.HEADING,
            before_s=round(result.end_t - step.start_t, 2) if causes else None,
            id=step.id,
            clip_result_s=clip_files.result_times.get(step.id),
        )
        for step in result.steps
    ]
    chapter.causes = [
        Cause(
            cause.kind,
            cause.text,
            before_s=round(result.end_t - cause.t, 2),
            count=cause.count,
            common=is_common,
            clip_s=clip_files.cause_times.get(cause.t),
            step=step_id,
        )
        for cause, is_common, step_id in causes
    ]
    if finder:
        _set_video_times(chapter, attempt, result, [ranked.cause.t for ranked in causes], finder)
    return chapter


def _set_video_times(
    chapter: Chapter,
    attempt: Attempt,
    result: AttemptResult,
    cause_times: list[float],
    finder: FrameFinder,
) -> None:
    interval = finder.find_interval(attempt.start_t or 0, attempt.end_t or 0)
    chapter.start_s, chapter.end_s = interval.start_s, interval.end_s
    chapter.unseen = not interval.has_frames
    if attempt.failed_t is not None:
        # As in its clip, a frame from the exact time of a failure belongs to it.
        failed_s = finder.find_video_time(math.nextafter(attempt.failed_t, math.inf))
        chapter.failed_s = interval.clamp_time(failed_s)
        chapter.unseen = chapter.unseen or not finder.is_captured(attempt.failed_t)
    for step, step_result in zip(chapter.steps, result.steps, strict=True):
        step.t_s = interval.clamp_time(finder.find_video_time(step_result.start_t))
        if step_result.frame_t is not None:
            step.result_s = finder.find_frame_time(step_result.frame_t, step_result.end_t)
    for cause, t in zip(chapter.causes, cause_times, strict=True):
        cause.t_s = interval.clamp_time(finder.find_video_time(t))
