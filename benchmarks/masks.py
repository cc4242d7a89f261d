"""Checks element masks under CPU load, and measures the cost of scanning a page.

masks.py leaks [RUNS]   searches every frame of the raw recording and of every output for the marker
masks.py cost [RUNS]    measures the CPU time of a page's main thread, with and without the scan
"""

import collections
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

BENCHMARKS_DIRECTORY = Path(__file__).parent.absolute()
sys.path.insert(0, str(BENCHMARKS_DIRECTORY.parent / "tests"))

import marked_pixels  # noqa: E402
from support import CliRunner  # noqa: E402

BROWSERS = "shell", "chromium", "headed"
SCENARIO = "scrolling_and_moving"
CONCURRENT_RUN_COUNT = 4
FRAME_COUNT = 80
SECRETS = {f"TOKEN_{n}": f"{n:x}k-{n * 7919:x}-Zq81xv7Kp2Lm" for n in range(10, 30)}
MODES = {
    "no scan": (["--no-auto-mask"], {}),
    "default": ([], {}),
    "20 secrets": ([], SECRETS),
}


@contextlib.contextmanager
def load_cpu_cores():
    load_processes = [subprocess.Popen([sys.executable, "-c", "while 1: pass"]) for _ in range(2)]
    try:
        yield
    finally:
        for process in load_processes:
            process.kill()
            process.wait()


def count_leaks(run_count=50):
    """Record `run_count` runs, and return the number of frames that show the marker."""
    totals = collections.Counter()
    browsers = [BROWSERS[index % len(BROWSERS)] for index in range(run_count)]
    with load_cpu_cores(), ProcessPoolExecutor(CONCURRENT_RUN_COUNT) as pool:
        for browser, counts in zip(browsers, pool.map(count_frames_of_run, browsers), strict=True):
            print(browser, dict(counts), flush=True)
            totals.update(counts)
    print("total:", dict(totals))
    return totals["marked"]


def count_frames_of_run(browser):
    # The exit status gives the run a clip, a still and a preview.
    command = [
        "sh",
        "-c",
        '"$@"; exit 1',
        "-",
        *marked_pixels.build_scenarios_command(browser, SCENARIO),
    ]
    with tempfile.TemporaryDirectory() as directory:
        run = CliRunner(Path(directory)).run(command, "--keep-take")
        counts = collections.Counter(runs=1, scenarios=len(run.stdout.splitlines()))
        for kind, iter_frames in (
            ("stored", marked_pixels.iter_stored_frames),
            ("output", marked_pixels.iter_output_frames),
        ):
            for _, rgb in iter_frames(run.directory):
                counts[kind] += 1
                counts[f"{kind} with the page"] += (
                    marked_pixels.count_color_pixels(rgb[::4, ::4], "green") > 3000
                )
                counts["marked"] += marked_pixels.count_marker_pixels(rgb) > 0
    return counts


def measure_scan_cost(run_count=5):
    # Any other variable may hold a secret, which would add to the scan.
    for name in os.environ.keys() - {"PATH", "HOME", "LANG"}:
        del os.environ[name]
    results_by_mode = collections.defaultdict(list)
    for _ in range(run_count):
        for mode, (flags, env) in MODES.items():
            with tempfile.TemporaryDirectory() as directory:
                run = CliRunner(Path(directory)).run(
                    [sys.executable, __file__, "churn"], *flags, env=env
                )
            results_by_mode[mode].append(json.loads(run.stdout))
            print(mode, run.stdout, end="", flush=True)
    for mode, results in results_by_mode.items():
        for name in results[0]:
            values = [result[name] for result in results]
            value_range = f"{min(values):.2f} to {max(values):.2f}"
            print(f"{mode:11} {name:7} {statistics.median(values):6.2f} ms a frame ({value_range})")


def run_churn_page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        executable_path = shutil.which("chromium-headless-shell")
        page = playwright.chromium.launch(executable_path=executable_path).new_page()
        page.goto((BENCHMARKS_DIRECTORY / "churn.html").as_uri())
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def run_frames_and_get_metrics(frame_count):
            page.evaluate(f"mutatePage({frame_count})")
            return {
                metric["name"]: metric["value"]
                for metric in session.send("Performance.getMetrics")["metrics"]
            }

        before, after = run_frames_and_get_metrics(30), run_frames_and_get_metrics(FRAME_COUNT)
        metric_names = {"thread": "ThreadTime", "scripts": "ScriptDuration"}
        print(
            json.dumps(
                {
                    label: (after[name] - before[name]) * 1000 / FRAME_COUNT
                    for label, name in metric_names.items()
                }
            )
        )


if __name__ == "__main__":
    sys.exit(
        {"leaks": count_leaks, "cost": measure_scan_cost, "churn": run_churn_page}[sys.argv[1]](
            *map(int, sys.argv[2:])
        )
    )
