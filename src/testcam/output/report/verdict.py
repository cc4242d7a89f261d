"""The summary of a run's outcome, for the report's title and header."""

from dataclasses import dataclass

from testcam.manifest import Manifest


@dataclass(frozen=True)
class Verdict:
    #: passed, flaky or failed. It selects the badge's color.
    status: str
    label: str
    #: For example `2 failed, 40 passed`.
    counts: str


def build_verdict(manifest: Manifest) -> Verdict:
    tests = manifest.tests
    totals = {
        "failed": tests.failed,
        "flaky": tests.flaky,
        "passed": tests.passed,
        "skipped": tests.skipped,
    }
    counts = ", ".join(f"{count:,} {status}" for status, count in totals.items() if count)
    if manifest.cancelled:
        return Verdict("failed", "Cancelled", counts)
    if manifest.has_failed:
        return Verdict("failed", "Failed", counts)
    if tests.failed:
        return Verdict("failed", "Tests failed, but the command exited with 0", counts)
    is_blank = any(warning.code == "nothing-drawn" for warning in manifest.warnings)
    if not (tests.passed or tests.flaky) and (tests.skipped or is_blank):
        return Verdict("flaky", "No test was seen to run", counts)
    return Verdict("flaky" if tests.flaky else "passed", "Passed", counts)
