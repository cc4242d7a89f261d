"""Long and large runs: soak.py long MINUTES | motion MINUTES | 4k | workers | events | brief.

Each prints the peak memory of testcam's processes, the time from the command's exit to the
manifest, and a summary of the output.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import host_environment
import psutil
import resource_usage

FIXTURES = Path(__file__).parent.parent.absolute() / "tests" / "fixtures"
SUITE_SOURCE = """
import os, pytest
from color_app import Window
window = Window(os.environ.get("GEOMETRY", "400x300+0+0"))

@pytest.mark.parametrize("n", range(int(os.environ["TESTS"])))
def test_n(n):
    window.show_color(("red", "blue")[n % 2])
    window.run_event_loop(float(os.environ["SECONDS"]))
"""
INPUT_EVENTS_SOURCE = """
import time
from Xlib import X, display
from Xlib.ext import xtest
from color_app import Window
window = Window(); window.show_color("red"); server = display.Display()
for n in range(25_000):
    xtest.fake_input(server, X.MotionNotify, x=500 + n % 600, y=400 + n % 400)
    for kind, detail in ((X.ButtonPress, 1), (X.ButtonRelease, 1), (X.MotionNotify, 0)):
        xtest.fake_input(server, kind, detail, x=510 + n % 600, y=400 + n % 400)
    server.sync(); time.sleep(0.001)
"""


def record_command(directory, command, *flags, **env):
    """Record Python with the arguments `command`. Return `(run directory, manifest, usage
    summary)`.
    """
    (directory / "test_soak.py").write_text(SUITE_SOURCE)
    timestamped_command = [
        "sh",
        "-c",
        '"$@" > /dev/null; touch ended',
        "sh",
        sys.executable,
        *command,
    ]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(FIXTURES), *sys.path])} | env
    process = subprocess.Popen(
        [sys.executable, "-m", "testcam", "run", *flags, "--", *timestamped_command],
        cwd=directory,
        env=env,
        stderr=subprocess.DEVNULL,
    )
    wrapper, memory_samples_mb, max_disk_bytes = psutil.Process(process.pid), [], 0
    while not psutil.wait_procs([wrapper], 1)[0]:
        helper_processes = (child for child in wrapper.children() if child.name() != "sh")
        memory_samples_mb.append(resource_usage.get_memory_mb([wrapper, *helper_processes]))
        with contextlib.suppress(FileNotFoundError):
            max_disk_bytes = max(
                max_disk_bytes, sum(map(os.path.getsize, directory.glob("*/*/takes/*/*.seg")))
            )
    manifest_path = max(directory.glob("*/*/manifest.json"))
    finalization_s = manifest_path.stat().st_mtime - (directory / "ended").stat().st_mtime
    decile_size = len(memory_samples_mb) // 10
    first_mb, last_mb = (
        statistics.median(samples or [0])
        for samples in (memory_samples_mb[:decile_size], memory_samples_mb[-decile_size:])
    )
    trend = f" ({first_mb:.0f} in the first tenth, {last_mb:.0f} in the last)" * (decile_size > 10)
    return (
        manifest_path.parent,
        json.loads(manifest_path.read_text()),
        f"{max(memory_samples_mb, default=0):.0f} MB{trend}, "
        f"{max_disk_bytes / 1e6:.1f} MB of raw recordings, {finalization_s:.2f} s of wait",
    )


def iter_color_change_times(video_path):
    """Yield each time at which the top left of the video at `video_path` turns red or blue."""
    previous_color = None
    with av.open(str(video_path)) as file:
        for frame in file.decode(video=0):
            red, _, blue = frame.reformat(64, 64, "rgb24").to_ndarray()[3, 3]
            if (
                color := "red"
                if red > 200 > blue
                else "blue"
                if blue > 200 > red
                else previous_color
            ) != previous_color:
                previous_color = color
                yield frame.time


def main(kind, minutes=3):
    host_environment.remove_secret_variables()
    pytest_arguments = ["-m", "pytest", "-p", "no:pytest-qt"]
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        if kind == "long":
            run_directory, manifest, usage_summary = record_command(
                directory,
                pytest_arguments,
                "--screen",
                "1920x1080",
                TESTS=str(int(minutes) * 20),
                SECONDS="3",
            )
            (recording,) = manifest["recordings"]
            pairs = zip(
                iter_color_change_times(run_directory / recording["video"]),
                recording["chapters"],
                strict=True,
            )
            max_drift_s = max(abs(video_t - chapter["start_s"]) for video_t, chapter in pairs)
            print(
                f"{minutes} min: {usage_summary}, {recording['size_bytes'] // 1000} KB, chapters at most {max_drift_s:.2f} s off"
            )
        elif kind == "motion":
            workload = [Path(__file__).with_name("workload.py").absolute(), "motion", "result"]
            repeat_count = str(round(float(minutes) * 60 / 8))
            command = [*workload, str(os.getpid()), repeat_count]
            _, manifest, usage_summary = record_command(directory, command, "--screen", "1920x1080")
            (recording,) = manifest["recordings"]
            print(
                f"{recording['wall_s']:.0f} s of motion: {usage_summary}, {recording['size_bytes'] // 10**6} MB,",
                f"{recording['stop_reason']}, warnings: {manifest['warnings']}",
            )
        elif kind == "4k":
            print(
                "4K:",
                record_command(
                    directory,
                    pytest_arguments,
                    "--screen",
                    "3840x2160",
                    TESTS="30",
                    SECONDS="0.5",
                    GEOMETRY="3840x2160+0+0",
                )[2],
            )
        elif kind == "workers":
            _, manifest, usage_summary = record_command(
                directory,
                [*pytest_arguments, "-n8"],
                "--screen",
                "1920x1080",
                TESTS="160",
                SECONDS="0.7",
            )
            print(
                f"8 workers: {usage_summary}, {len(manifest['recordings'])} recordings, {manifest['tests']['passed']} tests"
            )
        elif kind == "events":
            _, manifest, usage_summary = record_command(directory, ["-c", INPUT_EVENTS_SOURCE])
            print(
                f"100,000 events: {usage_summary}, {len(manifest['recordings'][0]['events'])} of 25000 clicks"
            )
        else:
            recorded_count = 0
            for _ in range(50):
                run_directory, manifest, _ = record_command(
                    directory, [FIXTURES / "color_app.py", "red", "0.5"]
                )
                recorded_count += any(
                    list(iter_color_change_times(run_directory / recording["video"]))
                    for recording in manifest["recordings"]
                )
                time.sleep(0.2)
            print(f"a half-second window was recorded in {recorded_count} of 50 runs")


main(*sys.argv[1:])
