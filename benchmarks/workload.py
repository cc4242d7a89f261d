"""Drives a headed Chromium with xdotool: workload.py NAME RESULT_FILE HARNESS_PID [REPEATS]."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import resource_usage

actions, measurements = [], {}


def run_xdotool(*arguments):
    start_t = time.time()
    subprocess.run(["xdotool", *map(str, arguments)], check=True)
    actions.append((start_t, time.time(), arguments))


def click_at(x, y, pause_s=0.3):
    run_xdotool("mousemove", x, y, "click", 1)
    time.sleep(pause_s)


def write_mark(**fields):
    if "TESTCAM_MARKS" in os.environ:
        with open(os.environ["TESTCAM_MARKS"], "a") as marks_file:
            print(json.dumps(fields), file=marks_file)


def fill_form():
    for y, text in ((140, "Order for table"), (220, "12 Harbour Road"), (300, "Northfield")):
        click_at(180, y)
        run_xdotool("key", "ctrl+a")
        run_xdotool("type", "--delay", 120, text)
    click_at(180, 400, pause_s=4.5)


def run_form_workload():
    for _ in range(3):
        fill_form()


def run_failures_workload():
    for index in range(3):
        write_mark(event="start", title=f"test_{index}")
        fill_form()
        write_mark(
            event="end", title=f"test_{index}", status="failed", message="AssertionError: no row"
        )


def run_scroll_workload():
    for _ in range(3):
        for button in (5, 5, 4):
            run_xdotool("mousemove", 900, 600, "click", "--repeat", 5, "--delay", 90, button)
            time.sleep(0.8)
        click_at(180, 480, pause_s=1.5)
        click_at(180, 480, pause_s=3)


def run_idle_workload():
    for _ in range(2):
        click_at(180, 140, pause_s=6)
        click_at(180, 400, pause_s=6)


def run_motion_workload():
    time.sleep(8)


def run_still_workload():
    time.sleep(3)
    initial_cpu_s = sum(get_recorder_cpu_times_s())
    time.sleep(8)
    measurements["still_cpu_fraction"] = (sum(get_recorder_cpu_times_s()) - initial_cpu_s) / 8


def run_busy_workload():
    """Fill the form while a fixed amount of work from a shared queue keeps every core busy.

    Half of the workers run in their own session, as browsers often do.
    """
    start_t, (read_fd, write_fd) = time.time(), os.pipe()
    os.write(write_fd, b"." * 600 * os.cpu_count())
    os.close(write_fd)
    command = [sys.executable, "-c", "import os\nwhile os.read(0, 1): sum(range(2_000_000))"]
    workers = [
        subprocess.Popen(command, stdin=read_fd, start_new_session=index % 2)
        for index in range(os.cpu_count())
    ]
    fill_form()
    run_xdotool("mousemove", 900, 600, "click", "--repeat", 15, "--delay", 120, 5)
    for worker in workers:
        worker.wait()
    measurements["work_s"] = measurements.get("work_s", 0) + time.time() - start_t


def get_recorder_cpu_times_s():
    return resource_usage.get_cpu_times_s(
        resource_usage.list_recorder_processes(psutil.Process(int(sys.argv[3])))
    )


WORKLOADS = {
    "form": run_form_workload,
    "failures": run_failures_workload,
    "scroll": run_scroll_workload,
    "idle": run_idle_workload,
    "motion": run_motion_workload,
    "still": run_still_workload,
    "busy": run_busy_workload,
}


def main(name, result_path, _harness_pid, repeat_count=1):
    resource_usage.enable_subreaper()
    with tempfile.TemporaryDirectory() as profile_directory:
        flags = "--kiosk --window-size=1920,1080 --window-position=0,0 --no-first-run --disable-gpu --test-type"
        flags += " --disable-background-networking --disable-component-update --disable-sync --disable-quic"
        flags += " --disable-crash-reporter" + " --no-sandbox" * (os.geteuid() == 0)
        url = f"{Path(__file__).with_name('app.html').absolute().as_uri()}#{name}"
        browser = subprocess.Popen(
            ["chromium", *flags.split(), f"--user-data-dir={profile_directory}", url],
            stderr=subprocess.DEVNULL,
        )
        subprocess.run(
            ["xdotool", "search", "--sync", "--name", "loaded"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        run_xdotool("mousemove", 900, 40)
        for _ in range(int(repeat_count)):
            WORKLOADS[name]()
        browser.terminate()
        workload_cpu_s = resource_usage.reap_children_and_get_cpu_s() + time.process_time()
    normal_priority_s, idle_priority_s = get_recorder_cpu_times_s()
    measurements.update(
        normal_priority_cpu_s=normal_priority_s,
        capture_cpu_s=normal_priority_s + idle_priority_s,
        workload_cpu_s=workload_cpu_s,
        actions=actions,
        end_t=time.time(),
    )
    Path(result_path).write_text(json.dumps(measurements))


main(*sys.argv[1:])
