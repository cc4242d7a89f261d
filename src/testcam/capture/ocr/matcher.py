"""Finds secrets in recognised text, which has misread, missing and extra characters."""

import difflib
import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from testcam.scrub.entropy import is_high_entropy, iter_high_entropy_spans, iter_word_spans
from testcam.scrub.spellings import decode_escapes, iter_encodings
from testcam.scrub.variables import Secret, iter_variable_secrets

#: Characters that OCR confuses are compared as one.
_LOOK_ALIKES = str.maketrans("0@1i|!j5$28q9", "oolllllsszbgg")
#: OCR drops and invents these, so they are not compared.
_IGNORED_CHARACTERS = frozenset(" \t\r\n_-.,:;'\"`")
#: An alignment starts from this many equal characters.
_SEED_LENGTH = 4
_MAX_OCCURRENCES_PER_SEED = 16
#: How many characters of the text and of the pattern one error may skip, cheapest first.
_SKIPS = ((1, 1), (1, 0), (0, 1), (2, 1), (1, 2), (2, 2), (2, 0), (0, 2), (3, 3), (3, 2), (2, 3))
#: A score is the number of equal characters minus the number of errors. A part of a secret needs
#: a higher one where chance makes it likelier: in an encoding, in digits, or in plain words.
_MIN_RANDOM_SCORE, _MIN_ENCODED_SCORE, _MIN_WORDS_SCORE = 8, 12, 16
_MIN_RANDOM_CHARACTER_COUNT = 5
#: A whole secret needs this ratio of its length as its score.
_MIN_WHOLE_RANDOM_RATIO, _MIN_WHOLE_WORDS_RATIO = 0.6, 0.8
#: A secret of these lengths, with this ratio of random characters, is also compared as a whole.
#: A longer one always has a part that aligns.
_SIMILARITY_LENGTHS, _MIN_RANDOM_RATIO, _MIN_SIMILARITY = range(12, 49), 0.7, 0.65
#: A shorter secret must equal a whole word of the text.
_MIN_PATTERN_LENGTH = 8
#: A word or a number up to these lengths also occurs in ordinary text.
_MAX_COMMON_WORD_LENGTH, _MAX_COMMON_NUMBER_LENGTH = 11, 5
_WORD = re.compile(r"[^\s:=\"'(),]+")
_CACHE_SIZE = 4096


class SecretMatch(NamedTuple):
    """The characters of a text that show a secret."""

    start: int
    end: int
    #: How many characters of the secret precede and follow the matched ones.
    missing_before_count: int = 0
    missing_after_count: int = 0


@dataclass(frozen=True)
class _Pattern:
    """One spelling of a secret."""

    normalized_text: str
    #: For each character of `normalized_text`, whether it is outside plain words and short numbers.
    is_random: tuple[bool, ...]
    #: The number of spaces that OCR may find in it.
    max_space_count: int
    is_encoded: bool
    #: A URL, a path or a document, whose parts are not secret.
    is_composite: bool
    #: For each character, whether it is in the words that are most of a secret such as `Password1!`.
    is_stem: tuple[bool, ...]


class SecretMatcher:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._common_words: set[str] = set()
        self._short_secrets: set[str] = set()
        self._occurrences_by_seed: dict[str, list[tuple[_Pattern, int]]] = defaultdict(list)
        for secret in secrets:
            self._add_secret(secret)
        self.find_matches = functools.lru_cache(_CACHE_SIZE)(self._find_matches)

    def _add_secret(self, secret: str) -> None:
        if _is_common_word(secret):
            self._common_words.add(secret)
        elif len(normalized_secret := _normalize_text(secret)[0]) < _MIN_PATTERN_LENGTH:
            self._short_secrets.add(normalized_secret)
        else:
            is_composite = Secret(secret, is_composite=True) in iter_variable_secrets(
                "secret", secret
            )
            self._add_pattern(secret, is_encoded=False, is_composite=is_composite)
        for encoding in set(iter_encodings(secret)):
            self._add_pattern(encoding, is_encoded=True, is_composite=False)

    def _add_pattern(self, text: str, is_encoded: bool, is_composite: bool) -> None:
        normalized_text, offsets = _normalize_text(text)
        if len(normalized_text) < _MIN_PATTERN_LENGTH:
            return
        random_offsets = {
            offset for span in iter_high_entropy_spans(text) for offset in range(*span)
        }
        is_random = tuple(is_encoded or offset in random_offsets for offset in offsets)
        max_space_count = sum(character.isspace() or character == "_" for character in text)
        stem_offsets = _find_stem(text)
        is_stem = tuple(offset in stem_offsets for offset in offsets)
        pattern = _Pattern(
            normalized_text, is_random, max_space_count, is_encoded, is_composite, is_stem
        )
        for index in range(len(normalized_text) - _SEED_LENGTH + 1):
            occurrences = self._occurrences_by_seed[normalized_text[index : index + _SEED_LENGTH]]
            if len(occurrences) < _MAX_OCCURRENCES_PER_SEED or not is_encoded:
                occurrences.append((pattern, index))

    def _find_matches(self, text: str) -> tuple[SecretMatch, ...]:
        """Returns the parts of `text` that show a secret, in any spelling that the scrubber knows."""
        matches = [*self._iter_word_matches(text), *self._iter_aligned_matches(text)]
        decoded_text, offsets = decode_escapes(text)
        if decoded_text != text:
            matches += [
                match._replace(start=offsets[match.start], end=offsets[match.end])
                for match in self._iter_aligned_matches(decoded_text)
            ]
        return tuple(matches)

    def _iter_word_matches(self, text: str) -> Iterator[SecretMatch]:
        if not (self._common_words or self._short_secrets):
            return
        for word in _WORD.finditer(text):
            normalized_word = _normalize_text(word[0])[0]
            if normalized_word and normalized_word in self._short_secrets:
                yield SecretMatch(*word.span())
            elif word[0] in self._common_words:
                # It is a field's value only if it ends the line, and follows a label or nothing.
                prefix, suffix = text[: word.start()].rstrip(" \"'"), text[word.end() :]
                if prefix[-1:] in ("", ":", "=") and not any(map(str.isalnum, suffix)):
                    yield SecretMatch(*word.span())

    def _iter_aligned_matches(self, text: str) -> Iterator[SecretMatch]:
        normalized_text, offsets = _normalize_text(text)
        matched_until = 0
        for text_index in range(len(normalized_text) - _SEED_LENGTH + 1):
            if text_index < matched_until:
                continue
            seed = normalized_text[text_index : text_index + _SEED_LENGTH]
            for pattern, pattern_index in self._occurrences_by_seed.get(seed, ()):
                sequences = normalized_text, pattern.normalized_text
                left_score, start, pattern_start = _extend_alignment(
                    *sequences, text_index - 1, pattern_index - 1, -1
                )
                right_score, end, pattern_end = _extend_alignment(
                    *sequences, text_index, pattern_index, 1
                )
                match = SecretMatch(
                    offsets[start + 1],
                    offsets[end - 1] + 1,
                    pattern_start + 1,
                    len(pattern.normalized_text) - pattern_end,
                )
                if _matches_only_stem(pattern, match, text):
                    continue
                window_start = max(0, text_index - pattern_index)
                window_end = text_index - pattern_index + len(pattern.normalized_text)
                if _is_significant(pattern, match, text, left_score + right_score) or _is_similar(
                    pattern, normalized_text[window_start:window_end]
                ):
                    matched_until = end
                    yield match
                    break


def _is_common_word(secret: str) -> bool:
    if secret.isdigit():
        return len(secret) <= _MAX_COMMON_NUMBER_LENGTH
    return (
        secret.isalpha()
        and len(secret) <= _MAX_COMMON_WORD_LENGTH
        and (secret.islower() or secret.istitle() or secret.isupper())
        and not is_high_entropy(secret)
    )


def _find_stem(secret: str) -> range:
    """Returns the offsets of the words that make up at least half of `secret`, but not all."""
    for start, end in iter_word_spans(secret):
        if len(secret) / 2 <= end - start < len(_normalize_text(secret)[0]):
            return range(start, end)
    return range(0)


def _matches_only_stem(pattern: _Pattern, match: SecretMatch, text: str) -> bool:
    """Returns whether `match` is only the ordinary words of `pattern`, as in a field's label."""
    end = len(pattern.is_stem) - match.missing_after_count
    other_count = pattern.is_stem[match.missing_before_count : end].count(False)
    # The first letter of the next word may look like the next character, as in "Password is".
    return other_count == 0 or (other_count == 1 and " " in text[match.start : match.end])


def _normalize_text(text: str) -> tuple[str, list[int]]:
    """Returns the comparable characters of `text`, and the offset of each in `text`."""
    offsets = [
        index for index, character in enumerate(text) if character not in _IGNORED_CHARACTERS
    ]
    # The first character of a decomposition is the letter without its accents.
    characters = (unicodedata.normalize("NFKD", text[index]).lower()[0] for index in offsets)
    return "".join(characters).translate(_LOOK_ALIKES), offsets


def _extend_alignment(
    text: str, pattern: str, text_index: int, pattern_index: int, step: int
) -> tuple[int, int, int]:
    """Aligns `text` with `pattern` from the two indices, in the direction of `step` (1 or -1).

    Returns the best score, and the two indices that follow the alignment with that score.
    """

    def is_equal(text_offset: int, pattern_offset: int) -> bool | None:
        """None means that either sequence has ended."""
        i, j = text_index + text_offset * step, pattern_index + pattern_offset * step
        return text[i] == pattern[j] if 0 <= i < len(text) and 0 <= j < len(pattern) else None

    score, best = 0, (0, text_index, pattern_index)
    while (is_match := is_equal(0, 0)) is not None:
        skip = (1, 1)
        if is_match:
            score += 1
        else:
            for skip in _SKIPS:
                if is_equal(*skip) and is_equal(skip[0] + 1, skip[1] + 1) is not False:
                    break
            else:
                break
            score -= max(skip)
        text_index, pattern_index = text_index + skip[0] * step, pattern_index + skip[1] * step
        if score >= best[0]:
            best = score, text_index, pattern_index
    return best


def _is_similar(pattern: _Pattern, text: str) -> bool:
    """Returns whether `text` is all of a random `pattern`, with too many errors to be aligned."""
    length = len(pattern.normalized_text)
    return (
        not (pattern.is_encoded or pattern.is_composite)
        and length in _SIMILARITY_LENGTHS
        and sum(pattern.is_random) >= length * _MIN_RANDOM_RATIO
        and difflib.SequenceMatcher(None, pattern.normalized_text, text).ratio() >= _MIN_SIMILARITY
    )


def _is_significant(pattern: _Pattern, match: SecretMatch, text: str, score: int) -> bool:
    """Returns whether `match`, with its alignment `score`, is too good to be in `text` by chance."""
    length, matched_text = len(pattern.normalized_text), text[match.start : match.end]
    is_random = pattern.is_random[match.missing_before_count : length - match.missing_after_count]
    has_random_part = sum(is_random) >= _MIN_RANDOM_CHARACTER_COUNT
    if pattern.is_composite:
        return score >= length * _MIN_WHOLE_WORDS_RATIO
    if not has_random_part:
        # "test-password" is a secret, and the label "Test password" is not.
        has_same_spacing = matched_text.count(" ") <= pattern.max_space_count
        is_whole = score >= length * _MIN_WHOLE_WORDS_RATIO and has_same_spacing
        return is_whole or score >= _MIN_WORDS_SCORE
    if pattern.is_encoded or not any(map(str.isalpha, matched_text)):
        return score >= min(_MIN_ENCODED_SCORE, length)
    return score >= min(_MIN_RANDOM_SCORE, max(6, length * _MIN_WHOLE_RANDOM_RATIO))
