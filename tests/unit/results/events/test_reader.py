"""Follows lines of the marks file into a real journal, and from there into attempts."""

import json
import random
import time

import msgspec
import pytest
from generated_credentials import generate_jwt

from testcam.options.table import Options
from testcam.ownership import WorkerRegistry
from testcam.results.events import reader
from testcam.results.events.marks import MarkLine, parse_mark_line
from testcam.results.events.scrubbed_journal import ScrubbedJournal
from testcam.results.run_results import RunResults
from testcam.scrub import Scrubber
from testcam.storage.directories import RunDirectory, RunInfo
from testcam.storage.journal import Journal


class MarksPipeline:
    """The recorder's path for marks, and a renderer's view of the journal as it grows."""

    def __init__(self, path):
        self.marks_path, self.directory = path / "marks", RunDirectory(path)
        self.directory.raw_recordings_directory.mkdir()
        self.scrubber = Scrubber({})
        self.journal = Journal(self.directory, self.scrubber)
        self.reader = reader.TestEventReader(
            self.marks_path,
            RunInfo(Options(), time.time(), time.monotonic()),
            WorkerRegistry("", None),
            self.journal,
            ScrubbedJournal(self.journal, self.scrubber, should_store_causes=True),
        )
        self.results = RunResults(self.directory)

    def append_lines(self, *lines):
        with self.marks_path.open("a") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)
        self.reader.drain_marks()
        self.results.read()

    def finish_run(self):
        """Return the title and status of each attempt."""
        self.reader.drain_marks(is_final=True)
        self.journal.close()
        self.results.finalize_results(1.0)
        return [(attempt.title, attempt.status) for attempt in self.results.attempts.all_attempts]

    def recover_titles(self):
        """Return the titles that `testcam render` would find if the recorder were killed now."""
        results = RunResults(self.directory)
        results.finalize_results(1.0)
        return [attempt.title for attempt in results.attempts.all_attempts]

    def read_journal(self):
        return self.directory.journal_file.read_bytes()


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return MarksPipeline(tmp_path)


REQUIRED_KEYS = ("event", "id", "status", "title")
OPTIONAL_KEYS = [
    field.encode_name
    for field in msgspec.structs.fields(MarkLine)
    if field.encode_name not in REQUIRED_KEYS
]
ODD_VALUES = [None, "", "x", "cut \ud83d", "a\0b", "x" * 5000, -1, 1.5, 10**30, True, [], [1], {}]
ODD_VALUES += [float("nan"), float("inf"), ["\ud83d"], {"a": "\ude00"}]


def test_no_value_of_an_optional_field_loses_a_result(pipeline, tmp_path):
    (tmp_path / "pay.rb").write_text("pay\n")
    expected = []
    for key in OPTIONAL_KEYS:
        for value in ODD_VALUES:
            status = ("passed", "failed")[len(expected) % 2]
            line = {"id": len(expected), "title": "pays", "file": "pay.rb", "line": 1, key: value}
            pipeline.append_lines(
                line | {"event": "start"}, line | {"event": "end", "status": status}
            )
            expected.append(("pays", status))
    assert pipeline.finish_run() == expected
    assert not any(attempt.is_interrupted for attempt in pipeline.results.attempts.all_attempts)


def test_a_string_that_was_cut_inside_an_emoji_keeps_the_rest(pipeline):
    line = {"event": "end", "title": "pays 😀\ud83d", "status": "failed", "message": "no \ud83d"}
    pipeline.append_lines(line | {"line": None})
    assert pipeline.finish_run() == [("pays 😀", "failed")]
    assert (pipeline.results.attempts.all_attempts[0].message, pipeline.results.warnings) == (
        "no",
        [],
    )


def test_an_invalid_field_is_named_in_a_warning(pipeline):
    pipeline.append_lines({"event": "end", "title": "pays", "status": "passed", "line": "top"})
    assert pipeline.finish_run() == [("pays", "passed")]
    assert "Line 1 of TESTCAM_MARKS: `line` is invalid" in pipeline.results.warnings[0].message


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([{"event": "end", "title": 404, "status": " Success"}], ("404", "passed")),
        ([{"event": "end", "title": "a", "status": "exploded"}], ("a", "failed")),
        ([{"event": "end", "title": "a", "status": False}], ("a", "failed")),
        ([{"event": None, "title": "a", "status": "skip"}], ("a", "skipped")),
        ([{"event": "start", "title": "a"}, {"event": "end", "title": None}], ("a", "passed")),
        ([{"event": "start", "id": 1}, {"event": "end", "id": 1.0, "title": "a"}], ("a", "passed")),
        ([{"event": "fail", "title": "a"}, {"event": "end", "status": None}], ("a", "failed")),
    ],
)
def test_an_irregular_line_still_gives_one_result(pipeline, lines, expected):
    pipeline.append_lines(*lines)
    assert pipeline.finish_run() == [expected]


@pytest.mark.parametrize("epoch_time", [1800000000.5, 1800000000500, "1800000000.5"])
def test_a_time_may_be_in_seconds_or_in_milliseconds(epoch_time):
    line, problems = parse_mark_line(json.dumps({"title": "a", "time": epoch_time}).encode())
    assert (line.time, problems) == (1800000000.5, [])


def test_property_a_corrupted_line_is_parsed_or_rejected():
    rng, outcomes = random.Random(1), set()
    valid = {"event": "end", "title": "t", "status": "failed", "attempt": 2, "time": 1.5}
    for _ in range(3000):
        data = bytearray(json.dumps(valid).encode())
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            outcomes.add(type(parse_mark_line(bytes(data))[0]))
        except ValueError:
            outcomes.add(ValueError)
    assert outcomes == {MarkLine, ValueError}


@pytest.mark.parametrize("event", ["start", "chapter"])
def test_a_possible_password_is_not_stored_while_its_test_runs(pipeline, event):
    pipeline.append_lines({"event": event, "title": "test_a.py::test_login[Kiwi-7732]"})
    assert b"Kiwi" not in pipeline.read_journal()
    assert pipeline.recover_titles() == ["test_a.py::test_login[…]"]
    assert pipeline.finish_run() == [("test_a.py::test_login[Kiwi-7732]", "failed")]


def test_a_chapters_caption_waits_for_a_password_and_never_shows_it(pipeline):
    attempts = pipeline.results.attempts
    pipeline.append_lines({"title": "as Kiwi-7732"})
    assert attempts.events == []
    pipeline.scrubber.register_password("Kiwi-7732")
    pipeline.append_lines({"title": "soak with Plum-1190"})
    attempts.emit_overdue_captions(100)
    assert [event.caption for event in attempts.events] == ["as ***", "soak with …"]


def test_a_title_is_complete_at_the_end_without_stopping_the_attempt(pipeline):
    pipeline.append_lines({"event": "start", "title": "opens order-1234"})
    pipeline.finish_run()
    assert "was running when" in pipeline.results.attempts.all_attempts[0].message


@pytest.mark.parametrize(
    ("password", "spelling"),
    [("walnut", "walnut"), ("Kiwi-7732", "Kiwi-7732"), ("kiwä", "kiw\\xe4")],
)
def test_a_password_is_removed_from_the_titles_that_were_stored_before_it_was_typed(
    pipeline, password, spelling
):
    pipeline.append_lines(
        {"event": "start", "id": 1, "title": f"rejects {spelling}"},
        {"event": "end", "id": 1, "status": "failed", "message": f"got {spelling}"},
        {"event": "start", "id": 2, "title": f"accepts {spelling}"},
    )
    pipeline.scrubber.register_password(password)
    pipeline.append_lines({"event": "end", "id": 2}, {"event": "start", "id": 3, "title": "next"})
    assert spelling.encode() not in pipeline.read_journal()
    expected = ["rejects ***", "accepts ***", "next"]
    assert pipeline.recover_titles() == expected
    assert [title for title, _ in pipeline.finish_run()] == expected


def test_a_password_that_a_mark_declares_is_never_stored(pipeline):
    pipeline.append_lines({"event": "end", "title": "skips walnut", "passwords": ["walnut"]})
    assert pipeline.finish_run() == [("skips ***", "passed")]
    assert b"walnut" not in pipeline.read_journal()


def test_no_kind_of_entry_stores_a_credential(pipeline):
    text = f"uses {generate_jwt(random.Random(2))}"
    events = ("start", "step", "log", "fail", "end", "chapter", "unsupported")
    pipeline.append_lines(*({"event": event, "title": text, "message": text} for event in events))
    pipeline.journal.add_warning("capture-failed", text)
    pipeline.journal.add_hint(text)
    pipeline.finish_run()
    assert pipeline.read_journal().count(b"uses ***") >= len(events) + 2
    assert b"eyJ" not in pipeline.read_journal()
