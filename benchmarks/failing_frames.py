"""Counts the failures whose clip ends on the expected frame, with every core under load."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import expected_frames
from support import CliRunner

#: A run has clips for at most 20 tests. These runs produce 100 failures in each browser.
SUITE_ROUNDS = [("playwright", 2)] * 3 + [("mocha", 5), ("pytest", 5)]

busy_loop_command = [sys.executable, "-c", "while True: pass"]
load_processes = [subprocess.Popen(busy_loop_command) for _ in os.sched_getaffinity(0)]
try:
    for browser in expected_frames.BROWSERS:
        correct_count = total_count = 0
        for suite, round_count in SUITE_ROUNDS:
            with tempfile.TemporaryDirectory() as directory:
                colors_by_title = expected_frames.get_expected_and_actual_colors(
                    expected_frames.record_suite(
                        CliRunner(Path(directory)), suite, browser, round_count
                    )
                )
            total_count += expected_frames.SUITES[suite][1] * round_count
            for title, (expected, actual) in colors_by_title.items():
                correct_count += actual == expected
                if actual != expected:
                    print(f"wrong: {title}: {actual}", flush=True)
        print(f"| {browser} | {correct_count} of {total_count} |", flush=True)
finally:
    for process in load_processes:
        process.kill()
