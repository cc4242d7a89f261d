"""Builds manifests and run summaries in memory, for tests of the comment."""

from testcam.github.run_summary import BaselineSummary, FailureSummary, RunSummary
from testcam.manifest import Cause, Chapter, Location, Manifest, RecordedScreen, Step, Totals

COMMIT = "abc1234" + "0" * 33


def make_failure(title="assigns a ticket", attempt=1, **fields):
    """Return a failed chapter with a location, a cause and steps. `fields` override those."""
    defaults = {
        "start_s": 1.0,
        "failed_s": 2.5,
        "clip": "clips/a.mp4",
        "headline": 'Expected "Assigned" in the status, got ""',
        "location": Location("e2e/desk (new).spec.js", 17),
        "steps": [Step("Sign in"), Step("Click button Assign"), Step("Expect text", failed=True)],
        "causes": [Cause("request", "503 /api/assign", before_s=2.0)],
    }
    return Chapter(title, "failed", attempt, **defaults | fields)


def make_manifest(*chapters, **fields):
    """Return a manifest with one recording of the failed `chapters`."""
    screen = RecordedScreen("x11", "a.mp4", "a.png", 1, 1, 3, 9, "finished", [*chapters], [])
    totals = Totals(failed=len({chapter.title for chapter in chapters}))
    return Manifest(1, "e2e", int(bool(chapters)), [], [screen], "", COMMIT, tests=totals, **fields)


def make_compared_run(name="e2e", history="passed-on-base", **baseline_fields):
    """Return the summary of a run with one failure, whose result in the baseline is `history`."""
    failure = FailureSummary("pays", "Not paid", False, "#f=0", history=history)
    defaults = {
        "branch": "main",
        "regression_count": int(history == "passed-on-base"),
        "already_failing_count": int(history == "failed-on-base"),
    }
    summary = RunSummary(
        name, name, "failed", "Failed", "1 failed", failures=[failure], failure_count=1
    )
    summary.baseline = BaselineSummary(**defaults | baseline_fields)
    return summary
