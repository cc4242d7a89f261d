"""The pytest plugin that reports each test attempt to testcam.

pluggy reads the parameter names of a hook method, so `suppress_errors` cannot wrap one. Each hook
method therefore only calls methods that are wrapped. Each is also optional, since pytest refuses
to run with a plugin that implements an unknown hook.
"""

import os
import sys

import pytest
from testcam_attempts import AttemptReporter, extract_stack, find_channel, is_inside_test
from testcam_log import log_debug, log_warning, suppress_errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from logging import LogRecord
    from types import FrameType, TracebackType
    from typing import Any

    from pluggy import PluginManager, Result
    from testcam_attempts import Failure

_MAX_LOG_MESSAGES = 50
_PASSWORD_PARAMETER_SUFFIXES = ("password", "passwd", "passphrase", "passcode", "pwd", "secret")
#: The value of `logging.ERROR`.
_MIN_LOG_LEVEL = 40
#: The exceptions that end a test without failing it.
_SKIP_EXCEPTION_NAMES = ("Skipped", "XFailed")
#: The global that pytest adds to each module whose assertions it has rewritten.
_REWRITTEN_MODULE_GLOBAL = "@pytest_ar"

# A test may rebind `os.environ`.
_environment = os.environ


class ReporterPlugin:
    def __init__(self, reporter: AttemptReporter, config: "pytest.Config") -> None:
        self._reporter, self._config = reporter, config
        # The state of the current attempt, or between attempts of the previous one.
        self._node_id: str | None = None
        self._attempt_number = 0
        #: Whether the test is marked `xfail`, so that an error may not fail it.
        self._can_xfail = False
        self._failure: Failure | None = None
        self._status: str | None = None
        self._message = ""
        self._location: dict[str, Any] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_collectstart(self) -> None:
        # No earlier, since xdist's controller runs no tests. No later, since importing a test
        # module may start a browser.
        suppress_errors(self._reporter.channel.register_worker)()

    @pytest.hookimpl(optionalhook=True, hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: "pytest.Item") -> "Generator[None, object, None]":
        self._start_attempt(item)
        self._watch_unittest_result(item)
        yield

    @pytest.hookimpl(optionalhook=True, hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: "pytest.Item", call: "pytest.CallInfo[None]"
    ) -> "Generator[None, Result[pytest.TestReport], None]":
        # Before pytest formats the traceback, and before any fixture closes the window.
        self._capture_call_error(call)
        self._report_logs(item, call)
        outcome = yield
        self._record_outcome(item, call, outcome)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_assertrepr_compare(self) -> None:
        self._capture_assertion()

    @pytest.hookimpl(optionalhook=True)
    def pytest_collectreport(self, report: "pytest.CollectReport") -> None:
        self._report_collection_error(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str) -> None:
        message = "The worker crashed while it ran this test."
        suppress_errors(self._reporter.report_standalone_failure)(crashitem, message)

    @pytest.hookimpl(optionalhook=True)
    def pytest_unconfigure(self) -> None:
        suppress_errors(self._reporter.close)()

    @suppress_errors
    def _start_attempt(self, item: "pytest.Item") -> None:
        self._end_attempt()
        # A retry plugin reruns a test immediately, and each plugin counts attempts differently.
        self._attempt_number = self._attempt_number + 1 if self._node_id == item.nodeid else 1
        self._node_id = item.nodeid
        self._failure, self._status, self._message, self._location = None, None, "", {}
        self._can_xfail = any(True for _ in item.iter_markers("xfail"))
        self._reporter.start_attempt(
            item.nodeid,
            attempt_number=self._attempt_number,
            reports_failure_immediately=not self._can_xfail,
            passwords=_list_password_parameters(item),
        )

    def _end_attempt(self) -> None:
        if self._reporter.attempt_id and self._status:
            self._reporter.end_attempt(self._status, self._message, self._failure, **self._location)

    @suppress_errors
    def _watch_unittest_result(self, item: "pytest.Item") -> None:
        """Capture a TestCase's error when unittest passes it to `item`, which is its result."""
        for name in ("addError", "addFailure"):
            if hasattr(item, name) and name not in vars(item):
                setattr(item, name, self._wrap_result_method(getattr(item, name)))

    def _wrap_result_method(self, method: "Callable[..., object]") -> "Callable[..., object]":
        def call_method(*args: "Any", **kwargs: "Any") -> object:
            self._capture_unittest_error(*args, **kwargs)
            return method(*args, **kwargs)

        return call_method

    @suppress_errors
    def _capture_unittest_error(self, testcase: object, rawexcinfo: "Any") -> None:
        if rawexcinfo[0].__name__ not in _SKIP_EXCEPTION_NAMES:
            self._capture_failure(rawexcinfo[2])

    @suppress_errors
    def _capture_call_error(self, call: "pytest.CallInfo[None]") -> None:
        if call.excinfo is not None and call.excinfo.typename not in _SKIP_EXCEPTION_NAMES:
            self._capture_failure(call.excinfo.tb)

    @suppress_errors
    def _capture_assertion(self) -> None:
        stack_frame: FrameType | None = sys._getframe()
        while stack_frame and _REWRITTEN_MODULE_GLOBAL not in stack_frame.f_globals:
            stack_frame = stack_frame.f_back
        if stack_frame and self._reporter.attempt_id and not self._failure:
            self._reporter.channel.capture_assertion(stack_frame)

    def _capture_failure(self, traceback: "TracebackType | None" = None) -> None:
        """Capture the screen for the attempt's first error, whose traceback is `traceback`."""
        if self._reporter.attempt_id and not self._failure:
            self._failure = self._reporter.capture_failure(traceback)
            if not self._can_xfail:
                self._reporter.report_failure(self._failure)

    @suppress_errors
    def _report_collection_error(self, report: "pytest.CollectReport") -> None:
        # Under xdist the controller receives the same report.
        if report.failed and not _is_xdist_worker():
            lines = str(report.longrepr).splitlines()
            errors = [line[1:].strip() for line in lines if line.startswith("E ")]
            self._reporter.report_standalone_failure(report.nodeid, "\n".join(errors[-1:] + lines))

    @suppress_errors
    def _record_outcome(
        self,
        item: "pytest.Item",
        call: "pytest.CallInfo[None]",
        outcome: "Result[pytest.TestReport]",
    ) -> None:
        """Update the attempt's status from one phase's report, and end it after its teardown."""
        # `outcome.excinfo` is set when another plugin has raised, and then there is no report.
        if outcome.excinfo or not self._reporter.attempt_id:
            return
        report = outcome.get_result()
        if self._status != "failed":
            if report.failed:
                self._record_failure(item, call, report)
            elif report.skipped or report.when == "call":
                # Subtests are reported first, and the test itself last.
                self._status = report.outcome
        if report.when == "teardown":
            self._end_attempt()

    def _record_failure(
        self, item: "pytest.Item", call: "pytest.CallInfo[None]", report: "pytest.TestReport"
    ) -> None:
        self._status = "failed"
        self._capture_failure()
        crash = getattr(report.longrepr, "reprcrash", None)
        self._message = str(crash.message if crash else report.longrepr)
        self._location = {"file": str(item.path), "line": (item.location[1] or 0) + 1}
        if self._failure:
            self._failure.stack = extract_stack(call.excinfo.tb if call.excinfo else None)

    @suppress_errors
    def _report_logs(self, item: "pytest.Item", call: "pytest.CallInfo[None]") -> None:
        """Report the errors that `logging` and Qt recorded during `call`."""
        if not self._reporter.attempt_id:
            return
        plugin = self._config.pluginmanager.get_plugin("logging-plugin")
        records = getattr(getattr(plugin, "report_handler", None), "records", ())
        messages = [
            (_format_log_record(record), record.created)
            for record in records
            if record.levelno >= _MIN_LOG_LEVEL
        ]
        if call.when == "call" and hasattr(item, "qt_log_capture"):
            messages += [
                ("Qt: " + record.message, record.when.timestamp())
                for record in item.qt_log_capture.records
                if record.log_type_name not in ("DEBUG", "INFO") and not record.ignored
            ]
        for text, epoch_time in messages[-_MAX_LOG_MESSAGES:]:
            self._reporter.report_log_message(text, epoch_time)


def _format_log_record(record: "LogRecord") -> str:
    try:
        error = record.exc_info and record.exc_info[1]
        text = "%s: %s" % (record.name, record.getMessage())
        return "%s (%s: %s)" % (text, type(error).__name__, error) if error else text
    except Exception as format_error:
        # The record's arguments and their `__str__` methods are the suite's.
        log_debug(__name__, "Could not format a log record: " + type(format_error).__name__)
        return record.name


def _is_xdist_worker() -> bool:
    return "PYTEST_XDIST_WORKER" in _environment


def register_plugin(manager: "PluginManager", plugin: object, name: "str | None" = None) -> None:
    """Register `plugin` with `manager` under `name`, either completely or not at all."""
    try:
        manager.register(plugin, name)
    except Exception as error:
        log_warning(__name__, "pytest rejected the plugin", error)
        # pluggy keeps the methods that it accepted before the one that it rejected.
        if manager.is_registered(plugin):
            manager.unregister(plugin)


@suppress_errors
def _start_reporting(config: "pytest.Config") -> None:
    if _CHANNEL and not is_inside_test() and _CHANNEL.open_marks_file():
        register_plugin(config.pluginmanager, ReporterPlugin(AttemptReporter(_CHANNEL), config))


@pytest.hookimpl(optionalhook=True)
def pytest_configure(config: "pytest.Config") -> None:
    _start_reporting(config)


_CHANNEL = find_channel()
# At import, because a conftest or another plugin may connect to the display as it loads.
if _CHANNEL and _is_xdist_worker():
    _CHANNEL.register_worker(is_parallel=True)


def _list_password_parameters(item: "pytest.Item") -> "list[str]":
    """Return the values of the parameters named like a password that are in the id of `item`."""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    return [
        value
        for name, value in parameters.items()
        if isinstance(value, str)
        and name.lower().endswith(_PASSWORD_PARAMETER_SUFFIXES)
        and value.encode("unicode_escape").decode() in item.nodeid
    ]
