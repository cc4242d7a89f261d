"""Starts the user's command by a shell's rules. It imports nothing that Windows lacks."""

import errno
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def start_with_shell_fallback(start: Callable[[list[str]], T], command: Sequence[str]) -> T:
    """Call `start` with `command`, or through `sh` if it is a script with no `#!` line.

    The kernel refuses such a script with ENOEXEC, and a shell then interprets it itself.
    """
    try:
        return start(list(command))
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    return start(["/bin/sh", "-c", 'exec "$@"', "sh", *command])
