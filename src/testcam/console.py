"""Writes testcam's own messages to stderr. A closed stderr is not an error."""

import contextlib
import os
import sys

_ERASE_LINE = "\r\x1b[K"
_PROGRESS_BAR_WIDTH = 24


def print_message(message: str) -> None:
    """Print `message` as one line, replacing any progress bar."""
    # A line break or a control character in a test's title could forge a workflow command.
    line = "".join(character if character.isprintable() else " " for character in message)
    line = line.replace("##[", "## [")
    _write_stderr(f"{_ERASE_LINE if _is_terminal() else ''}testcam: {line}\n")


def print_progress(label: str, fraction: float) -> None:
    """Draw a progress bar for `fraction`, from 0 to 1, if stderr is a terminal."""
    if _is_terminal():
        filled_width = round(fraction * _PROGRESS_BAR_WIDTH)
        bar = "━" * filled_width + "┄" * (_PROGRESS_BAR_WIDTH - filled_width)
        _write_stderr(f"{_ERASE_LINE}testcam: {label} {bar} {fraction:.0%}")


def _is_terminal() -> bool:
    return os.isatty(2) and os.environ.get("TERM") != "dumb"


def _write_stderr(text: str) -> None:
    if sys.stderr:
        with contextlib.suppress(OSError):
            os.write(2, text.encode(errors="replace"))
