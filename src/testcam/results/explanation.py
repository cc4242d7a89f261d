"""Explains a failure from its error message together with its steps."""

import re

from testcam.results.attempt import Attempt
from testcam.results.messages import build_headline
from testcam.results.steps import AttemptResult

#: How Playwright's errors refer to an element.
_ELEMENT_ERROR = re.compile(r"^\W*(waiting for (?!navigation|event)|Locator:)", re.MULTILINE)
#: The whole message that a runner may give for a test that timed out.
_BARE_TIMEOUT = re.compile(r"(Test timeout|Timeout) of \d+ms exceeded")
_TARGET_STATE_PHRASES = {
    "missing": "it was not found",
    "hidden": "it is hidden",
    "disabled": "it is disabled",
    "covered": "another element covers it",
}


def build_attempt_headline(attempt: Attempt, result: AttemptResult) -> str:
    """Return the headline of the message of `attempt`, or name its failed step for a timeout."""
    headline, step = build_headline(attempt.message), result.failed_step
    if not (step and _BARE_TIMEOUT.match(headline)):
        return headline
    state = step.target.state if step.target else ""
    reason = f": {_TARGET_STATE_PHRASES[state]}" if state else ""
    return f'Timed out at "{step.title}"{reason}'


def is_element_failure(attempt: Attempt, result: AttemptResult) -> bool:
    """Return whether the failure concerns the element that the test looked for last."""
    step = result.failed_step
    return bool(_ELEMENT_ERROR.search(attempt.message) or (step and step.target))
