"""Times the CLI, the action, the comment and the report on suites of ten times the usual size."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import host_environment
from playwright.sync_api import sync_playwright

TESTCAM = [sys.executable, "-m", "testcam"]
HEADLESS_SHELL = shutil.which("chromium-headless-shell")
PAGE_FIXTURE_SOURCE = f"""
import json, os, time, pytest
from playwright.sync_api import sync_playwright

@pytest.fixture(scope="session")
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path={HEADLESS_SHELL!r}).new_page()
        page.set_content("<h1>Orders</h1>")
        yield page
    open("ended", "w").write(str(time.time()))
"""
SUITES = {
    "500 failures": """
@pytest.mark.parametrize("n", range(500))
def test_order(page, n):
    page.evaluate("n => { document.body.firstChild.textContent = `Order ${n}` }", n)
    assert n < 0
""",
    "10,000 steps in a test": """
def test_order(page):
    with open(os.environ.get("TESTCAM_MARKS", os.devnull), "a", buffering=1) as marks:
        for n in range(10_000):
            print(json.dumps({"event": "step", "title": f"Add item {n}"}), file=marks)
    assert page.title() == "Done"
""",
    "100,000 console errors": """
def test_order(page):
    page.evaluate("for (let n = 0; n < 1e5; n++) console.error(`Row ${n} has no price`)")
    assert page.title() == "Done"
""",
}


def run_suite(directory, *wrapper):
    """Run pytest in `directory` under `wrapper`. Return the seconds until the last test's end, and
    from then until the exit.
    """
    start_t = time.time()
    command = [*wrapper, sys.executable, "-m", "pytest", "-q", "--tb=line", "-c", os.devnull, "."]
    subprocess.run(command, cwd=directory, capture_output=True)
    end_t = float((directory / "ended").read_text())
    return end_t - start_t, time.time() - end_t


def measure_command_s(*command, env=None):
    start_t = time.time()
    subprocess.run(command, check=True, capture_output=True, env=env)
    return time.time() - start_t


def measure_prepare_upload_s(run_directory, directory):
    """Time `prepare-upload`, the only step of the action besides the upload that grows with the
    run.
    """
    (step_directory := directory / "step").mkdir()
    inputs = {"TESTCAM_INPUT_STEP_DIRECTORY": step_directory, "TESTCAM_INPUT_PATH": run_directory}
    env = os.environ | inputs | {"GITHUB_OUTPUT": step_directory / "output"}
    duration_s = measure_command_s(
        sys.executable, "-m", "testcam.action", "prepare-upload", env=env
    )
    assert "report" in (step_directory / "output").read_text()
    return duration_s


def main():
    host_environment.remove_secret_variables()
    columns = "Plain", "Recorded", "Wait after it", "The action adds", "`publish --dry-run`"
    print("| Size |", *(f"{column} |" for column in columns), "The report opens in |")
    for name, suite_source in SUITES.items():
        with tempfile.TemporaryDirectory() as directory_name:
            directory = Path(directory_name)
            (directory / "test_orders.py").write_text(PAGE_FIXTURE_SOURCE + suite_source)
            plain_s, _ = run_suite(directory)
            recorded_s, finalization_s = run_suite(directory, *TESTCAM, "run", "--")
            (report_path,) = directory.glob("*/*/report.html")
            action_s = measure_prepare_upload_s(report_path.parent, directory)
            comment_s = measure_command_s(*TESTCAM, "publish", "--dry-run", report_path.parent)
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=HEADLESS_SHELL).new_page()
                start_t = time.time()
                page.goto(report_path.as_uri())
                page.get_by_text("test_order").locator("visible=true").first.wait_for()
                report_load_s = time.time() - start_t
            durations_s = (plain_s, recorded_s, finalization_s, action_s, comment_s, report_load_s)
            print(
                f"| {name} |", *(f"{duration_s:.2f} s |" for duration_s in durations_s), flush=True
            )


main()
