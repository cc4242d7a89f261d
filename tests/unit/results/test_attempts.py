import random

import pytest

from testcam.manifest import Totals
from testcam.results.attempts import AttemptTracker
from testcam.storage.journal import JunitResult, Mark, RunEnd


def track_attempts(*entries, exit_code=0, is_cancelled=False):
    """Return a tracker that has processed the journal `entries` of a run that ended at 100 s."""
    tracker = AttemptTracker()
    for entry in entries:
        tracker.add_entry(entry)
    tracker.finish_run(RunEnd(100, exit_code, is_cancelled))
    return tracker


def make_attempt_marks(t, title, status, attempt_number=1):
    """Return the start and end marks of an attempt that runs from `t` for one second."""
    return Mark(t, "start", title, attempt_number=attempt_number), Mark(
        t + 1, "end", title, status, attempt_number=attempt_number
    )


def summarize_attempts(tracker):
    return [
        (attempt.title, attempt.status or "passed", attempt.number, attempt.is_flaky)
        for attempt in tracker.all_attempts
    ]


def test_a_retry_that_passes_keeps_the_failed_attempt_as_flaky():
    tracker = track_attempts(
        *make_attempt_marks(0, "a", "failed"), *make_attempt_marks(2, "a", "passed", 2)
    )
    assert summarize_attempts(tracker) == [("a", "failed", 1, True), ("a", "passed", 2, False)]
    assert tracker.count_totals() == Totals(flaky=1)


def test_pass_in_a_second_session_does_not_make_a_failure_flaky():
    assert track_attempts(
        *make_attempt_marks(0, "a", "failed"), *make_attempt_marks(2, "a", "passed")
    ).count_totals() == Totals(1, 1)


def test_attempt_running_at_cancellation_fails_as_interrupted():
    (attempt,) = track_attempts(
        Mark(5, "start", "hangs"), exit_code=143, is_cancelled=True
    ).failed_attempts
    assert (attempt.title, attempt.end_t, attempt.is_interrupted) == ("hangs", 100, True)
    assert "cancelled" in attempt.message


def test_nonzero_exit_code_fails_the_last_chapter():
    tracker = track_attempts(Mark(0, "chapter", "one"), Mark(3, "chapter", "two"), exit_code=1)
    assert [
        (attempt.status, attempt.start_t, attempt.end_t) for attempt in tracker.all_attempts
    ] == [
        (None, 0, 3),
        ("failed", 3, 100),
    ]


def test_a_status_for_the_current_chapter_ends_it():
    tracker = track_attempts(Mark(0, "chapter", "one"), Mark(3, "chapter", "one", "failed", "why"))
    assert [
        (attempt.status, attempt.end_t, attempt.message) for attempt in tracker.all_attempts
    ] == [("failed", 3, "why")]


def test_nonzero_exit_code_after_passing_tests_adds_an_end_of_run_attempt():
    (attempt,) = track_attempts(*make_attempt_marks(0, "a", "passed"), exit_code=2).failed_attempts
    assert (attempt.title, attempt.start_t, attempt.message) == (
        "End of the run",
        1,
        "The command exited with status 2.",
    )


def test_concurrent_runners_do_not_end_each_others_attempts():
    marks = [Mark(0, "start", "a", runner_id=1), Mark(1, "start", "b", runner_id=2)]
    marks += [
        Mark(2, "end", "a", "passed", runner_id=1),
        Mark(3, "end", "b", "passed", runner_id=2),
    ]
    assert track_attempts(*marks).count_totals() == Totals(passed=2)


def test_junit_results_with_the_same_name_are_distinguished_by_group():
    results = [
        JunitResult("works", group, "failed" if group == "Search" else "passed")
        for group in ("Search", "Login")
    ]
    tracker = track_attempts(Mark(0, "chapter", "Login works"), *results)
    assert [(attempt.title, attempt.status) for attempt in tracker.all_attempts] == [
        ("Login works", "passed"),
        ("Search › works", "failed"),
    ]


def test_junit_adds_only_results_without_a_matching_mark():
    tracker = track_attempts(
        *make_attempt_marks(0, "t.py::Group::test_a[1 2]", "passed"),
        Mark(2, "chapter", "login"),
        JunitResult("test_a[1 2]", "t.Group", "passed"),
        JunitResult("login", "", "failed", "no"),
        JunitResult("other", "suite", "skipped"),
    )
    assert [(attempt.title, attempt.status) for attempt in tracker.all_attempts][1:] == [
        ("login", "failed"),
        ("suite › other", "skipped"),
    ]


def test_junit_result_whose_name_is_a_suffix_of_another_is_a_separate_test():
    results = [JunitResult(name, "", "failed") for name in ("cannot log in", "log in")]
    tracker = track_attempts(
        *make_attempt_marks(0, "cannot log in", "failed"), *results, exit_code=1
    )
    assert [attempt.title for attempt in tracker.failed_attempts] == ["cannot log in", "log in"]


def test_junit_result_of_another_group_is_a_separate_test():
    tracker = track_attempts(
        *make_attempt_marks(0, "cart.js › works", "failed"),
        JunitResult("works", "search", "failed"),
    )
    assert [attempt.title for attempt in tracker.failed_attempts] == [
        "cart.js › works",
        "search › works",
    ]


@pytest.mark.parametrize(("exit_code", "is_cancelled"), [(None, True), (137, False)])
def test_chapter_open_when_the_command_is_killed_fails_as_interrupted(exit_code, is_cancelled):
    marks = *make_attempt_marks(0, "a", "failed"), Mark(2, "chapter", "open")
    last_attempt = track_attempts(
        *marks, exit_code=exit_code, is_cancelled=is_cancelled
    ).all_attempts[-1]
    assert (last_attempt.status, last_attempt.is_interrupted) == ("failed", True)


def test_duplicate_titles_get_distinct_ids_and_retries_share_one():
    tracker = track_attempts(
        *make_attempt_marks(0, "a", "failed"),
        *make_attempt_marks(2, "a", "failed", 2),
        *make_attempt_marks(4, "a", "passed"),
    )
    assert [attempt.test_id for attempt in tracker.all_attempts] == ["a", "a", "a #2"]


@pytest.mark.parametrize("seed", range(30))
def test_property_attempts_from_random_marks_lie_within_the_run(seed):
    rng = random.Random(seed)
    marks = [
        Mark(
            t,
            rng.choice(["start", "chapter", "fail", "end"]),
            rng.choice(["", "a", "b"]),
            rng.choice([None, "passed", "failed", "skipped"]),
            failed_t=rng.choice([None, t - 3]),
            worker_id=rng.choice(["", "1"]),
            runner_id=rng.randrange(2),
        )
        for t in range(60)
    ]
    tracker = track_attempts(*marks, exit_code=rng.choice([0, 1, 137]))
    assert len(set(tracker.failed_attempts)) == len(tracker.failed_attempts)
    assert set(tracker.failed_attempts) == {
        attempt for attempt in tracker.all_attempts if attempt.status == "failed"
    }
    assert all(0 <= attempt.start_t <= attempt.end_t <= 100 for attempt in tracker.all_attempts)
    assert all(
        attempt.start_t <= attempt.failed_t <= attempt.end_t for attempt in tracker.failed_attempts
    )
