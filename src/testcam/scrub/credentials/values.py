"""Recognizes the values that appear where a credential could, but are not credentials."""

import re

UUID = re.compile(r"[\dA-Fa-f]{8}(?:-[\dA-Fa-f]{4}){3}-[\dA-Fa-f]{12}")

_PLACEHOLDER = re.compile(
    r"[*•x.…-]*|\$\{.*|\$\(.*|(?-i:\$[A-Z_]+)|%[sdr]|%\(\w+\)s|%\w+%|#?\{[\w.{ ]*\}*"
    r"|<[\w -]+>?|\[[A-Za-z ]+\]?"
    r"|none|null|nil|undefined|true|false|yes|no|on|off|str|string|bytes|any|object|optional",
    re.IGNORECASE,
)
_MESSAGE_WORDS = re.compile(
    r"\b(?:is|are|was|be|not|no|must|should|can|cannot|does|has|too|please|enter|your|the|or|and"
    r"|to|for|required|missing|invalid|incorrect|expired|empty|blank|failed|expected|error|field"
    r"|option|flag|argument|header|password|token|authentication|characters)\b",
    re.IGNORECASE,
)
_WORDS = re.compile(r"[^\W\d_]+(?:[ ,.'!:]+(?:[^\W\d_]+|\d+))*[.!]?")


def is_placeholder(value: str) -> bool:
    """Return whether `value` is a mask, a template variable, a type name or an empty value."""
    return bool(_PLACEHOLDER.fullmatch(value))


def is_message(value: str) -> bool:
    """Return whether `value` is a validation message, such as `Password is required`."""
    if " " not in value:
        return bool(_MESSAGE_WORDS.fullmatch(value))
    return bool(_WORDS.match(value) and _MESSAGE_WORDS.search(value))
