"""Headlines for Playwright's actions, waits and navigations, in Node and Python."""

import re

from testcam.results.messages.locators import describe_locator_quoted
from testcam.results.messages.parsed_error import ParsedError
from testcam.results.messages.phrases import get_url_path, split_identifier, truncate_text

_CALL = re.compile(
    r"(?i:page|frame|locator|elementHandle|keyboard|mouse|apiRequestContext|browserContext)"
    r"\.(\w+): (?:Error: )?(.*)"
)
_TIMEOUT = re.compile(r"(?:Test t|T)imeout (?:of )?\d+ms exceeded")
_METHOD_VERBS = {
    "click": "click",
    "dblclick": "double-click",
    "tap": "tap",
    "hover": "hover over",
    "focus": "focus",
    "check": "check",
    "uncheck": "uncheck",
    "set checked": "set",
    "fill": "fill",
    "clear": "clear",
    "type": "type in",
    "press sequentially": "type in",
    "press": "press a key in",
    "select option": "choose an option in",
    "set input files": "choose files for",
    "scroll into view if needed": "scroll to",
    "screenshot": "take a screenshot of",
    "text content": "read",
    "inner text": "read",
    "inner HTML": "read",
    "input value": "read",
    "get attribute": "read",
}
_BLOCKERS = {
    "element is not visible": "it is not visible",
    "element is not enabled": "it is disabled",
    "element is not editable": "it is not editable",
    "element is not stable": "it keeps moving",
    "element is outside of the viewport": "it is outside the viewport",
    "element is not attached": "it was removed from the page",
    "element was detached": "it was removed from the page",
    "did not find some options": "the option was not found",
    "option being selected is not enabled": "the option is disabled",
}


def summarize_action_error(error: ParsedError) -> str:
    call = _CALL.match(error.text)
    if not call and error.call_log and _TIMEOUT.match(error.text):
        # Older versions of Playwright for Python do not name the call.
        return (
            _summarize_wait_timeout(error, "a call")
            if not error.locator
            else _summarize_unnamed_timeout(error)
        )
    if not call:
        return ""
    method, reason = split_identifier(call[1]), call[2]
    has_timed_out = bool(_TIMEOUT.match(reason))
    reason = "it timed out" if has_timed_out else re.sub(r" at \w+://\S+", "", reason)
    if navigation := error.match_last_log_line(r'navigating to "(\S*)"'):
        return f"Could not go to {get_url_path(navigation[1])}: {reason}"
    if request := error.match_last_log_line(r"→ (\w+) (\S+)"):
        return f"{request[1]} {get_url_path(request[2])} failed: {reason}"
    if has_timed_out and (method.startswith("wait for") or not error.locator):
        return _summarize_wait_timeout(error, call[0].partition(":")[0])
    strict_violation = re.match(r"strict mode violation: (.*) resolved to (\d+) elements", reason)
    locator = strict_violation[1] if strict_violation else error.locator
    if not locator:
        return (
            f"Could not {_METHOD_VERBS[method]} an element: {reason}"
            if method in _METHOD_VERBS
            else call[0]
        )
    if strict_violation:
        reason = f"it matches {strict_violation[2]} elements"
    elif (
        has_timed_out
        and error.match_last_log_line(r"waiting for scheduled")
        and not error.match_last_log_line("navigations have")
    ):
        return f"Timed out waiting for the navigation after the {method} on {describe_locator_quoted(locator)}"
    elif has_timed_out or "has been closed" in reason:
        reason = _describe_blocker(error) or reason
    if method in _METHOD_VERBS:
        return f"Could not {_METHOD_VERBS[method]} {describe_locator_quoted(locator)}: {reason}"
    return f"{call[1]} failed on {describe_locator_quoted(locator)}: {reason}"


def _summarize_unnamed_timeout(error: ParsedError) -> str:
    return f"Timed out on {describe_locator_quoted(error.locator)}: {_describe_blocker(error)}".removesuffix(
        ": "
    )


def _describe_blocker(error: ParsedError) -> str:
    """Describe the last actionability check that failed in the call log, unless it passed later."""
    if error.is_element_missing:
        return "it was not found"
    is_actionable = False
    for line in reversed(error.call_log):
        if line.endswith("action done"):
            break
        if interceptor := re.fullmatch(
            r"(?:<.*> from )?(<.*>)(?: subtree)? intercepts pointer events", line
        ):
            return f"it is covered by {truncate_text(interceptor[1], 60)}"
        is_actionable = is_actionable or line.startswith("element is visible")
        for prefix, description in _BLOCKERS.items():
            if line.startswith(prefix) and not (
                is_actionable and prefix.startswith("element is not")
            ):
                return description
    return ""


def _summarize_wait_timeout(error: ParsedError, call: str) -> str:
    if error.locator:
        state = error.match_last_log_line(r"waiting for .*\)(?:\.\w+)?( to be \w+)$")
        actual_state = error.match_last_log_line(r"\w+ resolved to (visible|hidden)")
        reason = f": it is {actual_state[1]}" if actual_state else ""
        if error.is_element_missing:
            reason = ": it was not found"
        return f"Timed out waiting for {describe_locator_quoted(error.locator)}{state[1] if state else ''}{reason}"
    if awaited := error.match_last_log_line(
        r'waiting for (navigation|request|response|event)( to)?( ".*?"| /.*/\w*)?(?: until .*)?$'
    ):
        reached = error.match_last_log_line(r'navigated to "(\S*)"')
        suffix = f": the page went to {get_url_path(reached[1])}" if reached else ""
        return f"Timed out waiting for {awaited[1]}{awaited[2] or ''}{awaited[3] or ''}{suffix}"
    if event := re.search(r'while waiting for (event "\w+")', error.text):
        return f"Timed out waiting for {event[1]}"
    return f"Timed out in {call}"
