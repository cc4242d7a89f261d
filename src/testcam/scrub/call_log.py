"""Reduces Playwright's call logs and page snapshots to the lines that explain a failure.

Both contain typed text, unescaped and with no end delimiter. So between a log's heading and the
next error, only lines that match an allowlist are kept.
"""

import re
from dataclasses import dataclass, field

from testcam.scrub.elements import sanitize_opening_tag

#: pytest prefixes each line of an error with `E`. The lookahead makes backtracking fail at once,
#: as a possessive quantifier would. Python 3.11.2 matches those incorrectly.
_INDENT = r"^(?:E(?= ))?[ \t]*(?![ \t])"
_HEADING = re.compile(
    rf"{_INDENT}(?:Call [Ll]og:|=+ logs =+|(?:Aria|# Page) snapshot:?)[ \t]*$", re.MULTILINE
)
_BULLET = re.compile(rf"{_INDENT}(?:- +)?(?:\d+ × )?")
_TYPING_ACTION = re.compile(rf'{_INDENT}(?:- +)?(?:\w+\.)?(fill|type|press)\("', re.MULTILINE)
_END_OF_FILL = re.compile(
    rf'"\)\n{_INDENT}(?:- +)?(?:attempting fill action|waiting for element to be)', re.MULTILINE
)
_NEXT_ERROR = re.compile(r" {0,4}(?:[\w.]*(?:Error|Exception)(?: \[\w+\])?: |Test timeout of \d)")
_STACK_FRAME = re.compile(
    r"\s+at \S.*(?::\d+\)?|\(<anonymous>\))$|[^\s:]+\.\w{1,4}:\d+(?:: (?:in )?[\w.<>]*)? ?$"
    r'|\s+File ".+", line \d+'
)
_ALLOWED_LINE = re.compile(
    r"waiting for (?:locator|get_?[bB]y\w+|frame_?[lL]ocator)\(.*"
    r'|waiting for (?:selector|event|request|response|navigation)(?: to)?(?: ["/].*| until "\w+")?'
    r'|navigat(?:ing|ed) to "\S*"(?:, waiting until "\w+")?'
    r"|(?:element is (?:not (?:visible|enabled|editable|stable|attached to the DOM)"
    r"|outside of the viewport|visible(?:, enabled)? and (?:stable|editable|enabled))"
    r"|element was detached from the DOM|did not find some options"
    r"|option being selected is not enabled)(?:, retrying| - waiting\.\.\.)?"
    r"|performing \w+ action|\w+ action done|waiting for scheduled navigations to finish"
    r"|navigations have finished|locator resolved to \d+ elements?"
    r"|(?:Test t|T)imeout (?:of )?\d+ms exceeded(?: while waiting on the predicate)?"
    r"|→ [A-Z]+ \S+|← \d{3}[A-Za-z ]{0,40}"
)
_RESOLVED_ELEMENT = re.compile(r"((?:locator|selector) resolved to (?:visible |hidden )?)(<.*)")
_INTERCEPTS_SUFFIX = " intercepts pointer events"
_URL_USERINFO_OR_QUERY = re.compile(r'(?<=://)[^/\s"]*@|[?#][^\s"]*')
_PASSWORD_FIELD = re.compile(r'resolved to (?:\w+ )?<input [^\n]{0,600}?type="password"')
_PASSWORD_NAME = re.compile(
    r"(?:waiting for |resolved to <input )[^\n]{0,600}?"
    r"(?:passw|\bpwd?\b|one-time-code|cc-number|cc-csc|data-testcam-mask)",
    re.IGNORECASE,
)
_VALUE_ASSERTION = re.compile(rf"toHaveValue|to have Value|{_INDENT}Expected value: ", re.MULTILINE)
_ASSERTION_OPERAND = re.compile(
    rf"({_INDENT}(?:Expected|Received|Actual)(?: \w+)?: +(?:not )?|expected (?:not )?to have [\w ]+? (?='))"
    r"(\S.*)",
    re.MULTILINE,
)
#: The operands of an assertion on a password field that are not the field's value.
_ELEMENT_STATE = re.compile(
    r"""(["']?)(?:|None|True|False|password|text|(?:in)?visible|hidden|(?:en|dis)abled|editable"""
    r"|readOnly|focused|inactive|empty|notEmpty|(?:at|de)tached|<element\(s\) not found>)\1\s*"
)
_ARIA_ASSERTION = re.compile(r"toMatchAriaSnapshot|to match Aria snapshot|Actual value: - \w")
_ALLOWED_ARIA_ASSERTION_LINE = re.compile(
    rf"{_INDENT}(?:(?:Locator|Timeout|[\w.]*Error): (?:(?! '-).)*|.*expect\(\w+\)\S+.*"
    r'|- +- \w+ "[^"]*"(?=$|:| \[))'
)


@dataclass
class _ErrorBlock:
    message_lines: list[str] = field(default_factory=list)
    log_lines: list[str] = field(default_factory=list)


def filter_call_logs(text: str) -> str:
    """Return `text` with the call log and snapshot of each error reduced to allowed lines."""
    heading = _HEADING.search(text)
    if not heading:
        return text
    text = text[: heading.start()] + _remove_typing_actions(text[heading.start() :])
    blocks, previous_line = [_ErrorBlock()], ""
    for line in text.split("\n"):
        if blocks[-1].log_lines and not previous_line.strip() and _NEXT_ERROR.match(line):
            blocks.append(_ErrorBlock())
        if blocks[-1].log_lines or _HEADING.match(line):
            blocks[-1].log_lines.append(line)
        else:
            blocks[-1].message_lines.append(line)
        previous_line = line
    return "\n\n".join(map(_format_error_block, blocks))


def _remove_typing_actions(log: str) -> str:
    """Remove each `fill`, `type` and `press` entry from `log`, with its argument.

    This runs before the allowlist, because typed text can imitate an allowed line.
    """
    parts, position = [], 0
    while action := _TYPING_ACTION.search(log, position):
        parts.append(log[position : action.start()])
        if action[1] == "fill":
            end_of_fill = _END_OF_FILL.search(log, action.end())
            end = end_of_fill.start() if end_of_fill else -1
        else:
            # No entry follows these actions, so only the last delimiter cannot be typed text.
            end = log.rfind('")', action.end())
        position = end + len('")') if end >= 0 else len(log)
    return "".join(parts) + log[position:]


def _format_error_block(block: _ErrorBlock) -> str:
    message, log = "\n".join(block.message_lines).rstrip(), "\n".join(block.log_lines)
    if _ARIA_ASSERTION.search(message):
        matches = map(_ALLOWED_ARIA_ASSERTION_LINE.match, block.message_lines)
        message = "\n".join(match[0] for match in matches if match)
    if _PASSWORD_FIELD.search(log) or (
        _VALUE_ASSERTION.search(message) and _PASSWORD_NAME.search(log)
    ):
        message = _ASSERTION_OPERAND.sub(_redact_operand, message)
    # Retries repeat entries. The last occurrences are kept, as they show how the action ended.
    entries = dict.fromkeys(filter(None, map(_sanitize_log_line, reversed(block.log_lines))))
    if entries:
        message += "\nCall log:" + "".join(f"\n  - {entry}" for entry in reversed(entries))
    stack = "\n".join(line for line in block.log_lines if _STACK_FRAME.match(line))
    return f"{message}\n\n{stack}" if stack else message


def _redact_operand(match: re.Match[str]) -> str:
    label, operand = match.groups()
    if _ELEMENT_STATE.fullmatch(operand):
        return match[0]
    quote = operand[0] if operand[0] in "'\"" and "Actual" not in label else ""
    return f"{label}{quote}***{quote}"


def _sanitize_log_line(line: str) -> str:
    """Return `line` without field values and URL queries, or "" if it is not an allowed line."""
    line = _BULLET.sub("", line).rstrip()
    if resolved := _RESOLVED_ELEMENT.fullmatch(line):
        return resolved[1] + sanitize_opening_tag(resolved[2])
    if line.startswith("<") and line.endswith(_INTERCEPTS_SUFFIX):
        element, separator, ancestor = line.rpartition("> from <")
        if separator and line.endswith(" subtree" + _INTERCEPTS_SUFFIX):
            element, ancestor = sanitize_opening_tag(element), sanitize_opening_tag("<" + ancestor)
            return f"{element} from {ancestor} subtree{_INTERCEPTS_SUFFIX}"
        return sanitize_opening_tag(line) + _INTERCEPTS_SUFFIX
    if not _ALLOWED_LINE.fullmatch(line):
        return ""
    has_url = line.startswith(("→", "navigat", "waiting for nav", "waiting for re"))
    return _URL_USERINFO_OR_QUERY.sub("", line) if has_url else line
