"""Runs the command without recording, on a system that has no default target."""

import os
import shutil
import signal
import subprocess
from collections.abc import Sequence

from testcam import console
from testcam.errors import CommandLaunchError
from testcam.processes.scripts import start_with_shell_fallback


def run_unrecorded(command: Sequence[str]) -> int:
    """Replace this process with `command`. On Windows, run it and return its exit status."""
    console.print_message("this system has no X11 target, so the command runs unrecorded")
    # `testcam mark` then succeeds, and does nothing.
    os.environ["TESTCAM_MARKS"] = os.devnull
    try:
        if os.name == "posix":
            # Python ignores these at start-up, and the command would inherit that.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            start_with_shell_fallback(lambda argv: os.execvp(argv[0], argv), command)
        # `which` finds the .cmd shims that npm and others install on Windows.
        return subprocess.call([shutil.which(command[0]) or command[0], *command[1:]])
    except OSError as error:
        raise CommandLaunchError(command[0], error) from None
