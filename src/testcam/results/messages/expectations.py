"""Headlines for `expect`: Jest's matchers, and Playwright's in Node and Python."""

import re
from dataclasses import dataclass
from pathlib import PureWindowsPath

from testcam.results.messages.locators import describe_locator_quoted
from testcam.results.messages.parsed_error import ParsedError
from testcam.results.messages.phrases import (
    describe_first_change,
    format_mismatch,
    get_url_path,
    prepend_label,
    split_identifier,
    to_initial_uppercase,
    truncate_around_difference,
    truncate_text,
)

_MATCHER = re.compile(
    r"^(?:Timed out \d+ms waiting for )?expect(?:\((?P<on>.*?)\))?\.(?:resolves\.|rejects\.)?"
    r"(?P<not>not\.)?(?P<name>to\w+)[(:]",
    re.MULTILINE,
)
_PYTHON_EXPECT = re.compile(
    r"(?P<on>Locator|Page title|Page URL|Page|Response status) expected (?P<not>not )?"
    r"(?P<name>to [\w ]+?)(?: '(?P<value>.*)'| \[.*\] range.*)?(?:\n(?:Actual|Response|Error)|\Z)",
    re.DOTALL,
)
_ACTUAL = re.compile(r"^Actual value: ?(.*?) ?(?:\nError: |\Z)", re.MULTILINE | re.DOTALL)
_LABELED_VALUE = r"^{}( [a-z ]+)?: +(.*)"
_DIFF = re.compile(r"^- Expected.*\n\+ Received.*\n", re.MULTILINE)
_RECEIVED_TEXT = re.compile(r'^Received(?: \w+)?: +"[^"]', re.MULTILINE)
_JEST_DOM = re.compile(r"^(Expected (?:the )?element .*):\n +(.*)\nReceived:\n?(?: +(.*))?", re.M)
_STRICT = re.compile(r"strict mode violation: (.*) resolved to (\d+) elements")
_SCREENSHOT = re.compile(
    r"\d+ pixels \(ratio .*?\) are different|Expected an image \d+px by \d+px, received \d+px by \d+px"
    r"|Failed to take two consecutive stable screenshots"
)
_STATES = {
    **{state: state for state in ("visible", "hidden", "enabled", "disabled", "editable")},
    **{state: state for state in ("checked", "unchecked", "focused", "empty", "attached")},
    "readOnly": "read-only",
    "notEmpty": "not empty",
    "inactive": "not focused",
    "viewport ratio 0": "outside it",
}
_EQUALITIES = {"to be", "to equal", "to strict equal", "to match object"}


@dataclass(frozen=True)
class _Expectation:
    """An assertion on an element or a page."""

    subject: str
    #: Such as `to have text`.
    predicate: str
    is_negated: bool
    expected: str
    actual: str


def summarize_node_expect(error: ParsedError) -> str:
    if screenshot_headline := _summarize_screenshot_mismatch(error):
        return screenshot_headline
    matcher = _MATCHER.search(error.text)
    if not matcher:
        return ""
    text, predicate = error.text[matcher.start() :], split_identifier(matcher["name"])
    is_negated = bool(matcher["not"])
    label = error.text[: matcher.start()].strip().partition("\n")[0]
    if predicate == "to be OK":
        return prepend_label(label, _summarize_response_expectation(error, is_negated))
    is_page_assertion = matcher["on"] == "page" or predicate in ("to have URL", "to have title")
    locator_match = re.search(r"^Locator: +(.*)", text, re.MULTILINE) or _STRICT.search(text)
    if not (locator_match or is_page_assertion or error.locator or matcher["on"] == "locator"):
        return prepend_label(label, _summarize_value_expectation(text, predicate, is_negated))
    subject = (
        "the page"
        if is_page_assertion
        else describe_locator_quoted(locator_match[1] if locator_match else error.locator)
    )
    expected, actual = _find_labeled_value("Expected", text), _find_labeled_value("Received", text)
    if predicate.startswith("to be ") and expected:
        # An option can negate a matcher, as in `toBeChecked({ checked: false })`.
        is_negated, predicate = (
            expected.startswith("not "),
            f"to be {expected.removeprefix('not ')}",
        )
        expected = ""
    if expected.endswith("have attribute"):
        predicate, expected, actual = "to have the attribute", "", ""
    expectation = _Expectation(
        subject or "an element", predicate, is_negated, expected.removeprefix("not "), actual
    )
    if predicate == "to match aria snapshot":
        missing = re.search(r"^- +- (.*)", text, re.MULTILINE)
        difference = f": it differs at {truncate_text(missing[1])}" if missing else ""
        return prepend_label(label, _summarize_element_expectation(expectation, error) + difference)
    if (diff := _DIFF.search(text)) and (change := describe_first_change(text[diff.end() :], "-")):
        return prepend_label(label or f"In {expectation.subject}", change)
    return prepend_label(label, _summarize_element_expectation(expectation, error))


def summarize_python_expect(error: ParsedError) -> str:
    match, actual_match = _PYTHON_EXPECT.match(error.text), _ACTUAL.search(error.text)
    subject = describe_locator_quoted(error.locator) or "an element"
    if not match:
        if strict_violation := re.match(r"\w+Assertions\.(not_)?(\w+): .*strict mode", error.text):
            return _summarize_element_expectation(
                _Expectation(
                    subject,
                    split_identifier(strict_violation[2]),
                    bool(strict_violation[1]),
                    "",
                    "",
                ),
                error,
            )
        return _summarize_custom_message(error, actual_match) if actual_match else ""
    predicate, is_negated = match["name"].replace("Value", "value"), bool(match["not"])
    if match["on"].startswith("Response"):
        return _summarize_response_expectation(error, is_negated)
    if match["on"] != "Locator":
        subject = "the page"
        predicate = (
            predicate if match["on"] == "Page" else f"to have {match['on'].removeprefix('Page ')}"
        )
    expected, actual = match["value"], actual_match[1] if actual_match else None
    if expected is None:
        return _summarize_element_expectation(
            _Expectation(subject, predicate, is_negated, "", actual or ""), error
        )
    if predicate != "to have count":
        expected, actual = (
            _quote_value(expected),
            actual if actual is None else _quote_value(actual),
        )
    return _summarize_element_expectation(
        _Expectation(subject, predicate, is_negated, expected, actual or ""), error
    )


def _summarize_custom_message(error: ParsedError, actual_match: re.Match[str]) -> str:
    """Summarise a Python `expect` whose custom message replaced the line that names the matcher."""
    expected = re.search(r"^Expected value: '(.*)'$", error.text, re.MULTILINE)
    subject = describe_locator_quoted(error.locator) or "it"
    if _is_element_missing(error):
        sentence = f"{to_initial_uppercase(subject)} was not found"
    elif expected:
        # It is unknown whether the matcher was negated, so the operand is not called expected.
        operand, actual = truncate_around_difference(
            _quote_value(expected[1]), _quote_value(actual_match[1])
        )
        sentence = f"Checked {subject} against {operand}, got {actual}"
    else:
        sentence = f"Checked {subject}, got {truncate_text(actual_match[1])}"
    return prepend_label(error.text.partition("\n")[0], sentence)


def _quote_value(value: str) -> str:
    if pattern := re.fullmatch(r"re\.compile\('(.*)'(?:, [\w.|]+)?\)", value):
        return "/{}/".format(pattern[1].replace("\\\\", "\\"))
    return value if value.startswith("['") or value == "[]" else f'"{value}"'


def _find_labeled_value(label: str, text: str) -> str:
    match = re.search(_LABELED_VALUE.format(label), text, re.MULTILINE)
    if not match:
        return ""
    # A quoted string can span several lines.
    string = re.match(r'(?:not )?"(?:\\.|[^"\\])*"$', text[match.start(2) :], re.MULTILINE)
    return string[0] if string else match[2].rstrip()


def _is_element_missing(error: ParsedError) -> bool:
    if "element(s) not found" in error.text:
        return True
    # A timeout just after a navigation can leave the element that was read out of the call log.
    return error.is_element_missing and not _RECEIVED_TEXT.search(error.text)


def _summarize_element_expectation(expectation: _Expectation, error: ParsedError) -> str:
    expected, actual = truncate_around_difference(expectation.expected, expectation.actual)
    if expectation.predicate == "to have text" and expected and not expectation.is_negated:
        expectation_text = f"{expected} in {expectation.subject}"
    elif expectation.predicate == "to have count" and expected and not expectation.is_negated:
        matches = "match" if expected == "1" else "matches"
        expectation_text = f"{expected} {matches} for {expectation.subject.removeprefix('the ')}"
    else:
        predicate = expectation.predicate.replace("contain text", "contain").replace(
            "have attribute", "have attribute value"
        )
        expectation_text = f"{expectation.subject} {'not ' if expectation.is_negated else ''}{predicate} {expected}".strip()
    if strict_violation := _STRICT.search(error.text):
        return f"Expected {expectation_text}, but it matches {strict_violation[2]} elements"
    if _is_element_missing(error) and expectation.subject != "the page":
        return f"Expected {expectation_text}, but it was not found"
    if expectation.predicate.startswith("to be "):
        return (
            f"Expected {expectation_text}, but it is {_STATES[actual]}"
            if actual in _STATES
            else f"Expected {expectation_text}"
        )
    if actual and not (expectation.is_negated and actual == expected):
        return f"Expected {expectation_text}, got {actual}"
    return f"Expected {expectation_text}"


def _summarize_value_expectation(text: str, predicate: str, is_negated: bool) -> str:
    if dom := _JEST_DOM.search(text):
        expected, actual = truncate_around_difference(f'"{dom[2]}"', f'"{dom[3] or ""}"')
        return f"{dom[1]} {expected}, got {actual}"
    if (diff := _DIFF.search(text)) and (change := describe_first_change(text[diff.end() :], "-")):
        return change
    path = re.search(r"^Expected path: (.*)\n", text, re.MULTILINE)
    if path and predicate == "to have property":
        predicate, text = (
            f"{predicate} {truncate_text(path[1])}",
            re.sub(r"(?m)^\w+ path: .*", "", text),
        )
    expected, actual = (
        _find_labeled_value("Expected", text).removeprefix("not "),
        _find_labeled_value("Received", text),
    )
    signed_predicate = f"not {predicate}" if is_negated else predicate
    if "Received function did not throw" in text:
        return "Expected the function to throw, but it did not"
    if predicate in _EQUALITIES and expected:
        if is_negated:
            return f"Expected anything but {truncate_text(expected)}"
        if actual and not actual.startswith("serializes to"):
            return format_mismatch(expected, actual)
    measure = re.search(r"^Expected (length|number of \w+): ", text, re.MULTILINE)
    if measure and actual:
        expected_text = f"other than {expected}" if is_negated else expected
        return f"Expected the {measure[1]} to be {expected_text}, got {truncate_text(actual)}"
    expected, actual = truncate_around_difference(re.sub(r"^[<>]=? ", "", expected), actual)
    if actual and predicate.startswith(("to be ", "to contain", "to match")):
        return f"Expected {actual} {signed_predicate} {expected}".strip()
    subject = "the function" if re.search("called|throw|return", predicate) else "a value"
    expectation_text = f"Expected {subject} {signed_predicate} {expected}".strip()
    return f"{expectation_text}, got {actual}" if actual else expectation_text


def _summarize_response_expectation(error: ParsedError, is_negated: bool) -> str:
    request, status = (
        error.match_last_log_line(r"→ (\w+) (\S+)"),
        error.match_last_log_line(r"← (.*)"),
    )
    request_text = f"{request[1]} {get_url_path(request[2])}" if request else "the request"
    expectation_text = f"Expected {request_text} {'not ' if is_negated else ''}to succeed"
    return f"{expectation_text}, got {status[1]}" if status else expectation_text


def _summarize_screenshot_mismatch(error: ParsedError) -> str:
    if missing := re.match(
        r"A snapshot doesn't exist at (.*?)(?:, writing actual)?\.$", error.text, re.MULTILINE
    ):
        return f"There is no snapshot {PureWindowsPath(missing[1]).name} to compare with"
    mismatch = _SCREENSHOT.search(error.text)
    if not mismatch or not re.search("[Ss]creenshot|[Ss]napshot", error.text):
        return ""
    subject_suffix = f" of {describe_locator_quoted(error.locator)}" if error.locator else ""
    return prepend_label(
        f"The screenshot{subject_suffix} does not match", re.sub(r" \(ratio .*?\)", "", mismatch[0])
    )
