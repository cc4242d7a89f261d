"""Keeps the Python and RSpec hooks loaded when a script replaces their variable.

For `PYTHONPATH=src pytest`, a launcher with the program's name goes first on `PATH`. It puts the
hook back before the script's own value, and runs the real program. A command can notice a launcher,
so they are added only if one of its scripts assigns the variable without including its old value.
"""

import json
import logging
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from testcam.injected.command_scripts import iter_scripts
from testcam.log import suppress_and_log

logger = logging.getLogger(__name__)

#: The programs that start a test runner, by the variable that loads their hook.
_PROGRAMS_BY_VARIABLE = {
    "PYTHONPATH": (
        *("python", "python3", "pytest", "py.test", "coverage", "django-admin", "robot", "pabot"),
        *("tox", "uv", "poetry", "pipenv", "pdm", "hatch"),
    ),
    "SPEC_OPTS": ("rspec", "parallel_rspec", "bundle", "rake"),
}
_REPLACEMENT = re.compile(
    rf"\b({'|'.join(_PROGRAMS_BY_VARIABLE)}) ?(?::?=|: )(?![^\n;&]{{0,500}}\$[({{]?\1)"
)
#: A value that a test sets for its own child is kept, since the test may assert on it. The
#: directory leaves PATH, because the real program may be a shim that searches PATH again.
_LAUNCHER_TEMPLATE = """#!/bin/sh
case ${{{variable}-}} in
  *{hook}*) ;;
  *) [ -n "${{TESTCAM_IN_TEST-}}" ] || export {variable}={hook}"${{{variable}:+{separator}${variable}}}" ;;
esac
case $PATH in
  *{entry}*) PATH=${{PATH%%{entry}*}}${{PATH#*{entry}}} ;;
esac
exec {program} "$@"
"""


def add_runner_launchers(
    command: Sequence[str], env: dict[str, str], launcher_directory: Path
) -> dict[str, str]:
    """Return `env`, with `launcher_directory` first on its `PATH` if `command` needs launchers."""
    if any(os.path.basename(command[0]) in names for names in _PROGRAMS_BY_VARIABLE.values()):
        # No script runs before it.
        return env
    variables = {name for script in iter_scripts(command) for name in _REPLACEMENT.findall(script)}
    if not variables:
        return env
    search_path, entry = env.get("PATH", os.defpath), f"{launcher_directory}{os.pathsep}"
    hooks = json.loads(env["TESTCAM_HOOKS"])
    with suppress_and_log(logger, "write the launchers", OSError):
        launcher_directory.mkdir()
        for variable in variables:
            hook, separator = hooks[variable]
            for program in _PROGRAMS_BY_VARIABLE[variable]:
                # A script that checks whether a program is installed must not find a launcher.
                if program_path := shutil.which(program, path=search_path):
                    source = _LAUNCHER_TEMPLATE.format(
                        variable=variable,
                        hook=shlex.quote(hook),
                        separator=separator,
                        entry=shlex.quote(entry),
                        program=shlex.quote(os.path.abspath(program_path)),
                    )
                    (launcher_directory / program).write_bytes(os.fsencode(source))
                    (launcher_directory / program).chmod(0o755)
        return env | {"PATH": entry + search_path}
    return env
