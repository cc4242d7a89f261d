"""Finds the values in the cookie objects that browser drivers return, whatever their names."""

import re
from collections.abc import Iterator

from testcam.scrub.entropy import Span

#: Shorter values are preferences, such as `theme=dark`.
MIN_COOKIE_LENGTH = 8
_VALUE = re.compile(rf"""\bvalue["']?(?:: ?| ?=> ?)["']([^\s"']{{{MIN_COOKIE_LENGTH},}})""")
_COOKIE_ATTRIBUTE = re.compile(r"http_?only|same_?site", re.IGNORECASE)
#: How far from the value an attribute of the same object is searched for.
_MAX_ATTRIBUTE_DISTANCE = 300


def iter_cookie_object_spans(text: str) -> Iterator[Span]:
    for match in _VALUE.finditer(text):
        start, end = match.span()
        before = text[max(0, start - _MAX_ATTRIBUTE_DISTANCE) : start].rpartition("{")[2]
        after = text[end : end + _MAX_ATTRIBUTE_DISTANCE].partition("}")[0]
        if _COOKIE_ATTRIBUTE.search(before + after):
            yield match.span(1)
