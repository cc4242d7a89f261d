"""Tests the script with which `devices.yml` checks a real device's video."""

import subprocess
import sys

import pytest
from recording_builder import RecordingBuilder
from support import ROOT


@pytest.mark.parametrize(("second_color", "exit_code"), [("blue", 0), ("red", 1)])
def test_only_a_video_that_changes_passes(tmp_path, second_color, exit_code):
    builder = RecordingBuilder(tmp_path, overlays=False, watermark=False)
    run_directory = (
        builder.add_frame("red")
        .advance_time(1)
        .add_frame(second_color)
        .advance_time(1)
        .render_run()
        .directory
    )
    command = [sys.executable, ROOT / ".github/check_video_changes.py", run_directory]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (exit_code, "")
