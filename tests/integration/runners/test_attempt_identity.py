"""Each attempt is one chapter, on its own worker's screen."""

import json
import re
import shutil
import sys
from types import SimpleNamespace

import pytest
from support import NODE_MODULES, build_app_command

from testcam.results.events.scrubbed_journal import ScrubbedJournal
from testcam.results.mark_pairing import MarkPairer
from testcam.scrub import Scrubber
from testcam.storage.journal import Mark, StepEvent

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:pytest-qt", "-p", "no:cacheprovider"]


def build_mark_step(**line):
    return f"""$echo '{json.dumps(line)}' >> "$TESTCAM_MARKS" """


def list_statuses(run):
    return [(chapter["title"], chapter["status"]) for chapter in run.chapters]


def find_files_containing(run, text):
    return [
        path for path in run.directory.rglob("*") if path.is_file() and text in path.read_bytes()
    ]


def test_a_secret_that_is_discovered_during_a_test_does_not_split_it(cli_runner):
    cli_runner.write_file(
        "test_a.py",
        """
import os, pytest
@pytest.mark.parametrize("method", ["oauth2"])
def test_login(method): os.environ["AUTH_TOKEN"] = method
""",
    )
    run = cli_runner.run(PYTEST)
    assert list_statuses(run) == [("test_a.py::test_login[***]", "passed")]
    assert run.chapters[0]["id"] == "test_a.py::test_login[***]"


def test_a_secret_that_is_discovered_between_marks_without_an_id_does_not_split_the_test(
    cli_runner,
):
    script = "testcam mark 'as oauth2'; AUTH_TOKEN=oauth2 testcam mark 'as oauth2' --status passed"
    assert list_statuses(cli_runner.run(["sh", "-c", script])) == [("as ***", "passed")]


def test_tests_of_one_process_can_overlap(cli_runner):
    steps = [
        build_mark_step(event="start", id="x", title="slow"),
        "green",
        build_mark_step(event="start", id=2, title="quick"),
        "red",
        "0.4",
        build_mark_step(event="fail", id=2),
        "0.4",
        "blue",
        build_mark_step(event="end", id=2, status="failed"),
        build_mark_step(event="end", id="x"),
    ]
    run = cli_runner.run(build_app_command(*steps))
    assert list_statuses(run) == [("slow", "passed"), ("quick", "failed")]
    assert run.open_video(run.find_chapter("quick")["clip"]).get_color_names(100, -50)[-1] == "red"


MOCHA_FILE = """
const fs = require('fs');
it('COLOR', async function () {
  this.timeout(60000);
  const browser = await require('playwright-core').chromium.launch({ executablePath: process.env.CHROMIUM });
  const page = await browser.newPage();
  await page.setContent('<body style="background:COLOR">');
  fs.writeFileSync('COLOR', '');
  while (!(fs.existsSync('red') && fs.existsSync('blue'))) await page.waitForTimeout(50);
  this.test.ctx.close = () => browser.close();
  throw new Error('no');
});
afterEach(function () { return this.close(); });
"""


def test_each_of_mochas_workers_has_only_its_own_browser(cli_runner):
    for color in ("red", "blue"):
        cli_runner.write_file(f"test/{color}.js", MOCHA_FILE.replace("COLOR", color))
    env = {"CHROMIUM": shutil.which("chromium-headless-shell")}
    run = cli_runner.run([NODE_MODULES / ".bin/mocha", "--parallel", "--jobs", "2"], env=env)
    last_colors = [
        (c["title"], run.open_video(c["clip"]).get_color_names(100, -50)[-1]) for c in run.chapters
    ]
    assert sorted(last_colors) == [("blue", "blue"), ("red", "red")]


def test_workers_that_share_a_browser_are_not_shown_each_others_pages(cli_runner):
    start = """
const { chromium } = require('playwright-core');
exports.mochaGlobalSetup = async function () {
  this.server = await chromium.launchServer({ executablePath: process.env.CHROMIUM });
  process.env.ENDPOINT = this.server.wsEndpoint();
};
exports.mochaGlobalTeardown = function () { return this.server.close(); };
"""
    source = re.sub(r"launch\(.*\)", "connect(process.env.ENDPOINT)", MOCHA_FILE)
    for color in ("red", "blue"):
        cli_runner.write_file(f"test/{color}.js", source.replace("COLOR", color))
    mocha = [NODE_MODULES / ".bin/mocha", "--parallel", "--jobs", "2"]
    env = {"CHROMIUM": shutil.which("chromium-headless-shell")}
    run = cli_runner.run([*mocha, "--require", cli_runner.write_file("start.js", start)], env=env)
    assert [(c["status"], c.get("clip")) for c in run.chapters] == [("failed", None)] * 2
    assert "shared-screen" not in run.warnings
    assert "workers shared one browser" in run.warnings["no-clip"]


def test_workers_stay_on_the_display_of_an_app_that_connected_first(cli_runner):
    barrier_test = """
import os, time
def test_it():
    open(__name__, "w").close()
    while not (os.path.exists("test_a") and os.path.exists("test_b")): time.sleep(0.02)
    assert os.environ["DISPLAY"] == os.environ["APP_DISPLAY"]
"""
    for name in "ab":
        cli_runner.write_file(f"test_{name}.py", barrier_test)
    start = """
import os, subprocess, sys, tkinter
tkinter.Tk().update()
os.environ["APP_DISPLAY"] = os.environ["DISPLAY"]
sys.exit(subprocess.call([sys.executable, "-m", "pytest", "-p", "no:pytest-qt", "-n", "2"]))
"""
    run = cli_runner.run([sys.executable, "-c", start])
    assert run.returncode == 0, run.stdout
    assert "--shared-screen" in run.warnings["shared-screen"]


def test_a_runner_that_only_connects_to_the_display_is_not_a_shared_app(cli_runner):
    cli_runner.write_file("conftest.py", "from Xlib import display\nconnection = display.Display()")
    cli_runner.write_file("test_a.py", "def test_a(): pass\ndef test_b(): pass")
    assert "shared-screen" not in cli_runner.run([*PYTEST, "-n", "2"]).warnings


def test_a_crashed_workers_test_is_shown_once_on_its_own_screen(cli_runner):
    cli_runner.write_file(
        "test_a.py",
        """
import os, pytest
from color_app import Window
@pytest.mark.parametrize("n", range(2))
def test_it(n):
    window, is_second_worker = Window(), bool(os.environ["TESTCAM_LANE"])
    window.show_color("red" if is_second_worker else "green"); window.run_event_loop(0.5)
    if is_second_worker: open("crashed", "w"); os._exit(1)
    while not os.path.exists("crashed"): window.run_event_loop(0.05)
    window.run_event_loop(0.5)
""",
    )
    run = cli_runner.run([*PYTEST, "-n2"])
    (crashed,) = (chapter for chapter in run.chapters if chapter["status"] == "failed")
    assert "crashed" in crashed["message"]
    assert run.open_video(crashed["clip"]).get_color_names(100, -50)[-1] == "red"


def test_the_clip_of_a_test_whose_process_exits_excludes_later_frames(cli_runner):
    cli_runner.write_file(
        "test_a.py",
        "import os, color_app\ndef test_a(): w = color_app.Window(); w.show_color('red'); w.run_event_loop(0.5); os._exit(0)",
    )
    after = " ".join(build_app_command("green", "0.5"))
    run = cli_runner.run(["sh", "-c", f"{' '.join(PYTEST)}; sleep 1.5; {after}"])
    assert run.find_chapter("test_a")["interrupted"]
    assert run.open_video(run.find_chapter("test_a")["clip"]).get_color_names(100, -50)[-1] == "red"


FAILURE_TIME_SUITE = """
import os, threading, time, unittest, unittest.mock, pytest
from color_app import Window

def show_color(window, color): window.show_color(color); window.run_event_loop(0.3)

class TestApp(unittest.TestCase):
    def setUp(self): self.window = Window()
    def tearDown(self): show_color(self.window, "green"); self.window.root.destroy()
    def test_torn_down(self): show_color(self.window, "red"); self.assertTrue(False)

@pytest.fixture
def window():
    yield (window := Window())
    show_color(window, "green"); window.root.destroy()

def fail_assertion(): assert False

def test_frozen(window, monkeypatch):
    for name in ("time", "monotonic", "perf_counter"): monkeypatch.setattr(time, name, lambda: 1e9)
    show_color(window, "red")
    fail_assertion()

def test_subtests(subtests):
    with subtests.test("a"): pytest.skip("no")
    with subtests.test("b"): pass

def test_brief_secret():
    value = "".join(["walnut", "-7f3a9c"])
    def set_token():
        with unittest.mock.patch.dict(os.environ, SESSION_TOKEN=value): pass
    (thread := threading.Thread(target=set_token)).start(); thread.join()
    raise RuntimeError(value)
"""


def test_pytest_marks_the_time_and_the_line_of_a_failure(cli_runner):
    cli_runner.write_file("test_a.py", FAILURE_TIME_SUITE)
    run = cli_runner.run(PYTEST, "--keep-take")
    for name in ("test_torn_down", "test_frozen"):
        assert run.open_video(run.find_chapter(name)["clip"]).get_color_names(100, -50)[-1] == "red"
    assert run.find_chapter("test_frozen")["location"] == {
        "file": "test_a.py",
        "line": 17,
        "text": "def fail_assertion(): assert False",
    }
    assert run.find_chapter("test_torn_down")["location"]["line"] == 10
    assert run.find_chapter("test_subtests")["status"] == "passed"
    assert run.find_chapter("test_brief_secret")["headline"] == "RuntimeError: ***"
    assert find_files_containing(run, b"walnut-7f3a9c") == []


@pytest.mark.parametrize("runner", ["mocha", "playwright"])
def test_a_secret_that_a_node_hook_sets_is_discovered(cli_runner, runner):
    setting = "() => { process.env.SESSION_TOKEN = ['tok', '9f8e7d6c5b'].join('_'); }"
    failing = "() => { throw new Error('401 for ' + process.env.SESSION_TOKEN); }"
    if runner == "mocha":
        cli_runner.write_file(
            "test/a.js",
            f"it('a', () => {{}}); describe('b', () => {{ before({setting}); it('c', {failing}); }});",
        )
    else:
        cli_runner.write_file(
            "a.spec.js",
            f"const {{ test }} = require('@playwright/test'); test.beforeAll({setting}); test('c', {failing});",
        )
    command = [NODE_MODULES / ".bin" / runner, *(["test"] if runner == "playwright" else [])]
    run = cli_runner.run(command, "--keep-take")
    assert run.find_chapter("c")["headline"] == "401 for ***"
    assert find_files_containing(run, b"tok_9f8e7d6c5b") == []


def test_the_clip_of_a_crashed_robot_process_excludes_the_next_process(cli_runner):
    cli_runner.write_file(
        "Page.py",
        "import os\nfrom color_app import Window\n"
        "def show_color(color): global w; w = Window(); w.show_color(color); w.run_event_loop(0.5)\n"
        "def exit_process(): os._exit(1)",
    )
    suite = "*** Settings ***\nLibrary  Page.py\n*** Test Cases ***\n"
    cli_runner.write_file("a.robot", suite + "Crashes\n    Show Color  red\n    Exit Process")
    cli_runner.write_file("b.robot", suite + "Follows\n    Show Color  blue")
    robot = f"{sys.executable} -m robot --log NONE --report NONE"
    run = cli_runner.run(["sh", "-c", f"{robot} a.robot; {robot} b.robot"])
    assert "blue" not in run.open_video(run.find_chapter("Crashes")["clip"]).get_color_names(
        100, 200
    )


def test_an_end_has_the_worker_id_of_its_start_whichever_process_reports_it():
    """A worker's steps are stored at its next end, and a clip is made as soon as that is read."""
    pairer = MarkPairer()
    list(pairer.assign_attempt_id(Mark(0, "start", "t", worker_id="1"), "id"))
    assert [mark.worker_id for mark in pairer.assign_attempt_id(Mark(1, "end", "t"), "id")] == ["1"]


def test_a_step_that_is_received_before_its_tests_start_is_stored_after_it():
    stored = []
    store = ScrubbedJournal(
        SimpleNamespace(add_entry=stored.append), Scrubber({}), should_store_causes=True
    )
    store.add_event(StepEvent(2.5, "Fill Name", "page"))
    store.add_event(Mark(2.0, "end", "first"))
    store.add_event(Mark(2.1, "start", "second"))
    store.add_event(Mark(3.0, "end", "second"))
    assert [entry.t for entry in stored] == [2.0, 2.1, 2.5, 3.0]
