"""Parsers of option values. Each raises a `ValueError` whose message says what it expected."""

import os
import re
from collections.abc import Callable

from testcam.geometry import Box

MAX_SIDE_PIXELS = 8192
_NUMBER_PATTERN = r"(\d{1,12}(?:\.\d{1,9})?|\.\d{1,9})"
#: Control characters, line breaks, bidirectional overrides, surrogates and noncharacters.
_INVALID_CHARACTER_PATTERN = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_SECONDS_PER_UNIT = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
}
_BYTES_PER_UNIT = {"b": 1} | {
    prefix + suffix: (1024 if "i" in suffix else 1000) ** power
    for power, prefix in enumerate("kmgt", 1)
    for suffix in ("", "b", "i", "ib")
}


def _match_value(pattern: str, text: str, expected: str) -> re.Match[str]:
    """Match all of `text`, stripped and in lower case. `expected` completes the error message."""
    match = re.fullmatch(pattern, text.strip().lower(), re.ASCII)
    if not match:
        raise ValueError(f"expected {expected}")
    return match


def parse_text(value: str) -> str:
    if not value.strip() or _INVALID_CHARACTER_PATTERN.search(value):
        raise ValueError("expected one line of text")
    return value


def parse_path(value: str) -> str:
    """Return an absolute path, since it may be used later from another working directory."""
    return os.path.abspath(os.path.expanduser(parse_text(value)))


def parse_boolean(value: str) -> bool:
    return _match_value("(true|yes|on|1)|false|no|off|0", value, "true or false")[1] is not None


def parse_text_or_boolean(value: str) -> str | bool:
    if value.strip().lower() in ("true", "false", "on", "off"):
        return parse_boolean(value)
    return parse_text(value)


def make_choice_parser(*choices: str) -> Callable[[str], str]:
    return lambda value: _match_value("|".join(choices), value, "one of " + ", ".join(choices))[0]


def make_number_parser(minimum: float, maximum: float, unit_pattern: str) -> Callable[[str], float]:
    """Return a parser of a number from `minimum` to `maximum`, with an optional unit after it."""

    def parse_number(value: str) -> float:
        expected = f"a number from {minimum:g} to {maximum:g}"
        number = float(
            _match_value(rf"{_NUMBER_PATTERN}\s*(?:{unit_pattern})?", value, expected)[1]
        )
        if not minimum <= number <= maximum:
            raise ValueError(f"expected {expected}")
        return number

    return parse_number


def parse_duration(value: str) -> float:
    """Return the seconds in a duration such as `90`, `90s`, `10 min` or `1h30m`."""
    expected = "a length of time such as 90s, 10m or 1h30m"
    text = _match_value(
        rf"{_NUMBER_PATTERN}|(?:{_NUMBER_PATTERN} ?[a-z]{{1,7}} ?){{1,4}}", value, expected
    )[0]
    parts = re.findall(rf"{_NUMBER_PATTERN} ?([a-z]*)", text)
    seconds = sum(float(amount) * _SECONDS_PER_UNIT.get(unit or "s", 0) for amount, unit in parts)
    if seconds <= 0 or any(unit and unit not in _SECONDS_PER_UNIT for _, unit in parts):
        raise ValueError(f"expected {expected}")
    return seconds


def parse_byte_size(value: str) -> int:
    """Return the bytes in a size such as `500MB` or `4 GiB`."""
    expected = "a size of 1MB or more, such as 500MB or 4GiB"
    match = _match_value(rf"{_NUMBER_PATTERN}\s*({'|'.join(_BYTES_PER_UNIT)})?", value, expected)
    size_bytes = round(float(match[1]) * _BYTES_PER_UNIT[match[2] or "b"])
    if size_bytes < 1_000_000:
        raise ValueError(f"expected {expected}")
    return size_bytes


def parse_screen_size(value: str) -> tuple[int, int]:
    expected = f"WIDTHxHEIGHT such as 1920x1080, each side from 16 to {MAX_SIDE_PIXELS}"
    match = _match_value(r"(\d{1,5})\s*[x×*]\s*(\d{1,5})(?:x24)?", value, expected)
    width, height = int(match[1]), int(match[2])
    if not (16 <= width <= MAX_SIDE_PIXELS and 16 <= height <= MAX_SIDE_PIXELS):
        raise ValueError(f"expected {expected}")
    return width, height


def parse_mask(value: str) -> Box:
    expected = "X,Y,W,H in pixels such as 0,0,400,80, with W and H above 0"
    box = Box(
        *map(int, _match_value(r"\s*,\s*".join([r"(\d{1,5})"] * 4), value, expected).groups())
    )
    if not box.area:
        raise ValueError(f"expected {expected}")
    return box


def parse_display(value: str) -> str:
    _match_value(r"[\w.-]*:\d{1,5}(\.\d)?", value, "an X display such as :1")
    return value.strip()


def parse_resolution(value: str) -> int:
    """Return the maximum length of the short side in pixels, or 0 for no limit."""
    expected = "original, or a height from 144p to 4320p such as 720p"
    height = _match_value(r"original|(\d{3,4})p?", value, expected)[1]
    if height and not 144 <= int(height) <= 4320:
        raise ValueError(f"expected {expected}")
    return int(height or 0)
