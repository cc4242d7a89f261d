"""The raw log becomes a scrubbed `testcam.log` of bounded size."""

import json
import logging
import random

import pytest

from testcam import log
from testcam.processes.log_collector import MAX_LOG_BYTES, LogCollector
from testcam.scrub import Scrubber

SECRET = "hunter2-Zebra-Quartz"


@pytest.fixture
def run_directory(tmp_path):
    (tmp_path / "run").mkdir()
    return tmp_path / "run"


def append_bytes(collector, data):
    with collector.raw_log_path.open("ab") as file:
        file.write(data)


def encode_record(message, level="DEBUG", **fields):
    record = {"time": 86400.25, "pid": 7, "level": level, "logger": "hook", "message": message}
    return json.dumps(record | fields).encode() + b"\n"


def test_a_record_is_one_line_with_indented_continuations(tmp_path, run_directory):
    collector = LogCollector(tmp_path, Scrubber({}), is_debug=True)
    append_bytes(collector, encode_record("first \ud83d\nsecond"))
    lines = collector.finish_log(run_directory).read_text().splitlines()
    assert lines[1].startswith("1970-01-02T00:00:00.250Z 7 DEBUG hook: first")
    assert lines[2:] == ["    second"]
    assert collector.raw_log_path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("level", "is_kept"), [("WARNING", False), ("ERROR", True)])
def test_only_an_error_keeps_the_log_without_debug(tmp_path, run_directory, level, is_kept):
    collector = LogCollector(tmp_path, Scrubber({}), is_debug=False)
    append_bytes(collector, encode_record("text", level))
    collector.finish_log(run_directory)
    assert (run_directory / "testcam.log").exists() == is_kept


@pytest.mark.parametrize(
    ("output", "is_kept"),
    [
        ("[libx264] using cpu capabilities\n", False),
        ("Traceback (most recent call last):\nKeyError: 1", True),
        ("Fatal Python error: Segmentation fault\n", True),
    ],
)
def test_a_crash_in_a_helper_process_keeps_the_log(tmp_path, run_directory, output, is_kept):
    collector = LogCollector(tmp_path, Scrubber({}), is_debug=False)
    (tmp_path / "capture.output").write_text(output)
    assert bool(collector.finish_log(run_directory)) == is_kept


def test_a_secret_that_is_learnt_later_is_removed_from_the_file(tmp_path, run_directory):
    scrubber = Scrubber({})
    collector = LogCollector(tmp_path, scrubber, is_debug=True)
    append_bytes(collector, encode_record(f"saw {SECRET} here"))
    collector.update_log(run_directory)
    scrubber.register_password(SECRET)
    collector.update_log(run_directory)
    text = (run_directory / "testcam.log").read_text()
    assert SECRET not in text and "saw" in text


def test_a_line_is_not_read_until_it_is_complete(tmp_path, run_directory):
    collector = LogCollector(tmp_path, Scrubber({"API_TOKEN": SECRET}), is_debug=True)
    line = encode_record(f"saw {SECRET} here")
    append_bytes(collector, line[:-12])
    collector.update_log(run_directory)
    append_bytes(collector, line[-12:] + line[:-12])
    text = collector.finish_log(run_directory).read_text()
    assert text.count("here") == 1 and "malformed" in text and SECRET[:8] not in text


def test_both_files_stay_bounded_and_an_error_in_the_middle_is_kept(tmp_path, run_directory):
    collector = LogCollector(tmp_path, Scrubber({}), is_debug=True)
    for batch in range(8):
        lines = [encode_record(f"record {batch}.{index} {'é ' * 900}") for index in range(300)]
        append_bytes(collector, b"".join(lines))
        if batch == 3:
            append_bytes(collector, encode_record("the bug", "ERROR"))
        collector.update_log(run_directory)
        assert (run_directory / "testcam.log").stat().st_size <= MAX_LOG_BYTES
        assert collector.raw_log_path.stat().st_size <= MAX_LOG_BYTES
    text = collector.finish_log(run_directory).read_text()
    assert all(part in text for part in ("record 0.0 ", "the bug", "record 7.299 ", "dropped"))


def test_after_a_kill_an_error_keeps_only_its_stack_frames(tmp_path, run_directory):
    (run_directory / "testcam.log").write_text("earlier\n")
    collector = LogCollector(tmp_path, Scrubber({}), is_debug=False)
    frame = '  File "/src/testcam/a.py", line 3, in run'
    append_bytes(collector, encode_record(f"Traceback:\n{frame}\nKeyError: {SECRET}", "ERROR"))
    collector.recover_errors(run_directory)
    text = (run_directory / "testcam.log").read_text()
    assert text.startswith("earlier\n") and frame in text and SECRET not in text


def test_property_any_bytes_give_a_readable_log(tmp_path, run_directory):
    rng = random.Random(3)
    collector = LogCollector(tmp_path, Scrubber({}), is_debug=True)
    values = [None, -1, 1e400, float("nan"), 10**400, "x\ny", [], {}, True]
    for _ in range(500):
        field = rng.choice(["time", "pid", "level", "logger"])
        line = bytearray(encode_record(rng.choice(values), **{field: rng.choice(values)}))
        start = rng.randrange(len(line) - 1)
        line[start : start + rng.choice([0, 0, 1])] = rng.choice([b"", b"\xff", b"[" * 2000])
        append_bytes(collector, line)
    append_bytes(collector, b"x" * (3 << 20) + b"\n" + encode_record("last"))
    lines = collector.finish_log(run_directory).read_text().splitlines()[1:]
    assert all(line[:4].isdigit() or line.startswith("    ") for line in lines)
    assert lines[-1].endswith("hook: last")


def test_our_records_reach_the_raw_log_and_not_stderr(tmp_path, run_directory, capsys):
    collector = LogCollector(tmp_path, Scrubber({}), is_debug=False)
    logger = logging.getLogger("testcam.example")
    with log.redirect_records(collector.raw_log_path, is_debug=False):
        logger.debug("detail")
        logger.error("bug %d", 1)
    logger.error("afterwards")
    lines = collector.finish_log(run_directory).read_text().splitlines()[1:]
    assert [line.split(" ", 2)[2] for line in lines] == ["ERROR testcam.example: bug 1"]
    assert capsys.readouterr().err == ""
