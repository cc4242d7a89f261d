import ctypes
import json
import os
import sys
from types import SimpleNamespace

import pytest
from drawn_text import TOKEN, count_text_pixels
from pyvirtualdisplay import Display
from support import FIXTURES, build_app_command, wait_until

from testcam.capture.apple.desktop import DesktopSource
from testcam.errors import NoScreenError

SCRIPT = "sleep 0.5; testcam mark pay; echo red > color; sleep 4; echo blue > color; sleep 0.6"


@pytest.fixture
def xcrun(cli_runner):
    cli_runner.write_file("color", "white")
    cli_runner.write_file(
        "bin/xcrun", f'#!/bin/sh\nexec {sys.executable} {FIXTURES / "fake_xcrun.py"} "$@"\n'
    )
    (cli_runner.directory / "bin/xcrun").chmod(0o755)
    cli_runner.env["PATH"] = f"{cli_runner.directory / 'bin'}:{os.environ['PATH']}"


def test_a_simulator_video_is_trimmed_by_frame_changes_with_chapters_and_masks(cli_runner, xcrun):
    run = cli_runner.run(
        ["sh", "-c", f"{SCRIPT}; exit 1"],
        "--target",
        "ios",
        "--device",
        "iPhone 17",
        "--mask",
        "0,0,390,50",
        "--keep-take",
    )
    assert (
        run.recording["source"],
        run.open_video().get_color_names(),
        run.open_video().get_color_names(30, 20),
    ) == (
        "ios",
        ["white", "red", "blue"],
        ["mask"],
    )
    assert dict(run.open_video().get_color_durations())["red"] < 1.5
    assert run.open_video(run.find_chapter("pay")["clip"]).get_color_names(30, 400)[-2:] == [
        "red",
        "blue",
    ]
    assert not list(run.directory.rglob("*.mov"))
    assert run.stdout == "", "simctl's output must not reach the command's stdout"


def write_device_set(cli_runner, device_set, *devices):
    rows = [dict(zip(("udid", "name", "state"), device, strict=True)) for device in devices]
    cli_runner.write_file("next.json", json.dumps(rows)).rename(
        cli_runner.directory / f"{device_set}.json"
    )


@pytest.mark.parametrize(
    ("device_set", "name", "flags"),
    [("default", "iPhone 17", []), ("testing", "Clone 1 of iPhone 17", ["--device", "AB-12"])],
)
def test_a_simulator_that_the_command_boots_and_shuts_down_is_recorded(
    cli_runner, xcrun, device_set, name, flags
):
    unrelated_device = ("EF-56", "Clone 2 of iPhone 17", "Booted")
    write_device_set(cli_runner, "default", ("AB-12", "iPhone 17", "Shutdown"))
    write_device_set(cli_runner, "testing", unrelated_device)
    cli_runner.write_file("no-display-yet", "")
    script = "touch ready; until [ -e done ]; do sleep 0.05; done"
    process = cli_runner.start_run(["sh", "-c", script], "--target", "ios", *flags)
    cli_runner.wait_for_file("ready")
    cli_runner.write_file("color", "red")
    other_devices = [unrelated_device, ("GH-78", "Clone 1 of iPad", "Booted")] if flags else []
    write_device_set(cli_runner, device_set, ("CD-34", name, "Booted"), *other_devices)
    cli_runner.wait_for_file("recording")
    write_device_set(cli_runner, device_set, ("CD-34", name, "Shutdown"))
    wait_until(lambda: not (cli_runner.directory / "recording").exists())
    cli_runner.write_file("done", "")
    run = cli_runner.wait_for_result(process)
    assert (run.recording["name"], run.open_video().get_color_names()[-1], run.warnings) == (
        name,
        "red",
        {},
    )


def test_a_run_warns_if_no_simulator_boots(cli_runner, xcrun):
    write_device_set(cli_runner, "default", ("AB-12", "iPhone 17", "Shutdown"))
    run = cli_runner.run(["true"], "--target", "ios")
    assert run.returncode == 0 and "No simulator was booted" in run.warnings["nothing-drawn"]


def test_simctl_is_stopped_cleanly_even_when_testcam_is_killed(cli_runner, xcrun):
    process = cli_runner.start_run(
        ["sh", "-c", "echo red > color; sleep 0.5; touch ready; sleep 60"], "--target", "ios"
    )
    cli_runner.wait_for_file("ready")
    process.kill()
    wait_until(lambda: not (cli_runner.directory / "recording").exists())
    assert (
        cli_runner("render", cli_runner.find_latest_run_directory())
        .open_video()
        .get_color_names()[-1]
        == "red"
    )


@pytest.mark.parametrize("flag", ["--auto-mask", "--no-auto-mask"])
def test_a_secret_on_a_simulator_is_covered(cli_runner, xcrun, flag):
    script = 'sleep 0.3; echo "white $API_TOKEN" > color; sleep 1'
    run = cli_runner.run(
        ["sh", "-c", script], "--target", "ios", "--keep-take", flag, env={"API_TOKEN": TOKEN}
    )
    counts = [count_text_pixels(pixels)[0] for _, pixels in run.open_video().iter_frames()]
    assert (max(counts) == 0) == (flag == "--auto-mask")
    assert run.open_video().get_color_names(30, 400) == ["white"]
    assert run.warnings == {} and not list(run.directory.rglob("*.mov"))


def test_a_killed_run_with_a_secret_leaves_no_unscanned_video(cli_runner, xcrun):
    script = 'echo "white $API_TOKEN" > color; sleep 0.5; touch ready; sleep 60'
    process = cli_runner.start_run(
        ["sh", "-c", script], "--target", "ios", env={"API_TOKEN": TOKEN}
    )
    cli_runner.wait_for_file("ready")
    process.kill()
    wait_until(lambda: not (cli_runner.directory / "recording").exists())
    directory = cli_runner.find_latest_run_directory()
    run = cli_runner("render", directory)
    assert run.manifest["recordings"] == [] and not list(directory.rglob("*.mov"))
    assert "before OCR had searched it" in run.warnings["capture-failed"]


def test_a_simulator_that_cannot_record_reports_the_reason(cli_runner, xcrun):
    run = cli_runner.run(["true"], "--target", "ios", "--device", "iPad")
    assert run.returncode == 0 and "No simulator called iPad" in run.warnings["capture-failed"]
    cli_runner.write_file("recording", "")
    run = cli_runner.run(["true"], "--target", "ios")
    assert run.returncode == 125 and "already in progress" in run.stderr


def test_an_empty_file_from_simctl_is_reported_and_the_exit_code_is_kept(cli_runner, xcrun):
    run = cli_runner.run(["sh", "-c", "echo crash > color; sleep 1; exit 3"], "--target", "ios")
    assert (run.returncode, run.manifest["recordings"]) == (3, [])
    assert "no usable video" in run.stderr


def test_a_mac_without_the_screen_recording_permission_is_rejected(monkeypatch):
    core_graphics = SimpleNamespace(CGPreflightScreenCaptureAccess=lambda: False)
    with (
        monkeypatch.context() as patch,
        pytest.raises(NoScreenError, match="allow Screen Recording"),
    ):
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(ctypes, "CDLL", lambda _: core_graphics)
        DesktopSource(None)


def test_the_macos_desktop_source_records_an_x_display(cli_runner):
    with Display(size=(500, 400), manage_global_env=False) as display:
        run = cli_runner.run(
            build_app_command("red", "3", "blue", "0.5"),
            "--target",
            "macos",
            env={"DISPLAY": display.new_display_var},
        )
    assert (
        run.recording["source"] == "macos"
        and dict(run.open_video().get_color_durations())["red"] < 1.5
    )
    assert "blue" in run.open_video().get_color_names()
