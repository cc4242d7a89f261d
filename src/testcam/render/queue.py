"""The queue of render jobs for all of a run's raw recordings. Clips of failures come first."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from testcam.render.clip_planner import ClipPlanner
from testcam.render.comparisons import RunComparisons
from testcam.render.main_video import MainVideo, RenderJob
from testcam.results.run_results import RunResults
from testcam.storage.directories import RunDirectory, RunInfo
from testcam.storage.reader import read_last_record_time

#: Each holds an encoder, so this bounds memory.
_MAX_THREADS = 3
_TICKS_PER_STEP = 4
#: With this many frames left in the last segment, a second core is worth another keyframe.
_MIN_FRAMES_TO_SPLIT = 80


def _count_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class RenderQueue:
    """`run_step` follows a live run a little at a time, and `finish_rendering` does the rest."""

    def __init__(
        self, source: RunDirectory, target: RunDirectory, info: RunInfo, is_unedited: bool
    ) -> None:
        self.results = RunResults(source)
        #: By the name of the raw recording.
        self.main_videos: dict[str, MainVideo] = {}
        self.comparisons = RunComparisons(self.results, target, info)
        self.clip_planner = ClipPlanner(self.results.attempts, target.path, self.comparisons)
        self.is_unedited = is_unedited
        self._source, self._target, self._info = source, target, info
        self._priority_jobs: deque[RenderJob] = deque()
        self._complete_segment_job: RenderJob | None = None
        self._growing_segment_job: RenderJob | None = None
        self._step_count = 0
        self._has_followed_run = False

    @property
    def should_keep_run(self) -> bool:
        return self._info.options.keep == "always" or self.results.has_failure

    def run_step(self) -> bool:
        """Do one small unit of work, and return whether there was any."""
        self._has_followed_run = True
        if self._priority_jobs:
            if not next(self._priority_jobs[0], False):
                self._priority_jobs.popleft()
            return True
        self.results.read()
        if not self.should_keep_run:
            self._discover_recordings()
            return self._store_next_baseline_test()
        if self._complete_segment_job and next(self._complete_segment_job, False):
            return True
        self._complete_segment_job = None
        if self._growing_segment_job:
            if (has_worked := next(self._growing_segment_job, None)) is None:
                self._growing_segment_job = None
            if has_worked is not False:
                return True
        self._discover_recordings()
        self._queue_clips()
        return (
            self._plan_segments() or bool(self._priority_jobs) or self._store_next_baseline_test()
        )

    def finish_rendering(self, report_progress: Callable[[float], None]) -> None:
        """Run all remaining jobs on a thread pool. `report_progress` gets the completed fraction."""
        self._discover_recordings()
        self.results.finalize_results(self._read_last_record_time())
        baseline_job = self.comparisons.store_remaining_tests(
            self.main_videos.values(), self.should_keep_run
        )
        if not self.should_keep_run:
            for _ in baseline_job:
                report_progress(0)
            return
        self._queue_clips()
        self._priority_jobs.append(baseline_job)
        planned_count = 0

        def run_job(job: RenderJob) -> None:
            for _ in job:
                self._step_count += 1
                report_progress(self._step_count / max(planned_count, self._step_count))

        with ThreadPoolExecutor(min(_MAX_THREADS, _count_cores())) as pool:
            try:
                futures = [pool.submit(run_job, job) for job in self._drain_priority_jobs()]
                for video in self.main_videos.values():
                    while not video.planner.is_done:
                        video.plan_segments()
                        report_progress(0)
                self._split_last_segment()
                futures += [
                    pool.submit(run_job, job)
                    for job in (self._growing_segment_job, self._complete_segment_job)
                    if job
                ]
                for video in self.main_videos.values():
                    while video.planner.has_content and video.planner.pending_plans:
                        plan = video.planner.pending_plans.popleft()
                        planned_count += len(plan.output_frames)
                        futures.append(
                            pool.submit(run_job, video.render_segment(video.planner, plan))
                        )
                self._queue_preview()
                for job in self._drain_priority_jobs():
                    run_job(job)
                for future in futures:
                    future.result()
            finally:
                pool.shutdown(cancel_futures=True)

    def _store_next_baseline_test(self) -> bool:
        return self.comparisons.store_next_test(self.main_videos.values(), self.should_keep_run)

    def _split_last_segment(self) -> None:
        """Split the only remaining segment, as after a suite that used all CPU, to use a second
        core.
        """
        planners = [video.planner for video in self._list_videos_with_content()]
        if self._has_followed_run and len(planners) == 1 and _count_cores() > 1:
            last_plan = planners[0].current_plan
            if len(last_plan.output_frames) - last_plan.encoded_count >= _MIN_FRAMES_TO_SPLIT:
                planners[0].split_last_plan()

    def _read_last_record_time(self) -> float:
        return max(
            (read_last_record_time(video.raw_recording) for video in self.main_videos.values()),
            default=0.0,
        )

    def _drain_priority_jobs(self) -> Iterator[RenderJob]:
        while self._priority_jobs:
            yield self._priority_jobs.popleft()

    def _discover_recordings(self) -> None:
        for raw_recording in self._source.list_raw_recordings():
            if raw_recording.path.name not in self.main_videos:
                video = MainVideo(
                    raw_recording, self._target, self._info, self.results, self.is_unedited
                )
                self.main_videos[video.name] = video

    def _plan_segments(self) -> bool:
        """Start or plan a segment, and return whether there was work.

        At most two encoders are open: one for a segment that is still growing, and one for the
        rest.
        """
        has_worked = False
        for video in self.main_videos.values():
            plans = video.planner.pending_plans
            if (
                plans
                and video.planner.has_content
                and (plans[0].video_end_t is not None or not self._growing_segment_job)
            ):
                plan = plans.popleft()
                if plan.video_end_t is None:
                    self._growing_segment_job = video.render_segment(video.planner, plan)
                else:
                    self._complete_segment_job = video.render_segment(video.planner, plan)
                return True
            planned_count = len(video.planner.current_plan.output_frames)
            for _ in range(_TICKS_PER_STEP):
                if video.planner.is_done:
                    break
                video.plan_segments()
                if video.timeline_input.is_starved:
                    break
            else:
                has_worked = True
            has_worked = has_worked or planned_count != len(
                video.planner.current_plan.output_frames
            )
        self._queue_preview()
        return has_worked

    def _list_videos_with_content(self) -> list[MainVideo]:
        return [
            video
            for video in self.main_videos.values()
            if video.planner.has_content and video.planner.initial_frames
        ]

    def _queue_preview(self) -> None:
        if not self.is_unedited:
            self._priority_jobs += self.clip_planner.plan_preview_jobs(
                self._list_videos_with_content(), bool(self.results.end_record)
            )

    def _queue_clips(self) -> None:
        if not self.is_unedited:
            self._priority_jobs += self.clip_planner.plan_failure_jobs(
                self.main_videos.values(), bool(self.results.end_record)
            )
