"""Text formatting that all headline summarisers share."""

import re

MAX_HEADLINE_LENGTH = 140
MAX_VALUE_LENGTH = 42
#: The number of common characters that are kept before the first difference of two long values.
_CONTEXT_LENGTH = 12
_MIN_LABEL_LENGTH = 20
_CLOSING_DELIMITERS = "\"'/]}>)"
_ORIGIN = re.compile(r"[a-z][a-z\d+.-]*://[^/]*|(?:localhost|[^/]*[^/.][.:][^/]+)(?=/|$)")


def join_lines(text: str) -> str:
    """Join the lines of `text`. Spaces within a line are kept, since they may be the only
    difference between two values.
    """
    return " ".join(filter(None, (line.strip() for line in text.splitlines())))


def truncate_text(text: str, max_length: int = MAX_VALUE_LENGTH) -> str:
    text = join_lines(text)
    if len(text) <= max_length:
        return text
    closing_delimiter = (
        text[-1] if text[-1] in _CLOSING_DELIMITERS and text[0] in "\"'/[{<(" else ""
    )
    return text[: max_length - 1 - len(closing_delimiter)].rstrip() + "…" + closing_delimiter


def truncate_around_difference(first: str, second: str) -> tuple[str, str]:
    """Truncate `first` and `second` so that their first difference stays visible."""
    first, second = join_lines(first), join_lines(second)
    differing_indices = (
        index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b
    )
    common_length = next(differing_indices, min(len(first), len(second)))
    if (
        first != second
        and max(len(first), len(second)) > MAX_VALUE_LENGTH
        and common_length > 2 * _CONTEXT_LENGTH
    ):
        opening_delimiter = first[0] if first[0] in "\"'[{" else ""
        start = common_length - _CONTEXT_LENGTH
        start = (
            first.rfind(", ", start, common_length) + 1
            or first.find(" ", start, common_length) + 1
            or start
        )
        first, second = (
            f"{opening_delimiter}…{first[start:]}",
            f"{opening_delimiter}…{second[start:]}",
        )
    return truncate_text(first), truncate_text(second)


def format_mismatch(expected: str, actual: str) -> str:
    return "Expected {}, got {}".format(*truncate_around_difference(expected, actual))


def prepend_label(label: str, sentence: str) -> str:
    """Prefix `sentence` with an assertion's custom message `label`, truncated to fit a headline."""
    label = join_lines(label).strip(" :.")
    max_label_length = MAX_HEADLINE_LENGTH - len(sentence) - 2
    if not label or max_label_length < min(len(label), _MIN_LABEL_LENGTH):
        return sentence
    return f"{truncate_text(label, max_label_length)}: {sentence[0].lower()}{sentence[1:]}"


def to_initial_uppercase(text: str) -> str:
    return text[:1].upper() + text[1:]


def split_identifier(name: str) -> str:
    """Split `name`, such as `toHaveURL` or `to_have_text`, into words."""
    words = re.findall(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]*|\d+", name)
    return " ".join(word if word[1:].isupper() else word.lower() for word in words)


def get_url_path(url: str) -> str:
    """Return `url` without its origin, query and fragment. Its scheme is optional."""
    if url.startswith(("data:", "blob:", "javascript:")):
        return "a page"
    url = re.split(r"[?#]", url, maxsplit=1)[0]
    origin = _ORIGIN.match(url)
    if origin and not re.fullmatch(r"about:\w+|[^/]+\.(?:html?|php)", url):
        url = url[origin.end() :]
    return truncate_text(url or "/", 60)


def describe_first_change(diff: str, expected_sign: str) -> str:
    """Describe the first hunk of `diff`, in which expected lines start with `expected_sign` (`-` or
    `+`).
    """
    hunks = re.findall(r"(?:^[-+](?: .*)?(?:\n|\Z))+", diff, re.MULTILINE)
    if not hunks:
        return ""
    lines = hunks[0].splitlines()
    expected, actual = (
        " ".join(
            line[1:].strip() for line in lines if (line[0] == expected_sign) == is_expected
        ).rstrip(",")
        for is_expected in (True, False)
    )
    suffix = ", among other differences" if len(hunks) > 1 else ""
    if expected and actual:
        return format_mismatch(expected, actual) + suffix
    if expected:
        return f"Expected {truncate_text(expected, 80)}, which is missing{suffix}"
    return f"Did not expect {truncate_text(actual, 80)}{suffix}" if actual else ""
