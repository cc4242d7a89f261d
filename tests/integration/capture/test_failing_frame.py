"""A clip ends on the page that the test was using, as it was when the test failed."""

import re
import shutil
import sys

import expected_frames
import numpy as np
import pytest
from support import COLORS, NODE_MODULES, classify_color

pytestmark = pytest.mark.xdist_group("failing frames")


@pytest.mark.parametrize(
    ("suite", "browser"),
    [("playwright", "shell"), ("mocha", "full"), ("pytest", "shell"), ("pytest", "full")],
)
def test_every_failure_ends_on_its_own_frame(cli_runner, suite, browser):
    run = expected_frames.record_suite(cli_runner, suite, browser)
    colors_by_title = expected_frames.get_expected_and_actual_colors(run)
    assert len(colors_by_title) == len(run.chapters) == expected_frames.SUITES[suite][1], run.stdout
    assert {
        title: actual for title, (expected, actual) in colors_by_title.items() if actual != expected
    } == {}
    assert all(re.match(r"kinds\W?\w+\.(js|py)", c["location"]["file"]) for c in run.chapters)


CONSECUTIVE_FAILURES_SUITE = """
import pytest
from playwright.sync_api import sync_playwright

@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="SHELL").new_page()

@pytest.mark.parametrize("color", ["red", "yellow"] * 4, ids=lambda color: f" {color}")
def test_at_once(page, color):
    page.evaluate("color => { document.body.style.background = color }", color)
    assert False
"""


def test_consecutive_failures_on_one_page_each_end_on_their_own_frame(cli_runner):
    shell = shutil.which(expected_frames.BROWSERS["shell"])
    (cli_runner.directory / "test_row.py").write_text(
        CONSECUTIVE_FAILURES_SUITE.replace("SHELL", shell)
    )
    colors_by_title = expected_frames.get_expected_and_actual_colors(
        cli_runner.run([sys.executable, "-m", "pytest", "-p", "no:pytest-qt"])
    )
    assert [actual for _, actual in colors_by_title.values()] == [["red"], ["yellow"]] * 4


SPECIAL_PAGES_SUITE = """
import time, pytest
from playwright.sync_api import sync_playwright

@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="SHELL")

@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 640, "height": 400}) as page:
        yield page

def test_before(page):
    page.set_content("<body style='background:blue'>"); page.screenshot()

def test_white(page):
    page.set_content("<script>missing()</script>")
    assert False

def test_alert(page):
    page.set_content("<body style='background:blue'><button onclick='alert(`Declined`)'>Pay</button>")
    page.click("button")
    assert False

def test_select(page):
    page.set_content("<body style='background:blue'><select><option>Apple<option>Pear</select>")
    page.click("select")
    assert False

def test_ripple(page):
    page.route("**/*", lambda route: route.fulfill(content_type="text/html", body=(
        "<body style='background:white'>Next" if "next" in route.request.url else
        "<body style='background:blue'><a href=/next style='display:block;margin:180px 0;height:30px'></a>")))
    page.goto("http://app.test/"); page.screenshot(); page.click("a"); page.wait_for_timeout(800)

def test_written_popup(page):
    with page.expect_popup() as opened:
        page.evaluate("open().document.write('<body style=background:yellow><button>Go</button>')")
    opened.value.screenshot(); opened.value.click("button"); page.wait_for_timeout(300)
"""


def test_white_pages_dialogs_dropdowns_and_popups_are_shown_when_headless(cli_runner):
    cli_runner.write_file(
        "test_a.py", SPECIAL_PAGES_SUITE.replace("SHELL", shutil.which("chromium-headless-shell"))
    )
    run = cli_runner.run([sys.executable, "-m", "pytest", "-p", "no:pytest-qt"], "--no-watermark")

    def count_white_pixels(name):
        frames = run.open_video(run.find_chapter(name)["clip"]).iter_frames()
        return [int((pixels[-400:].min(axis=2) > 230).sum()) for _, pixels in frames]

    assert count_white_pixels("test_white")[-1] > 640 * 400 * 0.9
    assert (
        run.find_chapter("test_white")["causes"][0]["text"]
        == "ReferenceError: missing is not defined"
    )
    white_counts = count_white_pixels("test_alert")
    assert max(white_counts) > 5000 > white_counts[-1], "the dialog is drawn while it is open"
    assert count_white_pixels("test_select")[-1] > 3000, "the list is drawn"
    ripple = run.find_chapter("test_ripple")
    after = [
        pixels[150:250]
        for t, pixels in run.open_video().iter_frames()
        if ripple["start_s"] < t < ripple["end_s"] and pixels[300, 600].min() > 230
    ]
    assert after and all((p[..., 0] - p[..., 2] > 60).sum() < 20 for p in after), "no ripple"
    popup = run.find_chapter("test_written_popup")
    assert [step["title"] for step in popup["steps"]] == ["Click button Go"]
    click = run.recording["events"][-1]
    assert (
        np.abs(
            run.open_video().get_frame_at(click["t_s"] + 0.05)[200, 320] - COLORS["yellow"]
        ).max()
        < 30
    )


UNUSED_TAB_SUITE = """
for (const index of [1, 2]) {
  describe(`browser ${index}`, function () {
    this.timeout(60000);
    let browser, page;
    it('fails on red', async () => {
      browser = await require('puppeteer-core').launch({ executablePath: 'CHROMIUM', args: ['--no-sandbox'] });
      page = await browser.newPage();
      await page.setContent('<body style="background:red">');
      throw new Error('red');
    });
    it('fails on yellow after a page has closed', async () => {
      await page.close();
      await (await browser.newPage()).setContent('<body style="background:yellow">');
      throw new Error('yellow');
    });
    after(() => browser.close());
  });
}
"""


def test_a_failure_does_not_end_on_the_browsers_unused_first_tab(cli_runner):
    suite = UNUSED_TAB_SUITE.replace("CHROMIUM", shutil.which("chromium"))
    cli_runner.write_file("a.test.js", suite)
    run = cli_runner.run([NODE_MODULES / ".bin" / "mocha", "a.test.js"])
    last_frames = [run.open_video(chapter["clip"]).get_last_frame() for chapter in run.chapters]
    assert [classify_color(frame[-150, 400]) for frame in last_frames] == ["red", "yellow"] * 2
