"""Sends annotations, step outputs and the job summary to the GitHub Actions runner."""

import os
import secrets

from testcam import console


def emit_annotation(level: str, title: str, message: str, **location: object) -> None:
    """Emit a workflow command of `level`: "error", "warning" or "notice".

    `location` may contain `file` and `line`. Outside GitHub Actions, `message` is printed only if
    `title` is "testcam", which marks testcam's own messages.
    """
    if os.environ.get("GITHUB_ACTIONS"):
        properties = ",".join(
            f"{name}={_escape_command_text(str(value), ':,')}"
            for name, value in {**location, "title": title}.items()
        )
        command = f"::{level} {properties}::{_escape_command_text(message)}\n"
        # The runner also reads commands from stderr, and stdout may be reserved for JSON.
        os.write(2, command.encode(errors="replace"))
    elif title == "testcam":
        console.print_message(message)


def set_output(name: str, value: object) -> None:
    """Set the step output `name`. The delimiter is random, so that `value` cannot contain it."""
    delimiter = secrets.token_hex(16)
    _append_to_runner_file("GITHUB_OUTPUT", f"{name}<<{delimiter}\n{value}\n{delimiter}")


def append_job_summary(markdown: str) -> None:
    _append_to_runner_file("GITHUB_STEP_SUMMARY", markdown)


def _escape_command_text(text: str, extra_characters: str = "") -> str:
    """Percent-encode line breaks and `extra_characters`, and disable `##[` commands in `text`."""
    for character in "%\r\n" + extra_characters:
        text = text.replace(character, f"%{ord(character):02X}")
    return text.replace("##[", "## [")


def _append_to_runner_file(variable: str, text: str) -> None:
    """Append a line to the file that the environment variable `variable` names, if it is set."""
    if path := os.environ.get(variable):
        with open(path, "a", encoding="utf-8") as file:
            file.write(text + "\n")
