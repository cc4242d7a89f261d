"""Reports the events that unittest sends to its result, under its own runner or Django's."""

import re
import sys
from os.path import abspath
from posix import getpid
from traceback import format_exception_only
from unittest import SkipTest, TestCase, case

from testcam_attempts import extract_stack, is_inside_test, open_reporter
from testcam_log import log_warning, suppress_errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager
    from types import FrameType, TracebackType
    from typing import Any

    from _typeshed import ExcInfo
    from testcam_attempts import AttemptReporter, Failure

_TITLE_SEPARATOR = " › "
_UNEXPECTED_SUCCESS_MESSAGE = "The test was expected to fail, and passed."
_RESULT_METHODS = (
    "startTest",
    "stopTest",
    "addError",
    "addFailure",
    "addSubTest",
    "addSkip",
    "addExpectedFailure",
    "addUnexpectedSuccess",
)
#: By process id, since a worker may be a fork.
_listeners: "dict[int, ResultListener]" = {}
_patched_classes: "set[type]" = set()


class ResultListener:
    """Receives the calls to `result`. Its event methods have the signatures of a TestResult's."""

    def __init__(self, reporter: "AttemptReporter") -> None:
        self.reporter = reporter
        self.result: object = None
        self._status, self._message = "passed", ""
        self._failure: Failure | None = None

    def startTest(self, test: TestCase, includes_setup: bool = False) -> None:
        if self.reporter.attempt_id:
            self.stopTest(test)
        self._status, self._message, self._failure = "passed", "", None
        self.reporter.start_attempt(
            _get_title(test), includes_setup=includes_setup, reports_failure_immediately=True
        )

    def stopTest(self, test: TestCase) -> None:
        # A test that KeyboardInterrupt stops has no status.
        if self.reporter.attempt_id and sys.exc_info()[0] is not KeyboardInterrupt:
            location = _get_location(test)
            self.reporter.end_attempt(self._status, self._message, self._failure, **location)

    def addError(self, test: TestCase, err: "ExcInfo") -> None:
        message = "".join(format_exception_only(err[0], err[1])).rstrip()
        self._set_status(test, "failed", message, err[2])

    addFailure = addError

    def addSubTest(self, test: TestCase, subtest: TestCase, err: "ExcInfo | None") -> None:
        if err:
            self.addError(test, err)

    def addSkip(self, test: TestCase, reason: str) -> None:
        self._set_status(test, "skipped")

    def addExpectedFailure(self, test: TestCase, err: "ExcInfo") -> None:
        self._set_status(test, "skipped")

    def addUnexpectedSuccess(self, test: TestCase) -> None:
        self._set_status(test, "failed", _UNEXPECTED_SUCCESS_MESSAGE)

    def capture_failure(self, traceback: "TracebackType | None") -> None:
        """Capture the screen for the attempt's first error, whose traceback is `traceback`."""
        if self.reporter.attempt_id and not self._failure:
            self._failure = self.reporter.capture_failure(traceback)
            self.reporter.report_failure(self._failure)

    @suppress_errors
    def capture_assertion(self, stack_frame: "FrameType") -> None:
        if self.reporter.attempt_id and not self._failure:
            self.reporter.channel.capture_assertion(stack_frame)

    def _set_status(
        self,
        test: TestCase,
        status: str,
        message: str = "",
        traceback: "TracebackType | None" = None,
    ) -> None:
        # `setUpClass`, or Django's own set-up, fails outside any test.
        is_outside_test = not self.reporter.attempt_id
        if is_outside_test:
            self.startTest(test, includes_setup=status == "failed")
        if self._status != "failed":
            self._status, self._message = status, message
            if status == "failed":
                self.capture_failure(traceback)
            if self._failure:
                self._failure.stack = extract_stack(traceback)
        if is_outside_test:
            self.stopTest(test)


def _get_title(test: TestCase) -> str:
    fixture = re.match(r"(\w+) \((.*)\)$", test.id())
    levels = (fixture.group(2), fixture.group(1)) if fixture else test.id().rsplit(".", 1)
    return _TITLE_SEPARATOR.join(levels)


def _get_location(test: TestCase) -> "dict[str, Any]":
    """Return the `file` and the `line` where `test` is defined. The line is 0 if it is unknown."""
    code = getattr(getattr(test, getattr(test, "_testMethodName", ""), None), "__code__", None)
    file = getattr(sys.modules.get(type(test).__module__), "__file__", None) or ""
    # A decorator's wrapper is defined in another file.
    line = code.co_firstlineno if code and code.co_filename == file else 0
    return {"file": abspath(file), "line": line}


def _patch_result_method(result_class: type, name: str) -> None:
    """Forward calls of the method `name` to the listener.

    The class is patched and not the instance, since Django's workers pickle their results.
    """
    original_method = getattr(result_class, name)

    @suppress_errors
    def notify_listener(result: object, *args: object, **kwargs: object) -> None:
        listener = _listeners.get(getpid())
        # Ignore a result that a test created, and a `super()` call to a patched base class.
        if listener and result is listener.result and type(result) is result_class:
            getattr(listener, name)(*args, **kwargs)

    def call_original(*args: object, **kwargs: object) -> object:
        notify_listener(*args, **kwargs)
        try:
            return original_method(*args, **kwargs)
        except Exception as error:
            # Drop this frame, since Django prints the traceback of a result that it cannot pickle.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    setattr(result_class, name, call_original)


class _TestPartContext:
    """Wraps the context manager in which unittest runs a test's set-up or body.

    Before Python 3.11, an error in either reaches the result only after tearDown.
    """

    def __init__(self, outcome: "Any", context: "AbstractContextManager[object]") -> None:
        self._outcome, self._context = outcome, context

    def __enter__(self) -> object:
        return self._context.__enter__()

    def __exit__(self, *exc_info: "Any") -> "bool | None":
        self._capture_error(exc_info[0], exc_info[2])
        return self._context.__exit__(*exc_info)

    @suppress_errors
    def _capture_error(self, error_class: "type | None", traceback: "TracebackType | None") -> None:
        ignored_classes = (SkipTest, KeyboardInterrupt, getattr(case, "_ShouldStop", SkipTest))
        if error_class is None or issubclass(error_class, ignored_classes):
            return
        listener = _listeners.get(getpid())
        if (
            listener
            and listener.result is self._outcome.result
            and not self._outcome.expecting_failure
        ):
            listener.capture_failure(traceback)


def _patch_test_parts() -> None:
    outcome_class: Any = getattr(case, "_Outcome", None)
    original_method = getattr(outcome_class, "testPartExecutor", None)
    if original_method is None:
        log_warning(__name__, "This unittest has no _Outcome.testPartExecutor")
        return

    def create_context(outcome: object, *args: object, **kwargs: object) -> _TestPartContext:
        return _TestPartContext(outcome, original_method(outcome, *args, **kwargs))

    outcome_class.testPartExecutor = create_context


class _FailureExceptionDescriptor:
    """Replaces `TestCase.failureException`, which every assertion reads just before it raises.

    Unlike a wrapper around the assertion methods, it appears in no traceback.
    """

    def __init__(self, exception_class: "type[BaseException]") -> None:
        self._exception_class = exception_class

    def __get__(self, test: "TestCase | None", owner: object = None) -> "type[BaseException]":
        listener = _listeners.get(getpid())
        if test is not None and listener:
            listener.capture_assertion(sys._getframe(1))
        return self._exception_class


def watch_result(result: object) -> None:
    """Report the tests that run against `result`, unless a running test created it."""
    if getpid() not in _listeners:
        multiprocessing = sys.modules.get("multiprocessing")
        is_worker = multiprocessing and multiprocessing.current_process().name != "MainProcess"
        reporter = open_reporter(is_parallel=bool(is_worker))
        if not reporter:
            return
        _listeners[getpid()] = ResultListener(reporter)
    listener = _listeners[getpid()]
    if listener.reporter.attempt_id or is_inside_test():
        return
    listener.result = result
    if type(result) not in _patched_classes:
        _patched_classes.add(type(result))
        for name in _RESULT_METHODS:
            if hasattr(type(result), name):
                _patch_result_method(type(result), name)


TestCase.failureException = _FailureExceptionDescriptor(TestCase.failureException)  # type: ignore[assignment]
if sys.version_info < (3, 11):
    _patch_test_parts()
