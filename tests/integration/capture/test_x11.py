import os
import resource
import shlex
import subprocess
import sys

import pytest
from pyvirtualdisplay import Display
from support import build_app_command

from testcam.storage.directories import RunDirectory
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import KeyEvent


def test_the_screen_is_private_and_like_xvfb_runs(cli_runner):
    script = """
        xdpyinfo | grep -E 'dimensions|depth of root|GLX'
        XAUTHORITY=/dev/null xdpyinfo >/dev/null 2>&1 || echo refused
        ss -ltnp | grep -c ":$((6000 + ${DISPLAY#:})) "
        xprop -root -f KEPT 8s -set KEPT yes; sleep 0.2; xprop -root KEPT
        stat -c %a "$(dirname "$XAUTHORITY")"; echo "[$WAYLAND_DISPLAY$GDK_BACKEND]"
    """
    run = cli_runner(
        "run", "sh", "-c", script, env={"WAYLAND_DISPLAY": "wayland-0", "GDK_BACKEND": "wayland"}
    )
    assert all(word in run.stdout for word in ("GLX", "1280x1024", "24 planes"))
    assert run.stdout.splitlines()[-5:] == ["refused", "0", 'KEPT(STRING) = "yes"', "700", "[]"]


def test_a_real_app_is_trimmed_and_its_input_is_recorded(cli_runner):
    clicks = (
        "$xdotool mousemove 200 50 click 1 sleep 0.2 mousedown 1 mousemove 300 60 mouseup 1 click 5"
    )
    run = cli_runner.run(
        [
            "sh",
            "-c",
            'sleep 1; "$@"; sleep 1',
            "sh",
            *build_app_command("red", clicks, "green", "5", "blue", "0.5"),
        ]
    )
    colors = run.open_video().get_color_durations()[-3:]
    assert [name for name, _ in colors] == ["red", "green", "blue"]
    assert colors[1][1] == pytest.approx(1.25, abs=0.2)
    assert "black" not in run.open_video().get_color_names()[1:]
    events = [(event["kind"], event["x"], event["y"]) for event in run.recording["events"]]
    assert events == [("click", 200, 50), ("drag", 200, 50), ("scroll", 300, 60)]
    assert "screen.mp4 (" in run.stderr and (run.directory / run.recording["poster"]).exists()


def test_only_chords_and_named_keys_are_stored(cli_runner):
    typed = "xdotool type 'aZ7$ é'; xdotool key shift+a KP_5 KP_Home space dead_acute ISO_Level3_Shift+q"
    german_keys = "setxkbmap de; xdotool type '@€{ü^'"
    run = cli_runner.run(
        build_app_command(
            "red", f"${typed}; {german_keys}; xdotool key ctrl+c Return shift+Tab", "0.3"
        ),
        "--keep-take",
    )
    (raw_recording,) = RunDirectory(run.directory).list_raw_recordings()
    stored_labels = [
        s.record.label
        for s in RawRecordingReader(raw_recording).read()
        if isinstance(s.record, KeyEvent)
    ]
    assert stored_labels == ["Ctrl+C", "Return", "Shift+Tab"]
    assert [e.get("label") for e in run.recording["events"] if e["kind"] == "key"] == stored_labels
    assert run.recording["events"][0].keys() == {"kind", "t_s"}


def test_the_window_manager_and_the_bus_are_ready_before_the_command(cli_runner):
    script = "xprop -root _NET_SUPPORTING_WM_CHECK; dbus-send --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetId"
    run = cli_runner.run(["sh", "-ec", script], "--window-manager")
    assert run.returncode == 0 and "window id" in run.stdout and "nothing-drawn" in run.warnings


@pytest.mark.parametrize("flags", [[], ["--window-manager"]])
def test_one_window_is_recorded_alone(cli_runner, flags):
    other = f"GEOMETRY=100x100+0+0 TITLE=Other {shlex.join(build_app_command('green', '2'))} &"
    steps = build_app_command(
        "red", "0.7", "$xdotool mousemove 5 5 click 1 mousemove 320 250 click 1", "blue", "0.4"
    )
    command = ["sh", "-c", f'{other} "$@"; wait', "sh", *steps]
    run = cli_runner.run(
        command,
        "--window",
        "colors",
        "--mask",
        "400,200,100,60",
        *flags,
        env={"GEOMETRY": "300x200+200+150"},
    )
    assert (run.recording["width"], run.recording["height"]) == (300, 200)
    assert run.open_video().get_color_names(20, 20)[-2:] == ["red", "blue"]
    assert run.open_video().get_color_names(250, 70) == ["mask"], "a mask is in the screen's pixels"
    (click,) = run.recording["events"]
    assert (click["x"], click["y"]) == (pytest.approx(120, abs=2), pytest.approx(90, abs=15))


@pytest.mark.parametrize(
    "server_arguments", [[], ["-extension", "MIT-SHM"]], ids=["shared", "unshared"]
)
@pytest.mark.parametrize("depth", [24, 16])
def test_an_existing_display_is_attached_to_and_left_running(cli_runner, depth, server_arguments):
    options = {"color_depth": depth, "extra_args": server_arguments, "manage_global_env": False}
    with Display(size=(500, 400), **options) as display:
        run = cli_runner.run(
            build_app_command("green", "0.5"), "--display", display.new_display_var
        )
        assert display.is_alive()
    assert (run.recording["width"], run.open_video().get_color_names()[-1]) == (500, "green")


def test_a_limit_on_file_sizes_only_costs_shared_memory(cli_runner):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    run = cli_runner.wait_for_result(
        cli_runner.start_run(build_app_command("green", "0.5"), preexec_fn=limit_file_size)
    )
    assert run.open_video().get_color_names()[-1] == "green"


def test_a_display_that_the_command_starts_is_recorded(cli_runner):
    run = cli_runner.run(
        [
            "xvfb-run",
            "-n",
            str(5000 + os.getpid() % 1000),
            "-s",
            "-screen 0 500x400x24",
            *build_app_command("blue", "2"),
        ]
    )
    assert (run.recording["width"], run.open_video().get_color_names()[-1]) == (500, "blue")
    assert run.recording["stop_reason"] == "finished" and "capture-failed" not in run.warnings


def test_a_display_that_another_process_starts_is_not_recorded(cli_runner):
    process = cli_runner.start_run(
        ["sh", "-c", "touch ready; until [ -e go ]; do sleep 0.05; done"]
    )
    cli_runner.wait_for_file("ready")
    with Display(manage_global_env=False) as display:
        subprocess.run(build_app_command("red", "1"), env=display.env(), check=True)
    cli_runner.write_file("go", "")
    assert cli_runner.wait_for_result(process).manifest["recordings"] == []


def test_the_screen_is_resized(cli_runner):
    resize = "xrandr --newmode s 0 320 0 0 0 240 0 0 0; xrandr --addmode screen s; xrandr --output screen --mode s"
    run = cli_runner.run(build_app_command("red", "0.5", f"${resize}", "blue", "0.5"))
    assert run.open_video().get_color_names(200, 200)[-2:] == ["red", "blue"]
    assert (
        run.open_video().get_color_names(30, 30)[-1] == "black"
        and "capture-failed" not in run.warnings
    )


def test_motion_stops_at_the_size_limit_and_is_kept(cli_runner):
    run = cli_runner.run(build_app_command("red", "0.3", "noise:5"), "--max-size", "1MB")
    assert run.recording["stop_reason"] == "limit" and "--max-size" in run.warnings["size-limit"]
    assert "red" in run.open_video().get_color_names()


def test_an_offscreen_toolkit_is_named_as_the_cause(cli_runner):
    run = cli_runner.run(["sleep", "1"], env={"QT_QPA_PLATFORM": "offscreen"})
    assert "QT_QPA_PLATFORM=offscreen" in run.warnings["nothing-drawn"]


def test_capture_keeps_up_with_a_window_that_never_stops_drawing(cli_runner):
    drawing_script = """
import itertools, time
from Xlib import display
server = display.Display(); screen = server.screen()
window = screen.root.create_window(0, 0, 640, 480, 0, screen.root_depth); window.map()
gc, end = window.create_gc(), time.monotonic() + 2
for shade in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
    gc.change(foreground=shade % 255); window.fill_rectangle(gc, 0, 0, 640, 480); server.flush()
gc.change(foreground=0xff0000); window.fill_rectangle(gc, 0, 0, 640, 480); server.sync(); time.sleep(0.5)
"""
    video = cli_runner.run([sys.executable, "-c", drawing_script]).open_video()
    assert video.get_color_names()[-1] == "red" and sum(1 for _ in video.iter_frames()) > 20


def test_a_burst_of_clicks_right_before_the_exit_is_kept_whole(cli_runner):
    click_burst = "$xdotool mousemove 50 50 click --repeat 3000 --delay 0 1"
    run = cli_runner.run(build_app_command("red", "0.3", click_burst))
    assert [event["kind"] for event in run.recording["events"]] == ["click"] * 3000
