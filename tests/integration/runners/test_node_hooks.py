"""The Node preload: its directory, the programs that it is kept from, and the shared pipe."""

import os
import shlex
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest
from support import NODE_MODULES

from testcam.injected.hook_directory import HOOK_SOURCE_DIRECTORY, install_hooks

BIN = NODE_MODULES / ".bin"
RECENT_NODE = files("playwright") / "driver" / "node"
PLAYWRIGHT_SUITE = """
const { test, expect } = require('@playwright/test');
const fs = require('fs');
const showColor = (page, color) => page.setContent(`<body style="background:${color}"><input>`);
test.describe.configure({ mode: 'parallel' });
test.afterEach(async ({ page }) => { await showColor(page, 'purple'); await page.waitForTimeout(300); });
for (const color of ['red', 'blue']) test(color, async ({ page }) => {
  await showColor(page, color);
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
  fs.writeFileSync(color, '');
  await expect.poll(() => fs.existsSync('red') && fs.existsSync('blue'), { timeout: 60000 }).toBe(true);
  await page.waitForTimeout(2000);
  if (color === 'red' && !test.info().retry) await page.fill('#missing', 'typed-secret', { timeout: 300 });
});
"""


def build_playwright_config(headless, **options):
    launch = f"{{ executablePath: '{shutil.which('chromium')}' }}"
    use = f"headless: {str(headless).lower()}, viewport: {{ width: 500, height: 300 }}, launchOptions: {launch}"
    extra = "".join(f", {key}: {value}" for key, value in options.items())
    return f"module.exports = {{ timeout: 90000, reporter: 'line', use: {{ {use}{extra} }} }};"


@pytest.mark.xdist_group("browsers")
@pytest.mark.parametrize("headless", [False, True])
def test_playwright_workers_each_have_a_recording(cli_runner, headless):
    cli_runner.write_file("playwright.config.js", build_playwright_config(headless))
    cli_runner.write_file("a.spec.js", PLAYWRIGHT_SUITE)
    line = f"NODE_OPTIONS=--no-warnings {shlex.quote(str(BIN / 'playwright'))} test --workers 2 --retries 1"
    run = cli_runner.run(["sh", "-c", line])
    assert run.returncode == 0, run.stdout
    assert run.manifest["tests"] == {"passed": 1, "failed": 0, "flaky": 1, "skipped": 0}
    assert len(run.manifest["recordings"]) == 2
    for recording in run.manifest["recordings"]:
        colors = {chapter["title"].split()[-1] for chapter in recording["chapters"]}
        assert {"red", "blue"} & set(
            run.open_video(recording["video"]).get_color_names(250, 200)
        ) == colors
    failed = next(chapter for chapter in run.chapters if chapter["status"] == "failed")
    assert "Timeout 300ms" in failed["message"] and "typed-secret" not in failed["message"]
    assert run.open_video(failed["clip"]).get_color_names(250, 280)[-1] == "red"


#: Each runs the command line in $LINE, but is not itself given it as an argument.
PARENT_COMMANDS = {
    "script": ["sh", "line.sh"],
    "exec": ["node", "-e", "child_process.exec(process.env.LINE).stdout.pipe(process.stdout)"],
    "sync": ["node", "-e", "child_process.execSync(process.env.LINE, { stdio: 'inherit' })"],
    "module": ["node", "starter.mjs"],
    "python": [
        sys.executable,
        "-c",
        "import os, subprocess; subprocess.run(os.environ['LINE'], shell=True)",
    ],
}


def run_from_each_parent(cli_runner, line):
    """Return the stdout of `line` by the kind of its parent. The indirect parents share one run."""
    cli_runner.write_file("line.sh", line)
    cli_runner.write_file(
        "starter.mjs",
        "import { spawnSync } from 'node:child_process'; spawnSync('sh', ['line.sh'], { stdio: 'inherit' });",
    )
    indirect_parents = {
        parent: arguments for parent, arguments in PARENT_COMMANDS.items() if parent != "script"
    }
    cli_runner.write_file(
        "all",
        "".join(
            f"{shlex.join(arguments)} > {parent}\n"
            for parent, arguments in indirect_parents.items()
        ),
    )
    cli_runner.run(["sh", "all"], env={"LINE": line})
    return {parent: (cli_runner.directory / parent).read_text() for parent in indirect_parents} | {
        "direct": cli_runner.run(shlex.split(line)).stdout,
        "script": cli_runner.run(PARENT_COMMANDS["script"]).stdout,
    }


def test_node_with_its_permission_model_still_starts(cli_runner):
    is_stable = "--permission" in subprocess.check_output(["node", "--help"], text=True).split()
    flag = "--permission" if is_stable else "--experimental-permission"
    outputs = run_from_each_parent(cli_runner, f"node {flag} -p 42")
    outputs["variable"] = cli_runner.run(["node", "-p", "42"], env={"NODE_OPTIONS": flag}).stdout
    assert outputs == dict.fromkeys(outputs, "42\n")


def test_a_recent_node_under_the_permission_model_drops_the_hooks_itself(cli_runner):
    cli_runner.write_file("shop.cjs", "it('opens', () => console.log(process.env.NODE_OPTIONS))")
    cli_runner.write_file("package.json", "{}")
    cli_runner.write_file(
        "suite",
        f"{RECENT_NODE} --permission --allow-fs-read={NODE_MODULES} --allow-fs-read={cli_runner.directory} "
        f"{NODE_MODULES}/mocha/bin/mocha.js --no-config --no-package --reporter tap shop.cjs",
    )
    run = cli_runner.run(["sh", "suite"], env={"NODE_OPTIONS": "--no-warnings"})
    assert run.returncode == 0 and "--no-warnings\nok 1 opens" in run.stdout, run.stderr


def test_a_packaged_electron_app_is_given_no_node_options(cli_runner):
    cli_runner.write_file("dist/resources/app.asar", "")
    shutil.copy(shutil.which("sh"), cli_runner.directory / "dist" / "shop")
    arguments = "-c 'echo ${NODE_OPTIONS:+node} ${MOCHA_OPTIONS:+mocha}'"
    outputs = run_from_each_parent(cli_runner, f"dist/shop {arguments}")
    assert outputs == dict.fromkeys(outputs, "mocha\n")
    cli_runner.write_file("dist/script", f"#!/bin/sh\nsh {arguments}").chmod(0o755)
    assert cli_runner.run(["dist/script"]).stdout == "node mocha\n"


def test_a_node_that_spawns_nothing_loads_at_most_four_more_builtin_modules(cli_runner):
    cli_runner.write_file("a.cjs", "console.log(process.moduleLoadList.join('\\n'))")
    plain = subprocess.check_output(
        ["node", "a.cjs"], cwd=cli_runner.directory, text=True
    ).splitlines()
    added_modules = set(cli_runner.run(["node", "a.cjs"]).stdout.splitlines()) - set(plain)
    assert len(added_modules) <= 4 and not any("child_process" in name for name in added_modules), (
        added_modules
    )


def test_the_hooks_are_world_readable_and_restored_at_each_run(tmp_path):
    umask = os.umask(0o077)
    try:
        hook_directory = install_hooks((str(tmp_path),))
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o755, 0o644}
    (hook_directory / "node/preload.cjs").write_text("damaged")
    shutil.rmtree(hook_directory / "python")
    assert install_hooks((str(tmp_path),)) == hook_directory
    for name in ("node/preload.cjs", "python/sitecustomize.py"):
        assert (hook_directory / name).read_bytes() == (HOOK_SOURCE_DIRECTORY / name).read_bytes()


def test_a_directory_that_others_can_write_to_is_skipped(tmp_path):
    first, second = parents = str(tmp_path / "first"), str(tmp_path / "second")
    for parent in parents:
        os.mkdir(parent)
    install_hooks(parents).parent.chmod(0o777)
    assert install_hooks(parents).is_relative_to(second)
    assert install_hooks((first,)) == HOOK_SOURCE_DIRECTORY


SHORT_LIVED_PAGES = """
const flags = ['--headless', '--no-sandbox', '--remote-debugging-pipe', '--user-data-dir=profile'];
const stdio = ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'];
const [, , , commandPipe, replyPipe] = require('child_process').spawn('chromium', flags, { stdio }).stdio;
let id = 0, rest = '', onReply;
replyPipe.on('data', (data) => {
  const messages = (rest + data).split('\\0');
  rest = messages.pop();
  for (const message of messages.map((text) => JSON.parse(text))) {
    if (message.id === id && message.result) onReply(message.result);
    else console.log(JSON.stringify(message));
  }
});
const sendCommand = (method, params) => new Promise((resolve) => {
  onReply = resolve;
  commandPipe.write(JSON.stringify({ id: ++id, method, params }) + '\\0');
});
(async () => {
  for (let page = 0; page < 20; page++) {
    const { browserContextId } = await sendCommand('Target.createBrowserContext');
    await sendCommand('Target.createTarget', { url: 'about:blank', browserContextId });
    await sendCommand('Target.disposeBrowserContext', { browserContextId });
  }
  console.log('done');
  sendCommand('Browser.close');
})();
"""


@pytest.mark.xdist_group("browsers")
def test_a_suite_on_a_shared_pipe_gets_only_its_own_replies(cli_runner):
    cli_runner.write_file("pages.cjs", SHORT_LIVED_PAGES)
    assert cli_runner.run(["node", "pages.cjs"]).stdout == "done\n"


def test_spawns_are_intercepted_in_a_node_without_the_diagnostics_channel(cli_runner):
    cli_runner.write_file(
        "old.cjs",
        "Object.defineProperty(process, 'versions', { value: { node: '18.20.5' } });"
        "require('diagnostics_channel').subscribe = () => {};",
    )
    code = "child_process.spawn('sh', ['-c', 'echo [$NODE_OPTIONS]', '--permission'], { stdio: 'inherit' })"
    line = 'NODE_OPTIONS="-r ./old.cjs $NODE_OPTIONS" node -e "$CODE"'
    assert cli_runner.run(["sh", "-c", line], env={"CODE": code}).stdout == "[-r ./old.cjs]\n"
