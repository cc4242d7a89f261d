"""Derives from each secret the patterns that the observer searches a page for."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from testcam.scrub.entropy import iter_word_spans
from testcam.scrub.spellings import iter_encodings, iter_escaped_spellings

#: The end of a text that introduces a password. The syntax is valid in JavaScript too.
LABEL_PATTERN = r"(pass(word|code|phrase)|pwd|\bpin|\bcode|\bcv[cv])(\s+(is|was|to))?[^\w.?!]*$"

#: A secret is recognized by this many leading characters, so also where a page truncates it.
_HEAD_LENGTH = 16
_PREFIX_LENGTH = 4
#: A shorter alphanumeric secret can be part of an ordinary word or number.
_MIN_DISTINCTIVE_LENGTH = 8
#: Letters alone can be an ordinary phrase up to this length, such as "wrong password".
_MAX_PHRASE_LENGTH = 24
#: The random part of a secret is also recognized by blocks of this length.
_BLOCK_LENGTH = 12
_MAX_LEADING_BLOCKS = 5
_ALPHANUMERIC_RUN = re.compile(rf"[A-Za-z0-9]{{{_BLOCK_LENGTH},}}")
#: A typed value that ordinary text contains by chance: a word, a short number, a date or a sequence.
_COMMON_VALUE = re.compile(
    r"[A-Za-z][a-z]{3,8}|[A-Z]{4,9}|\d{4,5}|(?=.*\D)[\W\d]{4,7}|(\d)\1+|0?123456(7|78|789|7890)?"
)
#: These three must agree with page/observer/secret-matcher.ts.
_WHITESPACE = re.compile("[\x00-\x20\xa0\xad\u200b]")
_LOWER_CASE_BIT = 32
_FNV_OFFSET_BASIS, _FNV_PRIME = 0x811C9DC5, 0x01000193


class MatchRule(IntEnum):
    """When an occurrence counts as a match. page/protocol.ts has the same values."""

    EXACT = 0
    #: Ignoring case and whitespace.
    NORMALIZED = 1
    WHOLE_WORD = 2
    #: Only as a text of its own, or after `LABEL_PATTERN`.
    STANDALONE = 3


class SecretPattern(NamedTuple):
    text: str
    rule: MatchRule

    def matches_text(self, text: str) -> bool:
        """Apply `rule` to `text` that a browser shows outside its pages, such as an address."""
        if self.rule is MatchRule.NORMALIZED:
            return self.text.lower() in _WHITESPACE.sub("", text).lower()
        if self.rule is MatchRule.EXACT or self.text not in text:
            return self.text in text
        words = re.finditer(rf"(?<!\w){re.escape(self.text)}(?!\w)", text)
        if self.rule is MatchRule.WHOLE_WORD:
            return any(words)
        return self.text in text.splitlines() or any(
            re.search(LABEL_PATTERN, text[: word.start()], re.IGNORECASE) for word in words
        )


@lru_cache(maxsize=4096)
def derive_patterns(secret: str, *, is_typed: bool) -> frozenset[SecretPattern]:
    """Return the patterns for each spelling of `secret`.

    A value that `is_typed` is often a throwaway word, so it must not match ordinary text.
    """
    rule = _choose_rule(secret, is_typed)
    patterns = {_build_pattern(text, rule) for text in (secret, *iter_escaped_spellings(secret))}
    for text in (*iter_encodings(secret), *_iter_random_blocks(secret)):
        if len(text) >= _MIN_DISTINCTIVE_LENGTH:
            patterns.add(_build_pattern(text, MatchRule.NORMALIZED))
    return frozenset(
        pattern for pattern in patterns if len(_WHITESPACE.sub("", pattern.text)) >= _PREFIX_LENGTH
    )


@lru_cache(maxsize=16384)
def compute_hash(pattern: SecretPattern) -> tuple[int, int, int, int]:
    """Return the `SecretHash` of page/protocol.ts, which a browser gets for `pattern`."""
    normalized = [unit | _LOWER_CASE_BIT for unit in _to_utf16(_WHITESPACE.sub("", pattern.text))]
    units = normalized if pattern.rule is MatchRule.NORMALIZED else _to_utf16(pattern.text)
    prefix, digest = 0, _FNV_OFFSET_BASIS
    for unit in normalized[:_PREFIX_LENGTH]:
        prefix = ((prefix << 4) ^ unit) & 0xFFFF
    for unit in units:
        digest = ((digest ^ unit) * _FNV_PRIME) & 0xFFFFFFFF
    return prefix, len(units), digest, pattern.rule


def _choose_rule(secret: str, is_typed: bool) -> MatchRule:
    if is_typed and _COMMON_VALUE.fullmatch(secret):
        return MatchRule.STANDALONE
    if len(secret) < _MIN_DISTINCTIVE_LENGTH:
        return MatchRule.WHOLE_WORD if secret.isalnum() else MatchRule.EXACT
    if len(secret) > _MAX_PHRASE_LENGTH or _has_digit(secret):
        return MatchRule.NORMALIZED
    return MatchRule.EXACT


def _build_pattern(text: str, rule: MatchRule) -> SecretPattern:
    if rule is MatchRule.NORMALIZED:
        compact = _WHITESPACE.sub("", text)
        # Without case and whitespace, the head of `IncorrectPassword1` is in an ordinary sentence.
        if compact == text and _is_words(text[:_HEAD_LENGTH]):
            rule = MatchRule.EXACT
        text = compact
    if rule is MatchRule.WHOLE_WORD or rule is MatchRule.STANDALONE:
        return SecretPattern(text, rule)
    return SecretPattern(text[:_HEAD_LENGTH], rule)


def _iter_random_blocks(secret: str) -> Iterator[str]:
    """Yield parts that identify `secret` where a page omits its start or wraps it."""
    for run in filter(_has_digit, _ALPHANUMERIC_RUN.findall(secret)):
        starts = range(0, len(run) - _BLOCK_LENGTH, _BLOCK_LENGTH)[:_MAX_LEADING_BLOCKS]
        blocks = [*(run[start : start + _BLOCK_LENGTH] for start in starts), run[-_BLOCK_LENGTH:]]
        yield from (block for block in blocks if not _is_words(block))


def _is_words(text: str) -> bool:
    return (0, len(text)) in iter_word_spans(text)


def _has_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)


def _to_utf16(text: str) -> list[int]:
    return list(memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H"))
