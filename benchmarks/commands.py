"""Times the short commands, cancellation, formats, video files and the action's setup.

Two workload videos, and any that are given as arguments, are rendered by testcam and by the two
editing passes of baseline A.
"""

import functools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import baselines
import host_environment

ROOT = Path(__file__).parent.parent.absolute()
TESTCAM = str(Path(sys.executable).with_name("testcam"))
EXTRA_VIDEOS = [Path(name).absolute() for name in sys.argv[1:]]


class Measurement(NamedTuple):
    wall_s: float
    #: The CPU time of child processes.
    cpu_s: float
    result: Any


def get_children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_call(function, run_count=1):
    """Call `function` `run_count` times. Return the median times, and the last call's result."""
    wall_times_s, cpu_times_s = [], []
    for _ in range(run_count):
        initial_cpu_s, start_t = get_children_cpu_s(), time.perf_counter()
        result = function()
        wall_times_s.append(time.perf_counter() - start_t)
        cpu_times_s.append(get_children_cpu_s() - initial_cpu_s)
    return Measurement(statistics.median(wall_times_s), statistics.median(cpu_times_s), result)


def measure_command(*command, run_count=3, **options):
    """Run `command` `run_count` times. Return the median times, and the last run's stdout."""
    return measure_call(
        lambda: subprocess.run(command, check=True, capture_output=True, **options).stdout,
        run_count,
    )


def benchmark_session_commands():
    import_click_s = measure_command(sys.executable, "-c", "import click", run_count=15).wall_s
    start_times_s, stop_times_s = [], []
    for _ in range(5):
        wall_s, _, stdout = measure_command(TESTCAM, "start", "--json", run_count=1)
        env = os.environ | {
            name: value for name, value in json.loads(stdout)["env"].items() if value
        }
        measure_command(
            sys.executable, "-m", "testcam.capture.x11.trial_window", env=env, run_count=2
        )
        command_times_s = {
            arguments[0]: measure_command(TESTCAM, *arguments, run_count=5).wall_s
            for arguments in (["--help"], ["status"], ["mark", "step"])
        }
        start_times_s.append(wall_s)
        stop_times_s.append(measure_command(TESTCAM, "stop", run_count=1).wall_s)
    for name, wall_s in command_times_s.items():
        print(
            f"{name}: {wall_s * 1000:.0f} ms, {wall_s / import_click_s:.1f} times Python with click (target: 3)"
        )
    print(
        f"start: {statistics.median(start_times_s):.2f} s (target: 0.7 s); stop: {statistics.median(stop_times_s):.2f} s"
    )


def benchmark_cancellation():
    """Print the time from a SIGTERM during the scroll workload to complete output."""
    workload_command = [sys.executable, ROOT / "benchmarks/workload.py", "scroll", "result", "1"]
    wall_times_s = []
    for _ in range(3):
        command = [
            TESTCAM,
            "run",
            "--output-dir",
            "cancelled",
            "--screen",
            "1920x1080",
            *workload_command,
        ]
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        time.sleep(11)
        process.terminate()
        wall_times_s.append(measure_call(process.wait).wall_s)
    video_count = len(list(Path("cancelled").glob("*/screen.mp4")))
    print(
        f"cancel: {video_count} videos of 3 after {statistics.median(wall_times_s):.2f} s (target: 5 s)"
    )


@functools.cache
def record_workload(name):
    """Record the workload `name` with `--keep-take`, and return the run directory."""
    workload_command = [
        sys.executable,
        ROOT / "benchmarks/workload.py",
        name,
        "result",
        str(os.getpid()),
    ]
    flags = ["--keep-take", "--output-dir", name, "--screen", "1920x1080"]
    measure_command(TESTCAM, "run", *flags, "--", *workload_command, run_count=1)
    return next(Path(name).glob("*/"))


def create_raw_video(name):
    """Return the path of an unedited video of the workload `name`, encoded as baseline B does."""
    unedited_flags = ["--no-trim", "--no-overlays", "--no-watermark", "--bitrate", "50", "--json"]
    run_directory = json.loads(
        measure_command(
            TESTCAM, "render", record_workload(name), *unedited_flags, run_count=1
        ).result
    )["folder"]
    fps, encoder_flags = baselines.LIVE_SETTINGS["B"]
    video = Path(f"{name}.mp4")
    measure_command(
        *baselines.FFMPEG,
        "-i",
        f"{run_directory}/screen.mp4",
        "-r",
        str(fps),
        *encoder_flags,
        video,
        run_count=1,
    )
    return video


def benchmark_formats():
    run_directory = record_workload("form")
    mp4_cpu_s = measure_command(TESTCAM, "render", run_directory, "--format", "mp4").cpu_s
    converters = {
        "webm": ["-deadline", "realtime", "-cpu-used", "8", "-fps_mode", "vfr"],
        "gif": ["-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse", "-fps_mode", "vfr"],
    }
    for format_name, flags in converters.items():
        testcam_cpu_s = (
            measure_command(TESTCAM, "render", run_directory, "--format", format_name).cpu_s
            - mp4_cpu_s
        )
        ffmpeg_cpu_s = measure_command(
            *baselines.FFMPEG,
            "-i",
            run_directory / "screen.mp4",
            *flags,
            f"out.{format_name}",
            run_count=1,
        ).cpu_s
        print(
            f"{format_name}: {testcam_cpu_s:.1f} s of CPU, against {ffmpeg_cpu_s:.1f} s for ffmpeg"
        )


def benchmark_video_files():
    for video in (create_raw_video("form"), create_raw_video("scroll"), *EXTRA_VIDEOS):
        _, testcam_cpu_s, stdout = measure_command(TESTCAM, "render", video, "--json")
        (recording,) = json.loads(stdout)["recordings"]
        output_path = Path(json.loads(stdout)["folder"], recording["video"])
        lower_bound_s = float(
            measure_command(
                sys.executable, ROOT / "benchmarks/lower_bound.py", video, output_path
            ).result
        )
        # Baseline A keeps the same intervals as testcam.
        actions, start_t, skipped_s = [], 0.25, 0
        for skip in [*recording["skips"], {"t_s": recording["duration_s"], "wall_s": 0}]:
            actions.append((start_t, skip["t_s"] + skipped_s - 1))
            skipped_s += skip["wall_s"]
            start_t = skip["t_s"] + skipped_s + 0.25
        edit_video = functools.partial(baselines.run_editing_passes, video, actions, Path())
        _, ffmpeg_cpu_s, edited_path = measure_call(edit_video, run_count=3)
        size_bytes = edited_path.stat().st_size
        print(
            f"{video.name}: {testcam_cpu_s:.2f} s of CPU against {ffmpeg_cpu_s:.2f} s (lower bound: {lower_bound_s:.2f} s);",
            f"{recording['size_bytes'] // 1000} KB against {size_bytes // 1000} KB",
        )


def benchmark_action_setup():
    wall_times_s = []
    for index in range(3):
        (runner_directory := Path(f"runner{index}").absolute()).mkdir()
        env = os.environ | {
            "RUNNER_TEMP": runner_directory,
            "GITHUB_OUTPUT": runner_directory / "output",
            "PIP_NO_CACHE_DIR": "1",
        }
        install_s = measure_command(
            sys.executable, ROOT / "entrypoint.py", "action", "install", env=env, run_count=1
        ).wall_s
        wall_times_s.append(
            install_s
            + measure_command(
                runner_directory / "testcam/bin/testcam", "run", "true", run_count=1
            ).wall_s
        )
    print(
        f"the action's setup and a first empty run, with empty caches: {statistics.median(wall_times_s):.1f} s (target: 10 s)"
    )


host_environment.remove_secret_variables()
with tempfile.TemporaryDirectory() as work_directory:
    os.chdir(work_directory)
    os.environ["TESTCAM_STATE_DIR"] = f"{work_directory}/state"
    for benchmark in (
        benchmark_session_commands,
        benchmark_cancellation,
        benchmark_video_files,
        benchmark_action_setup,
        benchmark_formats,
    ):
        benchmark()
