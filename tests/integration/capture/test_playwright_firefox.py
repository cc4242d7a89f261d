"""The real headless Firefox under Playwright. It is slow to start, so the tests share one run."""

import re
import shutil
import zipfile

import av
import numpy as np
import pytest
from marked_pixels import (
    SECRET_ENV,
    count_color_pixels,
    count_marker_pixels,
    iter_output_frames,
    iter_stored_frames,
)
from PIL import Image
from support import FIXTURES, NODE_MODULES, CliRunner

pytestmark = pytest.mark.xdist_group("firefox")
PLAYWRIGHT = NODE_MODULES / "playwright-1.63"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    cli_runner = CliRunner(tmp_path_factory.mktemp("firefox"))
    shutil.copytree(FIXTURES / "firefox", cli_runner.directory, dirs_exist_ok=True)
    browsers = (PLAYWRIGHT / "node_modules/playwright-core/browsers.json").read_text()
    revision = re.search(r'"ffmpeg",\s*"revision": "(\d+)"', browsers)[1]
    (ffmpeg := cli_runner.directory / f"ffmpeg-{revision}" / "ffmpeg-linux").parent.mkdir()
    ffmpeg.symlink_to(shutil.which("ffmpeg"))
    env = {
        "FIREFOX": shutil.which("firefox-esr"),
        "PLAYWRIGHT_BROWSERS_PATH": str(cli_runner.directory),
    }
    flags = "--mask-selector", ".private", "--keep-take", "--no-overlays"
    run = cli_runner.run(["node", PLAYWRIGHT / "cli.js", "test"], *flags, env=env | SECRET_ENV)
    assert [chapter["status"] for chapter in run.chapters] == ["passed", "failed"], run.stdout
    return run


def test_the_failing_frame_is_current_and_from_before_the_teardown(run):
    with Image.open(run.directory / run.find_chapter("saves")["still"]) as image:
        still = np.asarray(image.convert("RGB"))
    assert count_color_pixels(still, "blue") > 100_000
    assert count_color_pixels(still, "yellow") > 5000 and count_color_pixels(still, "mask") > 5000


def test_clicks_land_on_their_elements_also_in_a_scaled_frame(run):
    clicks = [(e["x"], e["y"]) for e in run.recording["events"] if e["kind"] == "click"]
    assert np.array(clicks) == pytest.approx(np.array([(340, 70), (120, 80)]), abs=2)


def test_steps_and_causes_are_reported_without_private_text(run):
    chapter = run.find_chapter("saves")
    steps = [step["title"] for step in chapter["steps"]]
    assert {"Go to /main", "Fill #password", "Click #save"} <= set(steps)
    causes = {cause["text"] for cause in chapter["causes"]}
    assert causes == {"503 /api/save", "no luck Object", "confirm: Sure?"}
    assert "Could not save" in chapter["message"] and "horse" not in chapter["message"]


def test_nothing_that_must_be_hidden_is_in_any_frame(run):
    frames = [*iter_stored_frames(run.directory), *iter_output_frames(run.directory)]
    assert len(frames) > 10
    assert [name for name, pixels in frames if count_marker_pixels(pixels)] == []


def test_a_page_that_cannot_be_scanned_is_withheld_with_a_warning(run):
    assert list(run.warnings) == ["picture-withheld"]
    chapter = run.find_chapter("scanned")
    frames = [
        p for t, p in run.open_video().iter_frames() if chapter["start_s"] <= t < chapter["end_s"]
    ]
    assert any(count_color_pixels(pixels, "mask") > 0.9 * 640 * 400 for pixels in frames)


def test_the_suite_keeps_its_own_video_trace_and_screencast(run):
    assert "own frames: true, globals: 0" in run.stdout
    (results,) = run.directory.parent.parent.glob("test-results/*saves")
    with av.open(str(results / "video.webm")) as video:
        assert any(
            count_marker_pixels(frame.to_ndarray(format="rgb24")) for frame in video.decode(video=0)
        )
    with zipfile.ZipFile(results / "trace.zip") as trace:
        assert any(name.endswith(".jpeg") for name in trace.namelist())
        assert not any(b"testcamReports" in trace.read(name) for name in trace.namelist())


def test_the_newest_playwright_as_a_library_with_a_browser_that_pushes_its_frames(cli_runner):
    command = [NODE_MODULES / ".bin/mocha", FIXTURES / "firefox" / "bridged_chromium.mocha.cjs"]
    run = cli_runner.run(
        command, "--no-overlays", env={"CHROMIUM": shutil.which("chromium-headless-shell")}
    )
    assert (run.find_chapter("fails")["headline"], run.warnings) == ("on purpose", {})
    assert [(e["x"], e["y"]) for e in run.recording["events"]] == [(120, 80)]
    with Image.open(run.directory / run.find_chapter("fails")["still"]) as image:
        still = np.asarray(image.convert("RGB"))
    assert count_color_pixels(still, "green") > 100_000 and count_color_pixels(still, "mask") > 1000
    assert not any(count_marker_pixels(pixels) for _, pixels in iter_output_frames(run.directory))
    # The suite's size applies although testcam's screencast started first.
    with Image.open(cli_runner.directory / "own.jpg") as suite_frame:
        assert suite_frame.size == (320, 200)


FAILING_TEST = """
let browser;
async function runTest() {
  const options = { executablePath: process.env.CHROMIUM, args: ['--inspector-pipe'] };
  browser = await require('playwright-core').chromium.launch(options);
  const page = await browser.newPage({ viewport: { width: 640, height: 400 } });
  await page.setContent('<body style="background:blue">');
  throw new Error('on purpose');
}
const closeBrowser = () => browser.close();
"""
#: By runner: the file for `FAILING_TEST`, and the code that registers it.
REGISTRATIONS = {
    "jest": ("a.test.js", "jest.setTimeout(2e5); it('fails', runTest); afterEach(closeBrowser);"),
    "mocha": ("test/a.js", "it('fails', runTest); afterEach(closeBrowser);"),
    "cucumber-js": (
        "features/steps.js",
        "const { After, When, setDefaultTimeout } = require('@cucumber/cucumber');"
        "setDefaultTimeout(-1); When('it runs', runTest); After(closeBrowser);",
    ),
}


@pytest.mark.parametrize("runner", REGISTRATIONS)
def test_a_bridged_browser_has_a_current_failing_frame_under_other_runners(cli_runner, runner):
    path, registration = REGISTRATIONS[runner]
    cli_runner.write_file(path, FAILING_TEST + registration)
    cli_runner.write_file("package.json", '{"jest": {"cacheDirectory": "<rootDir>/cache"}}')
    cli_runner.write_file(".mocharc.json", '{"timeout": 0}')
    cli_runner.write_file("features/a.feature", "Feature: a\n  Scenario: fails\n    When it runs")
    env = {"CHROMIUM": shutil.which("chromium-headless-shell")}
    run = cli_runner.run([NODE_MODULES / ".bin" / runner], env=env)
    chapter = run.find_chapter("fails")
    assert (chapter["headline"], run.warnings) == ("on purpose", {})
    assert run.open_video(chapter["clip"]).get_color_names(100, 200)[-1] == "blue"
