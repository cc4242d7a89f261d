"""Headlines for Robot Framework, which wraps a keyword's error in its own message."""

import html
import re

from testcam.results.messages.parsed_error import ParsedError
from testcam.results.messages.phrases import (
    MAX_HEADLINE_LENGTH,
    truncate_around_difference,
    truncate_text,
)

_HTML_PREFIX = "*HTML*"
_PHASE = re.compile(r"((?:Parent suite |Keyword )?(?:[Ss]etup|[Tt]eardown) failed:)\n")
_WRAPPERS = re.compile(
    r"(?:Several failures occurred:\n\n1\) "
    r"|Keyword '.*?' failed after retrying .*? The last error was: )*"
)
_LATER_ERRORS = re.compile(r"\n\n2\) |\n\nAlso [\w ]*teardown failed:|\n\[RETRY\] ")
_CONTAINS = re.compile(r"('.*') (does not contain|contains|does not match) ('.*')", re.DOTALL)
_RELATIONS = {
    "does not contain": "to contain",
    "contains": "not to contain",
    "does not match": "to match",
}


def unwrap_error(message: str) -> tuple[str, str]:
    """Return `(phase, error)`: the setup or teardown that failed, if any, and the first error in
    `message`.
    """
    if message.startswith(_HTML_PREFIX):
        message = html.unescape(
            re.sub(r"<[^<>]*>", "", message.removeprefix(_HTML_PREFIX))
        ).lstrip()
    phase = _PHASE.match(message)
    rest = message[phase.end() :] if phase else message
    error = _WRAPPERS.sub("", rest, count=1)
    if phase or error != rest:
        error = _LATER_ERRORS.split(error, maxsplit=1)[0]
    return phase[1] if phase else "", error


def summarize_builtin_failure(error: ParsedError) -> str:
    """Summarise a failure of the BuiltIn library, which never truncates values."""
    if error.exception_name:
        return ""
    text = _LATER_ERRORS.split(error.text, maxsplit=1)[0]
    if match := _CONTAINS.fullmatch(text):
        return f"Expected {truncate_text(match[1], 60)} {_RELATIONS[match[2]]} {truncate_text(match[3], 60)}"
    if "Multiline strings are different:" in text and (
        lines := re.search(r"^-(?!-- first)(.*)\n(?:-.*\n)*\+(.*)", text, re.MULTILINE)
    ):
        return "The lines differ: {} != {}".format(*truncate_around_difference(lines[1], lines[2]))
    if len(text) > MAX_HEADLINE_LENGTH and "\n" not in text and text.count(" != ") == 1:
        return "{} != {}".format(*truncate_around_difference(*text.split(" != ")))
    return ""
