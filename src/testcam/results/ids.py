"""Normalizes the ids in a text, so that one error or step matches itself with other data."""

import itertools
import re
from collections.abc import Sequence

ID_PLACEHOLDER = "…"
#: A longer text is compared by its first characters.
_MAX_COMPARED_LENGTH = 500
#: Hyphens and underscores join the parts of a UUID or of `cus_8Hk2`. Dots join those of a decimal.
_WORD = re.compile(r"([A-Za-z0-9]+(?:[-_][A-Za-z0-9]+|\.[0-9]+)*)")
#: A number that stands alone or ends a name, a hash, or letters mixed with several digits.
_ID = re.compile(
    r"(?:[a-z]+[-_])*\d[\d._-]*|.*(?<![a-z])(?=[a-f]*\d)[0-9a-f]{7}.*|(?=.{8})(?:\D*\d+[a-z]){2}.*",
    re.IGNORECASE,
)
#: The text before a number that distinguishes errors: a status, an error code or a line number.
_CODE_PREFIX = re.compile(
    r"(?:^|\b(?:status|status of|code|error|errno|http|signal|line|returned|with)|\.[a-z]+:\d*)"
    r"[\s:=#(\[\"']*$",
    re.IGNORECASE,
)
_HTTP_ERROR_STATUS = re.compile(r"[45]\d\d")


def normalize_ids(text: str) -> str:
    """Return `text` with each id replaced by `ID_PLACEHOLDER`. Status and error codes stay."""
    tokens = _split_tokens(text)
    for index in range(1, len(tokens), 2):
        if _is_id(tokens[index], prefix="".join(tokens[max(0, index - 5) : index])):
            tokens[index] = ID_PLACEHOLDER
    return "".join(tokens)


def merge_texts(texts: Sequence[str]) -> str:
    """Return what `texts` have in common, with `ID_PLACEHOLDER` for each word that differs."""
    if len(set(texts)) < 2:
        return "".join(texts[:1])
    # The token counts differ only if a text contained the placeholder itself.
    columns = itertools.zip_longest(*map(_split_tokens, texts), fillvalue="")
    return "".join(column[0] if len(set(column)) == 1 else ID_PLACEHOLDER for column in columns)


def _split_tokens(text: str) -> list[str]:
    """Return the words of `text` at odd indices, and their separators at even indices."""
    return _WORD.split(text[:_MAX_COMPARED_LENGTH])


def _is_id(word: str, prefix: str) -> bool:
    if prefix.endswith("/") or not word.isdecimal() or len(word) > 5:
        return bool(_ID.fullmatch(word))
    return not (_HTTP_ERROR_STATUS.fullmatch(word) or _CODE_PREFIX.search(prefix))
