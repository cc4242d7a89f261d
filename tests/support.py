"""Helpers that run testcam as a user does, and decode the files that it writes."""

import itertools
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import psutil

from testcam.scrub.variables import iter_variable_secrets

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
NODE_MODULES = ROOT / "tests" / "node_modules"
TESTCAM = [sys.executable, "-m", "testcam"]
COLORS = {
    "red": (255, 0, 0),
    "green": (0, 160, 0),
    "blue": (0, 0, 255),
    "yellow": (255, 255, 0),
    "purple": (128, 0, 128),
    "white": (255, 255, 255),
    "black": (0, 0, 0),
    "mask": (46, 50, 58),
}


def build_environment(**overrides):
    """Return the host's environment without secrets and testcam's settings, plus `overrides`."""
    excluded_prefixes = ("TESTCAM_", "GITHUB_", "PYTEST_", "DISPLAY", "XAUTHORITY", "QT_")
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)
    }
    # A secret in the host's environment would enable OCR in every test.
    inherited = {
        name: value
        for name, value in inherited.items()
        if not any(iter_variable_secrets(name, value))
    }
    # Test runners behave differently when `CI` is set, so set it on every machine.
    defaults = {"CI": "true", "PYTHONPATH": str(FIXTURES), "NODE_PATH": str(NODE_MODULES)}
    return inherited | defaults | overrides


def build_app_command(*steps):
    """Return the command that runs fixtures/color_app.py with `steps` as its arguments."""
    return [sys.executable, str(FIXTURES / "color_app.py"), *steps]


def wait_until(condition, timeout_s=30):
    """Poll `condition` until it returns a truthy value, and return that. Fail after `timeout_s`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def classify_color(pixel):
    """Return the name of the entry of `COLORS` that is close to the RGB `pixel`, or "other"."""
    name, color = min(COLORS.items(), key=lambda item: np.abs(np.subtract(item[1], pixel)).max())
    return name if np.abs(np.subtract(color, pixel)).max() <= 24 else "other"


class Video:
    """A video file, decoded to RGB arrays."""

    def __init__(self, path):
        self.path = path
        with av.open(str(path)) as file:
            self.duration_s = file.duration / 1e6

    def iter_frames(self):
        with av.open(str(self.path)) as file:
            for frame in file.decode(video=0):
                yield frame.time, frame.to_ndarray(format="rgb24").astype(int)

    def get_frame_at(self, t):
        *_, (_, pixels) = itertools.takewhile(lambda pair: pair[0] <= t + 1e-3, self.iter_frames())
        return pixels

    def get_last_frame(self):
        return self.get_frame_at(self.duration_s)

    def get_color_durations(self, x=30, y=100):
        """Return `(name, duration_s)` for each successive color of the pixel at `x`, `y`."""
        samples = [(t, classify_color(pixels[y, x])) for t, pixels in self.iter_frames()]
        color_starts = [
            next(group) for _, group in itertools.groupby(samples, key=lambda pair: pair[1])
        ]
        end_times = [*(t for t, _ in color_starts[1:]), self.duration_s]
        return [(name, end_t - t) for (t, name), end_t in zip(color_starts, end_times, strict=True)]

    def get_color_names(self, x=30, y=100):
        return [name for name, _ in self.get_color_durations(x, y)]


@dataclass
class RunResult:
    """A run's output directory, with the exit code and the output of the CLI."""

    directory: Path | None
    returncode: int = 0
    stdout: str = ""
    stderr: str = ""

    @property
    def manifest(self):
        assert self.directory and (self.directory / "manifest.json").exists(), self.stderr
        return json.loads((self.directory / "manifest.json").read_text())

    @property
    def recording(self):
        recordings = self.manifest["recordings"]
        assert len(recordings) == 1, self.stdout + self.stderr
        return recordings[0]

    @property
    def warnings(self):
        return {warning["code"]: warning["message"] for warning in self.manifest["warnings"]}

    @property
    def chapters(self):
        recorded_chapters = [
            chapter
            for recording in self.manifest["recordings"]
            for chapter in recording["chapters"]
        ]
        return recorded_chapters + self.manifest["unplaced"]

    def find_chapter(self, title_suffix):
        return next(chapter for chapter in self.chapters if chapter["title"].endswith(title_suffix))

    def open_video(self, name=None):
        return Video(self.directory / (name or self.recording["video"]))


class CliRunner:
    """Runs the testcam CLI with `directory` as its working directory."""

    def __init__(self, directory):
        self.directory = directory
        self.env = {"TESTCAM_STATE_DIR": str(directory / "state")}
        self.processes = []

    def start(self, *arguments, env=None, **options):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        process = subprocess.Popen(
            [*TESTCAM, *map(str, arguments)],
            cwd=self.directory,
            env=build_environment(**self.env | (env or {})),
            **{"text": True, "start_new_session": True} | streams | options,
        )
        self.processes.append(process)
        return process

    def wait_for_result(self, process, input=None):
        stdout, stderr = process.communicate(input, timeout=240)
        return RunResult(self.find_latest_run_directory(), process.returncode, stdout, stderr)

    def __call__(self, *arguments, env=None):
        return self.wait_for_result(self.start(*arguments, env=env))

    def start_run(self, command, *flags, **options):
        return self.start("run", "--screen", "640x480", *flags, "--", *command, **options)

    def run(self, command, *flags, env=None):
        return self.wait_for_result(self.start_run(command, *flags, env=env))

    def find_latest_run_directory(self):
        marker_files = (self.directory / "testcam-recordings").glob("*/.gitignore")
        newest_marker = max(marker_files, key=lambda path: path.stat().st_mtime_ns, default=None)
        return newest_marker and newest_marker.parent

    def write_file(self, name, text):
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / name).write_text(text)
        return self.directory / name

    def wait_for_file(self, name):
        wait_until((self.directory / name).exists, 45)


def find_helper_process(process, name):
    """Return the child of the testcam `process` whose first four arguments contain `name`."""
    children = psutil.Process(process.pid).children()
    return next(
        child
        for child in children
        if is_alive(child) and any(name in argument for argument in child.cmdline()[:4])
    )
