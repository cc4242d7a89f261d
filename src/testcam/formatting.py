"""Formats durations, sizes, counts and names for display."""

import itertools


def format_duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def format_timecode(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def format_size(byte_count: int) -> str:
    if byte_count >= 1e9:
        return f"{byte_count / 1e9:.1f} GB"
    return (
        f"{byte_count / 1e6:.1f} MB"
        if byte_count >= 1e6
        else f"{max(1, round(byte_count / 1e3))} KB"
    )


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def get_first_line(text: str) -> str:
    return next((line.strip() for line in text.splitlines() if line.strip()), "")


def make_slug(text: str, max_length: int = 60) -> str:
    """Convert `text` to a name that is safe in a file name, a URL and an artifact's name."""
    words = "".join(c if c.isascii() and (c.isalnum() or c == "_") else " " for c in text).split()
    return "-".join(words)[-max_length:].strip("-")


def make_unique_name(name: str, used_names: set[str]) -> str:
    """Return `name`, with a numeric suffix if `used_names` has it in any letter case, and add it
    there.
    """
    names = (name if count == 1 else f"{name}-{count}" for count in itertools.count(1))
    name = next(name for name in names if name.lower() not in used_names)
    used_names.add(name.lower())
    return name
