"""Searches every frame of a run for the magenta marker of fixtures/mask_scenarios.py."""

import json
import sys
from typing import NamedTuple

import av
import numpy as np
from PIL import Image, ImageSequence
from support import COLORS, FIXTURES

from testcam.storage.directories import RunDirectory
from testcam.storage.playback import Playback
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import Frame

SECRET_ENV = {"API_TOKEN": "sk-live-Zq81xv7Kp2Lm"}


class ScenarioResult(NamedTuple):
    #: The times of the stored frames that show the marker, from the scenario's start.
    leak_times: list[float]
    last_frame: np.ndarray
    return_value: object


def build_scenarios_command(*arguments):
    return [sys.executable, FIXTURES / "mask_scenarios.py", *arguments]


def count_marker_pixels(rgb):
    red, green, blue = (rgb[..., channel].astype(np.int16) for channel in range(3))
    return int(np.count_nonzero(np.minimum(red, blue) - green > 110))


def count_color_pixels(rgb, color):
    return int(np.count_nonzero(np.abs(rgb.astype(np.int16) - COLORS[color]).max(axis=2) < 16))


def iter_stored_frames(run_directory):
    for raw_recording in RunDirectory(run_directory).list_raw_recordings():
        playback = Playback(raw_recording, 0)
        for record, *_ in RawRecordingReader(raw_recording).read():
            if isinstance(record, Frame) and record.content_box:
                playback.advance_to(record.t)
                yield record.t, playback.pixels[..., 2::-1]


def iter_output_frames(run_directory):
    for path in sorted(run_directory.rglob("*")):
        if path.suffix in (".mp4", ".webm"):
            with av.open(str(path)) as file:
                for frame in file.decode(video=0):
                    yield path.name, frame.to_ndarray(format="rgb24")
        elif path.suffix in (".png", ".jpg", ".webp", ".gif"):
            with Image.open(path) as image:
                for frame in ImageSequence.Iterator(image):
                    yield path.name, np.asarray(frame.convert("RGB"))


def collect_scenario_results(run):
    """Return the results by name. A leak belongs to the last scenario that started before it."""
    run_start_s = RunDirectory(run.directory).read_info().start_monotonic_s
    scenarios = [json.loads(line) for line in run.stdout.splitlines()]
    leak_times, last_frames = {name: [] for name, *_ in scenarios}, {}
    for t, frame in iter_stored_frames(run.directory):
        name, start, end, _ = [scenarios[0], *(s for s in scenarios if s[1] <= t + run_start_s)][-1]
        if count_marker_pixels(frame):
            leak_times[name].append(round(t + run_start_s - start, 2))
        if t + run_start_s <= end:
            last_frames[name] = frame.copy()
    return {
        name: ScenarioResult(leak_times[name], last_frames.get(name), result)
        for name, *_, result in scenarios
    }
