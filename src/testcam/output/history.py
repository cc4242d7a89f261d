"""Adds baseline results and comparisons to a manifest, and deletes unused comparison clips."""

from pathlib import Path

from testcam.manifest import BaselineInfo, Chapter, Manifest, RunWarning, Versus
from testcam.render.comparisons import RunComparisons
from testcam.render.queue import RenderQueue
from testcam.results.attempt import Attempt
from testcam.results.attempts import END_OF_RUN_TITLE
from testcam.results.causes import compute_fingerprint

_NO_COMMON_TESTS_MESSAGE = (
    "The baseline has none of this run's tests, so it says nothing about them."
)


def add_history(manifest: Manifest, queue: RenderQueue, directory: Path) -> None:
    comparisons = queue.comparisons
    attempts = {(a.test_id, a.number): a for a in queue.results.attempts.all_attempts}
    unused_files = {
        name for v in comparisons.rendered_clips.values() for name in (v.clip, v.still, v.preview)
    }
    for screen in (*manifest.recordings, None):
        recording_name = Path(screen.video).stem if screen else ""
        for chapter in screen.chapters if screen else manifest.unplaced:
            attempt = attempts[chapter.id, chapter.attempt]
            history = comparisons.passes.histories.get(attempt.title)
            if chapter.status == "failed" and not (chapter.interrupted and manifest.cancelled):
                chapter.history = history
                _mark_causes(chapter, attempt, comparisons)
                if versus := _select_comparison(chapter, attempt, recording_name, comparisons):
                    chapter.versus = versus
                    unused_files -= {versus.clip, versus.still, versus.preview}
            elif history == "new-test":
                chapter.history = history
                if screen and chapter.status == "passed":
                    screen.preview = screen.preview or chapter.preview
    for name in unused_files:
        (directory / name).unlink()
    manifest.warnings += dict.fromkeys(comparisons.warnings)
    _describe_baseline(
        manifest, comparisons, {a.title for a in attempts.values()} - {END_OF_RUN_TITLE}
    )


def _select_comparison(
    chapter: Chapter, attempt: Attempt, recording_name: str, comparisons: RunComparisons
) -> Versus | None:
    """Return the comparison with a passing retry, which ran the same code, or else with the
    baseline.
    """
    on_base = comparisons.rendered_clips.get((attempt, recording_name, "base"))
    trusted = on_base if chapter.history == "passed-on-base" else None
    return comparisons.rendered_clips.get((attempt, recording_name, "retry"), trusted)


def _mark_causes(chapter: Chapter, attempt: Attempt, comparisons: RunComparisons) -> None:
    in_pass = comparisons.passes.find_causes_in_pass(attempt) if chapter.causes else set()
    for cause in chapter.causes:
        if compute_fingerprint(cause.kind, cause.text) in in_pass:
            cause.common = cause.in_pass = True
    chapter.causes.sort(key=lambda cause: (cause.common, cause.in_pass))


def _describe_baseline(manifest: Manifest, comparisons: RunComparisons, titles: set[str]) -> None:
    if not (baseline := comparisons.baseline):
        return
    unknown_titles = {title for title in titles if not baseline.find_tests(title)}
    knows_new_tests = bool(titles) and unknown_titles <= comparisons.passes.histories.keys()
    manifest.baseline = BaselineInfo(
        baseline.commit, baseline.branch, bool(baseline.shards), knows_new_tests
    )
    has_stopped_early = any(shard.index.run_outcome == "cut" for shard in baseline.shards)
    manifest.baseline.stopped_early = has_stopped_early and bool(unknown_titles)
    if (
        baseline.shards
        and baseline.is_complete
        and not has_stopped_early
        and titles
        and unknown_titles == titles
    ):
        manifest.warnings.append(RunWarning("bad-baseline", _NO_COMMON_TESTS_MESSAGE))
