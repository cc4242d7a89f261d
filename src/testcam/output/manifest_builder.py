"""Closes the videos of a finished queue, and describes them in a manifest."""

import math
import time

from testcam import manifest
from testcam.manifest import Manifest, RecordedScreen
from testcam.output.chapters import build_chapter
from testcam.output.frame_finder import FrameFinder
from testcam.output.run_warnings import iter_final_warnings
from testcam.render.clips import ClipFiles
from testcam.render.main_video import MainVideo
from testcam.render.queue import RenderQueue
from testcam.results.attempt import Attempt
from testcam.results.causes import CauseFingerprint
from testcam.results.step_resolver import resolve_unrecorded_attempt
from testcam.storage.directories import RunInfo


def build_manifest(queue: RenderQueue, info: RunInfo) -> Manifest:
    run_end, attempts = queue.results.end_record, queue.results.attempts
    assert run_end
    recordings: list[RecordedScreen] = []
    recorded_attempts: set[Attempt] = set()
    common_fingerprints = attempts.collect_common_fingerprints(math.inf)
    for video in queue.main_videos.values():
        if video.duration_s:
            shown = [
                attempt for attempt in attempts.all_attempts if _is_listed_in(queue, video, attempt)
            ]
            recorded_attempts.update(shown)
            recordings.append(_build_recording(queue, video, shown, common_fingerprints))
    return Manifest(
        manifest.VERSION,
        info.options.name,
        run_end.exit_code,
        list(iter_final_warnings(queue)),
        recordings,
        started=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(info.start_epoch_s)),
        commit=info.commit,
        reproduce=info.reproduce_command,
        cancelled=run_end.is_cancelled,
        tests=attempts.count_totals(),
        unplaced=[
            build_chapter(
                attempt, resolve_unrecorded_attempt(attempt), common_fingerprints, ClipFiles()
            )
            for attempt in attempts.all_attempts
            if attempt not in recorded_attempts
        ],
    )


def _is_listed_in(queue: RenderQueue, video: MainVideo, attempt: Attempt) -> bool:
    """Return whether `video` lists `attempt`. One that has a clip is listed only where it has one."""
    assert video.metadata.stop_info
    if clip_files := queue.clip_planner.clip_files.get(attempt):
        return video.name in clip_files
    return (
        attempt.is_shown_on(video.header) and (attempt.start_t or 0) <= video.metadata.stop_info[0]
    )


def _build_recording(
    queue: RenderQueue,
    video: MainVideo,
    attempts: list[Attempt],
    common_fingerprints: set[CauseFingerprint],
) -> RecordedScreen:
    assert video.metadata.stop_info and video.planner.size
    events, chapters = sorted(video.metadata.events, key=lambda event: event.t_s), []
    finder = FrameFinder(video.metadata, video.to_video_time)
    for attempt in sorted(attempts, key=lambda attempt: attempt.start_t or 0):
        clip_files = queue.clip_planner.clip_files.get(attempt, {}).get(video.name, ClipFiles())
        result = video.step_resolver.resolve_attempt(attempt)
        chapter = build_chapter(attempt, result, common_fingerprints, clip_files, finder)
        chapter.unseen = chapter.unseen or attempt in queue.clip_planner.no_clip_reasons
        chapters.append(chapter)
    video.close(chapters)
    video_path = next(iter(video.video_paths.values()))
    end_t, stop_reason = video.metadata.stop_info
    return RecordedScreen(
        video.header.source,
        video_path.name,
        video.poster_path.name,
        *video.planner.size,
        duration_s=round(video.duration_s, 3),
        wall_s=round(end_t - video.header.start_t, 3),
        stop_reason=stop_reason,
        chapters=chapters,
        events=events,
        name=video.header.name,
        fps=video.options.fps,
        size_bytes=video_path.stat().st_size,
        videos=[path.name for path in video.video_paths.values()],
        preview=queue.clip_planner.previews.get(video.name, ClipFiles()).preview,
        skips=video.metadata.skips,
    )
