"""The same probes run under xvfb-run and under testcam, and may differ only as listed here."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest
from support import TESTCAM, build_environment

#: The variables that may differ, and why.
ALLOWED_VARIABLES = {
    "DISPLAY": "each wrapper picks a number",
    "XAUTHORITY": "and a file for the cookie",
    "PATH": "where `testcam` is not on it, a directory is added for `testcam mark`",
    "NODE_OPTIONS": "loads the Node hook",
    "MOCHA_OPTIONS": "loads Mocha's",
    "PW_TEST_REPORTER": "loads Playwright's",
    "PYTHONPATH": "loads the Python hooks",
    "SPEC_OPTS": "loads RSpec's",
    "MAVEN_OPTS": "turns Surefire's timestamps on",
    "PWD": "xvfb-run is a shell script",
}
TESTCAM_PREFIX = "TESTCAM_"
NODE = files("playwright") / "driver" / "node"
PYTHON = sys.executable
FILES = {
    "lib.mjs": "export const f = () => {};",
    "a.test.mjs": "import test from 'node:test'; import { f } from './lib.mjs';"
    "import { execSync } from 'child_process'; test('a', () => f(execSync('true')));",
    "test_a.py": "import subprocess, sys\n"
    "def test_a(): subprocess.check_call([sys.executable, '-c', 'import subprocess'])",
    ".coveragerc": "[run]\npatch = subprocess",
    "mine/sitecustomize.py": "import sys; sys.mine = True",
}
PROBES = {
    "arguments": 'printf "[%s]" "$@"',
    "signals": "grep -E '^Sig(Blk|Ign)' /proc/self/status",
    "descriptors": "ls /proc/self/fd",
    "limits": "umask; ulimit -a; nice; chrt -p $$ | cut -d: -f2",
    "locale": "locale; printf é | wc -m",
    "screen": "xdpyinfo | grep -E 'dimensions|depth of root|GLX|RANDR|XTEST'",
    "files": "ls",
    "packages": f"{PYTHON} -c 'import importlib.metadata as m; print(sorted(d.name for d in m.distributions()))'",
    "python": f"{PYTHON} -W error -c 'import sys; print(sys.path, sorted(sys.modules), sys.mine)'",
    "pytest": f"{PYTHON} -m coverage run -m pytest -p no:pytest-qt -p no:cacheprovider | grep -E 'plugins|^test_a'",
    "python coverage": f"{PYTHON} -m coverage combine -q; {PYTHON} -m coverage report",
    "node": "node --pending-deprecation -p '[process.execArgv, Object.keys(require.cache), process.noDeprecation]'",
    "node coverage": f"{NODE} --test --experimental-test-coverage --test-reporter=tap a.test.mjs | grep -F '|'",
}


def run_under_wrapper(wrapper, directory, *command):
    """Return the stdout of `command`, run in the C locale, in which Python would set LC_CTYPE."""
    env = build_environment(
        PYTHONPATH="mine", PYTHONDONTWRITEBYTECODE="1", TESTCAM_OUTPUT_DIR=str(directory / ".out")
    )
    env = {name: value for name, value in env.items() if not name.startswith(("LC_", "LANG"))}
    process = subprocess.run(
        [*wrapper, *command], cwd=directory, env=env, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert process.returncode == 0, process
    return process.stdout.decode()


@pytest.fixture
def run_under_both(cli_runner):
    """Return a function that gives a command's stdout under xvfb-run and under testcam."""
    for name, text in FILES.items():
        cli_runner.write_file(name, text)
    # The display number is far from those that other tests use.
    wrappers = ["xvfb-run", "-a", "-n", str(6000 + os.getpid() % 1000 * 2)], [*TESTCAM, "run", "--"]
    return lambda *command: [
        run_under_wrapper(wrapper, cli_runner.directory, *command) for wrapper in wrappers
    ]


def test_only_the_listed_variables_differ(run_under_both):
    expected, actual = (
        dict(pair.split("=", 1) for pair in text.split("\0") if pair)
        for text in run_under_both("env", "-0")
    )
    differing = {name for name, _ in expected.items() ^ actual.items()}
    assert {
        name for name in differing if not name.startswith(TESTCAM_PREFIX)
    } <= ALLOWED_VARIABLES.keys()
    assert actual["PYTHONPATH"].endswith(":mine") and actual["PATH"].startswith(expected["PATH"])


def test_every_probe_has_the_same_output(run_under_both):
    script = "".join(f"echo '### {name}'; {{ {line}; }} 2>&1\n" for name, line in PROBES.items())
    expected, actual = (
        dict(re.findall(r"### (.*)\n((?s:.*?))(?=### |\Z)", text))
        for text in run_under_both("sh", "-ec", script, "sh", "a  b", "", "-a", "é")
    )
    assert expected.keys() == PROBES.keys() and all(expected.values())
    assert "test_a.py" in expected["python coverage"] and "lib.mjs" in expected["node coverage"]
    assert actual == expected


COVERAGE_SCRIPT = """
const html = '<style>p { color: red }</style><script>eval("1 + 1")</script><p>Shop<input>';
const server = require('http').createServer((_, response) => response.setHeader('content-type', 'text/html').end(html));
const [executablePath, args] = [process.argv[2], ['--no-sandbox']];
const launchers = {
  playwright: () => require('playwright').chromium.launch({ executablePath }),
  puppeteer: () => require('puppeteer-core').launch({ executablePath, args }),
  pipe: () => require('puppeteer-core').launch({ executablePath, args, pipe: true }),
};
server.listen(0, '127.0.0.1', async () => {
  const browser = await launchers[process.argv[3]]();
  const page = await browser.newPage();
  await page.coverage.startJSCoverage({ reportAnonymousScripts: true, resetOnNavigation: false });
  await page.coverage.startCSSCoverage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  // A failed mark returns once testcam has inspected the page.
  if (process.env.TESTCAM_MARKS) await new Promise((done) => require('child_process').exec('testcam mark a --status failed', done));
  const covered = [...(await page.coverage.stopJSCoverage()), ...(await page.coverage.stopCSSCoverage())];
  const timed = await page.evaluate(() => performance.getEntriesByType('resource').map((entry) => entry.name));
  const texts = covered.map((entry) => entry.source || entry.text);
  console.log(JSON.stringify([...texts, ...timed.filter((name) => !name.endsWith('.ico'))].sort()));
  await browser.close();
  server.close();
});
"""


@pytest.mark.xdist_group("browsers")
@pytest.mark.parametrize("driver", ["playwright", "puppeteer", "pipe"])
def test_a_pages_coverage_holds_only_its_own_code(cli_runner, run_under_both, driver):
    cli_runner.write_file("page.cjs", COVERAGE_SCRIPT)
    expected, actual = map(
        json.loads, run_under_both("node", "page.cjs", shutil.which("chromium"), driver)
    )
    assert {"1 + 1", "p { color: red }"} <= set(expected) and actual == expected
    assert list(cli_runner.directory.glob(".out/*/*.mp4")), "the page was watched"
