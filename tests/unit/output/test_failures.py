import random
import uuid

import pytest

from testcam.manifest import Cause, Chapter, Location, Manifest, RecordedScreen, Step
from testcam.output.failures import (
    RecentStep,
    format_lead_time,
    group_by_cause,
    list_failed_tests,
    list_recent_steps,
)


def make_failure(title, attempt=1, **fields):
    return Chapter(title, "failed", attempt, **fields)


def make_manifest(*screens, unplaced=()):
    recordings = [
        RecordedScreen("x11", "a.mp4", "a.png", 1, 1, 1, 1, "finished", [*chapters], [])
        for chapters in screens
    ]
    return Manifest(1, "run", 1, [], recordings, unplaced=[*unplaced])


def group_cause_texts(*texts):
    chapters = [
        make_failure(f"{n}", causes=[Cause("request", text)]) for n, text in enumerate(texts)
    ]
    return group_by_cause(list_failed_tests(make_manifest(chapters)))


def test_a_retried_failure_is_one_test_that_shows_its_last_attempt_with_a_clip():
    first, second = (
        make_failure("pay", n, clip=f"{n}.mp4", start_s=n, failed_s=n + 0.5) for n in (1, 2)
    )
    (test,) = list_failed_tests(make_manifest([first], [second], unplaced=[make_failure("pay", 3)]))
    assert [attempt.recording_index for attempt in test.attempts] == [0, 1, None]
    assert (test.chapter, test.attempt_count, test.fragment) == (second, 3, "#f=0&r=1&t=2.5")


def test_an_attempt_on_two_screens_counts_once():
    (test,) = list_failed_tests(
        make_manifest([make_failure("pay", clip="a")], [make_failure("pay", clip="b")])
    )
    assert (test.attempt_count, test.chapter.clip) == (1, "a")


def test_tests_are_distinguished_by_id_if_they_have_one():
    chapters = [
        make_failure("pay", id="a"),
        make_failure("pay", id="b"),
        make_failure("pay ***", 2, id="a"),
    ]
    assert [len(test.attempts) for test in list_failed_tests(make_manifest(chapters))] == [2, 1]


def test_flaky_tests_sort_last_and_the_index_follows_the_order():
    chapters = [
        make_failure("flaky", flaky=True, clip="a"),
        make_failure("bare"),
        make_failure("clip", clip="b"),
    ]
    tests = list_failed_tests(
        make_manifest([*chapters, Chapter("ok", "passed", 1)], unplaced=[make_failure("lost")])
    )
    assert [(test.index, test.title) for test in tests] == [
        *enumerate(["clip", "bare", "lost", "flaky"])
    ]
    assert tests[2].fragment == "#f=2"


def test_without_a_headline_the_messages_first_line_is_used():
    old, new = (
        make_failure("a", message="\n Error: no\nmore"),
        make_failure("b", message="x", headline="Why"),
    )
    assert [test.headline for test in list_failed_tests(make_manifest([old, new]))] == [
        "Error: no",
        "Why",
    ]


@pytest.mark.parametrize(("file", "line"), [("/etc/a", 1), ("a/../../b", 1), ("", 1), ("a", 0)])
def test_a_location_outside_the_repository_is_dropped(file, line):
    (test,) = list_failed_tests(make_manifest([make_failure("a", location=Location(file, line))]))
    assert test.location is None


@pytest.mark.parametrize(
    ("text", "other_text", "expected_cause"),
    [
        ("500 /api/cart", "500 /api/cart", "500 /api/cart"),
        ("500 /api/shops/3/orders/17", "500 /api/shops/3/orders/404", "500 /api/shops/3/orders/…"),
        ("500 /api/orders/ord-17.json", "500 /api/orders/ord-9.json", "500 /api/orders/….json"),
        ("404 /u/cus_8Hk2p9Qx", "404 /u/cus_1aZ77bcd", "404 /u/…"),
        ("Order 17 not found", "Order 2048 not found", "Order … not found"),
        ("Slow query: 1.25 s", "Slow query: 3.5 s", "Slow query: … s"),
    ],
)
def test_causes_that_differ_only_in_an_id_are_grouped(text, other_text, expected_cause):
    assert [group.cause for group in group_cause_texts(text, other_text)] == [expected_cause]


@pytest.mark.parametrize(
    ("text", "other_text"),
    [
        ("500 /api/cart", "503 /api/cart"),
        ("500 /api/cart", "500 /api/user"),
        ("500 /api/v1/cart", "500 /api/v2/cart"),
        ("500 /oauth2/token", "500 /oauth1/token"),
        ("The server answered 500", "The server answered 404"),
        ("Minified React error #185", "Minified React error #310"),
        ("Exited with code 1", "Exited with code 139"),
        ("TypeError at app.js:12:3", "TypeError at app.js:80:3"),
        ("Cannot read 'facade'", "Cannot read 'decade'"),
    ],
)
def test_different_faults_are_not_grouped(text, other_text):
    assert [group.cause for group in group_cause_texts(text, other_text)] == [text, other_text]


def test_a_common_cause_forms_no_group_and_sorts_last():
    common_cause, specific_cause = (
        Cause("request", "404 /favicon.ico", common=True),
        Cause("exception", "Boom"),
    )
    chapters = [make_failure(name, causes=[common_cause]) for name in "ab"]
    chapters += [
        make_failure("c", causes=[common_cause, specific_cause]),
        make_failure("d", causes=[specific_cause]),
    ]
    chapters += [make_failure("e", causes=[specific_cause], flaky=True)]
    actual = group_by_cause(list_failed_tests(make_manifest(chapters)))
    assert ["".join(test.title for test in group.tests) for group in actual] == [
        "a",
        "b",
        "cd",
        "e",
    ]
    assert actual[2].tests[0].causes == [specific_cause, common_cause]


def test_property_uuids_and_hashes_are_ids():
    rng = random.Random(1)
    uuids = [str(uuid.UUID(int=rng.getrandbits(128), version=4)) for _ in range(300)]
    ids = [*uuids, *(text.replace("-", "") for text in uuids)]
    assert [group.cause for group in group_cause_texts(*(f"500 /a/{text}/b" for text in ids))] == [
        "500 /a/…/b"
    ]


def test_property_every_test_is_in_one_group_whatever_the_text():
    rng = random.Random(2)
    for _ in range(300):
        texts = ["".join(rng.choices("17a/ ._-…\0", k=rng.randrange(5))) for _ in range(30)]
        actual = [test.index for group in group_cause_texts(*texts) for test in group.tests]
        assert sorted(actual) == [*range(30)]


def test_recent_steps_end_at_the_failed_step_and_count_the_omitted_ones():
    steps = [Step(title) for title in "abcdefffg"] + [Step("check", failed=True), Step("close")]
    omitted_count, recent_steps = list_recent_steps(
        make_failure("a", steps=steps, earlier_steps=100)
    )
    assert (omitted_count, [step.title for step in recent_steps]) == (102, [*"cdefg", "check"])
    assert (recent_steps[3], recent_steps[5]) == (
        RecentStep("f", repeat_count=3),
        RecentStep("check", is_failed=True),
    )
    assert list_recent_steps(make_failure("a")) == (0, [])


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0.01, "Just before"), (2, "2 s earlier"), (0.42, "0.4 s earlier"), (-1, "1 s later")],
)
def test_a_causes_time_is_formatted_relative_to_the_failure(seconds, expected):
    assert format_lead_time(Cause("log", "a", before_s=seconds)) == expected
