import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import COLORS, FIXTURES, NODE_MODULES, build_environment, find_helper_process

pytestmark = pytest.mark.xdist_group("browsers")


def build_script_command(*arguments):
    return [sys.executable, FIXTURES / "browser_script.py", *arguments]


def build_puppeteer_command(cli_runner, steps, pipe):
    launch = json.dumps({"executablePath": shutil.which("chromium"), "pipe": pipe})
    cli_runner.write_file(
        "a.cjs",
        f"""(async () => {{
        const args = process.getuid() ? [] : ['--no-sandbox'];
        const browser = await require('puppeteer-core').launch({{ ...{launch}, args }});
        const page = await browser.newPage();
        const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
        {steps}
        await browser.close();
    }})()""",
    )
    return ["node", "a.cjs"]


def assert_clicks_hit(run, *colors):
    """Each click is within 3 px of the center of the button that the video shows in that color."""
    clicks = [event for event in run.recording["events"] if event["kind"] == "click"]
    assert len(clicks) == len(colors), run.recording["events"]
    for click, color in zip(clicks, colors, strict=True):
        rows, columns = np.nonzero(
            np.abs(run.open_video().get_frame_at(click["t_s"] + 0.3) - COLORS[color]).max(axis=2)
            < 50
        )
        is_near = (abs(rows - click["y"]) < 70) & (abs(columns - click["x"]) < 70)
        center = [(axis[is_near].min() + axis[is_near].max()) / 2 for axis in (columns, rows)]
        assert [click["x"], click["y"]] == pytest.approx(center, abs=3)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["headed", "--window-size=600,450"],
        ["headed", "--window-size=600,450", "--force-device-scale-factor=1.5"],
    ],
    ids=["headless", "headed", "scaled"],
)
def test_input_across_frames_navigations_and_pop_ups(cli_runner, arguments):
    run = cli_runner.run(
        build_script_command("inputs", *arguments),
        "--screen",
        "1000x800",
        "--no-overlays",
        "--keep-take",
    )
    assert run.returncode == 0, run.stderr
    assert run.recording["source"] == ("x11" if arguments else "browser")
    assert_clicks_hit(run, "blue", "red", "yellow")
    other_events = [
        event.get("label", event["kind"])
        for event in run.recording["events"]
        if event["kind"] != "click"
    ]
    assert list(dict.fromkeys(other_events)) == ["typing", "Ctrl+A", "Return", "drag", "down"]
    assert not any(
        b"secret" in path.read_bytes() for path in run.directory.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize("flags", [[], ["--window-manager"]], ids=["bare", "managed"])
def test_clicks_in_several_windows(cli_runner, flags):
    run = cli_runner.run(
        build_script_command("windows", "headed"), "--screen", "1280x1024", "--no-overlays", *flags
    )
    assert run.returncode == 0, run.stderr
    assert_clicks_hit(run, "red", "blue", "yellow", "red")


def test_clicks_in_a_scaled_frame_land_on_their_element(cli_runner):
    assert_clicks_hit(
        cli_runner.run(build_script_command("scaled_frame"), "--no-overlays"), "blue", "blue"
    )


def test_input_that_x_and_the_browser_both_see_is_drawn_once(cli_runner):
    run = cli_runner.run(build_script_command("server_click", "headed"))
    assert [(event["kind"], event["x"], event["y"]) for event in run.recording["events"]] == [
        ("click", 300, 300)
    ]


@pytest.mark.parametrize("arguments", [[], ["headed"]], ids=["headless", "headed"])
def test_selenium(cli_runner, arguments):
    assert_clicks_hit(
        cli_runner.run(build_script_command("selenium", *arguments), "--no-overlays"), "red"
    )


@pytest.mark.parametrize("pipe", [True, False], ids=["pipe", "port"])
def test_puppeteer(cli_runner, pipe):
    steps = """
        await page.setContent('<body style="background:green"><p style="margin:90px;width:40px;height:40px;background:red">');
        await sleep(2000); await page.click('p'); await sleep(700);
        console.log(browser.targets().filter((target) => target.type() === 'browser').length);"""
    assert_clicks_hit(
        run := cli_runner.run(build_puppeteer_command(cli_runner, steps, pipe), "--no-overlays"),
        "red",
    )
    assert run.stdout == "1\n"


def test_brief_pages_of_any_size_make_one_masked_recording(cli_runner):
    run = cli_runner.run(build_script_command("brief_pages"), "--mask", "0,0,60,60")
    color_names = [
        name for name, seconds in run.open_video().get_color_durations(250, 150) if seconds > 0.15
    ]
    assert color_names == ["red", "blue", "yellow"] * 2
    assert set(run.open_video().get_color_names(10, 10)) <= {"mask", "black"}


def assert_red_stays_masked(run):
    for t, pixels in run.open_video().iter_frames():
        assert not (np.abs(pixels - COLORS["red"]).max(axis=2) < 50).any(), t
    assert run.open_video().get_color_names(400, 120)[-2:] == ["green", "blue"]


def test_a_clipped_screenshot_neither_escapes_a_mask_nor_changes(cli_runner):
    run = cli_runner.run(
        build_script_command("clipped_screenshots"),
        "--mask",
        "90,50,60,60",
        "--no-trim",
        "--no-overlays",
    )
    assert_red_stays_masked(run)
    assert run.stdout == subprocess.check_output(
        build_script_command("clipped_screenshots"), env=build_environment(), text=True
    )


def test_a_clipped_screenshot_over_a_port_does_not_escape_a_mask(cli_runner):
    steps = """
        await page.setContent('<body style="margin:0;background:#00a000"><p style="margin:90px;width:40px;height:30px;background:red">');
        await sleep(2000);
        for (const captureBeyondViewport of [false, true, false, true, false, true]) {
          await (await page.$('p')).screenshot({ captureBeyondViewport });
          await sleep(400);
        }
        await page.evaluate("document.body.style.background = 'blue'");
        await sleep(1500);"""
    flags = "--mask", "80,80,60,50", "--no-trim", "--no-overlays"
    assert_red_stays_masked(
        cli_runner.run(build_puppeteer_command(cli_runner, steps, pipe=False), *flags)
    )


def test_a_browser_on_a_port_is_recorded_between_start_and_stop(cli_runner):
    env = json.loads(cli_runner("start", "--no-overlays", "--json").stdout)["env"]
    subprocess.run(
        build_script_command("selenium"),
        env=build_environment(**{name: value for name, value in env.items() if value}),
    )
    assert_clicks_hit(cli_runner("stop"), "red")


def test_recording_does_not_change_what_the_suite_observes(cli_runner):
    revision = re.search(
        r'"ffmpeg",\s*"revision": "(\d+)"',
        (NODE_MODULES / "playwright-core/browsers.json").read_text(),
    )[1]
    (ffmpeg := cli_runner.directory / f"ffmpeg-{revision}" / "ffmpeg-linux").parent.mkdir()
    ffmpeg.symlink_to(shutil.which("ffmpeg"))
    env = {"PLAYWRIGHT_BROWSERS_PATH": str(cli_runner.directory)}
    unrecorded = subprocess.run(
        build_script_command("observable_state"),
        cwd=cli_runner.directory,
        env=build_environment(**env),
        capture_output=True,
        text=True,
    )
    assert "'answer'" in unrecorded.stdout and unrecorded.stdout.endswith(
        "True True\nports: 0\n"
    ), unrecorded.stderr
    run = cli_runner.run(build_script_command("observable_state"), env=env)
    assert run.stdout == unrecorded.stdout
    assert "green" in run.open_video().get_color_names()


def test_autofill_raises_no_error_in_the_page(cli_runner):
    assert cli_runner.run(build_script_command("autofill")).stdout == "Ada King\n"


def test_a_crashed_page_is_a_warning(cli_runner):
    run = cli_runner.run(build_script_command("crash", "--js-flags=--max-old-space-size=64"))
    assert (
        run.returncode == 0
        and "browser-crashed" in run.warnings
        and "green" in run.open_video().get_color_names()
    )


def test_the_suite_outlives_the_capture(cli_runner):
    process = cli_runner.start_run(build_script_command("capture_killed"))
    cli_runner.wait_for_file("ready")
    find_helper_process(process, "capture").kill()
    cli_runner.write_file("go", "")
    assert cli_runner.wait_for_result(process).returncode == 0


def test_no_browser_hooks_disables_browser_capture(cli_runner):
    run = cli_runner.run(build_script_command("brief_pages"), "--no-browser-hooks")
    assert (
        run.manifest["recordings"] == [] and "--no-browser-hooks" in run.warnings["nothing-drawn"]
    )


def test_a_port_that_is_not_devtools_is_a_warning(cli_runner):
    code = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); s.settimeout(20); s.accept()[0].close(); time.sleep(1)"
    run = cli_runner.run([sys.executable, "-c", code, "--remote-debugging-port=0"])
    assert run.returncode == 0 and "browser-unobserved" in run.warnings


FORKING_BROWSER = """
import os, select, socket, time
server, connection_count = socket.create_server(('127.0.0.1', 0)), 0
if not os.fork():
    time.sleep(2)
    os._exit(0)
while select.select([server], [], [], 2 if connection_count else 20)[0]:
    server.accept()[0].close()
    connection_count += 1
print(connection_count)
"""


def test_a_fork_of_a_browser_is_not_another_browser(cli_runner):
    run = cli_runner.run([sys.executable, "-c", FORKING_BROWSER, "--remote-debugging-port=0"])
    assert run.stdout == "1\n"


def test_cypress_with_its_hidden_electron_gets_a_hint(cli_runner):
    (cli_runner.directory / "Cypress").symlink_to(shutil.which("sh"))
    run = cli_runner.run(["./Cypress", "-c", "sleep 1; true", "--", "--run-project", "."])
    assert "--browser chrome" in run.warnings["nothing-drawn"]


def test_a_browser_that_cannot_be_recorded_gets_a_hint(cli_runner):
    (cli_runner.directory / "firefox").symlink_to(shutil.which("sh"))
    run = cli_runner.run(
        ["./firefox", "-c", "sleep 1; true", "-headless"],
        env={"SELENIUM_REMOTE_URL": "http://127.0.0.1:9"},
    )
    assert "Headless Firefox" in run.warnings["browser-unobserved"]
    assert "SELENIUM_REMOTE_URL" in run.warnings["nothing-drawn"]
