"""Headlines for the matchers of RSpec and Capybara."""

import re

from testcam.results.messages.parsed_error import ParsedError
from testcam.results.messages.phrases import (
    MAX_HEADLINE_LENGTH,
    format_mismatch,
    to_initial_uppercase,
    truncate_around_difference,
    truncate_text,
)

_STRING = r'"(?:\\.|[^"\\])*"'
_OBJECT = r"(?:#<[\w:]+> => )?"
_IDENTITY = re.compile(rf"expected {_OBJECT}(.*)\n +got {_OBJECT}(.*)")
_UNEQUAL = re.compile(r"expected: value != (.*)")
_COLLECTION = re.compile(
    r"expected collection contained: +(.*)\nactual collection contained: +(.*)"
)
_CALLS = re.compile(r"(.*)\.(\w+[?!=]?)\(.*\)\n +expected: (.*? times?).*\n +received: (\d+)")
_OTHER_TEXT = re.compile(
    rf"expected to find (?:visible )?\w+ ({_STRING}) with text ({_STRING}) but there were no "
    rf"matches\. Also found ({_STRING}), which"
)


def summarize_matcher_failure(error: ParsedError) -> str:
    text = error.text
    if error.exception_name:
        return ""
    if match := _IDENTITY.match(text) or _COLLECTION.match(text):
        # If both objects print alike, only RSpec's full message explains the failure.
        return format_mismatch(match[1], match[2]) if match[1] != match[2] else ""
    if match := _UNEQUAL.match(text):
        return f"Expected anything but {truncate_text(match[1], 80)}"
    if match := _CALLS.match(text):
        return (
            f"Expected {truncate_text(match[1])} to receive {match[2]} {match[3]}, got {match[4]}"
        )
    if match := _OTHER_TEXT.match(text):
        expected, actual = truncate_around_difference(match[2], match[3])
        return f"Expected {expected} in {match[1][1:-1]}, got {actual}"
    line = text.partition("\n")[0]
    if not line.startswith("expected ") or line.endswith(":"):
        return ""
    if len(line) > MAX_HEADLINE_LENGTH or "\\n" in line:
        line = re.sub(
            _STRING, lambda string: truncate_text(string[0].replace("\\n", " "), 50), line
        )
    return to_initial_uppercase(line)
