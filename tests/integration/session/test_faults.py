"""Faults that are injected in the middle of a run. The exit status stays the command's."""

import glob
import shutil
import subprocess
import time

import psutil
import pytest
from support import (
    TESTCAM,
    RunResult,
    build_app_command,
    build_environment,
    find_helper_process,
    is_alive,
    wait_until,
)

WAIT_STEP = "$touch ready; until [ -e go ]; do sleep 0.05; done"
APP_COMMAND = build_app_command("red", "0.5", "green", "0.5", WAIT_STEP, "blue", "1.5")


def run_with_fault(cli_runner, inject_fault, *flags):
    """Call `inject_fault` with the testcam process between the app's green and blue states."""
    process = cli_runner.start_run(
        ["sh", "-c", '"$@" 2>/dev/null; exit 9', "sh", *APP_COMMAND], *flags
    )
    cli_runner.wait_for_file("ready")
    descendants = psutil.Process(process.pid).children(recursive=True)
    inject_fault(process)
    cli_runner.write_file("go", "")
    run = cli_runner.wait_for_result(process)
    assert run.returncode == 9
    wait_until(lambda: not any(map(is_alive, descendants)))
    return run


def test_xvfb_is_killed(cli_runner):
    run = run_with_fault(cli_runner, lambda process: find_helper_process(process, "Xvfb").kill())
    assert run.open_video().get_color_names()[-2:] == ["red", "green"]
    assert "X server" in run.warnings["capture-failed"]
    assert run.recording["stop_reason"] == "capture-failed"


def test_capture_is_killed(cli_runner):
    run = run_with_fault(cli_runner, lambda process: find_helper_process(process, "capture").kill())
    assert run.open_video().get_color_names()[-2:] == ["red", "green"]
    assert {"capture-failed", "capture-gap"} <= set(run.warnings)
    assert run.recording["stop_reason"] == "capture-failed"


def test_capture_hangs_permanently(cli_runner):
    run = run_with_fault(
        cli_runner, lambda process: find_helper_process(process, "capture").suspend()
    )
    assert run.open_video().get_color_names()[-1] == "green" and "capture-gap" in run.warnings


def test_the_renderer_is_killed(cli_runner):
    run = run_with_fault(
        cli_runner, lambda process: find_helper_process(process, "render_process").kill()
    )
    assert run.open_video().get_color_names()[-3:] == ["red", "green", "blue"]


def test_capture_is_paused_for_three_seconds(cli_runner):
    def pause_capture(process):
        (capture := find_helper_process(process, "capture")).suspend()
        time.sleep(3)
        capture.resume()

    run = run_with_fault(cli_runner, pause_capture)
    assert run.open_video().get_color_names()[-3:] == ["red", "green", "blue"]
    gap = max(run.recording["skips"], key=lambda skip: skip["wall_s"])
    assert gap["kind"] == "gap" and gap["wall_s"] >= 3
    assert "starved" in run.warnings["capture-gap"]


def test_the_output_directory_is_removed(cli_runner):
    run = run_with_fault(
        cli_runner, lambda _: shutil.rmtree(cli_runner.directory / "testcam-recordings")
    )
    assert run.open_video().get_color_names()[-3:] == ["red", "green", "blue"]
    assert run.warnings.keys() <= {"no-chapters", "no-clip", "capture-gap"}


def test_stdout_and_stderr_are_closed(cli_runner):
    command = ["sh", "-c", '"$@" >&- 2>&-', "sh", *TESTCAM, "run", *build_app_command("red", "0.5")]
    assert (
        subprocess.run(command, cwd=cli_runner.directory, env=build_environment()).returncode == 0
    )
    assert (
        RunResult(cli_runner.find_latest_run_directory()).open_video().get_color_names()[-1]
        == "red"
    )


def test_an_output_directory_that_cannot_be_made_does_not_stop_the_tests(cli_runner):
    run = cli_runner.run(
        build_app_command("red", "0.5"),
        "--output-dir",
        "/proc/nope",
        env={"TMPDIR": str(cli_runner.directory)},
    )
    assert run.returncode == 0 and "cannot-write" in run.stderr
    assert (
        RunResult(next(cli_runner.directory.glob("*/python*"))).open_video().get_color_names()[-1]
        == "red"
    )


@pytest.mark.parametrize("jump", ["+2h", "-2h"])
def test_the_wall_clock_jumps(cli_runner, jump):
    """libfaketime changes the clock for the run's own processes only."""
    (library,) = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    cli_runner.write_file("clock", "+0")
    env = {
        "LD_PRELOAD": library,
        "FAKETIME_TIMESTAMP_FILE": str(cli_runner.directory / "clock"),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    jump_script = f"date +%s > before; echo {jump} > next; mv next clock; date +%s > after; testcam mark later"
    run = cli_runner.run(
        [
            "env",
            "-u",
            "LD_PRELOAD",
            *build_app_command(
                "red", "0.5", f"$LD_PRELOAD={library} sh -c '{jump_script}'", "blue", "0.5"
            ),
        ],
        env=env,
    )
    before, after = (int((cli_runner.directory / name).read_text()) for name in ("before", "after"))
    assert abs(after - before) > 7000 and run.recording["wall_s"] < 60
    *earlier, (last, _) = run.open_video().get_color_durations()
    assert last == "blue" and run.find_chapter("later")["start_s"] == pytest.approx(
        sum(duration_s for _, duration_s in earlier), abs=0.3
    )
