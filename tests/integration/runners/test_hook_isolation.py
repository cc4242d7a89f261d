"""The Python and Ruby hooks never change a suite's result, and log their internal errors.

The runners are real. The control socket only acknowledges each request.
"""

import contextlib
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import build_environment

from testcam.injected.environment import build_hook_environment
from testcam.results.events.marks import parse_mark_line
from testcam.session.control import ControlResponse, ControlServer

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_cases.py"]
UNITTEST = [sys.executable, "-m", "unittest", "test_cases"]
ROBOT = [sys.executable, "-m", "robot", "-l", "NONE", "-r", "NONE", "-o", "NONE", "cases.robot"]
RSPEC = ["ruby", "-e", "require 'rspec/core'; RSpec::Core::Runner.invoke", "cases_spec.rb"]
#: Each suite has one test that fails and then one that passes.
SUITE_FILES = {
    "test_cases.py": """
import subprocess, unittest
class Cases(unittest.TestCase):
    def test_a_fails(self): assert 1 == 2
    def test_b_passes(self): subprocess.check_call(["true"])
""",
    "cases.robot": "*** Test Cases ***\nFails\n    Fail  no\nPasses\n    No Operation",
    "cases_spec.rb": """
RSpec.describe 'Cases' do
  it('fails') { expect(1).to eq(2) }
  it('passes') { expect(mock = double).to receive(:call); mock.call }
end
""",
}
BOTH_STATUSES = ["failed", "passed"]


class Project:
    """A directory with the suites. Packages in its `lib` shadow the installed ones."""

    def __init__(self, directory, control_path):
        self.directory, self.control_path = directory, control_path
        self.marks_path, self.log_path = directory / "marks", directory / "log"
        self.library_directory = directory / "lib"
        self.marks_path.touch()
        self.log_path.touch()
        for name, text in SUITE_FILES.items():
            self.write_file(name, text)

    def write_file(self, name, text):
        (self.directory / name).write_text(text)

    def run_command(self, command, is_hooked=True, **variables):
        """Return the exit status and the output of `command`, without its durations."""
        library = str(self.library_directory)
        env = build_environment(
            PYTHONPATH=library, RUBYLIB=library, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"
        )
        if is_hooked:
            env |= build_hook_environment(env, should_hook_all_node_processes=False)
            env["TESTCAM_MARKS"], env["TESTCAM_LOG"] = str(self.marks_path), str(self.log_path)
            env["TESTCAM_CONTROL"] = str(self.control_path)
        process = subprocess.run(
            command, cwd=self.directory, env=env | variables, capture_output=True, timeout=120
        )
        return process.returncode, re.sub(
            rb"[\d.]+ ?s(econds?)?\b", b"", process.stdout + process.stderr
        )

    def assert_same_result(self, command, expected_status=1, **variables):
        expected = self.run_command(command, is_hooked=False)
        assert expected[0] == expected_status, expected[1]
        assert self.run_command(command, **variables) == expected

    def rename_member(self, source, pattern):
        """Copy the module or package `source` to `lib`, with a suffix on each match of `pattern`."""
        target = self.library_directory / source.name
        self.library_directory.mkdir(exist_ok=True)
        if source.is_dir():
            shutil.copytree(
                source, target, ignore=shutil.ignore_patterns("test"), dirs_exist_ok=True
            )
        else:
            shutil.copy(source, target)
        match_count = 0
        for path in [target] if target.is_file() else target.rglob("*.[pr][yb]"):
            text, count = re.subn(pattern + r"\b", r"\g<0>_renamed", path.read_text())
            if count:
                path.write_text(text)
            match_count += count
        assert match_count

    def read_marks(self, event):
        lines = self.marks_path.read_bytes().splitlines()
        marks = [mark for mark, _ in map(parse_mark_line, lines)]
        return [mark for mark in marks if mark.event == event]

    def read_statuses(self):
        assert len(self.read_marks("start")) == len(self.read_marks("end"))
        return [mark.status for mark in self.read_marks("end")]

    def read_log(self):
        return [json.loads(line) for line in self.log_path.read_bytes().splitlines()]


@pytest.fixture
def project(tmp_path, tmp_path_factory):
    project = Project(tmp_path, tmp_path_factory.mktemp("s") / "control")
    with contextlib.closing(ControlServer(project.control_path, lambda request: ControlResponse())):
        yield project


def find_python_source(name):
    path = Path(importlib.util.find_spec(name).origin)
    return path.parent if path.name == "__init__.py" else path


def find_pyenv_python(version):
    paths = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    if not paths:
        pytest.skip(f"pyenv has no Python {version}")
    return paths[0]


@pytest.mark.parametrize(
    "command", [PYTEST, UNITTEST, ROBOT, RSPEC], ids=lambda c: c[-1] + c[2][:3]
)
def test_an_ordinary_suite_logs_nothing(project, command):
    project.run_command(command)
    assert (project.read_statuses(), project.read_log()) == (BOTH_STATUSES, [])


@pytest.mark.parametrize(
    ("pattern", "module", "command", "expected_statuses"),
    [
        (r"\bget_config", "_pytest", PYTEST, []),
        ("@pytest_ar", "_pytest", PYTEST, BOTH_STATUSES),
        (r"\breport_handler", "_pytest", PYTEST, BOTH_STATUSES),
        (r"\breprcrash", "_pytest", PYTEST, BOTH_STATUSES),
        ("pytest_assertrepr_compare", "_pytest", PYTEST, BOTH_STATUSES),
        ("_tearDownPreviousClass", "unittest", UNITTEST, []),
        ("_testMethodName", "unittest", UNITTEST, BOTH_STATUSES),
        ("_execute_child", "subprocess", UNITTEST, BOTH_STATUSES),
        (r"\bclose_fds", "subprocess", UNITTEST, BOTH_STATUSES),
        (r"(settings\.|def (?=listeners.*\s+return self\[))listeners", "robot", ROBOT, []),
        ("ReRunFailedSuites", "robot", ROBOT, []),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_renamed_python_member_changes_no_result(
    project, pattern, module, command, expected_statuses
):
    project.rename_member(find_python_source(module), pattern)
    project.assert_same_result(command)
    assert project.read_statuses() == expected_statuses
    # Lost attempts are never silent.
    assert expected_statuses or project.read_log()


@pytest.mark.parametrize("member", [None, "qt_log_capture", "log_type_name"])
def test_a_renamed_member_of_pytest_qt_loses_only_qts_messages(project, member):
    if member:
        project.rename_member(find_python_source("pytestqt"), member)
    source = SUITE_FILES["test_cases.py"].replace("assert 1 == 2", "qCritical('no font'); assert 0")
    project.write_file("test_cases.py", "from PySide6.QtCore import qCritical" + source)
    project.assert_same_result([*PYTEST, "-p", "pytestqt.plugin"])
    assert project.read_statuses() == BOTH_STATUSES
    expected_messages = [] if member else ["Qt: no font"]
    assert [mark.title for mark in project.read_marks("log")] == expected_messages


def test_a_plugin_that_pytest_rejects_is_removed_completely(project):
    project.write_file(
        "conftest.py",
        """
import pytest
class Specifications:
    @pytest.hookspec
    def pytest_handlecrashitem(self, renamed_parameter): pass
def pytest_addhooks(pluginmanager):
    pluginmanager.add_hookspecs(Specifications)
""",
    )
    project.assert_same_result(PYTEST)
    assert project.read_statuses() == []
    assert "pytest rejected the plugin" in project.read_log()[0]["message"]


@pytest.mark.parametrize(
    "member", ["_Outcome", "testPartExecutor", "_ShouldStop", "expecting_failure"]
)
def test_a_renamed_member_of_unittest_before_3_11_changes_no_result(project, member):
    python = find_pyenv_python("3.10")
    project.rename_member(python.parents[1] / "lib/python3.10/unittest", member)
    project.assert_same_result([python, *UNITTEST[1:]])
    assert project.read_statuses() == BOTH_STATUSES


def test_a_renamed_member_of_tox_changes_no_result(project):
    project.rename_member(find_python_source("tox"), r"\benvironment_variables")
    project.assert_same_result([sys.executable, "-c", "import tox.tox_env.api"], expected_status=0)
    assert [record["logger"] for record in project.read_log()] == ["hooks.python.tox_hook"]


def test_a_renamed_member_of_coverage_changes_no_result(project):
    project.rename_member(find_python_source("coverage"), r"\b_collector")
    # A .pth file starts coverage.py before sitecustomize if this variable is set.
    project.write_file(".coveragerc", "[run]")
    command = ["env", "COVERAGE_PROCESS_START=.coveragerc", *UNITTEST]
    project.assert_same_result(command, TESTCAM_DEBUG="1")
    assert project.read_statuses() == BOTH_STATUSES
    assert "_collector" in project.read_log()[0]["message"]


@pytest.mark.parametrize(
    ("gem", "member", "expected_statuses"),
    [
        ("core", "example_started", []),
        ("core", "example_finished", []),
        ("core", "example_group_started", BOTH_STATUSES),
        ("core", "notify_non_example_exception", BOTH_STATUSES),
        ("core", "fail_with_exception", BOTH_STATUSES),
        ("core", "set_exception", BOTH_STATUSES),
        ("core", "assign_generated_description", BOTH_STATUSES),
        ("mocks", "proxies", BOTH_STATUSES),
        ("mocks", "any_instance_recorders", BOTH_STATUSES),
        ("mocks", "@method_doubles", BOTH_STATUSES),
        ("mocks", "@expectation_set", BOTH_STATUSES),
        ("mocks", "expected_messages_received", BOTH_STATUSES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_renamed_rspec_member_changes_no_result(project, gem, member, expected_statuses):
    entry_path = subprocess.check_output(["gem", "which", f"rspec/{gem}"], text=True).strip()
    project.rename_member(Path(entry_path).parent, member)
    project.assert_same_result(RSPEC)
    assert project.read_statuses() == expected_statuses
    assert expected_statuses or project.read_marks("unsupported")


@pytest.mark.parametrize(("version", "expected_statuses"), [("2.7", []), ("3.6", BOTH_STATUSES)])
def test_an_old_python_runs_its_suite_and_its_own_sitecustomize(
    project, version, expected_statuses
):
    project.library_directory.mkdir()
    project.write_file("lib/sitecustomize.py", "print('customized')")
    project.assert_same_result([find_pyenv_python(version), *UNITTEST[1:]])
    assert (project.read_statuses(), project.read_log()) == (expected_statuses, [])


@pytest.mark.parametrize("command", [PYTEST, UNITTEST], ids=lambda command: command[2])
def test_lone_surrogates_are_replaced_in_python_marks(project, command):
    source = SUITE_FILES["test_cases.py"].replace("1 == 2", r"0, 'a\ud83d b\udcff \U0001f600'")
    project.write_file("test_cases.py", source)
    project.run_command(command)
    assert "a\ufffd b\ufffd \U0001f600" in project.read_marks("end")[0].message


def test_invalid_bytes_are_replaced_in_rspec_marks(project):
    project.write_file(
        "cases_spec.rb", r'RSpec.describe("Desk") { it("a\xff".b) { raise "b\xf0\x9f".b } }'
    )
    project.run_command([*RSPEC, "--format", "progress"])
    (end,) = project.read_marks("end")
    assert (end.title, end.message) == ("cases_spec.rb › Desk › a\ufffd", "RuntimeError: b\ufffd")


@pytest.mark.parametrize(("command", "language"), [(UNITTEST, "python"), (RSPEC, "ruby")])
def test_a_failed_request_is_logged_only_to_an_existing_file(project, command, language):
    project.control_path.unlink()
    start_time = time.time()
    project.assert_same_result(command)
    record = project.read_log()[0]
    assert [*record] == ["time", "pid", "level", "logger", "message"]
    assert (record["level"], record["logger"]) == ("WARNING", f"hooks.{language}.channel")
    assert start_time <= record["time"] <= time.time() and record["pid"] != os.getpid()
    assert "The join request failed" in record["message"] and "channel" in record["message"]
    project.log_path.unlink()
    project.assert_same_result(command)
    assert not project.log_path.exists()


@pytest.mark.parametrize("command", [UNITTEST, RSPEC], ids=["python", "ruby"])
def test_debug_records_need_testcam_debug(project, command):
    project.marks_path.unlink()
    project.assert_same_result(command)
    assert project.read_log() == []
    project.run_command(command, TESTCAM_DEBUG="1")
    assert {record["level"] for record in project.read_log()} == {"DEBUG"}


def test_a_bug_in_a_python_hook_is_logged_with_a_truncated_traceback(project):
    code = """
import sys, testcam_log
def raise_error(): raise ValueError("x" * 9000)
print(testcam_log.suppress_errors(raise_error)(), "logging" in sys.modules)
"""
    assert project.run_command([sys.executable, "-c", code]) == (0, b"None False\n")
    (record,) = project.read_log()
    assert (record["level"], len(record["message"])) == ("ERROR", 8000)
    assert "line 3, in raise_error\nValueError: xxx" in record["message"]


def test_a_bug_in_a_ruby_hook_is_logged_without_its_receiver(project):
    project.write_file(
        "cases_spec.rb",
        """
logger = Testcam::Logger.new('example')
logger.suppress_errors('Reading') { { 'NAME' => 'walnut' }.missing }
logger.suppress_errors('Raising') { raise 'x' * 9000 }
""",
    )
    assert project.run_command(RSPEC)[0] == 0
    first, second = project.read_log()
    assert first["message"].startswith("Reading failed\nNoMethodError: missing\n")
    assert "walnut" not in first["message"]
    assert (second["level"], len(second["message"])) == ("ERROR", 8000)
