"""Headless suites under testcam, beside Playwright's own video (C) and trace (D).

Prints the tables of docs/performance.md. A case is SUITE/BROWSER/WORKERS, as in short/shell/1.
"""

import argparse
import contextlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import host_environment
import resource_usage

ROOT = Path(__file__).absolute().parent.parent
SUITE_DIRECTORY, NODE_MODULES = ROOT / "benchmarks/suite", ROOT / "tests/node_modules"
BROWSERS = {"shell": "chromium-headless-shell", "full": "chromium"}
PYTHON_SUITES = ("pytest_playwright", "selenium")
TESTCAM = [sys.executable, "-m", "testcam", "run"]
WRAPPERS = {
    "testcam": [*TESTCAM, "--"],
    "keep failures": [*TESTCAM, "--keep", "failures", "--"],
}
CASES = [
    *(f"{suite}/{browser}/{worker_count}" for suite in ("short", "long", "animating")
      for browser in BROWSERS for worker_count in (1, 2)),
    "pytest_playwright/shell/1",
    "selenium/full/1",
    "waits",
]  # fmt: skip
#: PIDs of the child processes that keep running between measurements.
SERVER_PIDS = set()


def measure_case(case, mode, env):
    """Return `(wall_s, cpu_s)` for one run of `case` in `mode`, until its output is complete."""
    suite, browser, worker_count = case.split("/")
    env = env | {"MODE": mode, "CHROMIUM": shutil.which(BROWSERS[browser])}
    if suite in PYTHON_SUITES:
        command = [sys.executable, "-m", "pytest", "-c", os.devnull, "-p", "no:cacheprovider"]
        command += [SUITE_DIRECTORY / f"test_{suite}.py"]
    else:
        command = [
            "node",
            NODE_MODULES / "@playwright/test/cli.js",
            "test",
            "--config",
            SUITE_DIRECTORY,
        ]
        command += [f"{suite}.spec", "--workers", worker_count, "--output", "results"]
    with tempfile.TemporaryDirectory() as directory:
        initial_cpu_s, start_t = (
            resource_usage.reap_children_and_get_cpu_s(SERVER_PIDS),
            time.time(),
        )
        process = subprocess.run(
            [*WRAPPERS.get(mode, []), *command],
            cwd=directory,
            env=env,
            capture_output=True,
            text=True,
        )
        wall_s = time.time() - start_t
        assert process.returncode == 0, process.stdout + process.stderr
        return wall_s, resource_usage.reap_children_and_get_cpu_s(SERVER_PIDS) - initial_cpu_s


def print_case_row(case, modes, run_count, env):
    """Print the times of `case` without recording, and the overhead of each of `modes`."""
    rounds = [
        {mode: measure_case(case, mode, env) for mode in ("plain", *modes)}
        for _ in range(run_count)
    ]
    wall_s, cpu_s = (
        {mode: statistics.median(results[mode][index] for results in rounds) for mode in rounds[0]}
        for index in (0, 1)
    )
    overhead_cells = [
        f"{wall_s[mode] / wall_s['plain'] - 1:.0%}, {cpu_s[mode] / cpu_s['plain'] - 1:.0%}"
        for mode in modes
    ]
    print(
        f"| {case} | {wall_s['plain']:.1f} s, {cpu_s['plain']:.1f} s |",
        *(f"{cell} |" for cell in overhead_cells),
    )


def measure_finalization_times(run_count, env):
    """Print the time from the command's exit to complete output, with no failures and with five."""
    suite = [
        "node",
        NODE_MODULES / "@playwright/test/cli.js",
        "test",
        "--config",
        SUITE_DIRECTORY,
        "short.spec",
    ]
    script = ["sh", "-c", '"$@" --workers 1 --output results; date +%s.%N > ended', "sh", *suite]
    env = env | {"CHROMIUM": shutil.which(BROWSERS["shell"])}
    with tempfile.TemporaryDirectory() as directory:

        def measure_finalization_s(fail_value, *flags):
            command = [*TESTCAM, *flags, "--", *script]
            subprocess.run(
                command, cwd=directory, env=env | {"FAIL": fail_value}, capture_output=True
            )
            return time.time() - float(Path(directory, "ended").read_text())

        passing_s = statistics.median(measure_finalization_s("") for _ in range(run_count))
        baseline = max(Path(directory).glob("*/*/manifest.json")).parent
        failing_s = statistics.median(
            measure_finalization_s("1", "--baseline", baseline) for _ in range(run_count)
        )
    print(
        f"Wait: {passing_s:.2f} s with no failures, {failing_s:.2f} s with five failures and a baseline"
    )


@contextlib.contextmanager
def create_environment():
    """Yield the suites' environment variables, and run the HTTP server of the Python suites.

    A temporary directory provides pytest-playwright, and the system's ffmpeg in place of
    Playwright's.
    """
    with tempfile.TemporaryDirectory() as tools_directory:
        browsers_json = (NODE_MODULES / "playwright-core/browsers.json").read_text()
        revision = re.search(r'"ffmpeg",\s*"revision": "(\d+)"', browsers_json)[1]
        (ffmpeg := Path(tools_directory, f"ffmpeg-{revision}", "ffmpeg-linux")).parent.mkdir()
        ffmpeg.symlink_to(shutil.which("ffmpeg"))
        install_command = [
            sys.executable,
            "-m",
            "uv",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--target",
        ]
        subprocess.run(
            [*install_command, tools_directory, "-r", ROOT / "requirements/benchmarks.txt"],
            check=True,
        )
        server_source = "require(process.argv[1])().then(console.log); process.stdin.resume()"
        with subprocess.Popen(
            ["node", "-e", server_source, ROOT / "examples/desk/server.js"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as server:
            SERVER_PIDS.add(server.pid)
            yield os.environ | {
                "NODE_PATH": str(NODE_MODULES),
                "PYTHONPATH": tools_directory,
                "PLAYWRIGHT_BROWSERS_PATH": tools_directory,
                "DESK": server.stdout.readline().strip(),
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--modes", default="testcam,C,D", help="or: floor, frames, keep failures")
    arguments = parser.parse_args()
    modes = arguments.modes.split(",")
    host_environment.remove_secret_variables()
    resource_usage.enable_subreaper()
    print("| Case | Plain: time, CPU |", *(f"{mode} |" for mode in modes))
    with create_environment() as env:
        for case in arguments.cases:
            if case == "waits":
                measure_finalization_times(arguments.runs, env)
                continue
            supported_modes = [
                mode for mode in modes if mode in WRAPPERS or not case.startswith(PYTHON_SUITES)
            ]
            print_case_row(case, supported_modes, arguments.runs, env)
            sys.stdout.flush()


main()
