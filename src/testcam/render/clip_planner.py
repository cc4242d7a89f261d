"""Decides which tests get clips, and names their files."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from testcam import formatting
from testcam.render.clip_data import load_clip_data
from testcam.render.clip_records import NoClipError, NoClipReason
from testcam.render.clips import INITIAL_PREVIEW_S, ClipFiles, ClipWriter
from testcam.render.comparisons import RunComparisons
from testcam.render.main_video import MainVideo, RenderJob
from testcam.results.attempt import Attempt
from testcam.results.attempts import AttemptTracker
from testcam.storage.directories import CLIPS_DIRECTORY_NAME

#: Tests, however often each was tried.
MAX_CLIPS = 20
_MAX_ATTEMPTS_PER_TEST = 4
_MAX_NEW_TESTS = 3


class ClipPlanner:
    def __init__(
        self, attempts: AttemptTracker, directory: Path, comparisons: RunComparisons
    ) -> None:
        #: The preview of a run with no failure, by the name of its raw recording.
        self.previews: dict[str, ClipFiles] = {}
        #: By attempt, and then by the name of the raw recording.
        self.clip_files: dict[Attempt, dict[str, ClipFiles]] = {}
        self.no_clip_reasons: dict[Attempt, NoClipReason] = {}
        self.attempts_over_limit: list[Attempt] = []
        self._attempts, self._directory, self._comparisons = attempts, directory, comparisons
        #: Failures whose retry may still pass, with the stem of their clip on each video.
        self._awaiting_retry: dict[Attempt, list[tuple[MainVideo, str]]] = {}
        self._preview_checked_count = 0
        self._planned_failures: set[Attempt] = set()
        self._clip_counts: Counter[int | str] = Counter()
        self._already_failing: set[int | str] = set()
        self._stems: set[str] = set()

    def plan_failure_jobs(
        self, videos: Collection[MainVideo], has_run_ended: bool
    ) -> Iterator[RenderJob]:
        """Yield the jobs for the failures that are new since the last call and are completely
        stored.
        """
        yield from self._plan_new_failures(videos, has_run_ended)
        yield from self._plan_retry_comparisons(videos, has_run_ended)

    def _plan_new_failures(
        self, videos: Collection[MainVideo], has_run_ended: bool
    ) -> Iterator[RenderJob]:
        failed = self._attempts.failed_attempts
        if len(failed) == len(self._planned_failures):
            return
        for attempt in failed:
            if attempt in self._planned_failures:
                continue
            own_videos = [video for video in videos if attempt.is_shown_on(video.header)]
            if not (has_run_ended or self._is_ready(attempt, own_videos)):
                return
            self._planned_failures.add(attempt)
            clip_count = self._clip_counts[attempt.test_key]
            if clip_count >= _MAX_ATTEMPTS_PER_TEST or (
                not clip_count and self._is_over_clip_limit(attempt)
            ):
                self.attempts_over_limit.append(attempt)
            else:
                yield from self._create_failure_jobs(attempt, own_videos)

    def _is_over_clip_limit(self, attempt: Attempt) -> bool:
        """Return whether `attempt` gets no clip. Tests that already failed on the base never
        displace others.
        """
        already_failing_count = sum(test in self._already_failing for test in self._clip_counts)
        if self._comparisons.passes.has_failed_on_base(attempt):
            self._already_failing.add(attempt.test_key)
            return len(self._clip_counts) >= MAX_CLIPS
        return len(self._clip_counts) - already_failing_count >= MAX_CLIPS

    def _plan_retry_comparisons(
        self, videos: Collection[MainVideo], has_run_ended: bool
    ) -> Iterator[RenderJob]:
        for attempt, clips in [*self._awaiting_retry.items()]:
            retry = self._comparisons.passes.find_retry(attempt)
            if not retry or retry.status is None:
                continue
            own_videos = [video for video in videos if retry.is_shown_on(video.header)]
            if has_run_ended or (retry.end_t is not None and self._is_ready(retry, own_videos)):
                del self._awaiting_retry[attempt]
                if retry.status != "passed":
                    continue
                for video, stem in clips:
                    stem = self._make_unique_stem(f"{Path(stem).name}-retry-versus")
                    yield self._comparisons.compare_with_retry(
                        attempt, video, retry, own_videos, stem
                    )

    def plan_preview_jobs(
        self, videos: list[MainVideo], has_run_ended: bool
    ) -> Iterator[RenderJob]:
        """Yield the jobs for what a run with no failure shows. With a baseline, that is its new
        tests.
        """
        if (baseline := self._comparisons.baseline) and baseline.shards:
            return self._plan_new_test_clips(videos, has_run_ended)
        return self._plan_run_preview(videos, has_run_ended)

    def _plan_new_test_clips(
        self, videos: list[MainVideo], has_run_ended: bool
    ) -> Iterator[RenderJob]:
        failed, is_possibly_new = (
            self._attempts.failed_attempts,
            self._comparisons.passes.is_possibly_new,
        )
        if not all(attempt.is_flaky for attempt in failed):
            return
        titles = {a.title for a in self.clip_files if a.status != "failed" and is_possibly_new(a)}
        for attempt in self._attempts.all_attempts[
            0 if has_run_ended else self._preview_checked_count :
        ]:
            if len(titles) >= _MAX_NEW_TESTS:
                return
            is_candidate = attempt.title not in titles and is_possibly_new(attempt)
            own_videos = [
                video for video in videos if is_candidate and attempt.is_shown_on(video.header)
            ]
            is_ready = (
                attempt.end_t is not None
                and bool(own_videos)
                and self._is_ready(attempt, own_videos)
            )
            if is_candidate and not (has_run_ended or is_ready):
                return
            self._preview_checked_count += 1
            # A flaky test is shown as a failure instead.
            if attempt.status not in ("passed", None) or attempt.number > 1:
                continue
            for video in own_videos:
                with contextlib.suppress(NoClipError):
                    clip_data, writer = (
                        load_clip_data(video, attempt),
                        ClipWriter(video, self._directory),
                    )
                    self.clip_files[attempt] = {video.name: writer.clip_files}
                    titles.add(attempt.title)
                    yield from writer.create_clip_jobs(
                        attempt, clip_data, self._make_attempt_stem(attempt)
                    )
                    break

    def _plan_run_preview(
        self, videos: list[MainVideo], has_run_ended: bool
    ) -> Iterator[RenderJob]:
        """Yield the job for a preview of the first test that passed and has steps, if none has
        failed.
        """
        if self.previews or self._attempts.failed_attempts or not videos:
            return
        for attempt in self._attempts.all_attempts[self._preview_checked_count :]:
            own_videos = [video for video in videos if attempt.is_shown_on(video.header)]
            if not (
                has_run_ended or (attempt.end_t is not None and self._is_ready(attempt, own_videos))
            ):
                # A plain chapter may last as long as the run.
                if attempt.end_t is not None or not attempt.is_plain_chapter:
                    return
                break
            self._preview_checked_count += 1
            if not attempt.details.has_actions or attempt.status == "skipped":
                continue
            for video in own_videos:
                with contextlib.suppress(NoClipError):
                    clip_data = load_clip_data(video, attempt)
                    yield self._create_preview_writer(video).create_test_preview_job(
                        attempt, clip_data
                    )
                    return
        video = max(videos, key=lambda video: len(video.planner.initial_frames))
        if has_run_ended or video.planner.initial_frames[-1].video_t > INITIAL_PREVIEW_S:
            yield self._create_preview_writer(video).create_initial_preview_job()

    def _create_preview_writer(self, video: MainVideo) -> ClipWriter:
        writer = ClipWriter(video, self._directory)
        self.previews[video.name] = writer.clip_files
        return writer

    @staticmethod
    def _is_ready(attempt: Attempt, own_videos: list[MainVideo]) -> bool:
        """Return whether `attempt` is stored and final. An interrupted one may still get its
        verdict.
        """
        is_stored = all(video.step_resolver.is_stored(attempt) for video in own_videos)
        return is_stored and not attempt.is_interrupted

    def _create_failure_jobs(
        self, attempt: Attempt, own_videos: list[MainVideo]
    ) -> Iterator[RenderJob]:
        reason = NoClipReason.NO_TIMESTAMP if attempt.start_t is None else NoClipReason.NO_CONTENT
        common_fingerprints = self._comparisons.passes.find_common_causes(attempt)
        for video in own_videos:
            try:
                clip_data = load_clip_data(video, attempt, common_fingerprints)
            except NoClipError as error:
                reason = error.reason if reason is NoClipReason.NO_CONTENT else reason
                continue
            stem = self._make_attempt_stem(attempt)
            writer = ClipWriter(video, self._directory)
            if not video.has_failure_poster:
                video.has_failure_poster = True
                yield writer.create_poster_job(clip_data)
            self.clip_files.setdefault(attempt, {})[video.name] = writer.clip_files
            yield from writer.create_clip_jobs(attempt, clip_data, stem)
            self._awaiting_retry.setdefault(attempt, []).append((video, stem))
            comparison_stem = self._make_unique_stem(f"{Path(stem).name}-versus")
            yield self._comparisons.compare_with_baseline(attempt, video, comparison_stem)
        if attempt in self.clip_files:
            self._clip_counts[attempt.test_key] += 1
        else:
            self.no_clip_reasons[attempt] = (
                NoClipReason.SHARED_BROWSER if attempt.uses_shared_browser else reason
            )

    def _make_attempt_stem(self, attempt: Attempt) -> str:
        return self._make_unique_stem(
            formatting.make_slug(attempt.title.rpartition("::")[2]) or "failure"
        )

    def _make_unique_stem(self, name: str) -> str:
        return f"{CLIPS_DIRECTORY_NAME}/{formatting.make_unique_name(name, self._stems)}"
