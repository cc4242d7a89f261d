"""Parallel workers share one display, and each gets a recording of its own windows."""

import shlex
import shutil
import sys

import pytest
from support import NODE_MODULES, build_app_command, classify_color

PYTEST = [sys.executable, "-m", "pytest", "-p", "no:pytest-qt", "-p", "no:cacheprovider", "-n2"]
#: Each of the two workers runs one case of `test_it`.
HEADER = """
import os, subprocess, sys, time, pytest
from pathlib import Path
from color_app import Window

def wait_for(name, sleep=time.sleep):
    deadline = time.monotonic() + 60
    while not Path(name).exists() and time.monotonic() < deadline:
        sleep(0.02)

def find_window(title):
    subprocess.run(["xdotool", "search", "--sync", "--name", title], timeout=60, check=True)

@pytest.mark.parametrize(("color", "other"), [("red", "blue"), ("blue", "red")])
"""
OVERLAPPING_WINDOWS = """
def test_it(color, other):
    window = Window(); window.show_color(color); Path(color).touch()
    wait_for(other, window.run_event_loop); window.run_event_loop(0.6)
    assert False
"""


def run_suite(cli_runner, test_source, *flags, command=PYTEST):
    cli_runner.write_file("test_a.py", HEADER + test_source.lstrip())
    return cli_runner.run(command, *flags)


def find_recording(run, color):
    """Return the recording with the chapter of the case `color`, which must be its only one."""
    (recording,) = (
        recording
        for recording in run.manifest["recordings"]
        if any(f"[{color}-" in chapter["title"] for chapter in recording["chapters"])
    )
    assert len(recording["chapters"]) == 1
    return recording


def assert_own_frames(run):
    for color, other in (("red", "blue"), ("blue", "red")):
        recording = find_recording(run, color)
        colors = run.open_video(recording["video"]).get_color_names()
        assert color in colors and other not in colors
        clip = run.open_video(recording["chapters"][0]["clip"])
        assert clip.get_color_names(100, 200)[-1] == color


@pytest.mark.parametrize("flags", [[], ["--window-manager"]], ids=["bare", "window manager"])
def test_overlapping_windows_are_each_in_their_own_recording(cli_runner, flags):
    run = run_suite(cli_runner, OVERLAPPING_WINDOWS, *flags)
    assert_own_frames(run)
    assert run.warnings.keys() <= {"capture-gap"}


def test_the_same_holds_on_a_display_that_the_suite_starts(cli_runner):
    script = f"""
import subprocess
from pyvirtualdisplay import Display
with Display(size=(640, 480), color_depth=16):
    subprocess.run({PYTEST})
"""
    command = [sys.executable, "-c", script]
    assert_own_frames(run_suite(cli_runner, OVERLAPPING_WINDOWS, command=command))


def test_a_daemon_belongs_to_the_worker_that_started_it(cli_runner):
    source = """
def test_it(color, other):
    os.system(f"setsid -f {sys.executable} -m color_app {color} '$touch {color}' 60 >/dev/null 2>&1")
    wait_for(color); wait_for(other); time.sleep(0.6)
    assert False
"""
    assert_own_frames(run_suite(cli_runner, source))


def test_an_app_that_connects_late_is_found_by_every_worker(cli_runner):
    source = """
def test_it(color, other):
    Path(color).touch(); find_window("Colors"); wait_for("painted")
    assert color == "blue"
"""
    app = shlex.join(build_app_command("green", "$touch painted", "60"))
    script = f'(until [ -e red -a -e blue ]; do sleep 0.05; done; {app}) >/dev/null 2>&1 & "$@"'
    run = run_suite(cli_runner, source, command=["sh", "-c", script, "sh", *PYTEST])
    assert "1 failed, 1 passed" in run.stdout
    for color in ("red", "blue"):
        assert "green" in run.open_video(find_recording(run, color)["video"]).get_color_names()
    clip = run.open_video(run.find_chapter("[red-blue]")["clip"])
    assert clip.get_color_names(100, 200)[-1] == "green"
    assert "--shared-screen" in run.warnings["shared-screen"]


def test_one_workers_app_is_on_the_real_screen_of_the_other(cli_runner):
    source = """
def test_it(color, other):
    if color == "red":
        window = Window(); window.show_color(color); Path(color).touch()
        wait_for("seen", window.run_event_loop)
    else:
        from Xlib import X, display
        wait_for(other); find_window("Colors")
        image = display.Display().screen().root.get_image(9, 9, 1, 1, X.ZPixmap, 0xFFFFFF)
        Path("seen").touch()
        assert bytes(image.data)[:3] == bytes([0, 0, 255])
"""
    run = run_suite(cli_runner, source)
    assert run.returncode == 0, run.stdout


def test_an_unpainted_window_does_not_show_the_pixels_of_another_worker(cli_runner):
    source = """
def test_it(color, other):
    if color == "red":
        window = Window(); window.show_color(color); window.run_event_loop(0.2); Path(color).touch()
        wait_for(other, window.run_event_loop)
    else:
        from Xlib import display
        wait_for(other)
        connection = display.Display(); screen = connection.screen()
        screen.root.create_window(0, 0, 300, 300, 0, screen.root_depth).map(); connection.sync()
        time.sleep(1); Path(color).touch()
    assert False
"""
    run = run_suite(cli_runner, source)
    assert "clip" in run.find_chapter("[red-blue]") and "clip" not in run.find_chapter("[blue-red]")


def test_windows_that_look_the_same_are_both_shown(cli_runner):
    source = """
def test_it(color, other):
    if color == "blue": wait_for(other)
    window = Window(); window.show_color("green"); Path(color).touch()
    wait_for(other, window.run_event_loop); window.run_event_loop(1)
    assert False
"""
    run = run_suite(cli_runner, source)
    colors = [run.open_video(c["clip"]).get_color_names(100, 200)[-1] for c in run.chapters]
    assert colors == ["green", "green"]


def test_a_click_is_only_in_the_recording_of_the_window_that_got_it(cli_runner):
    source = """
def test_it(color, other):
    window = Window("200x200+0+0" if color == "red" else "200x200+300+0"); window.show_color(color)
    window.run_event_loop(0.5); Path(color).touch(); wait_for(other, window.run_event_loop)
    if color == "blue":
        window.run_shell_command("xdotool mousemove 350 50 click 1 key Tab; touch clicked")
    wait_for("clicked", window.run_event_loop); window.run_event_loop(0.3)
"""
    run = run_suite(cli_runner, source)
    assert [event["kind"] for event in find_recording(run, "blue")["events"]] == ["click", "key"]
    assert find_recording(run, "red")["events"] == []


@pytest.mark.xdist_group("browsers")
def test_headed_browsers_of_playwright_workers_each_have_their_frames_and_clicks(cli_runner):
    launch_options = f"{{ executablePath: '{shutil.which('chromium')}' }}"
    cli_runner.write_file("package.json", "{}")
    cli_runner.write_file(
        "playwright.config.js",
        f"module.exports = {{ use: {{ headless: false, launchOptions: {launch_options} }} }}",
    )
    cli_runner.write_file(
        "a.spec.js",
        """const { test } = require('@playwright/test'), fs = require('fs');
        for (const [color, other] of [['red', 'blue'], ['blue', 'red']])
          test(`[${color}-${other}]`, async ({ page }) => {
            test.setTimeout(120000);
            await page.setContent(`<body style="background:${color}"><button>Go</button>`);
            fs.writeFileSync(color, '');
            while (!fs.existsSync(other)) await page.waitForTimeout(50);
            // A click is not drawn before its page's first frame, which the other start-up delays.
            await page.waitForTimeout(2000);
            await page.click('button');
            await page.waitForTimeout(1000);
            throw new Error('failed');
          });""",
    )
    run = cli_runner.run(
        [NODE_MODULES / ".bin/playwright", "test", "--fully-parallel", "--workers=2"]
    )
    for color, other in (("red", "blue"), ("blue", "red")):
        recording = find_recording(run, color)
        colors = run.open_video(recording["video"]).get_color_names(300, 350)
        assert color in colors and other not in colors
        assert [event["kind"] for event in recording["events"]] == ["click"]


@pytest.mark.xdist_group("browsers")
@pytest.mark.parametrize("is_headless", [False, True], ids=["headed", "headless"])
def test_a_browser_on_a_port_belongs_to_the_thread_that_started_it(cli_runner, is_headless):
    for color, other in (("red", "blue"), ("blue", "red")):
        cli_runner.write_file(
            f"{color}.test.js",
            f"""const fs = require('fs'), sleep = require('timers/promises').setTimeout;
            let browser;
            afterAll(() => browser.close(), 120000);
            it('[{color}-{other}]', async () => {{
              browser = await require('puppeteer-core').launch({{
                executablePath: '{shutil.which("chromium")}', args: ['--no-sandbox'],
                headless: {str(is_headless).lower()}, defaultViewport: null }});
              const [page] = await browser.pages();
              await page.setContent('<body style="background:{color}">');
              fs.writeFileSync('{color}', '');
              while (!fs.existsSync('{other}')) await sleep(50);
              await sleep(1500);
              throw new Error('failed');
            }}, 120000);""",
        )
    flags = ["--no-cache", "--globals", "--pool=threads", "--maxWorkers=2"]
    run = cli_runner.run([NODE_MODULES / ".bin/vitest", "run", *flags])
    for color, other in (("red", "blue"), ("blue", "red")):
        pixels = run.open_video(run.find_chapter(f"[{color}-{other}]")["clip"]).get_last_frame()
        assert classify_color(pixels[len(pixels) * 2 // 3, pixels.shape[1] // 2]) == color
