"""Scripts that replace the variables through which the Node hooks are loaded."""

import json
import shutil
import subprocess
from importlib.resources import files

import pytest
from marked_pixels import SECRET_ENV, count_color_pixels, count_marker_pixels, iter_stored_frames
from support import NODE_MODULES

BIN = NODE_MODULES / ".bin"
RECENT_NODE = files("playwright") / "driver" / "node"
USER_FLAG = "--title=users-own"
NODE_TEST = """require('node:test')(process.env.NAME, () =>
  require('assert').equal(process.title, 'users-own'));"""
#: As cross-env and dotenv-cli do.
SET_AND_SPAWN = f"""const env = {{ ...process.env, NODE_OPTIONS: '{USER_FLAG}' }};
require('child_process').spawn('node', process.argv.slice(2), {{ env, stdio: 'inherit' }});"""


def list_results(run):
    return [(chapter["title"].split(" › ")[-1], chapter["status"]) for chapter in run.chapters]


def write_package(cli_runner, scripts, directory="."):
    package = {"scripts": scripts, "jest": {"cacheDirectory": "<rootDir>/cache"}}
    cli_runner.write_file(f"{directory}/package.json", json.dumps(package))


def test_each_kind_of_npm_script_keeps_its_chapters_and_its_own_flags(cli_runner):
    """The command does not name the package's directory, so only the hook in npm sees its scripts."""
    scripts = {
        "prefix": f"NODE_OPTIONS={USER_FLAG} node --test",
        "export": f"export NODE_OPTIONS={USER_FLAG} && node --test",
        "spawn": "node set-and-spawn.cjs --test",
        "script": "sh suite.sh",
        "config": "node --test",
    }
    write_package(cli_runner, scripts, "app")
    cli_runner.write_file("app/a.test.js", NODE_TEST)
    cli_runner.write_file("app/set-and-spawn.cjs", SET_AND_SPAWN)
    cli_runner.write_file("app/suite.sh", f"env NODE_OPTIONS={USER_FLAG} node --test")
    lines = [f"NAME={name} npm run {name}" for name in scripts]
    run = cli_runner.run(["sh", "-c", f"cd ap*; {'; '.join(lines)} --node-options={USER_FLAG}"])
    assert list_results(run) == [(name, "passed") for name in scripts], run.stdout


def test_scripts_that_no_hooked_process_starts_keep_their_chapters(cli_runner):
    line = f"NODE_OPTIONS={USER_FLAG} node --test"
    write_package(cli_runner, {"test": line})
    cli_runner.write_file("a.test.js", NODE_TEST)
    cli_runner.write_file("Makefile", f"test:\n\t{line}\n")
    (cli_runner.directory / "bin").mkdir()
    (cli_runner.directory / "bin" / "node").symlink_to(RECENT_NODE)
    env = {"PATH": f"{cli_runner.directory}/bin:/usr/bin:/bin"}
    # As pnpm's wrapper starts its native program.
    cli_runner.write_file("exec.cjs", "process.execve('/usr/bin/env', ['env', 'make'])")
    script = "NAME=make make; NAME=run node --run test; NAME=exec node exec.cjs"
    run = cli_runner.run(["sh", "-c", script], env=env)
    expected = [(name, "passed") for name in ("make", "run", "exec")]
    assert list_results(run) == expected, run.stdout + run.stderr


@pytest.mark.parametrize(
    ("value", "expected_results", "expected_codes"),
    [
        ("--no-warnings", [], {"node-hook-lost"}),
        ("$NODE_OPTIONS --no-warnings", [("waits", "passed")], set()),
    ],
    ids=["replaced", "extended"],
)
def test_a_runner_that_bypasses_the_launcher_is_reported_only_if_it_lost_the_hook(
    cli_runner, value, expected_results, expected_codes
):
    cli_runner.write_file(
        "a.test.js", "require('node:test')('waits', (t, end) => void setTimeout(end, 1500));"
    )
    line = f'NODE_OPTIONS="{value}" {shutil.which("node")} --test'
    run = cli_runner.run(["sh", "-c", line])
    assert list_results(run) == expected_results
    assert run.warnings.keys() - {"nothing-drawn"} == expected_codes
    assert ('NODE_OPTIONS="$NODE_OPTIONS' in run.stderr) == bool(expected_codes)


def test_the_permission_model_in_a_makefile_still_starts(cli_runner):
    is_stable = "--permission" in subprocess.check_output(["node", "--help"], text=True).split()
    flag = "--permission" if is_stable else "--experimental-permission"
    cli_runner.write_file("Makefile", f"test:\n\t@node {flag} -p 42\n")
    assert cli_runner.run(["make"]).stdout == "42\n"


def test_a_script_that_replaces_mocha_options_keeps_its_chapters(cli_runner):
    cli_runner.write_file("test/a.js", "it('selected', () => {}); it('other', () => {});")
    run = cli_runner.run(["env", "MOCHA_OPTIONS=--grep selected", BIN / "mocha"])
    assert list_results(run) == [("selected", "passed")]


JEST_BROWSER_TEST = """
test('shows a token', async () => {
  const options = { executablePath: process.env.CHROMIUM, headless: false };
  const browser = await require('playwright').chromium.launch(options);
  afterTest = () => browser.close();
  const page = await browser.newPage({ viewport: { width: 500, height: 300 } });
  await page.setContent(`<body style="background:#00a000">
    <p style="font:bold 20px sans-serif;color:#f0f">${process.env.API_TOKEN}`);
  await page.waitForTimeout(1000);
  throw new Error(process.title);
}, 200000);
let afterTest;
afterEach(() => afterTest(), 200000);
"""


@pytest.mark.xdist_group("browsers")
def test_a_headed_browser_is_shown_and_masked_under_a_script_that_sets_node_options(cli_runner):
    write_package(cli_runner, {"test": f"NODE_OPTIONS={USER_FLAG} {BIN}/jest"})
    cli_runner.write_file("a.test.js", JEST_BROWSER_TEST)
    env = SECRET_ENV | {"CHROMIUM": shutil.which("chromium")}
    run = cli_runner.run(["npm", "test"], "--keep-take", env=env)
    chapter = run.find_chapter("shows a token")
    assert chapter["headline"] == "users-own"
    assert count_color_pixels(run.open_video(chapter["clip"]).get_last_frame(), "green") > 50_000
    assert not any(count_marker_pixels(pixels) for _, pixels in iter_stored_frames(run.directory))


@pytest.mark.parametrize(
    ("reporter", "expected_output"),
    [("./reporter.ts", "user's reporter: passed"), ("junit", "<testsuites")],
)
def test_a_users_playwright_reporter_runs_beside_testcams(cli_runner, reporter, expected_output):
    cli_runner.write_file("a.spec.js", "require('@playwright/test').test('opens', () => {});")
    cli_runner.write_file(
        "reporter.ts",
        "export default class { onEnd(result: any) { console.log(`user's reporter: ${result.status}`); } }",
    )
    command = [BIN / "playwright", "test", "--reporter=line"]
    # One is set before testcam starts, and the other by the command.
    if reporter == "junit":
        run = cli_runner.run(command, env={"PW_TEST_REPORTER": reporter})
    else:
        run = cli_runner.run(["env", f"PW_TEST_REPORTER={reporter}", *command])
    assert expected_output in run.stdout, run.stdout + run.stderr
    assert list_results(run) == [("opens", "passed")]
