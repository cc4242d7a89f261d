"""When a run keeps `testcam.log`, and what is in it."""

import json
import shlex
import signal
import subprocess
import sys

from recording_builder import RecordingBuilder
from support import TESTCAM, build_environment, find_helper_process, wait_until

SECRET = "hunter2-Zebra-Quartz"
WAIT = "touch ready; until [ -e go ]; do sleep 0.05; done"
FAULTY_REPORT = """
from testcam.cli import main
from testcam.output.report import page
page.write_report = lambda *_: 1 / 0
main()
"""
API_USER = """
import logging, os, sys, testcam
logging.basicConfig(level=logging.DEBUG)
with testcam.record(screen="320x240", debug=True) as recording:
    logging.getLogger("testcam.example").error("an error")
print(recording.result.folder)
"""


def build_log_command(level, message):
    """Return a shell command that logs as a hook does."""
    record = {"time": 1, "pid": 1, "level": level, "logger": "hook", "message": message}
    return f'echo {shlex.quote(json.dumps(record))} >> "$TESTCAM_LOG"'


def read_log(directory):
    return (directory / "testcam.log").read_text()


def test_debug_keeps_the_scrubbed_records_of_every_process(cli_runner):
    script = f"""
        echo "$TESTCAM_DEBUG"; {build_log_command("DEBUG", f"saw {SECRET}")}
        DB_PASSWORD={SECRET} testcam mark later"""
    run = cli_runner.run(["sh", "-c", script], env={"TESTCAM_DEBUG": "yes"})
    text = read_log(run.directory)
    assert run.stdout == "1\n" and "hook: saw" in text and SECRET not in text
    assert "started the command sh" in text and "testcam.session.finish: rendered" in text
    assert "DEBUG" not in run.stderr and str(run.directory / "testcam.log") in run.stderr


def test_a_run_without_a_bug_keeps_no_log(cli_runner):
    script = f'test -f "$TESTCAM_LOG" -a -z "$TESTCAM_DEBUG" && {build_log_command("WARNING", "a")}'
    run = cli_runner.run(["sh", "-c", script], "--no-debug", env={"TESTCAM_DEBUG": "1"})
    assert run.returncode == 0 and run.manifest
    assert not (run.directory / "testcam.log").exists()


def test_an_error_keeps_only_the_log_of_a_passing_run_with_keep_failures(cli_runner):
    run = cli_runner.run(["sh", "-c", build_log_command("ERROR", "a bug")], "--keep=failures")
    assert sorted(path.name for path in run.directory.iterdir()) == [".gitignore", "testcam.log"]
    assert "ERROR hook: a bug" in read_log(run.directory) and "testcam.log" in run.stderr


def test_stop_collects_a_session_that_kept_only_its_log(cli_runner):
    assert cli_runner("start", "--debug", "--keep=failures").returncode == 0
    run = cli_runner("stop")
    assert run.returncode == 0 and "stopping session" in read_log(run.directory)


def test_a_crashed_helper_process_keeps_the_log(cli_runner):
    process = cli_runner.start_run(["sh", "-c", WAIT])
    cli_runner.wait_for_file("ready")
    find_helper_process(process, "capture").send_signal(signal.SIGSEGV)
    cli_runner.write_file("go", "")
    run = cli_runner.wait_for_result(process)
    assert run.returncode == 0 and "Segmentation fault" in read_log(run.directory)


def test_the_log_survives_a_killed_recorder_and_render_adds_to_it(cli_runner):
    script = f"{build_log_command('ERROR', 'a bug')}; {WAIT}"
    process = cli_runner.start_run(["sh", "-c", script])
    cli_runner.wait_for_file("ready")
    directory = cli_runner.find_latest_run_directory()
    wait_until(((directory / "takes").resolve().parent / "testcam.log").exists)
    process.kill()
    assert cli_runner("render", "--debug", directory).returncode == 0
    assert "hook: a bug" in read_log(directory) and "finish: rendered" in read_log(directory)


def test_render_keeps_the_log_of_its_own_bug(cli_runner, monkeypatch):
    monkeypatch.setattr("support.TESTCAM", [sys.executable, "-c", FAULTY_REPORT])
    builder = RecordingBuilder(cli_runner.directory / "testcam-recordings")
    directory = builder.add_frame("red").advance_time(1).end_run().run_directory.path
    run = cli_runner("render", directory)
    assert "testcam.log" in run.warnings["report-failed"] and "Traceback" not in run.stderr
    assert "ZeroDivisionError" in read_log(directory)


def test_a_nested_run_has_its_own_log(cli_runner):
    inner = [*TESTCAM, "run", "--output-dir=inner", "--", "sh", "-c"]
    run = cli_runner.run([*inner, build_log_command("ERROR", "a bug")], "--debug")
    (inner_directory,) = cli_runner.directory.glob("inner/*/")
    inner_text, outer_text = read_log(inner_directory), read_log(run.directory)
    assert "a bug" in inner_text and "a bug" not in outer_text
    assert inner_text.count("finish: rendered") == outer_text.count("finish: rendered") == 1


def test_the_python_api_leaves_the_root_logger_alone(cli_runner):
    process = subprocess.run(
        [sys.executable, "-c", API_USER],
        cwd=cli_runner.directory,
        env=build_environment(**cli_runner.env),
        capture_output=True,
        text=True,
    )
    assert process.stderr == ""
    assert "starting a run" in read_log(cli_runner.directory / process.stdout.strip())
