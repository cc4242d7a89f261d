"""Runs the external tools that set up a screen, such as docker and sdkmanager."""

import shlex
import subprocess

from testcam.errors import NoScreenError

_TIMEOUT_S = 900


def run_tool(*command: object, stdin_text: str = "") -> None:
    """Run `command` silently. If it fails, raise `NoScreenError` with the end of its output."""
    arguments = [str(argument) for argument in command]
    label = shlex.join(arguments[:4])
    try:
        process = subprocess.run(
            arguments, input=stdin_text, capture_output=True, text=True, timeout=_TIMEOUT_S
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise NoScreenError(f"{label} failed: {error}") from None
    if process.returncode:
        output = process.stderr.strip() or process.stdout.strip()
        raise NoScreenError(f"{label} failed: {output[-500:]}")
