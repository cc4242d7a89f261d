"""Splits a stored message into errors, and each error into its class, text and call log."""

import re
from dataclasses import dataclass

from testcam.results.messages.stack import parse_stack_frames

#: Used as the `exception_name` of Node's `AssertionError`. Its messages resemble unittest's, but
#: have the opposite meaning.
NODE_ASSERTION_CODE = "ERR_ASSERTION"
MAX_INPUT_LENGTH = 8000
_EXCEPTION_CLASS = (
    r"(?:Capybara::\w+|(?:[\w$]+\.|[A-Z]\w*::)*[\w$]*(?:Error|Exception|Failure|Failed)(?!::))"
)
_EXCEPTION_PREFIX = re.compile(
    rf"(?:Caused by: )?({_EXCEPTION_CLASS})(?: \[\w+\])?(?::[ \t]*(?:Message:[ \t]*)?|$)",
    re.MULTILINE,
)
_NEXT_ERROR = re.compile(rf"\n[ \t]*\n(?={_EXCEPTION_CLASS}: |Test timeout of \d)")
_CALL_LOG = re.compile(r"^(?:E )?[ \t]*Call [Ll]og:$", re.MULTILINE)
_IGNORED_LINE = re.compile(
    r"\s*(?:at \S.*[)\d]$|#\d+ 0x|Stacktrace:|\(Session info: |\.\.\. \d+ more|Traceback \(most"
    r"|(?:Build|System|Driver) info: |[-=_ ]{5,}$)"
)
#: In Playwright's JUnit file, a message starts with the test's location and title.
_TEST_HEADER = re.compile(
    rf"(?:.*\n){{0,20}}?.*:\d+:\d+ › .*\n(?:.*\n){{0,5}}?(?= +(?:{_EXCEPTION_CLASS}: |Test timeout))"
)
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)+", re.MULTILINE)


@dataclass(frozen=True)
class ParsedError:
    #: The exception's class, with no package. It is empty if the message names none.
    exception_name: str
    #: The message without its class, stack trace and call log.
    text: str
    #: The lines of Playwright's call log.
    call_log: tuple[str, ...]

    def match_last_log_line(self, pattern: str) -> re.Match[str] | None:
        """Return the match of `pattern` on the last line of the call log that matches it."""
        return next(
            filter(None, (re.match(pattern, line) for line in reversed(self.call_log))), None
        )

    @property
    def locator(self) -> str:
        match = self.match_last_log_line(
            r"waiting for ((?:locator|get_?[bB]y|frame_?[lL]oc).*?)(?: to be \w+)?$"
        )
        return match[1] if match else ""

    @property
    def is_element_missing(self) -> bool:
        """Whether Playwright waited for an element, and logged nothing after that."""
        return bool(self.locator) and len(self.call_log) == 1


def parse_errors(message: str) -> list[ParsedError]:
    text = message[:MAX_INPUT_LENGTH].replace("\r\n", "\n").strip("\n")
    if header := _TEST_HEADER.match(text):
        text = re.sub(r"(?m)^ {4}", "", text[header.end() :])
    if tracebacks := list(_TRACEBACK.finditer(text)):
        text = text[tracebacks[-1].end() :]
    return [_parse_error(part) for part in _NEXT_ERROR.split(text)]


def _parse_error(part: str) -> ParsedError:
    head, *log_parts = _CALL_LOG.split(part, maxsplit=1)
    call_log = re.findall(r"^  - (.*)", "".join(log_parts), re.MULTILINE)
    lines = [
        line
        for line in head.split("\n")
        if not _IGNORED_LINE.match(line) and not parse_stack_frames(line)
    ]
    exception_name, text = "", "\n".join(lines).strip()
    # A wrapping exception repeats the class of its cause.
    while prefix := _EXCEPTION_PREFIX.match(text):
        exception_name, text = re.split(r"\.|::", prefix[1])[-1], text[prefix.end() :]
        if NODE_ASSERTION_CODE in prefix[0]:
            exception_name = NODE_ASSERTION_CODE
    return ParsedError(exception_name, text.strip(), tuple(call_log))
