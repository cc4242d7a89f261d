"""Aligns the steps of a failure with those of a pass of the same test."""

from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec.structs import replace

from testcam.comparison.snapshots import SnapshotStep, StepSnapshots


class StepPair(NamedTuple):
    failing: SnapshotStep
    #: None where the pass has no such step.
    passing: SnapshotStep | None
    #: Whether both runs have taken the same steps up to here, so that their results should agree.
    is_comparable: bool
    #: Whether `failing` ends on the screenshot of the failure, which is never late.
    is_at_failure: bool = False


def align_steps(failing: StepSnapshots, passing: StepSnapshots) -> list[StepPair]:
    """Return a pair for each step of `failing`, or an empty list if no step is in both runs."""
    failing_titles, passing_titles = (
        [step.title_hash for step in run.steps] for run in (failing, passing)
    )
    prefix_length = 0
    if failing.has_first_step and passing.has_first_step:
        while (
            prefix_length < min(len(failing_titles), len(passing_titles))
            and failing_titles[prefix_length] == passing_titles[prefix_length]
        ):
            prefix_length += 1
    passing_indices = {index: index for index in range(prefix_length)}
    matcher = SequenceMatcher(
        None, failing_titles[prefix_length:], passing_titles[prefix_length:], autojunk=False
    )
    for failing_start, passing_start, count in matcher.get_matching_blocks():
        passing_indices |= {
            prefix_length + failing_start + n: prefix_length + passing_start + n
            for n in range(count)
        }
    if not passing_indices:
        return []
    pairs = [
        StepPair(
            step,
            passing.steps[passing_indices[index]] if index in passing_indices else None,
            index < prefix_length,
        )
        for index, step in enumerate(failing.steps)
    ]
    last = pairs[-1] = pairs[-1]._replace(is_at_failure=True)
    # The last step never acted, so the failing frame shows the previous step's result.
    if len(pairs) > 1 and has_failed_before_input(pairs):
        extended = replace(
            pairs[-2].failing, end_t=last.failing.end_t, snapshot_index=last.failing.snapshot_index
        )
        pairs[-2] = pairs[-2]._replace(failing=extended, is_at_failure=True)
    return pairs


def has_failed_before_input(pairs: list[StepPair]) -> bool:
    """Return whether the last step failed before it sent input, while all other input was recorded."""
    lacks_input = [
        bool(p.passing and p.passing.has_input and not p.failing.has_input) for p in pairs
    ]
    return pairs[-1].failing.has_failed and lacks_input[-1] and not any(lacks_input[:-1])
