"""Adds a listener to those of Robot Framework, however Robot is started."""

from testcam_attempts import Failure, open_reporter, report_unsupported_runner
from testcam_log import suppress_errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from testcam_attempts import AttemptReporter, SourceLocation

#: The first version that passes listeners a keyword's definition, which holds no typed value.
_SUPPORTED_VERSION_PREFIX = "7."
#: Their keywords do not change the screen, so one is reported as a step only if it fails.
_UTILITY_LIBRARIES = ("BuiltIn", "Collections", "DateTime", "OperatingSystem", "String", "XML")
_LOCATOR_PARAMETERS = ("locator", "selector")


class RunningItem:
    """A running keyword, loop iteration or branch."""

    def __init__(self, data: "Any", step_fields: "dict[str, Any] | None" = None) -> None:
        self.location: SourceLocation = data.source, data.lineno
        #: The fields of its step mark. None unless it is a keyword.
        self.step_fields = step_fields
        #: The failure of a child item, which becomes this item's if it fails.
        self.failure: Failure | None = None


class RobotListener:
    ROBOT_LISTENER_API_VERSION = 3
    #: After the user's listeners, which may change a test's status.
    ROBOT_LISTENER_PRIORITY = -1000

    def __init__(self, reporter: "AttemptReporter", is_rerun: bool) -> None:
        """`is_rerun` says that this process repeats the tests that failed in an earlier one."""
        self._reporter = reporter
        self._attempt_number = 0 if is_rerun else None
        self._item_stack: list[RunningItem] = []
        #: The failure of the running test, or of its suite's set-up.
        self._failure: Failure | None = None

    @suppress_errors
    def start_test(self, data: "Any", result: "Any") -> None:
        self._start_attempt(result.parent, result.name, includes_setup=bool(self._failure))

    @suppress_errors
    def end_test(self, data: "Any", result: "Any") -> None:
        # The RetryFailed listener turns a failed attempt into a skipped one.
        message, retry_suffix, _ = result.message.partition("\nSkipped for Retry")
        # Robot also fails the tests that it never ran because --exitonfailure ended the run.
        has_failed = (result.failed or retry_suffix) and not result.tags.robot("exit")
        status = "failed" if has_failed else "passed" if result.passed else "skipped"
        self._reporter.end_attempt(
            status, message, self._failure, file=str(data.source or ""), line=data.lineno or 0
        )
        if not message.startswith("Parent suite setup failed"):
            self._failure = None

    @suppress_errors
    def end_suite(self, data: "Any", result: "Any") -> None:
        self._failure = None

    @suppress_errors
    def start_user_keyword(self, data: "Any", definition: "Any", result: "Any") -> None:
        is_outermost = not any(item.step_fields for item in self._item_stack)
        self._start_keyword(data, definition, result, "test.step" if is_outermost else "")

    @suppress_errors
    def start_library_keyword(self, data: "Any", definition: "Any", result: "Any") -> None:
        category = "" if result.owner in _UTILITY_LIBRARIES else "keyword"
        self._start_keyword(data, definition, result, category)

    @suppress_errors
    def start_body_item(self, data: "Any", result: "Any") -> None:
        self._item_stack.append(RunningItem(data))

    @suppress_errors
    def end_body_item(self, data: "Any", result: "Any") -> None:
        item = self._item_stack.pop()
        if not result.failed:
            return
        failure = item.failure or self._capture_failure(item)
        if self._item_stack:
            _assign_failure(failure, result.type, self._item_stack[-1])
        elif result.type == "TEARDOWN" and not self._reporter.attempt_id:
            self._start_attempt(result.parent, "Suite teardown", includes_setup=True)
            self._reporter.end_attempt("failed", result.message, failure, file=str(data.source))
        else:
            self._failure = self._failure or failure

    def _start_attempt(self, suite: "Any", name: str, includes_setup: bool) -> None:
        self._reporter.start_attempt(
            "%s › %s" % (suite.full_name, name),
            attempt_number=self._attempt_number,
            includes_setup=includes_setup,
        )

    def _start_keyword(self, data: "Any", definition: "Any", result: "Any", category: str) -> None:
        """Report a keyword as a step of `category`. With an empty one, only if it later fails."""
        step_fields = {
            "title": definition.name,
            "category": category or "keyword",
            "subtitle": _get_locator(data, definition),
            "monotonic": self._reporter.channel.get_time(),
        }
        self._item_stack.append(RunningItem(data, step_fields))
        if category and self._reporter.attempt_id and not result.not_run:
            self._reporter.report_event("step", **step_fields)

    def _capture_failure(self, item: RunningItem) -> Failure:
        """Capture the screen for `item` now: whether it fails the test is known after teardown."""
        stack = [running_item.location for running_item in (*self._item_stack, item)]
        failure = Failure(self._reporter.channel.capture_screen(), stack)
        if item.step_fields and self._reporter.attempt_id:
            self._reporter.report_event("step", status="failed", **item.step_fields)
        return failure


def _assign_failure(failure: Failure, item_type: str, parent: RunningItem) -> None:
    """Give `parent` the failure that Robot reports: the first, unless it was caught or retried."""
    is_retried = parent.step_fields and parent.step_fields["title"] == "Wait Until Keyword Succeeds"
    if parent.failure is None or is_retried or item_type == "EXCEPT":
        parent.failure = failure


@suppress_errors
def _get_locator(data: "Any", definition: "Any") -> "str | None":
    """Return a keyword's first argument as it is written, if that is certainly a locator."""
    parameters = definition.args.argument_names
    if not (parameters and data.args) or definition.embedded:
        return None
    if parameters[0] not in _LOCATOR_PARAMETERS:
        return None
    argument = str(data.args[0])
    name, equals_sign, value = argument.partition("=")
    if equals_sign and (name in parameters or definition.args.var_named or "{" in name):
        return value if name == parameters[0] else None
    return argument


def _get_version() -> str:
    return str(__import__("robot.version").version.VERSION)


@suppress_errors
def _create_listener(settings: "Any") -> "RobotListener | None":
    if settings.dry_run:
        return None
    if not _get_version().startswith(_SUPPORTED_VERSION_PREFIX):
        report_unsupported_runner("Robot Framework " + _get_version())
        return None
    is_rerun = bool(settings["ReRunFailed"] or settings["ReRunFailedSuites"])
    is_pabot_worker = any(str(item).startswith("PABOTQUEUEINDEX:") for item in settings.variables)
    reporter = open_reporter(is_parallel=is_pabot_worker)
    return RobotListener(reporter, is_rerun) if reporter else None


def install_hook(settings_module: "ModuleType") -> None:
    # Robot reads this property once for a run, before it imports any library.
    original_property = getattr(getattr(settings_module, "RobotSettings", None), "listeners", None)
    if not isinstance(original_property, property):
        report_unsupported_runner("Robot Framework " + _get_version())
        return

    def get_listeners(settings: object) -> object:
        listeners = original_property.__get__(settings)
        listener = _create_listener(settings)
        return [*listeners, listener] if listener else listeners

    settings_module.RobotSettings.listeners = original_property.getter(get_listeners)
