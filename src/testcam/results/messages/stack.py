"""Parses the stack frames in an error message."""

import re
from urllib.parse import unquote

_MAX_LINE_LENGTH = 2000
_NUMBER = r"(?P<line>\d{1,9})"
_EXTENSION = r"(?:py|[cm]?[jt]sx?|feature|robot|rst|txt|md|ya?ml)"
_JAVA = re.compile(
    rf"\s*at (?:[\w.@-]*/)*(?P<method>[\w.$<>-]+)[^()]*\((?P<file>[\w$-]+\.(?:java|kts?|groovy|scala)):{_NUMBER}\)"
)
_INNERMOST_FIRST = [
    re.compile(
        rf"\s*at (?!.*\beval at )(?:.*? \(|async )?(?P<file>(?!\d+:)\S.*?):{_NUMBER}:\d+\)?(?: \{{)?$"
    ),
    re.compile(
        rf"\s*(?:# |from )?(?P<file>(?:/[^:]+|\S+)\.(?:rb|rake|feature)):{_NUMBER}(?::in |$)"
    ),
    re.compile(rf".* \[(?P<file>\S+\.rb):{_NUMBER}\]:$"),
]
_OUTERMOST_FIRST = [
    re.compile(rf'\s*File "(?P<file>[^"<]+)", line {_NUMBER}'),
    # pytest's tracebacks, and the location at the end of a stored message.
    re.compile(rf"(?P<file>(?:[A-Z]:)?[^\s:]+\.{_EXTENSION}):{_NUMBER}(?::(?: in \S+| [\w.]+)?)?$"),
]


def parse_stack_frames(message: str) -> list[tuple[str, int]]:
    """Return the file and line of each frame in `message`, innermost first.

    A Java frame has no directory, so its package is used as one: `shop/CartTest.java`.
    """
    innermost_first: list[tuple[str, int]] = []
    outermost_first: list[tuple[str, int]] = []
    for line in message.splitlines():
        line = line[:_MAX_LINE_LENGTH].rstrip()
        if match := _JAVA.match(line):
            package = match["method"].split(".")[:-2]
            innermost_first.append(("/".join([*package, match["file"]]), int(match["line"])))
        elif frame := _match_frame(_INNERMOST_FIRST, line):
            innermost_first.append(frame)
        elif frame := _match_frame(_OUTERMOST_FIRST, line):
            outermost_first.append(frame)
    return [
        frame
        for frame in innermost_first + outermost_first[::-1]
        if not frame[0].startswith(("node:", "<"))
    ]


def _match_frame(patterns: list[re.Pattern[str]], line: str) -> tuple[str, int] | None:
    for pattern in patterns:
        if match := pattern.match(line):
            file = match["file"]
            if file.startswith("file://"):
                file = unquote(file.removeprefix("file://").partition("?")[0])
            return file, int(match["line"])
    return None
