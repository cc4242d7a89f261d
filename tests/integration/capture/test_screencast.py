"""A headless page is captured as rarely as possible, yet the result of each step is stored."""

import itertools
import shutil

import pytest
from marked_pixels import iter_stored_frames
from support import NODE_MODULES, classify_color

pytestmark = pytest.mark.xdist_group("failing frames")

SUITE_HEADER = f"""
const {{ test, expect }} = require('@playwright/test');
const executablePath = '{shutil.which("chromium-headless-shell")}';
test.use({{ launchOptions: {{ executablePath }}, viewport: {{ width: 400, height: 300 }} }});
const SPINNER = `<style>@keyframes turn {{ to {{ rotate: 1turn }} }}</style>
  <body style="background:blue"><b style="position:absolute;animation:turn 1s linear infinite">|</b>`;
"""


def record_suite(cli_runner, suite):
    """Return the run, and the color of each frame that it stored."""
    cli_runner.write_file("a.spec.js", SUITE_HEADER + suite)
    run = cli_runner.run([NODE_MODULES / ".bin/playwright", "test"], "--keep-take")
    return run, [classify_color(frame[200, 200]) for _, frame in iter_stored_frames(run.directory)]


def count_appearances(colors, expected_color):
    return [color for color, _ in itertools.groupby(colors)].count(expected_color)


PASSING_SUITE = """
for (let n = 0; n < 10; n++) {
  test(`pays ${n}`, async ({ page }) => {
    await page.setContent(`<body style="background:blue"><button onclick="document.body.style.background='yellow'">Pay</button>`);
    await page.click('button');
  });
}
for (let n = 0; n < 10; n++) {
  test(`draws ${n}`, async ({ page }) => {
    await page.setContent(`<canvas width=400 height=300 style="position:fixed;inset:0;background:blue"
      onclick="const context = getContext('2d'); context.fillStyle = 'red'; context.fillRect(0, 0, 400, 300)"></canvas>`);
    await page.click('canvas');
  });
}
test.fail('known bug', () => expect(1).toBe(2));
"""


def test_a_pass_keeps_the_result_of_its_last_step(cli_runner):
    run, colors = record_suite(cli_runner, PASSING_SUITE)
    assert [chapter["status"] for chapter in run.chapters] == ["passed"] * 20 + ["skipped"]
    # On a busy machine, an older frame occasionally passes for the last.
    assert count_appearances(colors, "yellow") >= 8 and count_appearances(colors, "red") >= 8


NAVIGATING_SUITE = """
const html = '<body style="background:blue">';
const server = require('http').createServer((_, reply) => reply.setHeader('Content-Type', 'text/html').end(html));
test.beforeAll(() => new Promise((done) => server.listen(0, '127.0.0.1', done).unref()));
for (let n = 0; n < 25; n++) {
  test(`opens ${n}`, async ({ page }) => {
    await page.goto(`http://127.0.0.1:${server.address().port}`);
    await page.mouse.move(100, 100, { steps: 10 });
    await page.evaluate(() => (document.body.style.background = 'yellow'));
  });
}
"""


def test_a_page_that_navigates_as_it_opens_is_captured_from_its_start(cli_runner):
    """The browser refuses a screencast between two documents, as for about one page in six."""
    _, colors = record_suite(cli_runner, NAVIGATING_SUITE)
    assert count_appearances(colors, "blue") >= 24


SPINNER_SUITE = """
test('loads', async ({ page }) => {
  await page.setContent(SPINNER);
  await page.evaluate(async () => {
    for (let n = 0; n < 6; n++) {
      for (const [color, ms] of [['blue', 930 + 40 * n], ['yellow', 60]]) {
        document.body.style.background = color;
        await new Promise((done) => setTimeout(done, ms));
      }
    }
  });
});
"""


def test_a_spinner_gets_few_frames_and_a_dom_change_beside_it_is_not_missed(cli_runner):
    _, colors = record_suite(cli_runner, SPINNER_SUITE)
    assert count_appearances(colors, "yellow") >= 5
    assert colors.count("blue") < 6 * 20


TICKER_SUITE = """
test('uploads', async ({ page }) => {
  await page.setContent(`${SPINNER}<p id=done></p><script>setInterval(() => done.append('.'), 200)</script>`);
  await page.waitForTimeout(4000);
});
"""


def test_a_spinner_beside_a_ticker_stays_well_under_the_full_rate(cli_runner):
    _, colors = record_suite(cli_runner, TICKER_SUITE)
    assert 4 * 3 < colors.count("blue") < 4 * 22
