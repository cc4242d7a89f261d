"""A runner that renames a private member keeps its verdict, and the user is told which member.

A rename makes a package and its hook disagree about a name. These tests run the real packages, and
change the name on the hook's side, since Node's own modules and names such as `error` cannot be
changed on the other.
"""

import functools
import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from importlib.resources import files

import pytest
from marked_pixels import count_color_pixels, count_marker_pixels, iter_stored_frames
from support import FIXTURES, NODE_MODULES, build_environment

from testcam.injected.environment import build_hook_environment
from testcam.injected.hook_directory import install_hooks

RECENT_NODE_DIRECTORY = files("playwright") / "driver"
SUITES = FIXTURES / "private_members"
CHROMIUM = {"CHROMIUM": shutil.which("chromium-headless-shell")}
PLAYWRIGHT = "playwright test playwright.spec.js"
#: By command: the hook's files, and the members that they use. To save runs, the members that one
#: check covers are renamed together, and commas separate those groups. A quoted member is renamed
#: only where it is a string, because the hook has a name of its own with that spelling.
MEMBERS = {
    "jest": (
        "jest.cjs",
        "global, asyncError invocations errors, jest-matchers-object, "
        "suppressedErrors assertionCalls expectedAssertionsNumber isExpectingAssertions",
    ),
    "mocha mocha.spec.js": (
        "mocha-runner.cjs",
        "Runner Runnable, run, currentRetry titlePath, hook",
    ),
    "node --test node.spec.js": (
        "node-test.cjs",
        "getRunArgs 'fail' 'report', name parent passed isTodo error, reportedType, "
        "hookType parentTest startTime runHook",
    ),
    "cucumber-js": (
        "cucumber.cjs",
        "default Worker, run runTestRunHook, beforeTestRunHookDefinitions, "
        "aroundTestStep eventBroadcaster gherkinDocument pickle testCase skip supportCodeLibrary",
    ),
    "vitest run vitest.spec": (
        "vitest*.cjs",
        "m a _checkUnhandledErrors, onQueued, onCollected, filepath, tasks",
    ),
    "vitest run vitest.spec --config browser.config.mjs": (
        "vitest-page.cjs",
        "onCollected onTaskFinished onAfterRunFiles, onFilterStackTrace",
    ),
    PLAYWRIGHT: ("playwright-worker.cjs", "testBegin, testId"),
    f"PW_TEST_REPORTER=dot {PLAYWRIGHT}": ("playwright-config.cjs", "FullConfigInternal, config"),
    "wdio run wdio.conf.js": (
        "wdio.cjs",
        "_startSession _initSession, _config _framework _specs, _mocha _specFileRetryAttempts",
    ),
}
#: Each is one group of members that are renamed together.
BRIDGE_MEMBERS = [
    "server",
    "Page nullProgress",
    "reportAsNew waitForInitializedOrError isClosed mainFrame frames emulatedSize",
    "browserContext",
    "_browser",
    "options",
    "browserProcess",
    "instrumentation screencast delegate isStorageStatePage",
    "close frameattached",
    "addListener removeListener",
    "addClient removeClient",
    "onFrame dispose",
    "takeScreenshot",
    "_page url parentFrame context frameElement",
    "internalnavigation",
    "tracing",
    "onBeforeCall",
    "rawEvaluateJSON evaluateExpression adoptIfNeeded",
    # Without the following, the page is still bridged.
    "newDocument dialogManager rawValue preview failure",
    "attribution hasOpenDialogsForPage pageerror requestfailed crash",
    "metadata evaluate onDialog",
    "buffer frameSwapWallTime",
]


@dataclass
class HookedRun:
    returncode: int
    output: str
    marks: list[dict]
    log_records: list[dict]

    def get_statuses(self):
        """Return the status of each attempt by its title, or None for one that never ended."""
        statuses = {mark["id"]: mark["status"] for mark in self.marks if mark["event"] == "end"}
        starts = (mark for mark in self.marks if mark["event"] == "start")
        return {mark["title"]: statuses.get(mark["id"]) for mark in starts}

    def list_warnings(self):
        return [mark.get("message") for mark in self.marks if mark["event"] == "unsupported"]


def list_unreported(members, warnings):
    """Return those of the space-separated `members` whose new name is in none of `warnings`."""
    names = members.replace("'", "").split()
    return [name for name in names if not re.search(rf"\b{name}Renamed", " ".join(warnings))]


@pytest.fixture(scope="module")
def run_suite(tmp_path_factory):
    """Return a callable that runs a command with the hooks alone, after renaming `members`."""
    project = shutil.copytree(SUITES, tmp_path_factory.mktemp("suites"), dirs_exist_ok=True)
    (project / "node_modules").symlink_to(NODE_MODULES)
    compile_cache = tmp_path_factory.mktemp("compile-cache")
    installed_hooks = install_hooks()
    hook_variables = build_hook_environment({}, should_hook_all_node_processes=True)

    @functools.cache
    def run_command(command, members=""):
        directory = tmp_path_factory.mktemp("run")
        hooks = shutil.copytree(installed_hooks, directory / "node_modules" / "testcam")
        for path in (hooks / "node" / "runners").glob(MEMBERS[command][0]):
            for member in members.split():
                pattern = re.sub(r"^'(\w+)'$", r"(?<=')\1(?=')", member)
                # The file names in `require` calls stay.
                path.write_text(
                    re.sub(rf"(?<![/-])\b{pattern}\b", r"\g<0>Renamed", path.read_text())
                )
        marks, log = directory / "marks", directory / "log"
        marks.touch()
        log.touch()
        env = build_environment(TESTCAM_MARKS=str(marks), TESTCAM_LOG=str(log), **CHROMIUM)
        env["PATH"] = f"{NODE_MODULES / '.bin'}:{RECENT_NODE_DIRECTORY}:{env['PATH']}"
        # Much of a run's CPU time goes to compiling the runner. Node 22 and later can cache that.
        env["NODE_COMPILE_CACHE"] = str(compile_cache)
        for name, value in hook_variables.items():
            env[name] = value.replace(str(installed_hooks), str(hooks))
        result = subprocess.run(
            command, shell=True, cwd=project, env=env, capture_output=True, text=True, timeout=240
        )
        marks, log = (list(map(json.loads, path.read_text().splitlines())) for path in (marks, log))
        return HookedRun(result.returncode, result.stdout + result.stderr, marks, log)

    return run_command


@pytest.mark.xdist_group("private-members")
@pytest.mark.parametrize(
    ("command", "members"),
    [(command, group) for command, (_, groups) in MEMBERS.items() for group in groups.split(", ")],
)
def test_renamed_members_of_a_runner_are_reported_and_change_no_result(run_suite, command, members):
    expected, actual = run_suite(command), run_suite(command, members)
    assert {"passed", "failed"} <= set(expected.get_statuses().values()), expected.output
    assert (expected.list_warnings(), expected.log_records) == ([], [])

    assert actual.returncode == expected.returncode, actual.output
    assert "Renamed" not in actual.output and "node_modules/testcam" not in actual.output
    assert actual.get_statuses().items() <= expected.get_statuses().items()
    assert list_unreported(members, actual.list_warnings()) == [], actual.log_records
    assert [record for record in actual.log_records if record["level"] == "ERROR"] == []


def run_bridge_sessions(cli_runner, members, **variables):
    command = ["node", SUITES / "bridge.cjs", *members]
    run = cli_runner.run(command, "--keep-take", env=CHROMIUM | variables)
    assert (run.returncode, run.stdout) == (0, "".join(f"passed {name}\n" for name in members))
    return run


@pytest.mark.xdist_group("browsers")
def test_a_renamed_member_of_playwrights_server_is_reported_and_leaks_no_frame(cli_runner):
    # The first session has no rename, and shows that the page can be recorded.
    run = run_bridge_sessions(cli_runner, ["", *BRIDGE_MEMBERS])
    warnings = [w["message"] for w in run.manifest["warnings"] if w["code"] == "browser-unobserved"]
    assert list_unreported(" ".join(BRIDGE_MEMBERS), warnings) == []
    frames = [pixels for _, pixels in iter_stored_frames(run.directory)]
    assert any(count_color_pixels(pixels, "green") > 30_000 for pixels in frames)
    assert not any(map(count_marker_pixels, frames))


@pytest.mark.xdist_group("browsers")
def test_a_member_that_is_renamed_in_playwrights_own_source_is_reported(cli_runner):
    run = run_bridge_sessions(cli_runner, [""], RENAME_IN_PLAYWRIGHT="waitForInitializedOrError")
    assert "has no Page.waitForInitializedOrError" in run.warnings["browser-unobserved"]
