"""Builds a failure's headline: the one line that says why a test failed."""

import re

from testcam.results.messages import (
    actions,
    assertions,
    cypress,
    drivers,
    expectations,
    robot,
    rspec,
)
from testcam.results.messages.parsed_error import (
    MAX_INPUT_LENGTH,
    NODE_ASSERTION_CODE,
    ParsedError,
    parse_errors,
)
from testcam.results.messages.phrases import MAX_HEADLINE_LENGTH, truncate_text

#: Each returns "" for a message that it does not recognise. The more specific come first.
_SUMMARIZERS = (
    cypress.summarize_retry_timeout,
    actions.summarize_action_error,
    expectations.summarize_node_expect,
    expectations.summarize_python_expect,
    assertions.summarize_pytest_assertion,
    drivers.summarize_browser_driver_error,
    drivers.summarize_espresso_error,
    assertions.summarize_node_assertion,
    assertions.summarize_junit_assertion,
    assertions.summarize_assertj_assertion,
    rspec.summarize_matcher_failure,
    assertions.summarize_chai_assertion,
    assertions.summarize_unittest_assertion,
    assertions.summarize_expected_and_actual,
    robot.summarize_builtin_failure,
)
#: These class names are omitted from a headline, since they add no information.
_GENERIC_EXCEPTION_NAMES = {
    "",
    "Error",
    "Exception",
    "Failed",
    NODE_ASSERTION_CODE,
    "AssertionError",
    "AssertionFailedError",
    "TimeoutError",
    # Capybara's.
    "Ambiguous",
    "ElementNotFound",
    "ExpectationNotMet",
}


def build_headline(message: str) -> str:
    """Return a one-line summary of the scrubbed `message`, or "" if it has no content."""
    phase, message = robot.unwrap_error(message[:MAX_INPUT_LENGTH])
    first_error, *later_errors = parse_errors(message)
    if first_error.text.startswith("Test timeout of"):
        # A later error, which the timeout caused, names the call that was pending.
        timeout_errors = (
            other for other in later_errors if other.call_log or "Test timeout of" in other.text
        )
        first_error = next(timeout_errors, first_error)
    line = next(
        filter(None, (summarize(first_error) for summarize in _SUMMARIZERS)), ""
    ) or _summarize_first_line(first_error)
    return truncate_text(f"{phase} {line}".replace("\t", " "), MAX_HEADLINE_LENGTH)


def _summarize_first_line(error: ParsedError) -> str:
    lines = [line.strip() for line in error.text.splitlines() if re.search(r"[\w*]", line)]
    if not lines:
        return (
            "An assertion failed"
            if "assertion" in error.exception_name.lower()
            else error.exception_name
        )
    text = " ".join(lines[:2]) if lines[0].endswith(":") else lines[0]
    return (
        text
        if error.exception_name in _GENERIC_EXCEPTION_NAMES
        else f"{error.exception_name}: {text}"
    )
