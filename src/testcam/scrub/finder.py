"""Finds known secrets in a text, in time that is linear in the length of the text.

One rule covers every way to truncate or wrap a value: any `_NGRAM_LENGTH` consecutive characters
of a secret match, ignoring case and whitespace. A match of plain words may be a coincidence, so it
must be longer, or must touch an ellipsis where a runner truncated the value. Words that are
separated by spaces match only a secret that has spaces too.
"""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from testcam.scrub.entropy import Span, iter_high_entropy_spans, iter_word_spans
from testcam.scrub.spellings import decode_escapes, iter_encodings
from testcam.scrub.variables import Secret

REDACTION_PLACEHOLDER = "***"
_NGRAM_LENGTH = 8
_MIN_MULTI_WORD_MATCH_LENGTH = 12
_MIN_SINGLE_WORD_MATCH_LENGTH = 16
_MIN_AFFIX_LENGTH = 4
_MIN_ENCODING_LENGTH = 6
#: Line wrapping and quoting insert these into a value. A URL has `+` for a space.
_IGNORED_CHARACTERS = " \t\n\r\xa0+\\"
_NORMALIZE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase, _IGNORED_CHARACTERS)
#: Every n-gram contains one aligned block of the text, so a block lookup rules out most texts.
_BLOCK_LENGTH = _NGRAM_LENGTH // 2
_BLOCK = re.compile("." * _BLOCK_LENGTH)
_PHRASE = re.compile(r"[A-Za-z]+(?: [A-Za-z]+)+")
_ELLIPSIS = re.compile(r"\.\.\.|…|\[\d{1,9}chars\]")


class SecretFinder:
    """An index of secrets. It is not thread-safe."""

    def __init__(self) -> None:
        self._unindexed_secrets: list[Secret] = []
        self._secrets: set[Secret] = set()
        #: Values that are shorter than an n-gram, and so must match exactly.
        self._short_values: set[str] = set()
        self._full_values: set[str] = set()
        #: The lengths of `_full_values`, by their first n-gram.
        self._lengths_by_ngram: dict[str, set[int]] = defaultdict(set)
        self._ngrams: set[str] = set()
        self._high_entropy_ngrams: set[str] = set()
        #: The n-grams of the secrets that contain a space.
        self._phrase_ngrams: set[str] = set()
        self._blocks: set[str] = set()
        self._prefixes: set[str] = set()
        self._suffixes: set[str] = set()

    def add_secret(self, secret: Secret) -> None:
        if secret not in self._secrets:
            self._secrets.add(secret)
            self._unindexed_secrets.append(secret)

    def redact_secrets(self, text: str) -> str:
        return redact_spans(text, self.find_secret_spans(text))

    def find_secret_spans(self, text: str) -> list[Span]:
        """Return the spans of `text` that match a secret in any spelling. They may overlap."""
        while self._unindexed_secrets:
            self._index_secret(self._unindexed_secrets.pop())
        return find_spans_with_escapes(text, self._iter_spans) if self._secrets else []

    def _index_secret(self, secret: Secret) -> None:
        # Decoding the text also decodes any part of a secret that looks like an escape sequence.
        for value in {secret.value, decode_escapes(secret.value)[0]}:
            normalized = value.translate(_NORMALIZE)
            if len(normalized) >= _NGRAM_LENGTH:
                first_ngram = normalized[:_NGRAM_LENGTH]
                self._full_values.add(normalized)
                self._lengths_by_ngram[first_ngram].add(len(normalized))
                self._blocks |= _collect_substrings(first_ngram, _BLOCK_LENGTH)
            elif value == secret.value or len(normalized) >= _MIN_AFFIX_LENGTH:
                self._short_values |= {value, value.replace(" ", "+"), value.replace("\\", "\\\\")}
            if " " in value:
                self._phrase_ngrams |= _collect_substrings(normalized, _NGRAM_LENGTH)
            if not secret.is_composite:
                self._index_substrings(value, normalized)
        for encoded in set(iter_encodings(secret.value)):
            normalized = encoded.translate(_NORMALIZE)
            if len(encoded) >= _MIN_ENCODING_LENGTH and len(normalized) < _NGRAM_LENGTH:
                self._short_values.add(encoded)
            ngrams = _collect_substrings(normalized, _NGRAM_LENGTH)
            self._ngrams |= ngrams
            self._high_entropy_ngrams |= ngrams
            self._blocks |= _collect_substrings(normalized, _BLOCK_LENGTH)

    def _index_substrings(self, value: str, normalized: str) -> None:
        self._ngrams |= _collect_substrings(normalized, _NGRAM_LENGTH)
        self._blocks |= _collect_substrings(normalized, _BLOCK_LENGTH)
        self._high_entropy_ngrams |= _collect_high_entropy_ngrams(value, normalized)
        for length in range(_MIN_AFFIX_LENGTH, min(_NGRAM_LENGTH, len(normalized))):
            self._prefixes.add(normalized[:length])
            self._suffixes.add(normalized[-length:])

    def _iter_spans(self, text: str) -> Iterator[Span]:
        for value in self._short_values:
            if value in text:
                yield from _iter_delimited_spans(value, text)
        normalized = text.translate(_NORMALIZE)
        ellipses = [ellipsis.span() for ellipsis in _ELLIPSIS.finditer(normalized)]
        if not ellipses and self._blocks.isdisjoint(_BLOCK.findall(normalized)):
            return
        offsets = [index for index, char in enumerate(text) if char not in _IGNORED_CHARACTERS]
        ellipsis_bounds = {bound for ellipsis in ellipses for bound in ellipsis}
        spans = [
            *self._iter_full_value_spans(normalized),
            *self._iter_affix_spans(normalized, ellipses),
        ]
        ngram_spans = [
            (start, start + _NGRAM_LENGTH)
            for start in range(len(normalized) - _NGRAM_LENGTH + 1)
            if normalized[start : start + _NGRAM_LENGTH] in self._ngrams
        ]
        for start, end in _merge_spans(ngram_spans):
            is_one_word = text[offsets[start] : offsets[end - 1] + 1].strip(" _.,:/-").isalpha()
            min_length = (
                _MIN_SINGLE_WORD_MATCH_LENGTH if is_one_word else _MIN_MULTI_WORD_MATCH_LENGTH
            )
            ngrams = _collect_substrings(normalized[start:end], _NGRAM_LENGTH)
            if (
                end - start >= min_length
                or not ellipsis_bounds.isdisjoint((start, end))
                or not self._high_entropy_ngrams.isdisjoint(ngrams)
            ):
                spans.append((start, end))
        for start, end in spans:
            text_start, text_end = offsets[start], offsets[end - 1] + 1
            is_phrase = _PHRASE.fullmatch(text, text_start, text_end)
            if not is_phrase or self._can_match_phrase(normalized[start:end]):
                yield text_start, text_end

    def _can_match_phrase(self, normalized: str) -> bool:
        """Return whether a match of `normalized` counts where the text has it as separate words."""
        ngrams = _collect_substrings(normalized, _NGRAM_LENGTH)
        return not ngrams or bool(
            ngrams & self._phrase_ngrams or ngrams & self._high_entropy_ngrams
        )

    def _iter_full_value_spans(self, normalized: str) -> Iterator[Span]:
        for start in range(len(normalized) - _NGRAM_LENGTH + 1):
            for length in self._lengths_by_ngram.get(normalized[start : start + _NGRAM_LENGTH], ()):
                end = start + length
                if end <= len(normalized) and normalized[start:end] in self._full_values:
                    yield start, end

    def _iter_affix_spans(self, normalized: str, ellipses: list[Span]) -> Iterator[Span]:
        """Yield each prefix of a secret before one of `ellipses`, and each suffix after one."""
        for start, end in ellipses:
            for length in range(_MIN_AFFIX_LENGTH, _NGRAM_LENGTH):
                if length <= start and normalized[start - length : start] in self._prefixes:
                    yield start - length, start
                suffix = normalized[end : end + length]
                if len(suffix) == length and suffix in self._suffixes:
                    yield end, end + length


def find_spans_with_escapes(text: str, find_spans: Callable[[str], Iterable[Span]]) -> list[Span]:
    """Apply `find_spans` to `text` as it is and with its escapes decoded. Spans index `text`."""
    spans = list(find_spans(text))
    if "%" in text or "&" in text or "\\" in text:
        decoded, offsets = decode_escapes(text)
        if decoded != text:
            spans += [(offsets[start], offsets[end]) for start, end in find_spans(decoded)]
    return spans


def redact_spans(text: str, spans: list[Span]) -> str:
    """Replace each group of overlapping or adjacent `spans` in `text` with one placeholder."""
    parts: list[str] = []
    position = 0
    for start, end in _merge_spans(spans):
        parts += text[position:start], REDACTION_PLACEHOLDER
        position = end
    return "".join(parts) + text[position:]


def _collect_substrings(text: str, length: int) -> set[str]:
    return {text[start : start + length] for start in range(len(text) - length + 1)}


def _collect_high_entropy_ngrams(value: str, normalized: str) -> set[str]:
    """Return the n-grams of `value` that ordinary text does not contain by chance."""
    ngrams: set[str] = set()
    previous_start = normalized_start = 0
    margin = _NGRAM_LENGTH - 1
    for start, end in iter_high_entropy_spans(value):
        normalized_start += len(value[previous_start:start].translate(_NORMALIZE))
        normalized_end = normalized_start + end - start
        context = normalized[max(0, normalized_start - margin) : normalized_end + margin]
        ngrams |= _collect_substrings(context, _NGRAM_LENGTH)
        previous_start = start
    for start, end in iter_word_spans(value):
        if end - start >= _NGRAM_LENGTH:
            # One more character is still ordinary, as in the field name `password1`.
            words = value[max(0, start - 1) : end + 1].translate(_NORMALIZE)
            ngrams -= _collect_substrings(words, _NGRAM_LENGTH)
    return ngrams


def _iter_delimited_spans(value: str, text: str) -> Iterator[Span]:
    """Yield the occurrences of `value` in `text`, except inside a longer word or number."""
    pattern = re.escape(value)
    if value.isalpha():
        pattern = rf"\b{pattern}\b"
    elif value.isdigit():
        pattern = rf"(?<!\d){pattern}(?!\d)"
    return (match.span() for match in re.finditer(pattern, text))


def _merge_spans(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
