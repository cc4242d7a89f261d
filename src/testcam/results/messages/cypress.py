"""Headlines for Cypress errors, which follow a command's retries up to its timeout."""

import re

from testcam.results.messages.parsed_error import ParsedError
from testcam.results.messages.phrases import (
    to_initial_uppercase,
    truncate_around_difference,
    truncate_text,
)

_RETRY_TIMEOUT = re.compile(r"Timed out retrying(?: after \d+ms)?: (.*)", re.DOTALL)
_MISMATCH = re.compile(
    r"expected '(<.*?>)' to have (?:text|value) '(.*)', but the (?:text|value) was '(.*)'",
    re.DOTALL,
)
_MISSING = re.compile(r"Expected to find (?:element: `(.*?)`|content: '(.*?)' )")
#: Cypress prints each element's markup in a separate paragraph.
_COVERED = re.compile(
    r"`cy\.(\w+)\(\)` failed because this element:\s+`(<[^>]*>).*?`\s+"
    r"is being covered by another element:\s+`(<[^>]*>)",
    re.DOTALL,
)
_MAX_ELEMENT_LENGTH = 50


def summarize_retry_timeout(error: ParsedError) -> str:
    if not (match := _RETRY_TIMEOUT.match(error.text)):
        return ""
    reason = match[1]
    if mismatch := _MISMATCH.match(reason):
        expected, actual = truncate_around_difference(f'"{mismatch[2]}"', f'"{mismatch[3]}"')
        return f"Expected {expected} in {mismatch[1]}, got {actual}"
    if missing := _MISSING.match(reason):
        return "Could not find " + (missing[1] or f'"{missing[2]}"')
    if covered := _COVERED.match(reason):
        element, covering_element = (
            truncate_text(markup, _MAX_ELEMENT_LENGTH) for markup in covered.group(2, 3)
        )
        return f"Could not {covered[1]} {element}: it is covered by {covering_element}"
    first_line = reason.partition("\n")[0].replace("`", "").removesuffix(":")
    return first_line if first_line.startswith("cy.") else to_initial_uppercase(first_line)
