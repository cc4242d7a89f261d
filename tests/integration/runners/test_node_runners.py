"""Cases that the shared scenario omits: less common test outcomes, and unsupported versions."""

import json
import os
import re
import shutil
import subprocess
from importlib.resources import files

import pytest
from support import FIXTURES, NODE_MODULES, build_environment

BIN = NODE_MODULES / ".bin"
RECENT_NODE = files("playwright") / "driver" / "node"
PASSED, SKIPPED = ("passed", "", None), ("skipped", "", None)


@pytest.fixture(autouse=True)
def link_node_modules(cli_runner):
    (cli_runner.directory / "node_modules").symlink_to(NODE_MODULES)


def install_scenario_helper(cli_runner):
    """Copy the helper's module to the project, and return the variables that it needs."""
    shutil.copy(FIXTURES / "runners" / "scenario-helper.cjs", cli_runner.directory)
    return {"PATH": f"{FIXTURES / 'runners'}:{os.environ['PATH']}", "SCENARIO_STATE_DIRECTORY": "."}


def get_results(run):
    """Return each chapter's status, headline and line, by the last part of its title."""
    results = {
        c["title"].split(" › ")[-1]: (
            c["status"],
            c.get("headline", ""),
            c.get("location", {}).get("line"),
        )
        for c in run.chapters
    }
    assert len(results) == len(run.chapters)
    return results


def test_jest_reports_each_kind_of_outcome(cli_runner):
    cli_runner.write_file("package.json", '{"jest": {"cacheDirectory": "<rootDir>/cache"}}')
    cli_runner.write_file("broken.test.js", "throw new Error('no such page');")
    cli_runner.write_file(
        "cases.test.js",
        """it('hangs', () => new Promise(() => {}), 50);
it('differs', () => expect('Open').toBe('Paid'));
it('counts', () => { expect.assertions(1); });
it.failing('is known to fail', () => { throw new Error('known'); });
it.todo('is planned');
it('leaks', () => { throw new Error((process.env.DB_PASSWORD = 'hunter2'.repeat(2))); });
it('fakes the clock', () => { jest.useFakeTimers(); });
describe('teardown', () => {
  afterEach(() => { throw new Error('still open'); });
  it('fails in teardown', () => {});
});
it('throws an object', () => { throw { code: 1 }; });""",
    )
    cli_runner.write_file(
        "snapshot.test.js",
        """const { runHelper } = require('./scenario-helper.cjs');
afterEach(() => { runHelper('show', 'purple'); }, 60000);
it('has changed', () => { runHelper('show', 'red'); expect(1).toMatchInlineSnapshot('2'); }, 60000);""",
    )
    env = install_scenario_helper(cli_runner)
    run = cli_runner.run([BIN / "jest", "--runInBand"], env=env)
    assert 'thrown: "Exceeded timeout of 50 ms' in run.stderr
    results = get_results(run)
    assert results.pop("has changed")[::2] == ("failed", 3)
    assert (
        run.open_video(run.find_chapter("has changed")["clip"]).get_color_names(100, 200)[-1]
        == "red"
    )
    assert results == {
        "broken.test.js": ("failed", "no such page", 1),
        "hangs": ("failed", "Exceeded timeout of 50 ms for a test.", 1),
        "differs": ("failed", 'Expected "Paid", got "Open"', 2),
        "counts": ("failed", "expect.assertions(1)", 3),
        "is known to fail": SKIPPED,
        "is planned": SKIPPED,
        "leaks": ("failed", "***", 6),
        "fakes the clock": PASSED,
        "fails in teardown": ("failed", "still open", 9),
        "throws an object": ("failed", "{ code: 1 }", 12),
    }


def test_vitest_reports_each_kind_of_outcome(cli_runner):
    cli_runner.write_file("broken.test.js", "throw new Error('no such page');")
    cli_runner.write_file(
        "cases.test.js",
        """import { afterEach, describe, expect, it, vi } from 'vitest';
it('hangs', () => new Promise(() => {}), 50);
it('differs', () => expect.soft('Open').toEqual('Paid'));
it.fails('is known to fail', () => { throw new Error('known'); });
it.fails('should have failed', () => {});
it.todo('is planned');
it('skips itself', ({ skip }) => skip());
it('repeats', { repeats: 2 }, () => { vi.useFakeTimers(); });
describe.skip('later', () => it('is in a skipped suite'));
describe('teardown', () => {
  afterEach(() => { throw new Error('still open'); });
  it('fails in teardown', () => {});
});
it('differs inside', () => expect({ paid: 1 }).toEqual({ paid: 2 }));""",
    )
    command = [BIN / "vitest", "run", "--no-cache", "--maxWorkers", "1", "--pool", "vmForks"]
    assert get_results(cli_runner.run(command)) == {
        "broken.test.js": ("failed", "no such page", 1),
        "hangs": ("failed", "Test timed out in 50ms.", 2),
        "differs": ("failed", 'Expected "Paid", got "Open"', 3),
        "is known to fail": SKIPPED,
        "should have failed": ("failed", "Expect test to fail", None),
        "is planned": SKIPPED,
        "skips itself": SKIPPED,
        "repeats": PASSED,
        "is in a skipped suite": SKIPPED,
        "fails in teardown": ("failed", "still open", 11),
        "differs inside": ("failed", 'Expected "paid": 2, got "paid": 1', 14),
    }


def test_a_vitest_thread_has_the_runs_display_and_is_captured_before_its_teardown(cli_runner):
    cli_runner.write_file(
        "thread.test.js",
        """import { afterEach, expect, it } from 'vitest';
import { runHelper } from './scenario-helper.cjs';
afterEach(() => { runHelper('show', 'purple'); }, 60000);
it('keeps its display', () => expect(process.env.DISPLAY).toBe(process.env.RUN_DISPLAY), 60000);
it.fails('should have failed', () => { runHelper('show', 'red'); }, 60000);""",
    )
    env = install_scenario_helper(cli_runner)
    command = f"RUN_DISPLAY=$DISPLAY {BIN}/vitest run --no-cache --pool threads"
    run = cli_runner.run(["sh", "-c", command], env=env)
    assert run.find_chapter("keeps its display")["status"] == "passed"
    assert (
        run.open_video(run.find_chapter("should have failed")["clip"]).get_color_names(100, 200)[-1]
        == "red"
    )


@pytest.mark.parametrize(
    ("pool", "options", "is_reported"),
    [
        ("forks", "", True),
        ("threads", "", True),
        ("threads", "dangerouslyIgnoreUnhandledErrors: true", False),
        ("threads", "onUnhandledError: () => false", False),
    ],
    ids=["forks", "threads", "ignored", "filtered"],
)
def test_vitests_unhandled_rejection_is_a_chapter_if_it_fails_the_run(
    cli_runner, pool, options, is_reported
):
    cli_runner.write_file("vitest.config.mjs", f"export default {{ test: {{ {options} }} }};")
    cli_runner.write_file(
        "a.test.js",
        """import { it } from 'vitest';
import { runHelper } from './scenario-helper.cjs';
it('passes', async () => {
  runHelper('show', 'green');
  Promise.reject(new Error('no receipt'));
  await new Promise((resolve) => setTimeout(resolve));
}, 60000);""",
    )
    env = install_scenario_helper(cli_runner)
    run = cli_runner.run([BIN / "vitest", "run", "--no-cache", "--pool", pool], env=env)
    failures = {"Unhandled Rejection": ("failed", "no receipt", 5)} if is_reported else {}
    assert (run.returncode, get_results(run)) == (len(failures), {"passes": PASSED} | failures)
    # The screen at the end of the run is not that of the error.
    assert not any("clip" in chapter or "still" in chapter for chapter in run.chapters)
    assert len(run.manifest["recordings"]) == 1


def test_webdriverio_reports_each_of_jasmines_skipped_tests_once(cli_runner):
    config = (FIXTURES / "private_members" / "wdio.conf.js").read_text()
    cli_runner.write_file("wdio.conf.js", config.replace("mocha", "jasmine"))
    cli_runner.write_file(
        "jasmine.spec.js",
        """describe('shop', () => {
  xit('is disabled', () => {});
  it('passes', () => {});
  it('has no body');
  it('skips itself', () => pending());
  xdescribe('later', () => it('is in a skipped suite', () => {}));
  it('fails', () => { throw new Error('on purpose'); });
});""",
    )
    env = {"CHROMIUM": shutil.which("chromium-headless-shell")}
    run = cli_runner.run([BIN / "wdio", "run", "wdio.conf.js"], env=env)
    assert get_results(run) == {
        "shop is disabled": SKIPPED,
        "shop passes": PASSED,
        "shop has no body": SKIPPED,
        "shop skips itself": SKIPPED,
        "shop later is in a skipped suite": SKIPPED,
        "shop fails": ("failed", "on purpose", 7),
    }, run.stdout


@pytest.mark.parametrize("worker_count", [0, 1])
def test_cucumber_11_reports_a_failed_before_all(cli_runner, worker_count):
    package = cli_runner.directory / "features/node_modules/@cucumber/cucumber"
    shutil.copytree(NODE_MODULES / "cucumber-11", package)
    cli_runner.write_file("features/shop.feature", "Feature: shop\n  Scenario: opens\n")
    cli_runner.write_file(
        "features/steps.js",
        """const { BeforeAll } = require('@cucumber/cucumber');
BeforeAll(() => { throw new Error('no database'); });""",
    )
    options = "--require", "features/steps.js", f"--parallel={worker_count}"
    run = cli_runner.run(["node", package / "bin/cucumber.js", *options, "features/shop.feature"])
    assert get_results(run) == {"BeforeAll": ("failed", "no database", 2)}, run.stderr


BRIDGED_SUITE = """
import { chromium } from 'playwright-core';
let browser, page;
const showColor = (color) => page.setContent(`<body style="background:${color}">`);
describe('with a teardown', () => {
  afterEach(() => showColor('purple'));
  it('first', async () => {
    // WebKit's flag has Chromium bridged in the same way.
    browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ['--inspector-pipe'] });
    page = await browser.newPage({ viewport: { width: 400, height: 300 } });
    await showColor('blue');
    throw new Error('on purpose');
  });
});
describe('without a teardown', () => {
  it('second', async () => { await showColor('red'); throw new Error('on purpose'); });
  it('closes', async () => { await showColor('green'); await browser.close(); });
});
"""


@pytest.mark.xdist_group("browsers")
@pytest.mark.parametrize(
    ("module", "command"),
    [
        ("node:test", ["node", "--test"]),
        ("node:test", [RECENT_NODE, "--test"]),
        ("vitest", [BIN / "vitest", "run", "--no-cache", "--testTimeout=0", "--hookTimeout=0"]),
    ],
    ids=["node", "recent-node", "vitest"],
)
def test_a_bridged_browser_has_a_current_failing_frame(cli_runner, module, command):
    imports = f"import {{ afterEach, describe, it }} from '{module}';"
    cli_runner.write_file("a.test.mjs", imports + BRIDGED_SUITE)
    env = {"CHROMIUM": shutil.which("chromium-headless-shell")}
    run = cli_runner.run([*command, "a.test.mjs"], env=env)
    assert (run.returncode, run.warnings) == (1, {})
    assert get_results(run) == {
        "first": ("failed", "on purpose", 12),
        "second": ("failed", "on purpose", 16),
        "closes": PASSED,
    }
    clips = [run.open_video(run.find_chapter(name)["clip"]) for name in ("first", "second")]
    assert [clip.get_color_names(100, 200)[-1] for clip in clips] == ["blue", "red"]


SPIES = """const { it, mock } = require('node:test');
const [assert, fs, { spawnSync }] = ['assert', 'fs', 'child_process'].map(require);
const spied = [[fs, 'writeFileSync'], [fs, 'readFileSync'], [fs, 'existsSync'], [JSON, 'parse']];
const spies = spied.map((method) => mock.method(...method));
it('starts a program', () => { process.env.NEW = spawnSync('/bin/true').status; });
it('has unused spies', () => assert.deepEqual(spies.map((spy) => spy.mock.callCount()), [0, 0, 0, 0]));
"""


def test_a_failure_adds_nothing_to_the_stack_of_the_next(cli_runner):
    failing = "it('fails', () => { throw new Error('no'); });"
    source = f"const {{ describe, it }} = require('node:test'); describe('all', () => {{ {failing * 2} }});"
    cli_runner.write_file("twice.test.js", source)
    command = ["node", "--test", "--test-reporter=spec", "twice.test.js"]
    plain = subprocess.run(
        command, cwd=cli_runner.directory, env=build_environment(), capture_output=True, text=True
    )
    find_stack_frames = re.compile(r"^ +at .*", re.MULTILINE).findall
    assert (
        find_stack_frames(cli_runner.run(command).stdout) == find_stack_frames(plain.stdout) != []
    )


@pytest.mark.parametrize("node", ["node", RECENT_NODE], ids=["installed", "recent"])
def test_node_test_reports_each_kind_of_outcome(cli_runner, node):
    cli_runner.write_file("inner.js", "require('node:test')('is part of another test', () => {});")
    cli_runner.write_file(
        "cases.test.js",
        """const { afterEach, describe, it } = require('node:test');
it('hangs', { timeout: 50 }, (t) => new Promise(() => { const timer = setInterval(() => t.signal.aborted && clearInterval(timer), 9); }));
it('differs', () => require('assert').strictEqual('Open', 'Paid'));
it.todo('is planned', () => { throw new Error('known'); });
it('skips itself', (t) => t.skip());
it('starts a run', () => { require('child_process').execFileSync(process.execPath, ['inner.js']); });
it('has subtests', async (t) => {
  await t.test('first', () => {});
  await t.test('second', () => { throw new Error('subtest failed'); });
  await t.test('third', () => {});
});
describe('teardown', () => {
  afterEach(() => { throw new Error('still open'); });
  it('fails in teardown', () => {});
});
describe('invalid suite', () => { throw new Error('no such table'); });""",
    )
    cli_runner.write_file("broken.test.js", "throw new Error('no such page');")
    cli_runner.write_file("spies.test.js", SPIES)
    run = cli_runner.run([node, "--test", "cases.test.js", "broken.test.js", "spies.test.js"])
    assert get_results(run) == {
        "broken.test.js": ("failed", "no such page", 1),
        "invalid suite": ("failed", "no such table", 16),
        "starts a program": PASSED,
        "has unused spies": PASSED,
        "hangs": ("failed", "test timed out after 50ms", 2),
        "differs": ("failed", "Expected 'Paid', got 'Open'", 3),
        "is planned": SKIPPED,
        "skips itself": SKIPPED,
        "starts a run": PASSED,
        "has subtests": ("failed", "subtest failed", 9),
        "fails in teardown": ("failed", "still open", 13),
    }
    steps = [
        (s["title"], s.get("failed", False)) for s in run.find_chapter("has subtests")["steps"]
    ]
    assert steps == [("first", False), ("second", True)]


def test_cucumber_stores_no_value_of_an_outline_or_of_an_unmatched_step(cli_runner):
    cli_runner.write_file(
        "features/sign_in.feature",
        """Feature: door
  Scenario Outline: signs in with <word>
    When I enter <word> twice
    Then it says hunter4
    Examples:
      | word    |
      | hunter2 |
      | hunter3 |
  Scenario: knocks
    When I knock hunter5
""",
    )
    cli_runner.write_file(
        "features/steps.js",
        """const { AfterAll, When } = require('@cucumber/cucumber');
for (const step of [/enter (.*) twice/, /knock (.*)/, 'I knock {word}']) When(step, (word) => {});
AfterAll(() => { throw new Error('still open'); });""",
    )
    dry_run = cli_runner.run([BIN / "cucumber-js", "--dry-run"])
    assert (dry_run.returncode, [c["status"] for c in dry_run.chapters]) == (0, ["skipped"] * 3)
    run = cli_runner.run([BIN / "cucumber-js"], "--keep-take")
    assert [(c["title"], c["status"], c["location"]["line"]) for c in run.chapters] == [
        *((f"door › signs in with <word> › example {row}", "failed", 2) for row in (1, 2)),
        ("door › knocks", "failed", 9),
        ("AfterAll", "failed", 3),
    ]
    steps = [step["title"] for step in run.chapters[0]["steps"]]
    assert steps == ["When I enter … twice", "Then …"]
    stored = [path.read_bytes() for path in run.directory.rglob("*") if path.is_file()]
    assert not any(b"hunter" in content for content in stored)


@pytest.mark.parametrize(
    ("package", "program"),
    [("mocha", "bin/mocha.js"), ("@cucumber/cucumber", "bin/cucumber.js")],
)
def test_an_unknown_version_gets_a_warning_and_no_hook(cli_runner, package, program):
    copy = shutil.copytree(
        NODE_MODULES / package, cli_runner.directory / "next" / "node_modules" / package
    )
    package_json = json.loads((copy / "package.json").read_text())
    (copy / "package.json").write_text(json.dumps(package_json | {"version": "99.0.0"}))
    cli_runner.write_file("test/shop.js", "it('opens', () => {})")
    cli_runner.write_file("features/shop.feature", "Feature: shop\n  Scenario: opens\n")
    run = cli_runner.run(["node", copy / program])
    assert (run.returncode, run.chapters) == (0, []), run.stderr
    assert f"{package} 99.0.0" in run.warnings["runner-unsupported"]


def test_a_process_that_is_no_runner_loads_no_hook_and_shows_none_in_a_stack(cli_runner):
    cli_runner.write_file(
        "broken.js", "throw new Error(Object.keys(require.cache).length + ' modules');"
    )
    cli_runner.write_file("main.js", "require('./broken.js');")
    stderr = cli_runner.run(["node", "--stack-trace-limit=50", "main.js"]).stderr
    assert "Error: 2 modules" in stderr and "preload.cjs" not in stderr


def test_text_that_is_cut_inside_an_emoji_keeps_its_result(cli_runner):
    cli_runner.write_file(
        "test/a.js",
        """const truncated = 'Hi \\u{1F600}'.slice(0, 4);
it(`accepts ${truncated}`, () => {});
it('rejects', () => { throw new Error(`got ${truncated}`); });""",
    )
    assert get_results(cli_runner.run([BIN / "mocha"])) == {
        "accepts Hi \ufffd": PASSED,
        "rejects": ("failed", "got Hi \ufffd", 3),
    }
