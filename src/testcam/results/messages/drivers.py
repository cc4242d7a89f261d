"""Headlines for the errors of Selenium, Puppeteer and Espresso."""

import re

from testcam.results.messages.parsed_error import ParsedError
from testcam.results.messages.phrases import truncate_around_difference, truncate_text

_MAX_ELEMENT_LENGTH = 50
_COVERED = re.compile(
    r"Element (<.*?>) is not clickable at point .*?"
    r"(?:would receive the click: (<.*>)|another element (<.*>) obscures it)"
)
_MISSING = re.compile(
    r'Unable to locate element: (?:\{"method":"[^"]*","selector":"(.*)"\}|([^;\n]*))'
    r"|(?:No element found for|[Ff]ailed to find element matching) selector:? (.*)"
)
_AWAITED = re.compile(
    r"Expected condition failed: waiting for (.*?) \(tried for |Waiting for (.*)\nWait timed out"
    r"|Waiting for selector `(.*)` failed"
)
_BY = re.compile(r"(?:element located by )?By\.(\w+): |By\(([\w ]+), (.*)\)")
_JAVA_ELEMENT = re.compile(r"^Element: \[\[.*\] -> (.*)\]$", re.MULTILINE)
_NOT_INTERACTABLE_REASONS = {
    "element not interactable": "is not interactable",
    "stale element reference": "is no longer in the page",
    "Node is either not clickable": "is not clickable",
    "Node is detached from document": "is no longer in the page",
}


def summarize_browser_driver_error(error: ParsedError) -> str:
    text = error.text
    if covered := _COVERED.search(text):
        covering_element = _format_start_tag(covered[2] or covered[3])
        return (
            f"Could not click {_format_start_tag(covered[1])}: it is covered by {covering_element}"
        )
    if awaited := _AWAITED.match(text):
        condition = _BY.sub(
            lambda by: by[3] or f"the element with {by[1]} ",
            awaited[1] or awaited[2] or awaited[3] or "",
        )
        condition = re.sub(r"^element to be located ", "", condition)
        return (
            f"Timed out waiting for {condition}"
            if "Timeout" in error.exception_name
            else f"Could not find {condition}"
        )
    if missing := _MISSING.search(text.partition("\n")[0]):
        selector = missing[1] or missing[2] or missing[3] or "an element"
        # Selenium converts a lookup by id to this selector.
        return "Could not find " + re.sub(r'^\[id="([\w-]+)"\]$', r"#\1", selector)
    for prefix, reason in _NOT_INTERACTABLE_REASONS.items():
        if text.startswith(prefix):
            locator = _JAVA_ELEMENT.search(text)
            subject = (
                f"The element with {locator[1].replace(': ', ' ', 1)}" if locator else "The element"
            )
            return f"{subject} {reason}"
    if (
        error.exception_name == "TimeoutException"
        and "\n" not in text
        and not re.match("(?i)time", text)
    ):
        return f"A wait timed out: {text}" if text else "A wait timed out"
    return ""


def _format_start_tag(markup: str) -> str:
    tag = re.sub(r' style="[^"]*"', "", markup.partition(">")[0])
    return truncate_text(tag + ">", _MAX_ELEMENT_LENGTH)


def summarize_espresso_error(error: ParsedError) -> str:
    text = error.text
    if missing := re.match(r"No views in hierarchy found matching: (.*)", text):
        return f"Could not find a view {_describe_view_matcher(missing[1])}"
    if ambiguous := re.match(r"'(.*)' matches (multiple|\d+) views", text):
        return f"Expected one view {_describe_view_matcher(ambiguous[1])}, got {ambiguous[2]}"
    if failed := re.match(r"Error performing '(.*?)(?:\(.*\))?' on view '(.*)'", text):
        reason = (
            ": it does not meet the action's constraints" if "following constraints" in text else ""
        )
        return f"Could not {failed[1].removeprefix('single ')} on the view {_describe_view_matcher(failed[2])}{reason}"
    mismatch = re.match(r"'(.*)' doesn't match the selected view", text)
    if not mismatch:
        return ""
    name = re.search(r"res-name=(\w+)", text)
    subject, matcher = (
        f"view {name[1]}" if name else "the view",
        _describe_view_matcher(mismatch[1]),
    )
    actual_text = re.search(
        r', text=(.*?), (?:error-text|hint|input-type)=|getText\(\) was "(.*)"', text
    )
    if actual_text and (exact := re.fullmatch(r'with text (".*")', matcher)):
        expected, actual = truncate_around_difference(
            exact[1], f'"{actual_text[1] or actual_text[2] or ""}"'
        )
        return f"Expected {expected} in {subject}, got {actual}"
    return f"Expected {subject} to match: {matcher}"


def _describe_view_matcher(matcher: str) -> str:
    matcher = re.sub(
        r"(?:with id:|view\.getId\(\))(?: is)? <?\S*?id/(\w+)>?", r"with id \1", matcher
    )
    text = r"(?:with text:|an instance of \S+TextView and view\.getText\(\).*? to match:) (?:is )?"
    return truncate_text(re.sub(text, "with text ", matcher), 80)
