"""Classifying tests against a baseline, from outcomes alone.

In the strings here, each word is a test's title. Upper case means that it failed, and `~` that it
was skipped.
"""

import pytest

from testcam.comparison.baseline.index import BaselineIndex, MaskSettings, StoredTest
from testcam.comparison.baseline.reader import Baseline, BaselineShard
from testcam.comparison.digests import hash_text
from testcam.comparison.history import classify_tests
from testcam.results.attempt import Attempt


def make_shard(tests_text, run_outcome=None):
    outcomes = {
        title: "unclear" if "~" in title else "passed" if title.islower() else "failed"
        for title in tests_text.split()
    }
    stored_tests = [
        StoredTest(hash_text(title.lower().strip("~")), outcome)
        for title, outcome in outcomes.items()
    ]
    run_outcome = run_outcome or ("failed" if "failed" in outcomes.values() else "passed")
    return BaselineShard(BaselineIndex(1, "", run_outcome, MaskSettings(), stored_tests), None)


def classify_run(shards, current_tests, is_complete=True):
    """Return the history label of each of `current_tests` against `shards`, by title."""
    attempts = [
        Attempt(
            title.lower(),
            1,
            0,
            status="passed" if title.islower() else "failed",
            test_id=str(index),
        )
        for index, title in enumerate(current_tests.split())
    ]
    return classify_tests(Baseline(shards, is_complete=is_complete), attempts)


def test_labels_are_passed_on_base_failed_on_base_or_new_test():
    assert classify_run([make_shard("a B c~ d")], "A B C N d") == {
        "a": "passed-on-base",
        "b": "failed-on-base",
        "n": "new-test",
        "d": "passed-on-base",
    }


@pytest.mark.parametrize(
    ("shards", "current_tests", "expected_new_titles"),
    [
        ([make_shard("a b")], "a b n", "n"),
        ([make_shard("a B")], "a B n", "n"),
        ([make_shard("a B")], "a n b", "n"),
        ([make_shard("f::A f::b".lower(), "failed")], "f::a f::b f::n g::x", "f::n"),
        ([make_shard("a"), make_shard("b")], "b n", "n"),
        ([make_shard("a"), make_shard("B c")], "a n", "n"),
        # The baseline run may have stopped at its failure, or before a second command.
        ([make_shard("a B")], "a b c", ""),
        ([make_shard("a B")], "c b a", ""),
        ([make_shard("A b")], "a b c", ""),
        ([make_shard("a b", "cut")], "a b c", ""),
        ([make_shard("a"), make_shard("b C")], "a d", ""),
        # The baseline is of another suite, or a secret has since been scrubbed from a title.
        ([make_shard("x y")], "a b", ""),
        ([make_shard("a bhunter2")], "a b***", ""),
    ],
)
def test_a_test_is_new_only_if_the_baseline_would_have_run_it(
    shards, current_tests, expected_new_titles
):
    labels = classify_run(shards, current_tests)
    assert (
        " ".join(title for title, label in labels.items() if label == "new-test")
        == expected_new_titles
    )


def test_no_test_is_new_if_a_baseline_shard_is_missing():
    assert classify_run([make_shard("a")], "A n", is_complete=False) == {"a": "passed-on-base"}


def test_duplicate_titles_get_no_label():
    assert classify_run([make_shard("a")], "a A") == {}
