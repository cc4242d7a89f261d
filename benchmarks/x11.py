"""Compares testcam with baselines A and B on a 1920x1080 Xvfb. Prints the table of
docs/performance.md.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import baselines
import host_environment
import psnr
import psutil
import resource_usage

from testcam.session.screens.xvfb import Xvfb

TYPICAL_WORKLOADS = ("form", "scroll", "idle")
RECORDERS = {
    **dict.fromkeys((*TYPICAL_WORKLOADS, "motion"), ("none", "A", "B", "testcam")),
    **dict.fromkeys(("busy", "still"), ("none", "A", "testcam")),
    "failures": ("testcam",),
}


def record_with_testcam(workload_command, directory, should_sample_memory):
    command = [sys.executable, "-m", "testcam", "run", "--screen", "1920x1080", "--keep-take", "--"]
    process = subprocess.Popen(
        [*command, *workload_command], cwd=directory, stderr=subprocess.DEVNULL
    )
    max_memory_mb = 0
    # Sampling memory uses CPU, which would slow a suite that saturates the cores.
    while should_sample_memory and process.poll() is None:
        max_memory_mb = max(
            max_memory_mb,
            resource_usage.get_memory_mb(resource_usage.list_recorder_processes(psutil.Process())),
        )
        psutil.wait_procs([psutil.Process(process.pid)], 0.5)
    process.wait()
    (video,) = directory.glob("*/*/screen.mp4")
    raw_recording_bytes = sum(path.stat().st_size for path in directory.rglob("*.seg"))
    return video, {
        "memory_mb": max_memory_mb,
        "raw_recording_bytes": raw_recording_bytes,
        "finalized_t": (video.parent / "manifest.json").stat().st_mtime,
    }


def record_with_baseline(name, workload_command, directory):
    servers = []

    def spawn_server(*arguments, **options):
        servers.append(subprocess.Popen(*arguments, **options))
        return servers[-1]

    env = os.environ | Xvfb((1920, 1080), directory / "Xauthority", spawn_server).env
    video = directory / "raw.mp4"
    ffmpeg = name != "none" and baselines.start_live_recording(name, env, video)
    start_t = time.time()
    subprocess.run(workload_command, env=env, check=True)
    if ffmpeg:
        ffmpeg.communicate(b"q")
    if name == "A":
        actions = json.loads((directory / "result").read_text())["actions"]
        video = baselines.run_editing_passes(
            video,
            [
                (action_start_t - start_t, action_end_t - start_t)
                for action_start_t, action_end_t, _ in actions
            ],
            directory,
        )
    servers[0].terminate()
    return video, {"finalized_t": time.time()}


def measure_workload(name, recorder, repeat_count):
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        script = Path(__file__).with_name("workload.py").absolute()
        workload_command = [
            sys.executable,
            script,
            name,
            directory / "result",
            str(os.getpid()),
            str(repeat_count),
        ]
        initial_cpu_s = resource_usage.reap_children_and_get_cpu_s()
        video, run = (
            record_with_testcam(workload_command, directory, should_sample_memory=name != "busy")
            if recorder == "testcam"
            else record_with_baseline(recorder, workload_command, directory)
        )
        run |= json.loads((directory / "result").read_text())
        run["total_cpu_s"] = (
            resource_usage.reap_children_and_get_cpu_s() - initial_cpu_s - run["workload_cpu_s"]
        )
        run["finalization_s"] = run["finalized_t"] - run["end_t"]
        if "work_s" in run:
            run["delay_s"] = run["work_s"] - run["workload_cpu_s"] / os.cpu_count()
        run["size_kb"] = video.stat().st_size / 1000 if video.exists() else 0
        if recorder == "testcam" and name in TYPICAL_WORKLOADS:
            run["psnr50"], run["psnr5"] = psnr.compute_psnr_percentiles(video.parent)
        del run["actions"]
        print(
            name,
            recorder,
            {key: round(value, 4) for key, value in run.items() if value < 1e9},
            file=sys.stderr,
        )
        return run


def measure_start_delay_s(*wrapper):
    with tempfile.TemporaryDirectory() as directory:
        start_t = time.time()
        stdout = subprocess.run(
            [*wrapper, "date", "+%s.%N"], cwd=directory, capture_output=True
        ).stdout
        resource_usage.reap_children_and_get_cpu_s()
        return float(stdout) - start_t


def print_table(results):
    def print_row(workload, label, key, unit, targets, should_subtract_unrecorded=False):
        if workload not in results:
            return
        unrecorded_value = results[workload]["none"][key] if should_subtract_unrecorded else 0
        runs = (
            results[workload]
            if workload != "failures"
            else results.get("form", {}) | results[workload]
        )
        values = {name: run[key] - unrecorded_value for name, run in runs.items() if name != "none"}
        cells = [
            f"{values[recorder]:,.{0 if unit == 'KB' else 2}f} {unit}" if recorder in values else ""
            for recorder in ("testcam", "A", "B")
        ]
        verdicts = [
            f"{values['testcam'] / values[recorder]:.{3 if max_ratio < 0.1 else 2}f} of {recorder} (≤ {max_ratio:.2f})"
            + " **missed**" * (values["testcam"] > values[recorder] * max_ratio)
            for recorder, max_ratio in targets.items()
            if recorder in values
        ]
        print(f"| {label} | {workload} | {' | '.join(cells)} | {', '.join(verdicts)} |")

    print("| Measure | Workload | testcam | A | B | Ratio (target) |\n|---|---|--:|--:|--:|---|")
    for workload in TYPICAL_WORKLOADS:
        print_row(
            workload,
            "CPU at normal priority during the run",
            "normal_priority_cpu_s",
            "s",
            {"A": 1 / 5},
            True,
        )
    for workload in TYPICAL_WORKLOADS:
        targets = {"A": 2 / 5, "B": 1 / 4} if workload == "scroll" else {"A": 1 / 4, "B": 1 / 6}
        print_row(workload, "CPU in all", "total_cpu_s", "s", targets, True)
    for workload in TYPICAL_WORKLOADS:
        print_row(workload, "Wait after the run", "finalization_s", "s", {"A": 1 / 8})
    for workload in TYPICAL_WORKLOADS:
        print_row(workload, "File size", "size_kb", "KB", {"A": 1 / 5, "B": 1 / 2})
    print_row("failures", "Wait, with three clips", "finalization_s", "s", {"A": 1 / 2})
    print_row("busy", "Wait, both cores saturated", "finalization_s", "s", {"A": 1 / 2})
    print_row("busy", "Time added to the suite", "work_s", "s", {"A": 1 / 4}, True)
    print_row(
        "busy", "The same, less the drift in its own CPU time", "delay_s", "s", {"A": 1 / 4}, True
    )
    for run in results.get("still", {}).values():
        run["still_cpu_fraction"] *= 100
    print_row("still", "Share of a core", "still_cpu_fraction", "%", {"A": 1 / 50}, True)
    print_row("motion", "CPU during the run, at any priority", "capture_cpu_s", "s", {"B": 1}, True)
    print()
    for workload, runs in results.items():
        run = runs["testcam"]
        psnr_text = (
            f", PSNR {run['psnr50']:.1f} dB median and {run['psnr5']:.1f} dB at 5%"
            if "psnr5" in run
            else ""
        )
        memory_text = f", {run['memory_mb']:.0f} MB of memory" if run["memory_mb"] else ""
        print(
            f"- {workload}: {run['raw_recording_bytes'] / 1e6:.1f} MB of raw recordings{memory_text}{psnr_text}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(RECORDERS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--repeats", type=int, default=1, help="makes each workload this many times as long"
    )
    arguments = parser.parse_args()
    host_environment.remove_secret_variables()
    resource_usage.enable_subreaper()
    results = {}
    for name in arguments.workloads:
        runs_by_recorder = {recorder: [] for recorder in RECORDERS[name]}
        # Interleave the recorders, because the machine's speed drifts.
        for round_index, recorder in itertools.product(range(arguments.runs), runs_by_recorder):
            # Without a recorder, only the busy workload varies enough to need a median.
            if recorder != "none" or name == "busy" or not round_index:
                runs_by_recorder[recorder].append(
                    measure_workload(name, recorder, arguments.repeats)
                )
        results[name] = {
            recorder: {key: statistics.median(run[key] for run in runs) for key in runs[0]}
            for recorder, runs in runs_by_recorder.items()
        }
    print_table(results)
    testcam_s, xvfb_run_s = (
        statistics.median(measure_start_delay_s(*wrapper) for _ in range(5))
        for wrapper in ((sys.executable, "-m", "testcam", "run"), ("xvfb-run", "-a"))
    )
    print(
        f"- start: {testcam_s:.2f} s, against {xvfb_run_s:.2f} s for xvfb-run (target: at most 0.25 s more)"
    )


if __name__ == "__main__":
    main()
