"""The marks that the unittest, Robot Framework and RSpec hooks write in less common cases.

The runners are real. The recorder is replaced by a control socket that logs capture requests.
"""

import contextlib
import glob
import os
import subprocess
import sys
import time

import pytest
from support import ROOT, build_environment

from testcam.injected.environment import build_hook_environment
from testcam.results.events.marks import MarksFile
from testcam.results.messages import format_step_title, parse_stack_frames
from testcam.session.control import ControlResponse, ControlServer

PYTHONS = [
    sys.executable,
    *glob.glob(os.path.expanduser("~/.pyenv/versions/3.[67].*/bin/python")),
    *glob.glob(str(ROOT / ".tools/bin/python3.14")),
]
ROBOT = [sys.executable, "-m", "robot", "--log", "NONE", "--report", "NONE"]


class Suite:
    """Runs a suite with the hooks. The file `screen` simulates the display's content."""

    def __init__(self, cli_runner, control_path):
        self.directory, self.write_file = cli_runner.directory, cli_runner.write_file
        self.control_path = control_path
        self.marks, self.captures = [], []
        self.write_file("screen", "")

    def handle_request(self, request):
        if request.failed_worker_id is not None:
            self.captures.append((time.monotonic(), (self.directory / "screen").read_text()))
        return ControlResponse()

    def run(self, *command, is_hooked=True):
        path = self.directory / "marks"
        env = build_environment(PYTHONDONTWRITEBYTECODE="1")
        path.unlink(missing_ok=True)
        if is_hooked:
            env |= build_hook_environment(env, should_hook_all_node_processes=False)
            env |= {"TESTCAM_MARKS": str(path), "TESTCAM_CONTROL": str(self.control_path)}
        with contextlib.closing(MarksFile(path)) as marks:
            process = subprocess.run(
                command,
                cwd=self.directory,
                env=env,
                capture_output=True,
                text=True,
                timeout=120,
            )
            self.marks = list(marks.read_new_lines(is_final=True))
        return process

    def list_marks(self, event):
        return [mark for mark in self.marks if mark.event == event]

    def list_results(self):
        """Return each attempt's name and status, followed by the captured screen if it failed."""
        names = {mark.id: mark.title.split(" › ")[-1] for mark in self.list_marks("start")}
        assert len(names) == len(self.list_marks("end"))
        return [
            (names[end.id], end.status, *self.list_failure_captures(end))
            for end in self.list_marks("end")
        ]

    def list_failure_captures(self, end):
        if end.status != "failed":
            return []
        failure_time = end.monotonic - end.failed_ago
        return [screen for t, screen in self.captures if t <= failure_time][-1:]


@pytest.fixture
def suite(cli_runner, tmp_path_factory):
    suite = Suite(cli_runner, tmp_path_factory.mktemp("s") / "control")
    with contextlib.closing(ControlServer(suite.control_path, suite.handle_request)):
        yield suite


CASES = """
import subprocess, sys, unittest

def set_screen(text):
    with open("screen", "w") as screen: screen.write(text)

class Inner(unittest.TestCase):
    def runTest(self): self.fail("inner")

class Cases(unittest.TestCase):
    def setUp(self):
        set_screen("set up")
        self.addCleanup(set_screen, "cleaned")
        if "set_up" in self.id(): raise OSError(u"no database \\u2603")
    def tearDown(self):
        set_screen("torn down")
        if "tear_down" in self.id(): raise OSError("locked")
    def test_a_error(self): set_screen("page"); raise KeyError(1)
    def test_b_set_up(self): pass
    def test_c_tear_down(self): pass
    @unittest.expectedFailure
    def test_d_expected(self): self.fail()
    def test_e_skips(self): self.skipTest("later")
    def test_f_nested(self):
        unittest.TestSuite([Inner()]).run(unittest.TestResult())
        subprocess.Popen([sys.executable, "-m", "unittest", "cases.Inner"], stderr=-1).communicate()
    def test_g_subtests(self):
        if not hasattr(self, "subTest"): set_screen("1"); self.fail("part")
        for n in "012":
            with self.subTest(n): set_screen(n); self.assertEqual(n, "0")
"""


def normalize_result(process):
    lines = (process.stdout + process.stderr).splitlines()
    return process.returncode, [line for line in lines if not line.startswith(("Ran ", "Finished"))]


@pytest.mark.parametrize("python", PYTHONS, ids=lambda path: path.split("/")[-3])
def test_unittest_is_captured_before_its_teardown_in_any_python(suite, python):
    suite.write_file("cases.py", CASES)
    command = python, "-m", "unittest", "-v", "cases.Cases"
    assert normalize_result(suite.run(*command, is_hooked=False)) == normalize_result(
        suite.run(*command)
    )
    assert suite.list_results() == [
        ("test_a_error", "failed", "page"),
        ("test_b_set_up", "failed", "set up"),
        ("test_c_tear_down", "failed", "torn down"),
        ("test_d_expected", "skipped"),
        ("test_e_skips", "skipped"),
        ("test_f_nested", "passed"),
        ("test_g_subtests", "failed", "1"),
    ]
    first_end = suite.list_marks("end")[0]
    assert (first_end.message, parse_stack_frames(first_end.stack)[0][1]) == ("KeyError: 1", 18)


@pytest.mark.parametrize("runner", [["unittest"], ["pytest", "-p", "no:pytest-qt"]], ids=min)
def test_an_assertion_is_captured_before_the_tests_own_finally(suite, runner):
    body = """
class Closing(unittest.TestCase):
    def test_it(self):
        try: set_screen("page"); ASSERTION
        finally: set_screen("closed")
    def test_later(self):
        try: ASSERTION
        except AssertionError: set_screen("later")
        raise KeyError
""".replace("ASSERTION", "assert 1 in []" if "pytest" in runner else "self.fail()")
    suite.write_file("cases.py", CASES.partition("class Inner")[0] + body)
    suite.run(sys.executable, "-m", *runner, "cases.py")
    assert [screen for *_, screen in suite.list_results()] == ["page", "later"]


def test_the_python_hooks_call_nothing_that_a_suite_has_patched(suite):
    patched_names = "builtins.open os.stat os.getpid os.path.exists shutil.which json.loads socket.socket.connect"
    source = f"""
import os, subprocess, unittest
from unittest import mock
class Spied(unittest.TestCase):
    def test_a(self):
        Spied.spies = [mock.patch(name).start() for name in {patched_names.split()}]
        os.environ["NEW"] = str(subprocess.call(["true"]))
    def test_b(self):
        mock.patch.stopall()
        self.assertEqual([spy for spy in self.spies if spy.called], [])
"""
    suite.write_file("cases.py", source)
    process = suite.run(sys.executable, "-m", "unittest", "cases")
    assert suite.list_results() == [("test_a", "passed"), ("test_b", "passed")], process.stderr


def test_a_repeated_unittest_run_counts_attempts(suite):
    repeat_source = """
for _ in range(2):
    unittest.TextTestRunner().run(unittest.TestSuite([Inner(), Cases("test_e_skips")]))
"""
    suite.write_file("cases.py", CASES + repeat_source)
    suite.run(sys.executable, "cases.py")
    assert [mark.attempt for mark in suite.list_marks("start")] == [1, 1, 2, 1]


def test_unittest_cases_under_pytest_are_reported_once(suite):
    suite.write_file("cases.py", CASES)
    suite.run(sys.executable, "-m", "pytest", "-p", "no:pytest-qt", "cases.py", "-k", "a_e or f_n")
    assert [mark.title for mark in suite.list_marks("start")] == [
        "cases.py::Cases::test_a_error",
        "cases.py::Cases::test_f_nested",
    ]


def test_importing_unittest_loads_no_channel(suite):
    code = "import sys, unittest; print(sorted({'testcam_channel', 'socket'} & set(sys.modules)))"
    assert (suite.run(sys.executable, "-c", code).stdout, suite.marks) == ("[]\n", [])


def test_a_django_worker_that_cannot_pickle_its_error_prints_its_usual_output(suite):
    suite.write_file("tblib.py", "raise ImportError")
    suite.write_file("settings.py", "SECRET_KEY = 'none'")
    case = "class {}(unittest.TestCase):\n    def test_it(self): assert {}\n"
    suite.write_file("test_a.py", "import unittest\n" + case.format("A", 0) + case.format("B", 1))
    process = suite.run(
        sys.executable, "-m", "django", "test", "--settings=settings", "--parallel=2"
    )
    assert "cannot pickle" in process.stderr and "<testcam" not in process.stdout + process.stderr
    assert ("test_a.A › test_it", "AssertionError") in {
        (start.title, end.message)
        for start in suite.list_marks("start")
        for end in suite.list_marks("end")
        if start.id == end.id
    }


LIBRARY = """
from robot.api.deco import keyword

def set_screen(text):
    with open("screen", "w") as screen: screen.write(text)
def fail_with_screen(text):
    set_screen(text); raise AssertionError(text)
def count_attempt():
    fail_with_screen(open("screen").read() + "+")
def input_text(locator, text): pass
def type_text(text): pass
@keyword("Enter ${pin} at once")
def enter_pin(pin): pass
"""


def run_robot(suite, tests, settings="", keywords="", options=()):
    suite.write_file("Page.py", LIBRARY)
    suite.write_file(
        "a.robot",
        f"*** Settings ***\nLibrary  Page.py\nTest Teardown  Set Screen  torn down\n{settings}\n"
        f"*** Test Cases ***\n{tests}\n*** Keywords ***\n{keywords}",
    )
    return suite.run(*ROBOT, *options, "a.robot")


def test_robot_shows_the_failure_that_failed_the_test(suite):
    tests = """
Caught
    TRY
        Fail With Screen  caught
    EXCEPT
        Set Screen  handled
    END
    Fail With Screen  later
In handler
    TRY
        Fail With Screen  caught
    EXCEPT
        Fail With Screen  handler
    END
Continued
    Run Keyword And Continue On Failure  Fail With Screen  first
    Fail With Screen  second
Retried
    Set Screen  ${EMPTY}
    Wait Until Keyword Succeeds  3x  0  Count Attempt
Loop
    FOR  ${n}  IN  one  two
        IF  $n == "two"  Fail With Screen  ${n}
    END
Teardown
    Run Keyword And Ignore Error  Fail With Screen  ignored
    [Teardown]  Fail With Screen  teardown
Unknown
    Set Screen  page
    No Such Keyword
"""
    assert run_robot(suite, tests).returncode == 7
    screens = [screen for _, _, screen in suite.list_results()]
    assert screens == ["later", "handler", "first", "+++", "two", "teardown", "page"]


def test_robot_steps_contain_no_typed_value(suite):
    tests = """
Types
    Sign in as "walnut1"
    Input Text  text=walnut2  locator=id:name
    Input Text  locator=id:code  text=walnut3
    Input Text  css=a  walnut4
    Type Text  walnut5
    Enter walnut6 at once
    Log  walnut7
    IF  False  Type Text  never
    [Teardown]  NONE
"""
    run_robot(suite, tests, keywords='Sign in as "${name}"\n    Input Text  id:user  ${name}')
    steps = suite.list_marks("step")
    assert [format_step_title(s.category, s.title, s.subtitle) or s.title for s in steps] == [
        'Sign in as "${name}"',
        "Input Text id:user",
        "Input Text",
        "Input Text id:code",
        "Input Text css=a",
        "Type Text",
        "Enter ${pin} at once",
    ]
    assert "walnut" not in repr(suite.marks)


def test_robot_reports_the_set_up_and_teardown_of_a_suite(suite):
    settings = "Suite Setup  Fail With Screen  set up\nSuite Teardown  Fail With Screen  teardown"
    run_robot(suite, "One\n    No Operation\nTwo\n    No Operation", settings)
    assert suite.list_results() == [
        ("One", "failed", "set up"),
        ("Two", "failed", "set up"),
        ("Suite teardown", "failed", "teardown"),
    ]
    assert [parse_stack_frames(end.stack)[0][1] for end in suite.list_marks("end")] == [4, 4, 5]


def test_robot_reports_tests_that_did_not_run_and_reruns(suite):
    tests = "One\n    Fail With Screen  page\nTwo\n    No Operation"
    assert run_robot(suite, tests, options=["--dryrun"]).returncode == 0 and not suite.marks
    run_robot(suite, tests, options=["--exitonfailure"])
    assert suite.list_results() == [("One", "failed", "page"), ("Two", "skipped")]
    run_robot(suite, tests, options=["--rerunfailed", "output.xml", "--output", "NONE"])
    assert [mark.attempt for mark in suite.list_marks("start")] == [0, 0]


SPEC = """
def set_screen(text) = File.write('screen', text)
RSpec.describe 'Desk' do
  after { set_screen 'torn down' }
  it('closes') do
    set_screen 'page'
    expect(1).to eq(2)
  ensure
    set_screen 'closed'
  end
  it('is pending') { pending; raise 'soon' }
  it('is fixed') { pending; set_screen 'fixed' }
  it('has invalid bytes') { set_screen 'invalid'; raise "\\xff \\"\\\\ \\e \\u2603".b }
  it('nests') { expect(`rspec inner_spec.rb`).to include('1 failure') }
  it('fakes') do
    [[File, :open], [Process, :clock_gettime], [ENV, :[]]].each { allow(_1).to receive(_2).with(:only) }
    IO.write('screen', 'faked')
    raise 'faked'
  end
  it { expect(1).to eq(1) }
  describe 'with a hook' do
    after(:context) { set_screen 'hook'; raise 'locked' }
    it('passes') { nil }
  end
  it('awaits') { set_screen 'unmet'; expect(double).to receive(:call) }
end
"""


def test_rspec_is_captured_at_the_failure(suite):
    suite.write_file("a_spec.rb", SPEC)
    suite.write_file("inner_spec.rb", "RSpec.describe('Inner') { it('fails') { raise 'inner' } }")
    process = suite.run("rspec", "--backtrace", "a_spec.rb", "--out", "report.txt")
    assert (process.returncode, process.stderr) == (1, "")
    assert b"testcam" not in (suite.directory / "report.txt").read_bytes()
    assert suite.list_results() == [
        ("closes", "failed", "page"),
        ("is pending", "skipped"),
        ("is fixed", "failed", "fixed"),
        ("has invalid bytes", "failed", "invalid"),
        ("nests", "passed"),
        ("fakes", "failed", "faked"),
        ("example at ./a_spec.rb:20", "passed"),
        ("awaits", "failed", "unmet"),
        ("passes", "passed"),
        ("An error occurred in an after(:context) hook", "failed", "hook"),
    ]
    ends = suite.list_marks("end")
    assert ends[3].message == 'RuntimeError: \ufffd "\\ \x1b \u2603'
    assert ends[6].title == "a_spec.rb › Desk › is expected to eq 1"


def test_rspec_activates_no_gem_and_reports_a_file_that_does_not_load(suite):
    expressions = (
        "Gem.loaded_specs.keys.sort, defined?(JSON), Coverage.result.keys.grep(/hooks|testcam/)"
    )
    suite.write_file("a_spec.rb", f"puts {expressions}\nraise 'broken'")
    suite.write_file("cover.rb", "require 'coverage'; Coverage.start")
    command = "ruby", "-r./cover", "-S", "rspec", "a_spec.rb"
    assert normalize_result(suite.run(*command, is_hooked=False)) == normalize_result(
        suite.run(*command)
    )
    assert [end.message for end in suite.list_marks("end")] == ["RuntimeError: broken"]


def test_a_version_without_a_hook_gets_a_warning_and_runs_unchanged(cli_runner):
    cli_runner.write_file("a.robot", "*** Test Cases ***\nOne\n    No Operation")
    cli_runner.write_file(
        "future_version.py",
        "import robot.version as v, robot\nv.VERSION = '8.0'\nrobot.run('a.robot')",
    )
    cli_runner.write_file("future_version.rb", "RSpec::Core::Version::STRING = '4.0.0'")
    cli_runner.write_file("a_spec.rb", "RSpec.describe('Desk') { it('passes') { nil } }")
    run = cli_runner.run(
        [
            "sh",
            "-c",
            f"{sys.executable} future_version.py && rspec -r ./future_version.rb a_spec.rb",
        ]
    )
    assert (run.returncode, run.chapters) == (0, [])
    assert "1 test, 1 passed" in run.stdout and "1 example, 0 failures" in run.stdout
    messages = [w["message"] for w in run.manifest["warnings"] if w["code"] == "runner-unsupported"]
    assert [message.split(",")[0] for message in messages] == [
        "testcam has no hook for Robot Framework 8.0",
        "testcam has no hook for RSpec 4.0.0",
    ]
