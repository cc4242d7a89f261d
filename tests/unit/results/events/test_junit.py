import os
import random
import re
import time
from datetime import UTC, datetime
from types import SimpleNamespace
from xml.etree.ElementTree import ParseError

import pytest
from generated_credentials import generate_jwt
from support import FIXTURES

from testcam.results.events import junit
from testcam.scrub import Scrubber

REPORT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="s" timestamp="2027-01-02T08:00:01.000Z" time="5">
  <testcase classname="c" name="one" time="2"/>
  <testcase classname="c" name="two" time="3"><failure message="boom">trace</failure></testcase>
</testsuite>"""


def parse_utc_time(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def read_results(tmp_path, text, encoding="utf-8", written_t=60):
    (path := tmp_path / "report.xml").write_bytes(
        text.encode(encoding) if isinstance(text, str) else text
    )
    os.utime(path, (0, START_EPOCH_S + written_t))
    return junit.read_report(path, START_EPOCH_S, 60)


def get_intervals(results):
    return [
        None if r.start_t is None else (round(r.start_t, 3), round(r.end_t, 3)) for r in results
    ]


START_EPOCH_S = parse_utc_time("2027-01-02T08:00:00")


@pytest.mark.parametrize(
    ("dialect", "expected", "message_fragment"),
    [
        ("go", ["passed", "passed", "failed", "skipped"], "want 13"),
        ("jest", ["passed", "failed"], "Received: 12"),
        ("mocha-junit-reporter", ["passed"], None),
        ("nextest", ["failed", "passed", "passed"], "right: 13"),
        ("surefire", ["failed", "failed"], "<13>"),
        ("surefire-retries", ["failed", "passed", "failed", "failed"], "<13>"),
    ],
)
def test_a_report_in_another_runners_dialect_gives_each_result(dialect, expected, message_fragment):
    """These reports are synthetic, in the structure of each runner's output."""
    results = junit.read_report(FIXTURES / f"junit-dialects/{dialect}.xml", 0, 1)
    assert [result.status for result in results] == expected
    assert all(message_fragment in r.message for r in results if r.status == "failed")
    assert all(result.start_t is None for result in results), "none is from this run"


def test_summed_durations_are_marked_as_estimates(tmp_path):
    actual = [
        (r.name, r.status, r.start_t, r.end_t, r.is_estimated, r.message)
        for r in read_results(tmp_path, REPORT)
    ]
    assert actual == [
        ("one", "passed", 1, 3, True, ""),
        ("two", "failed", 3, 6, True, "boom\ntrace"),
    ]


def test_a_case_with_its_own_timestamp_is_exact(tmp_path):
    two = read_results(
        tmp_path, REPORT.replace('name="two"', 'name="two" timestamp="2027-01-02T08:00:20.5"')
    )[1]
    assert (two.start_t, two.is_estimated) == (20.5, False)


def test_parallel_runs_get_no_times(tmp_path):
    assert {r.start_t for r in read_results(tmp_path, REPORT.replace('time="5"', 'time="3"'))} == {
        None
    }


def test_retries_that_the_report_omits_give_no_times(tmp_path):
    """Playwright's timestamp is the run's start, and workers restart between the tests."""
    text = (FIXTURES / "junit/playwright.xml").read_text()
    text = re.sub(r'timestamp="[^"]*"', 'timestamp="2027-01-02T08:00:01.000Z"', text)
    assert {result.start_t for result in read_results(tmp_path, text)} == {None}


@pytest.mark.parametrize(
    "runner", ["ctest", "mocha", "node", "playwright", "pytest", "robot", "vitest"]
)
def test_a_real_runners_report_gives_each_result(runner):
    results = junit.read_report(FIXTURES / f"junit/{runner}.xml", 0, 1)
    expected = [("passes", "passed"), ("fails", "failed"), ("skipped", "skipped")]
    if runner == "pytest":
        expected += [("flaky", "failed"), ("flaky", "passed")]
    if runner == "playwright":
        expected += [("flaky", "passed")]
    assert [(r.name.removeprefix("test_"), r.status) for r in results] == expected
    assert runner == "ctest" or "13" in results[1].message
    assert {result.start_t for result in results} == {None}, "none is from this run"


@pytest.mark.parametrize(
    "untimed_case",
    [
        '<testcase name="two" time="0"><failure/></testcase>',
        '<testcase name="two"><error/></testcase>',
        '<testcase name="two" time="NaN"/>',
        '<testcase name="two" time="0.0000"/>',
    ],
)
@pytest.mark.parametrize("suite_time", ['time="4"', ""])
def test_a_case_with_no_duration_does_not_give_its_time_to_the_next(
    tmp_path, untimed_case, suite_time
):
    text = f"""<testsuite timestamp="2027-01-02T08:00:01.0Z" {suite_time}>
      <testcase name="one" time="2"/>{untimed_case}<testcase name="three" time="2"/></testsuite>"""
    assert get_intervals(read_results(tmp_path, text, written_t=8)) == [(1, 3), None, None]
    # The report was written so soon that the case cannot have taken more than 0.25 s.
    assert get_intervals(read_results(tmp_path, text, written_t=5.25)) == [(1, 3), None, (3.25, 5)]


@pytest.mark.parametrize(
    ("references", "expected"),
    [
        ("&#55357;&#56832;", "😀"),
        ("&#xD83D;", "\ufffd"),
        ("&#128512;&#xde00;&#10;&#60;", "😀\ufffd\n<"),
        ("&#x110000;&#xFFFF;", "\ufffd\ufffd"),
    ],
)
def test_an_invalid_character_reference_does_not_lose_the_file(tmp_path, references, expected):
    results = read_results(tmp_path, REPORT.replace("trace", f"a{references}b"))
    assert results[1].message == f"boom\na{expected}b"


def test_credentials_are_redacted_from_names_and_messages(tmp_path):
    token = generate_jwt(random.Random(1))
    text = REPORT.replace("two", f"opens {token}").replace("trace", "GET /a?password=walnut")
    (tmp_path / "report.xml").write_text(text)
    entries = []
    journal = SimpleNamespace(add_entry=entries.append)
    junit.collect_results((f"{tmp_path}/*.xml",), 0, 60, Scrubber({}), journal)
    assert (entries[1].name, entries[1].message) == ("opens ***", "boom\nGET /a?password=***")


def test_a_timestamp_with_no_zone_is_tried_as_local_time(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        results = read_results(tmp_path, REPORT.replace("08:00:01.000Z", "17:00:01.000"))
    time.tzset()
    assert get_intervals(results) == [(1, 3), (3, 6)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (".000Z", "Z", [(2, 3), (4, 6)]),
        ('time="5"', 'time="6.2"', [None, (4.2, 6)]),
        ('time="3"', 'time="0"', [None, None]),
        ('time="3"', 'time="0" timestamp="2027-01-02T08:00:03.0"', [None, None]),
        ("2027-01-02T08:00:01", "1970-01-01T00:00:00", [None, None]),
        ('time="2"/>', 'time="2"><flakyFailure/></testcase>', [None, None, None]),
        ('"5">', '"5"><properties><property name="go.version"/></properties>', [None, None]),
    ],
    ids=["whole seconds", "unaccounted", "zero", "zero with timestamp", "epoch", "retry", "go"],
)
def test_a_result_gets_only_the_interval_in_which_it_certainly_ran(tmp_path, old, new, expected):
    assert get_intervals(read_results(tmp_path, REPORT.replace(old, new))) == expected


def test_a_timestamp_from_the_end_of_a_suite_gives_no_times(tmp_path):
    assert get_intervals(read_results(tmp_path, REPORT, written_t=1.01)) == [None, None]
    suite = REPORT.partition("\n")[2]
    vitest = f'<testsuites name="vitest tests">{suite}</testsuites>'
    assert get_intervals(read_results(tmp_path, vitest)) == [None, None]


def test_surefire_times_only_one_attempt_and_keeps_the_message_in_the_trace(tmp_path):
    trace = "<stackTrace>java.lang.Error: no\n\tat Ui.b(Ui.java:7)</stackTrace>"
    results = read_results(
        tmp_path,
        f"""<testsuite>
        <testcase name="a" time="1" timestamp="2027-01-02T08:00:09.0Z">
          <flakyError>{trace}</flakyError></testcase>
        <testcase name="b" time="1" timestamp="2027-01-02T08:00:02.0Z">
          <error type="Gone"/><rerunError message="no">{trace}</rerunError></testcase>
        </testsuite>""",
    )
    assert get_intervals(results) == [None, (9, 10), (2, 3), None]
    message = "java.lang.Error: no\n\tat Ui.b(Ui.java:7)"
    assert [result.message for result in results] == [message, "", "Gone", message]


def test_tests_that_overlap_in_different_files_get_no_times(tmp_path):
    start_seconds = {"a": "01", "copy": "01", "b": "05"}
    for file, second in start_seconds.items():
        text = REPORT.replace(":01.000", f":{second}.000")
        (tmp_path / f"{file}.xml").write_text(text)
        os.utime(tmp_path / f"{file}.xml", (0, START_EPOCH_S + 60))
    entries = []
    junit.collect_results(
        (f"{tmp_path}/*.xml",),
        START_EPOCH_S,
        60,
        Scrubber({}),
        SimpleNamespace(add_entry=entries.append),
    )
    assert get_intervals(entries) == [(1, 3), None, None, (7, 10), (1, 3), None]


def test_property_a_timed_result_lies_inside_the_time_that_its_test_ran(tmp_path):
    rng, timed_count = random.Random(3), 0
    for _ in range(200):
        suite_start_t = now_t = rng.uniform(0, 5)
        true_intervals, cases = [], ""
        for _ in range(rng.randint(1, 5)):
            now_t += rng.choice([0, 0, rng.uniform(0, 2)])
            true_intervals.append((now_t, now_t := now_t + rng.uniform(0.01, 6)))
            cases += f'<testcase name="t" time="{now_t - true_intervals[-1][0]}"/>'
        timestamp = datetime.fromtimestamp(
            START_EPOCH_S + rng.choice([suite_start_t, suite_start_t, now_t]), UTC
        )
        formatted = timestamp.isoformat(timespec=rng.choice(["seconds", "microseconds"]))
        text = (
            f'<testsuite timestamp="{formatted}" time="{now_t - suite_start_t}">{cases}</testsuite>'
        )
        for result, (start, end) in zip(
            read_results(tmp_path, text, written_t=now_t), true_intervals, strict=True
        ):
            if result.start_t is not None:
                timed_count += 1
                assert start - 0.001 <= result.start_t < result.end_t <= end + 0.001
    assert timed_count > 100


@pytest.mark.parametrize(
    "escape",
    ["\x1b", "&#27;", "&#x1B;", "#x1B", "&amp#27;", "&amp;#27;", "\\u001b", "?", "␛", ""],
)
def test_ansi_escapes_are_removed_in_every_encoding(tmp_path, escape):
    colored = REPORT
    for word in ("boom", "trace", "two"):
        colored = colored.replace(word, f"{escape}[1;31m{word}{escape}[0m")
    assert read_results(tmp_path, colored) == read_results(tmp_path, REPORT)


def test_invalid_bytes_do_not_lose_the_file(tmp_path):
    corrupted = REPORT.encode().replace(b"trace", b"rate[5m] \x00&#8;\xff")
    assert read_results(tmp_path, corrupted)[1].message == "boom\nrate[5m] \ufffd\ufffd\ufffd"


@pytest.mark.parametrize(
    ("suite", "case", "expected"),
    [
        ('name="s"', 'file="a.rb" line="7"', ("a.rb", 7)),
        ('name="pytest"', 'file="a.py" line="0"', ("a.py", 1)),
        ('file="a.js"', 'line="-1"', ("a.js", None)),
        ("", 'line="0"', ("", None)),
    ],
)
def test_a_result_has_the_file_and_line_that_the_report_gives(tmp_path, suite, case, expected):
    (result,) = read_results(tmp_path, f"<testsuite {suite}><testcase {case}/></testsuite>")
    assert (result.file, result.line) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_read_like_clean_ones(tmp_path, encoding):
    text = REPORT.replace("\n", "\r\n").replace("UTF-8", encoding[:6].strip("-"))
    assert read_results(tmp_path, text, encoding) == read_results(tmp_path, REPORT)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE x [<!ENTITY a "a">]><testsuite/>', "DOCTYPE"),
        ("<testsuite>" * 5000 + "</testsuite>" * 5000, "nested deeper"),
        ("<html/>", "not a JUnit file"),
    ],
    ids=["entities", "deep", "other"],
)
def test_a_file_that_is_not_a_report_is_rejected(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_results(tmp_path, text)


def test_property_a_corrupted_report_is_rejected_or_stays_inside_the_run(tmp_path):
    rng, accepted_count = random.Random(2), 0
    for _ in range(600):
        data = bytearray(REPORT.encode())
        data[rng.randrange(len(data))] = rng.choice(b'0123456789-e<"x\xff')
        try:
            results = read_results(tmp_path, bytes(data))
        except (ValueError, LookupError, ParseError):
            continue
        accepted_count += 1
        assert all(r.start_t is None or 0 <= r.start_t <= r.end_t <= 60 for r in results)
    assert accepted_count > 50
