"""Finds the parts of a test's title that may be a password that the test has not typed yet."""

import re

_ELLIPSIS = "…"
_PART = re.compile(
    # A list of parameters, a quoted string, or else a word.
    r"""(?P<open>\[)(?P<parameters>.*?)\](?=\s|$)"""
    r"""|(?<!\w)(?P<quote>["'`])(?P<string>.*?)(?P=quote)(?!\w)"""
    r"""|(?P<word>[^\s\["'`]+)"""
)
_PLAIN_WORD = re.compile(r".{0,3}|\(?[^\W\d_]+(?:[-/][^\W\d_]+)?[),.:;?]{0,2}")
#: A file, a qualified name or a test function, which comes from the source and not from test data.
_CODE_NAME = re.compile(r"\(?(?:.*::.*|[\w./@+-]+\.[A-Za-z_]\w*(?::\d+)*|[Tt]est\w*)[):]?")


def hide_possible_passwords(title: str) -> str:
    """Return `title` with an ellipsis for each parameter, string or word that is not a plain word.

    The time is quadratic in the length of `title`, which must have been truncated already.
    """
    return _PART.sub(_hide_part, title)


def _hide_part(part: re.Match[str]) -> str:
    if _PLAIN_WORD.fullmatch(part["parameters"] or part["string"] or part["word"] or ""):
        return part[0]
    if part["open"]:
        return f"[{_ELLIPSIS}]"
    if part["quote"]:
        return f"{part['quote']}{_ELLIPSIS}{part['quote']}"
    return part[0] if _CODE_NAME.fullmatch(part[0]) else _ELLIPSIS
