"""The jobs that store this run's baseline, and that render its failures beside passes.

An error in any of them only causes a warning.
"""

import contextlib
import logging
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from testcam.comparison import masks
from testcam.comparison.baseline.index import DIGEST_SCHEME, MaskSettings
from testcam.comparison.baseline.reader import (
    BadBaselineError,
    Baseline,
    open_baseline,
)
from testcam.comparison.baseline.writer import (
    BaselineWriter,
    get_baseline_destination,
)
from testcam.comparison.digests import DigestScheme
from testcam.comparison.frames import build_comparison
from testcam.comparison.passes import PassFinder
from testcam.comparison.snapshot_extractor import SnapshotExtractor
from testcam.comparison.snapshots import StepSnapshots, list_actions
from testcam.manifest import RunWarning, Versus
from testcam.render.comparison_clips import write_comparison
from testcam.render.draw.comparison_canvas import ComparisonLabels
from testcam.render.main_video import MainVideo, RenderJob
from testcam.results.attempt import Attempt
from testcam.results.attempts import END_OF_RUN_TITLE
from testcam.results.explanation import build_attempt_headline
from testcam.results.run_results import RunResults
from testcam.storage.directories import RunDirectory, RunInfo

logger = logging.getLogger(__name__)

ComparisonTarget = Literal["base", "retry"]


class RunComparisons:
    def __init__(self, results: RunResults, target: RunDirectory, info: RunInfo) -> None:
        self.warnings: list[RunWarning] = []
        self.baseline: Baseline | None = None
        #: By the failed attempt, the name of its raw recording, and what it is compared with.
        self.rendered_clips: dict[tuple[Attempt, str, ComparisonTarget], Versus] = {}
        self._results, self._directory = results, target.path
        options = replace(info.options, mask=(*info.options.mask, *info.render_masks))
        self._options, self._mask_settings = options, MaskSettings.from_options(options)
        self._writer: BaselineWriter | None = None
        #: Whether the baseline must be stored even if the run itself is not kept.
        self._has_external_destination = bool(info.options.baseline_output)
        if destination := get_baseline_destination(target, info.options.baseline_output):
            self._writer = BaselineWriter(destination, results.attempts, info)
        if options.baseline:
            with self._handle_errors():
                self.baseline = open_baseline(Path(options.baseline))
                for error in self.baseline.load_errors:
                    self._warn_unusable(error, "Part of the baseline")
        self.passes = PassFinder(results, self.baseline)

    def store_next_test(self, videos: Collection[MainVideo], is_run_kept: bool) -> bool:
        """Add one finished test to this run's baseline, and return whether there was one."""
        if not (self._writer and (is_run_kept or self._has_external_destination)):
            return False
        with self._handle_errors():
            resolvers = [video.step_resolver for video in videos]
            return self._writer.store_next_test(resolvers, bool(self._results.end_record))
        # After an error, no baseline is stored.
        self._writer = None
        return False

    def store_remaining_tests(self, videos: Collection[MainVideo], is_run_kept: bool) -> RenderJob:
        while self.store_next_test(videos, is_run_kept):
            yield True
        if (
            self._writer
            and self._results.end_record
            and (is_run_kept or self._has_external_destination)
        ):
            with self._handle_errors():
                self._writer.close(
                    [video.step_resolver for video in videos], self._results.end_record
                )

    def compare_with_baseline(self, attempt: Attempt, video: MainVideo, stem: str) -> RenderJob:
        """Render `attempt` beside its pass in the baseline, to files whose paths start with `stem`."""
        # Only the last attempt of a test is shown.
        if (
            not (baseline_pass := self.passes.find_baseline_pass(attempt))
            or self.passes.find_retry(attempt)
            or not self.baseline
        ):
            return
        shard, test = baseline_pass
        with self._handle_errors():
            passing = shard.pass_reader.load_snapshots(test, video.header)
            if not (
                passing
                and (failing := self._extract_snapshots(attempt, video, shard.index.digest_scheme))
            ):
                return
            yield True
            is_browser = video.header.source == "browser" or attempt.details.has_actions
            if reason := masks.find_mask_mismatch(
                self._mask_settings, failing, shard, passing, is_browser
            ):
                message = f"A failure is not shown beside the baseline, since {reason}."
                self.warnings.append(RunWarning("baseline-withheld", message))
                return
            revision = " at ".join(filter(None, (self.baseline.branch, self.baseline.commit[:7])))
            run_names = "Failed in this run", f"Passed on {revision or 'the baseline'}"
            yield from self._render_comparison(
                attempt, video, "base", failing, passing, run_names, stem
            )

    def compare_with_retry(
        self,
        attempt: Attempt,
        video: MainVideo,
        retry: Attempt,
        retry_videos: list[MainVideo],
        stem: str,
    ) -> RenderJob:
        """Render `attempt` beside `retry`, which may have run on any of `retry_videos`."""
        same_source_videos = [
            other for other in retry_videos if other.header.source == video.header.source
        ]
        with self._handle_errors():
            candidates = (
                self._extract_snapshots(retry, other)
                for other in ([video] if video in same_source_videos else same_source_videos)
            )
            passing = next(filter(None, candidates), None)
            if passing and (failing := self._extract_snapshots(attempt, video)):
                yield True
                run_names = (
                    f"Failed on attempt {attempt.number}",
                    f"Passed on attempt {retry.number}",
                )
                yield from self._render_comparison(
                    attempt, video, "retry", failing, passing, run_names, stem
                )

    def _extract_snapshots(
        self, attempt: Attempt, video: MainVideo, scheme: DigestScheme = DIGEST_SCHEME
    ) -> StepSnapshots | None:
        if attempt.is_estimated and attempt.title != END_OF_RUN_TITLE:
            return None
        result = video.step_resolver.resolve_attempt(attempt)
        has_failed = attempt.failed_t is not None
        return SnapshotExtractor(video.raw_recording, video.masks).extract_snapshots(
            result, list_actions(result), scheme, with_intermediate_frames=has_failed
        )

    def _render_comparison(
        self,
        attempt: Attempt,
        video: MainVideo,
        against: ComparisonTarget,
        failing: StepSnapshots,
        passing: StepSnapshots,
        run_names: tuple[str, str],
        stem: str,
    ) -> RenderJob:
        result = video.step_resolver.resolve_attempt(attempt)
        ranked = result.rank_causes(self.passes.find_common_causes(attempt))
        causes = [cause for cause in ranked if not cause.is_common]
        comparison = build_comparison(attempt, result, failing, passing, causes)
        yield True
        labels = ComparisonLabels(
            attempt.title, build_attempt_headline(attempt, result), *run_names
        )
        versus = Versus(f"{stem}.mp4", f"{stem}.png", f"{stem}.webp", against)
        yield from write_comparison(versus, comparison, labels, self._directory, self._options)
        self.rendered_clips[attempt, video.name, against] = versus

    def _warn_unusable(self, reason: object, subject: str = "The baseline") -> None:
        self.warnings.append(RunWarning("bad-baseline", f"{subject} was not used: {reason}."))

    @contextlib.contextmanager
    def _handle_errors(self) -> Iterator[None]:
        try:
            yield
        except BadBaselineError as error:
            self._warn_unusable(error, "Part of the baseline" if self.baseline else "The baseline")
        except Exception as error:
            # An OSError has an external cause, such as a full disk. Anything else is a bug.
            level = logging.WARNING if isinstance(error, OSError) else logging.ERROR
            logger.log(level, "a baseline job failed", exc_info=True)
            reason = error.strerror if isinstance(error, OSError) else type(error).__name__
            message = f"A baseline could not be stored or compared with ({reason})."
            self.warnings.append(RunWarning("baseline-failed", message))
