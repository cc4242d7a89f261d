"""Measures the pytest hook's overhead per test over 5,000 tests, and their report's load time."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import host_environment
from playwright.sync_api import sync_playwright

TEST_COUNT = 5000
SUITE_SOURCE = f"""
import time, tkinter, pytest
root = tkinter.Tk()
root.update()
start_t = time.time()

@pytest.mark.parametrize("n", range({TEST_COUNT}))
def test_n(n):
    if n == {TEST_COUNT} - 1:
        open("duration_s", "w").write(str(time.time() - start_t))
    assert n % 2000 != 7
"""

host_environment.remove_secret_variables()
with tempfile.TemporaryDirectory() as directory_name:
    directory = Path(directory_name)
    (directory / "test_many.py").write_text(SUITE_SOURCE)
    durations_by_wrapper = {("xvfb-run", "-a"): [], (sys.executable, "-m", "testcam", "run"): []}
    for _ in range(5):
        for wrapper, durations_s in durations_by_wrapper.items():
            subprocess.run(
                [*wrapper, sys.executable, "-m", "pytest", "-q"], cwd=directory, capture_output=True
            )
            durations_s.append(float((directory / "duration_s").read_text()))
    plain_s, recorded_s = map(statistics.median, durations_by_wrapper.values())
    print(
        f"added per test: {(recorded_s - plain_s) / TEST_COUNT * 1000:.2f} ms (target: under 1 ms)"
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start_t = time.time()
        page.goto(max(directory.glob("*/*/report.html")).as_uri())
        page.wait_for_selector("#chapters a")
        print(f"the report lists them after {time.time() - start_t:.2f} s")
