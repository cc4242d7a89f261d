"""Recordings survive a cleared output directory, a kill and a bug in the recorder."""

import contextlib
import shutil
import sys

import psutil
from support import (
    NODE_MODULES,
    RunResult,
    build_app_command,
    find_helper_process,
    is_alive,
    wait_until,
)

from testcam.storage import work_directory


def test_playwright_may_clear_the_output_directory(cli_runner):
    launch = f"{{ executablePath: '{shutil.which('chromium-headless-shell')}' }}"
    cli_runner.write_file("package.json", "{}")
    cli_runner.write_file(
        "playwright.config.js", f"module.exports = {{ use: {{ launchOptions: {launch} }} }}"
    )
    cli_runner.write_file(
        "a.spec.js",
        """require('@playwright/test').test('t', async ({ page }) => {
          await page.setContent('<body style="background:red">'); throw new Error('no'); })""",
    )
    cli_runner.run(
        [NODE_MODULES / ".bin/playwright", "test"], "--output-dir", "test-results/videos"
    )
    run = RunResult(next(cli_runner.directory.glob("test-results/videos/playwright-*")))
    assert run.open_video(run.find_chapter("t")["clip"]).get_color_names(100, -50)[-1] == "red"
    assert run.warnings == {} and not (run.directory / "takes").exists()


def test_a_run_that_is_killed_with_all_its_helpers_is_found_by_render(cli_runner):
    process = cli_runner.start_run(build_app_command("red", "0.8", "$touch ready", "60"))
    cli_runner.wait_for_file("ready")
    processes = [find_helper_process(process, "cleaner"), psutil.Process(process.pid)]
    processes += [
        child for child in processes[1].children(recursive=True) if child not in processes
    ]
    orphaned_directory = work_directory.find_orphaned_work_directory(
        cli_runner.find_latest_run_directory()
    )
    for child_process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            child_process.kill()
    wait_until(lambda: not any(map(is_alive, processes)))
    assert (
        cli_runner("render", cli_runner.find_latest_run_directory())
        .open_video()
        .get_color_names()[-1]
        == "red"
    )
    assert not orphaned_directory.exists()


FAULTY_RECORDER = """
from testcam.cli import main
from testcam.processes.watcher import ProcessWatcher
ProcessWatcher.scan_processes = lambda self: 1 / 0
main()
"""


def test_an_error_in_the_poll_loop_stops_neither_marks_nor_the_time_limit(cli_runner, monkeypatch):
    monkeypatch.setattr("support.TESTCAM", [sys.executable, "-c", FAULTY_RECORDER])
    run = cli_runner.run(
        build_app_command("red", "0.5", "$testcam mark later", "3"), "--max-duration", "3s"
    )
    assert "ZeroDivisionError" in run.warnings["watch-failed"] and "time-limit" in run.warnings
    assert "testcam.log" in run.warnings["watch-failed"]
    assert "ZeroDivisionError" in (run.directory / "testcam.log").read_text()
    assert [chapter["title"] for chapter in run.chapters] == ["later"]


DISPLAY_PER_TEST_SCRIPT = """
import os, subprocess, sys, time
from pyvirtualdisplay import Display
for batch in ("one", "two"):
    for _ in range(3):
        with Display(size=(200, 200)):
            subprocess.run(["testcam", "mark", "drawn"])
    open(batch, "w").close()
    while not os.path.exists(batch + ".go"): time.sleep(0.05)
"""


def test_displays_that_a_suite_starts_and_stops_leak_nothing(cli_runner):
    process = cli_runner.start_run([sys.executable, "-c", DISPLAY_PER_TEST_SCRIPT])
    cli_runner.wait_for_file("one")
    capture = find_helper_process(process, "capture")
    wait_until(lambda: capture.num_threads() <= 3)
    fd_count = capture.num_fds()
    cli_runner.write_file("one.go", "")
    cli_runner.wait_for_file("two")
    wait_until(lambda: capture.num_threads() <= 3 and capture.num_fds() <= fd_count)
    cli_runner.write_file("two.go", "")
    assert cli_runner.wait_for_result(process).returncode == 0
