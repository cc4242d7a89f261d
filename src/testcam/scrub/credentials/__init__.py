"""Recognizes credentials that no variable declares, by their format or by their context.

Every search is linear in the length of the text: a pattern either is bounded, or starts only at
the beginning of a token, or consumes all that it has scanned.
"""

import re
from collections.abc import Iterator

from testcam.scrub.credentials.cookie_objects import iter_cookie_object_spans
from testcam.scrub.credentials.formats import iter_format_spans
from testcam.scrub.credentials.named_values import iter_named_value_spans
from testcam.scrub.credentials.urls import iter_url_spans
from testcam.scrub.entropy import Span, is_high_entropy
from testcam.scrub.finder import find_spans_with_escapes

_DISTINCTIVE_TOKEN = re.compile(r"[\w.+/=-]{16,2000}")
_MIN_DISTINCT_CHARACTERS = 8


def find_credential_spans(text: str) -> list[Span]:
    """Return the spans of the credentials in `text`. They may overlap."""
    return find_spans_with_escapes(text, _iter_credential_spans)


def is_distinctive(credential: str) -> bool:
    """Return whether `credential` is so random that no ordinary text shares a part of it."""
    return bool(
        _DISTINCTIVE_TOKEN.fullmatch(credential)
        and len(set(credential)) >= _MIN_DISTINCT_CHARACTERS
        and is_high_entropy(credential)
    )


def _iter_credential_spans(text: str) -> Iterator[Span]:
    yield from iter_format_spans(text)
    yield from iter_named_value_spans(text)
    yield from iter_cookie_object_spans(text)
    yield from iter_url_spans(text)
