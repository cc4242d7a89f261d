"""Distinguishes generated strings from words and short numbers."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_TOKEN = re.compile(r"[^\s_.,:/@=+\\-]+")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{2,14}(?:[A-Z][a-z]{3,14}){0,3}|[A-Z]{2,12})?\d{0,4}")
_JOINED_WORDS = re.compile(r"(?:[A-Z]?[a-z]{2,14})+|[A-Z]{4,}(?![a-z])")
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy\d]{5}|q[^u]", re.IGNORECASE)
_CHARACTER_CLASS_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
#: The mean is about 2 in random base62, and about 5 in a camel-case identifier.
_MAX_RANDOM_RUN_LENGTH = 2.8
_MIN_CASE_RATIO = 0.1


def iter_high_entropy_spans(text: str) -> Iterator[Span]:
    """Yield the spans of `text` that are neither words nor short numbers."""
    for token in _TOKEN.finditer(text):
        if not _WORDS.fullmatch(token[0]) or _UNPRONOUNCEABLE.search(token[0]):
            yield token.span()


def iter_word_spans(text: str) -> Iterator[Span]:
    """Yield the spans of `text` that read as words, also inside a token such as `MyPassword1!`."""
    for words in _JOINED_WORDS.finditer(text):
        if not _UNPRONOUNCEABLE.search(words[0]):
            yield words.span()


def is_high_entropy(text: str) -> bool:
    """Return whether more than half of `text` is neither words nor short numbers."""
    return 2 * sum(end - start for start, end in iter_high_entropy_spans(text)) > len(text)


def is_random_base62(text: str) -> bool:
    """Return whether `text` alternates between upper case, lower case and digits at random.

    This is stricter than `is_high_entropy`: hexadecimal hashes, UUIDs and long identifiers fail.
    """
    minority_case_count = min(sum(map(str.islower, text)), sum(map(str.isupper, text)))
    if minority_case_count < _MIN_CASE_RATIO * len(text):
        return False
    runs = _CHARACTER_CLASS_RUN.findall(text)
    return sum(map(len, runs)) < _MAX_RANDOM_RUN_LENGTH * len(runs)
