"""Classifies each of a run's tests by its outcome in the baseline, where that can be known."""

import re
from collections import defaultdict
from collections.abc import Sequence

from testcam.comparison.baseline.reader import Baseline, BaselineShard
from testcam.comparison.digests import hash_text
from testcam.manifest import BaselineHistory
from testcam.results.attempt import Attempt
from testcam.results.attempts import END_OF_RUN_TITLE
from testcam.scrub.finder import REDACTION_PLACEHOLDER

_TITLE_SEPARATOR = re.compile("::| › ")


def classify_tests(baseline: Baseline, attempts: Sequence[Attempt]) -> dict[str, BaselineHistory]:
    """Return the history of each title in `attempts`, which are those of a run that has ended."""
    tests: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        tests[attempt.title].append(attempt)
    labels: dict[str, BaselineHistory] = {}
    for title, test_attempts in tests.items():
        stored_tests = [test for _, test in baseline.find_tests(title)]
        # Of several tests with one title, any may be the new one.
        if any(
            test.test_count < len({attempt.test_id for attempt in test_attempts})
            for test in stored_tests
        ):
            continue
        if (outcomes := {test.outcome for test in stored_tests}) == {"passed"}:
            labels[title] = "passed-on-base"
        elif outcomes == {"failed"}:
            labels[title] = "failed-on-base"
    tests.pop(END_OF_RUN_TITLE, None)
    # With no test in common, it is another suite, or its titles are made in another way.
    if baseline.is_complete and any(map(baseline.find_tests, tests)):
        new_titles = {
            title
            for title in tests
            if not baseline.find_tests(title) and REDACTION_PLACEHOLDER not in title
        }
        for shard in baseline.shards:
            new_titles &= _find_reached_titles(shard, tests, is_sharded=len(baseline.shards) > 1)
        labels |= dict.fromkeys(new_titles, "new-test")
    return labels


def _find_reached_titles(
    shard: BaselineShard, tests: dict[str, list[Attempt]], is_sharded: bool
) -> set[str]:
    """Return the titles in `tests` that the run of `shard` would have reached, had they existed.

    A failure can end a run early, as under `pytest -x` or in the first of two commands.
    """
    stored_tests, titles = shard.index.tests, [*tests]
    continued_after_failure = (
        shard.index.run_outcome == "failed"
        and bool(stored_tests)
        and stored_tests[-1].outcome != "failed"
    )
    if shard.index.run_outcome == "passed" or (continued_after_failure and is_sharded):
        return set(titles)
    indices = {test.title_digest: index for index, test in enumerate(stored_tests)}
    known_indices = {
        title: indices[key] for title in titles if (key := hash_text(title)) in indices
    }
    reached: set[str] = set()
    if known_indices and (
        continued_after_failure or [*known_indices.values()] == sorted(known_indices.values())
    ):
        reached.update(titles[: titles.index([*known_indices][-1])])
    if continued_after_failure:
        files = {_get_file_prefix(title) for title in known_indices} - {""}
        reached.update(title for title in titles if _get_file_prefix(title) in files)
    # Whatever stopped that run would have stopped this one too, once the same tests had failed.
    failing_digests = {test.title_digest for test in stored_tests if test.outcome == "failed"}
    if not failing_digests or shard.index.run_outcome != "failed":
        return reached
    for title in titles:
        if not failing_digests:
            reached.add(title)
        if tests[title][-1].status == "failed":
            failing_digests.discard(hash_text(title))
    return reached


def _get_file_prefix(title: str) -> str:
    """Return the project, file and class of `title`, or "" if it names none."""
    return "/".join(_TITLE_SEPARATOR.split(title)[:-1])
