"""The warnings that a run prints name the real cause."""

import sys

import pytest
from recording_builder import RecordingBuilder
from support import build_app_command

from testcam.storage.journal import JunitResult


def test_a_result_with_no_time_gets_a_reason_and_its_line(cli_runner):
    builder = RecordingBuilder(cli_runner.directory).add_frame("red").advance_time(1)
    builder.journal.add_entry(JunitResult("b", "Ui", "failed", "no total"))
    stderr = cli_runner("render", builder.end_run(1).run_directory.path).stderr
    assert "Surefire" in stderr and "failed: Ui › b: no clip" in stderr and "no total" in stderr


BRIEF_WINDOW_SCRIPT = """
from Xlib import display
d = display.Display(); s = d.screen()
w = s.root.create_window(0, 0, 99, 99, 0, s.root_depth); w.map(); w.destroy(); d.sync()
import time; time.sleep(0.5)
"""


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["sh", "-c", "kill -TRAP $$"], "SIGTRAP"),
        (["sh", "-c", "exit 4"], "status 4"),
        ([sys.executable, "-c", BRIEF_WINDOW_SCRIPT], "closed before"),
    ],
    ids=["crash", "error", "brief"],
)
def test_nothing_drawn_names_a_cause_that_fits(cli_runner, command, cause):
    message = cli_runner.run(command).warnings["nothing-drawn"]
    assert cause in message and "No window appeared" not in message


def test_a_window_larger_than_the_screen_is_named(cli_runner):
    run = cli_runner.run(build_app_command("red", "0.5"), env={"GEOMETRY": "900x400+0+0"})
    assert "--screen 900x480" in run.warnings["window-off-screen"]


def test_a_display_that_cannot_be_recorded_is_the_only_cause_given(cli_runner):
    script = f"""
from pyvirtualdisplay import Display
import subprocess
with Display(color_depth=8):
    subprocess.run({build_app_command("red", "$testcam mark a --status failed")})
"""
    warnings = cli_runner.run([sys.executable, "-c", script]).warnings
    assert "8-bit" in warnings["capture-failed"]
    assert "capture-failed" in warnings["nothing-drawn"] and "capture-failed" in warnings["no-clip"]
