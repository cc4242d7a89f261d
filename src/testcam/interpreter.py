"""Isolates testcam's interpreter from the `PYTHON*` variables, which are meant for the test suite.

This runs before any other import, so it uses only modules that Python loads at startup.
`entrypoint.py` imports it before testcam is installed, so it must also work on Python 3.9.
"""

import os
import sys

#: The values to which Python coerces LC_CTYPE if the locale is C.
_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")
#: These do not affect testcam, and many Docker images set them.
_HARMLESS_VARIABLE_PREFIXES = ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHON_")
#: The `sys.path` entry that contains the `testcam` package.
_IMPORT_ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def build_module_command(module: str) -> list[str]:
    """Return the command that runs testcam's `module`.

    The new interpreter ignores the `PYTHON*` variables, but its child processes still inherit them.
    """
    flags = "-P" if _is_imported_via_environment() else "-PE"
    if sys.flags.no_user_site:
        flags += "s"
    if sys.dont_write_bytecode:
        flags += "B"
    return [sys.executable, flags + "Wignore", "-m", module]


def ensure_isolated_interpreter() -> None:
    """Prepare the command line's process. If `PYTHON*` variables affect it, re-execute it."""
    restore_locale()
    # `python -m` puts the working directory first, where the suite's modules would shadow ours.
    if not sys.flags.safe_path and sys.path[0] != _IMPORT_ROOT:
        del sys.path[0]
    has_restarted = any(
        flags.startswith("-P") and flags.endswith("Wignore") for flags in sys.orig_argv[1:2]
    )
    if os.name != "posix" or sys.flags.ignore_environment or has_restarted:
        return
    if any(
        name.startswith("PYTHON") and not name.startswith(_HARMLESS_VARIABLE_PREFIXES)
        for name in os.environ
    ):
        os.execv(sys.executable, [*build_module_command("testcam"), *sys.argv[1:]])


def _is_imported_via_environment() -> bool:
    """Return whether importing testcam depends on PYTHONPATH or PYTHONHOME."""
    if sys.flags.ignore_environment:
        return False
    entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return bool(os.environ.get("PYTHONHOME")) or _IMPORT_ROOT in map(os.path.abspath, entries)


def restore_locale() -> None:
    """Undo Python's coercion of LC_CTYPE in `os.environ`, so that no command inherits it."""
    if os.environ.get("LC_CTYPE") not in _COERCED_LOCALES:
        return
    if (original := _get_initial_variable("LC_CTYPE")) is None:
        del os.environ["LC_CTYPE"]
    else:
        os.environ["LC_CTYPE"] = original


def _get_initial_variable(name: str) -> "str | None":
    """Return the value of `name` when this process started, from the kernel's copy.

    Return the current value if that copy cannot be read, or if psutil is needed and not installed.
    """
    try:
        if sys.platform != "linux":
            import psutil

            return psutil.Process().environ().get(name)
        with open("/proc/self/environ", "rb") as file:
            entries = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0"))
        return next((value for key, _, value in entries if key == name), None)
    except (OSError, ImportError):
        return os.environ.get(name)
