"""No magenta pixel may be stored or rendered, and the green around it must stay."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from marked_pixels import (
    SECRET_ENV,
    build_scenarios_command,
    collect_scenario_results,
    count_color_pixels,
    count_marker_pixels,
    iter_output_frames,
    iter_stored_frames,
)
from PIL import Image
from support import COLORS, FIXTURES, NODE_MODULES, build_environment

from testcam.storage.directories import RunDirectory
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import FailureTarget, PointerEvent

pytestmark = pytest.mark.xdist_group("browsers")

VIEWPORT_AREA = 500 * 400
#: The minimum green fraction of the viewport in the last_frame frame, where that is not nearly 1.
MIN_GREEN_RATIOS = {"sandboxed_text": 0.7, "frame_in_frame": 0.8, "overflowing": 0.7, "cards": 0.8}
MIN_GREEN_RATIOS |= {"text": 0.8, "value": 0.85, "ordinary": 0.8, "cross_origin": 0.9}
SCENARIOS_BY_BROWSER = {
    "chromium": "scrolling busy resizing navigating cross_origin phone zooming replaced cards text",
    "shell": "scrolling_and_moving nested moving view_transition same_origin sandboxed_text frame_in_frame frame_navigation "
    "immediate_frame_navigation shadows overflowing high_dpi value revealed no_scripts popups short_lived_pages",
    "headed": "scrolling resizing navigating flashing screenshots popups dialog",
}


def record_command(cli_runner, command, *flags):
    return cli_runner.run(command, "--keep-take", "--screen", "800x640", *flags, env=SECRET_ENV)


def assert_no_marker(run):
    assert [t for t, frame in iter_stored_frames(run.directory) if count_marker_pixels(frame)] == []
    assert {
        name for name, frame in iter_output_frames(run.directory) if count_marker_pixels(frame)
    } == set()


def read_records(run, record_type):
    raw_recordings = RunDirectory(run.directory).list_raw_recordings()
    return [
        r
        for raw_recording in raw_recordings
        for r, *_ in RawRecordingReader(raw_recording).read()
        if isinstance(r, record_type)
    ]


def write_playwright_config(cli_runner, is_headless):
    use = {"headless": is_headless, "viewport": {"width": 500, "height": 400}}
    use["launchOptions"] = {"executablePath": shutil.which("chromium")}
    cli_runner.write_file("playwright.config.js", f"module.exports = {json.dumps({'use': use})};")


def compute_green_ratio(run, title):
    """Return the fraction of the still of the test `title` that is green, dimmed or not."""
    with Image.open(run.directory / run.find_chapter(title)["still"]) as still:
        red, green, blue = np.asarray(still.convert("RGB")).astype(int).transpose(2, 0, 1)
    return np.mean((green > red + 40) & (green > blue + 40))


def read_all_files(run):
    return b"".join(path.read_bytes() for path in run.directory.rglob("*") if path.is_file())


@pytest.mark.parametrize("browser", SCENARIOS_BY_BROWSER)
def test_sensitive_content_is_masked_and_the_rest_stays_visible(cli_runner, browser):
    run = record_command(
        cli_runner, build_scenarios_command(browser, *SCENARIOS_BY_BROWSER[browser].split())
    )
    assert (run.returncode, run.warnings) == (0, {}), run.stderr
    results = collect_scenario_results(run)
    assert {name: result.leak_times for name, result in results.items() if result.leak_times} == {}
    green_ratios = {
        name: count_color_pixels(result.last_frame, "green") / VIEWPORT_AREA
        for name, result in results.items()
    }
    assert {
        name: ratio
        for name, ratio in green_ratios.items()
        if ratio < MIN_GREEN_RATIOS.get(name, 0.92)
    } == {}
    assert not any(count_marker_pixels(frame) for _, frame in iter_output_frames(run.directory))


@pytest.mark.parametrize("browser", ["shell", "headed"])
def test_a_frame_that_no_scan_covered_is_withheld(cli_runner, browser):
    endings = "blocked", "cleared", "value_cleared", "dialog", "navigation", "closed"
    names = [*(f"unobserved_then_{ending}" for ending in endings), "canvas"]
    run = record_command(cli_runner, build_scenarios_command(browser, *names))
    assert (run.returncode, run.warnings) == (0, {}), run.stderr
    for name, result in collect_scenario_results(run).items():
        assert result.leak_times == [], name
        assert count_color_pixels(result.last_frame, "green") > VIEWPORT_AREA * 0.85, name


@pytest.mark.parametrize("browser", ["shell", "headed"])
def test_no_auto_mask_masks_only_the_selector(cli_runner, browser):
    command = build_scenarios_command(browser, "selector", "revealed")
    results = collect_scenario_results(
        record_command(cli_runner, command, "--no-auto-mask", "--mask-selector", ".chosen")
    )
    assert (
        not results["selector"].leak_times
        and count_color_pixels(results["selector"].last_frame, "green") > VIEWPORT_AREA * 0.9
    )
    assert count_marker_pixels(results["revealed"].last_frame) > 2000


@pytest.mark.parametrize("browser", ["shell", "headed"])
def test_an_ordinary_form_has_nothing_to_hide(cli_runner, browser):
    run = record_command(cli_runner, build_scenarios_command(browser, "ordinary"))
    assert count_color_pixels(collect_scenario_results(run)["ordinary"].last_frame, "mask") < 500


@pytest.mark.parametrize(("scenario", "env"), [("address", SECRET_ENV), ("token_in_address", {})])
def test_a_url_with_a_secret_masks_the_address_bar(cli_runner, scenario, env):
    command = build_scenarios_command("headed", scenario)
    run = cli_runner.run(command, "--keep-take", "--screen", "800x640", env=env)
    last_frame = collect_scenario_results(run)[scenario].last_frame
    assert (
        count_color_pixels(last_frame[20:80], "mask") > 25_000
        and count_color_pixels(last_frame, "green") > VIEWPORT_AREA * 0.95
    )


@pytest.mark.parametrize("browser", ["shell", "headed"])
def test_an_invalid_selector_withholds_every_frame_of_the_browser(cli_runner, browser):
    run = record_command(
        cli_runner, build_scenarios_command(browser, "selector"), "--mask-selector", "p[class"
    )
    assert "p[class" in run.warnings["bad-selector"]
    assert not any(
        count_color_pixels(frame, "green") for _, frame in iter_stored_frames(run.directory)
    )


def test_the_pages_own_screenshots_are_unchanged(cli_runner):
    command = build_scenarios_command("chromium", "screenshots")
    unrecorded_hashes = json.loads(subprocess.check_output(command, env=build_environment()))[-1]
    result = collect_scenario_results(record_command(cli_runner, command))["screenshots"]
    assert (result.leak_times, result.return_value) == ([], unrecorded_hashes)


@pytest.mark.parametrize(
    ("browser", "flag", "mask"),
    [
        ("headed", "--force-device-scale-factor=1", "90,350,140,80"),
        ("chromium", "--force-device-scale-factor=2", "90,270,110,50"),
    ],
)
def test_a_mask_rectangle_holds_during_a_clipped_screenshot(cli_runner, browser, flag, mask):
    run = record_command(
        cli_runner,
        build_scenarios_command(browser, "clipping", flag),
        "--no-auto-mask",
        "--mask",
        mask,
    )
    last_frame = collect_scenario_results(run)["clipping"].last_frame
    assert_no_marker(run)
    assert count_color_pixels(last_frame, "green") > VIEWPORT_AREA * 0.85


@pytest.mark.parametrize("arguments", [[], ["headed"]], ids=["headless", "headed"])
def test_masks_hold_over_a_debugging_port(cli_runner, arguments):
    flags = ["--window-manager"] if arguments else []
    run = record_command(
        cli_runner, [sys.executable, FIXTURES / "mask_selenium.py", *arguments], *flags
    )
    assert run.returncode == 0, run.stderr
    assert_no_marker(run)
    assert any(
        count_color_pixels(p, "green") > 50_000 < count_color_pixels(p, "mask") * 20
        for _, p in iter_output_frames(run.directory)
    )


def test_a_browser_that_cannot_be_attached_to_is_masked_when_there_is_a_selector(cli_runner):
    cli_runner.write_file("a.html", "<body style='background:#f0f'>")
    browser = f"{shutil.which('chromium')} --no-sandbox --user-data-dir=profile --no-first-run"
    wait_for_window = "xdotool search --sync --onlyvisible --name a.html"
    command = ["sh", "-c", f"{browser} a.html & {wait_for_window}; sleep 2.5; kill $!; wait"]
    run = record_command(cli_runner, command, "--mask-selector", "body")
    assert "--mask-selector" in run.warnings["browser-unobserved"]
    assert_no_marker(run)
    assert any(
        count_marker_pixels(frame)
        for _, frame in iter_stored_frames(record_command(cli_runner, command).directory)
    )


FAILURES_SUITE = """
const { test, expect } = require('@playwright/test');
const show = (page, html) => page.setContent(`<body style="margin:0;background:#00a000">${html}`);
const KEYPAD = `<div data-testcam-mask style="width:200px;background:#f0f"><button>Seven</button>
  <p id=sum>Balance 81,250.17</p></div>`;
const RED = '<p id=red style="margin:100px;width:60px;height:40px;background:red"></p>';
test('keypad', async ({ page }) => {
  await show(page, KEYPAD);
  await page.getByRole('button', { name: 'Seven' }).click();
  await expect(page.locator('#sum')).toHaveText('Nothing', { timeout: 500 });
});
test('late', async ({ page }) => {
  await show(page, 'Nothing yet');
  process.env.LATE_TOKEN = 'tok-93Jd72hQx0Lw';
  await show(page, `<h1 style="color:#f0f">${process.env.LATE_TOKEN}</h1>`);
  await page.waitForTimeout(600);
  throw new Error('late');
});
test('dialog', async ({ page }) => {
  await show(page, KEYPAD);
  await page.waitForTimeout(1500);
  const opened = page.waitForEvent('dialog');
  page.evaluate('alert("Wait")').catch(() => {});
  await opened;
  await new Promise((done) => setTimeout(done, 500));
  throw new Error('dialog');
});
test('behind', async ({ page, context }) => {
  await show(page, RED);
  await page.mouse.move(5, 5);
  await (await context.newPage()).setContent('<body style="background:blue">');
  await page.waitForTimeout(700);
  await expect(page.locator('#red')).toHaveText('Nothing', { timeout: 500 });
});
"""


@pytest.mark.parametrize("headless", [True, False], ids=["headless", "headed"])
def test_failures_leak_no_masked_pixels_text_or_clicks(cli_runner, headless):
    write_playwright_config(cli_runner, headless)
    cli_runner.write_file("a.spec.js", FAILURES_SUITE)
    run = record_command(cli_runner, [NODE_MODULES / ".bin" / "playwright", "test"])
    assert run.manifest["tests"]["failed"] == 4, run.stdout
    assert_no_marker(run)
    assert [word for word in (b"Seven", b"81,250", b"93Jd72") if word in read_all_files(run)] == []
    assert [pointer for pointer in read_records(run, PointerEvent) if pointer.phase == "down"] == []
    for title in ("keypad", "late", "dialog", "behind"):
        assert compute_green_ratio(run, title) > 0.3, title
    target = read_records(run, FailureTarget)[-1]
    frame = [p.copy() for t, p in iter_stored_frames(run.directory) if t <= target.t + 0.2][-1]
    inside = frame[target.boxes[0].expand_by(-3).slices]
    assert np.abs(inside.astype(int) - COLORS["red"]).max() < 60


FAILURE_AFTER_MASKED_PAGE_SUITE = """
const { test, expect } = require('@playwright/test');
test('shows a code', async ({ page }) => {
  await page.setContent('<body style="background:blue"><p data-testcam-mask style="background:#f0f">4711');
  await page.waitForTimeout(600);
});
test('fails at once', async ({ page }) => {
  await page.setContent('<body style="background:#00a000">');
  await page.waitForTimeout(200);
  expect(1).toBe(2);
});
"""


def test_a_failure_just_after_a_masked_window_closed_has_its_frame(cli_runner):
    write_playwright_config(cli_runner, False)
    cli_runner.write_file("a.spec.js", FAILURE_AFTER_MASKED_PAGE_SUITE)
    run = record_command(cli_runner, [NODE_MODULES / ".bin" / "playwright", "test"])
    assert_no_marker(run)
    last_frame = run.open_video(run.find_chapter("at once")["clip"]).get_last_frame()
    assert count_color_pixels(last_frame, "green") > VIEWPORT_AREA / 2


UNRESPONSIVE_PAGES_SUITE = """
const { test } = require('@playwright/test');
const show = (page, script) => page.setContent(`<body style="background:#00a000"><button onclick="${script}">Go</button>`);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
test('alert at a click', async ({ page }) => {
  await show(page, 'alert(1)');
  const opened = page.waitForEvent('dialog');
  page.click('button').catch(() => {});
  await opened;
  await sleep(300);
  throw new Error('alert');
});
test('late alert', async ({ page }) => {
  await show(page, 'setTimeout(alert, 700)');
  await Promise.all([page.waitForEvent('dialog'), page.click('button')]);
  await sleep(300);
  throw new Error('alert');
});
test('endless loop', async ({ page }) => {
  await show(page, 'setTimeout(() => { for (;;); }, 700)');
  await page.click('button');
  await sleep(1000);
  throw new Error('loop');
});
test('passes', async ({ page }) => {
  await show(page, "document.body.style.background = 'blue'");
  await page.click('button');
});
"""


@pytest.mark.parametrize("headless", [True, False], ids=["headless", "headed"])
def test_a_page_that_stops_answering_or_closes_keeps_its_last_frame(cli_runner, headless):
    write_playwright_config(cli_runner, headless)
    cli_runner.write_file("a.spec.js", UNRESPONSIVE_PAGES_SUITE)
    run = record_command(cli_runner, [NODE_MODULES / ".bin" / "playwright", "test"])
    for title in ("alert at a click", "late alert", "endless loop"):
        assert compute_green_ratio(run, title) > 0.3, title
    blue_counts = [count_color_pixels(f, "blue") for _, f in iter_stored_frames(run.directory)]
    assert max(blue_counts) > VIEWPORT_AREA * 0.9
