"""Finds the shell scripts and task files that a command may run."""

import logging
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence

#: Files that a task runner reads although no command names them.
_TASK_FILES = (
    "package.json",
    "Makefile",
    "makefile",
    "GNUmakefile",
    "justfile",
    "Justfile",
    "Taskfile.yml",
    "Taskfile.yaml",
    "mise.toml",
    "tox.ini",
    "noxfile.py",
    "Rakefile",
)
_WORD = re.compile(r"""[^\s"'\\;&|()=\0]+""")
_SCRIPT_SUFFIXES = (".sh", ".bash", ".mk")
_MAX_FILE_BYTES = 1 << 16
_MAX_FILE_COUNT = 64
_MAX_PATH_COUNT = 4096

_logger = logging.getLogger(__name__)


def iter_scripts(command: Sequence[str]) -> Iterator[str]:
    """Yield the command line, the task files, and the files that those or their scripts name."""
    command_line = " ".join(command)
    yield command_line
    paths = deque([".", *command, *_WORD.findall(command_line)])
    visited_paths: set[str] = set()
    file_count = 0
    while paths and len(visited_paths) < _MAX_PATH_COUNT and file_count < _MAX_FILE_COUNT:
        path = paths.popleft()
        if path in visited_paths:
            continue
        visited_paths.add(path)
        if os.path.isdir(path):
            # As in `make -C app` and `cd app && make`.
            paths.extend(os.path.normpath(f"{path}/{name}") for name in _TASK_FILES)
        elif text := _read_text_file(path):
            file_count += 1
            if _is_script(os.path.basename(path), text):
                yield text
                paths.extend(filter(_is_path_like, _WORD.findall(text)))


def _is_script(file_name: str, text: str) -> bool:
    """Return whether a shell or a task runner reads the file. The hook covers what Node loads."""
    return (
        file_name in _TASK_FILES
        or file_name.endswith(_SCRIPT_SUFFIXES)
        or ".env" in file_name
        or re.match(r"#!.*sh\b", text) is not None
    )


def _is_path_like(word: str) -> bool:
    """Return false for plain words, and for the scoped names and ranges in a package.json."""
    return ("/" in word or "." in word) and word[0] not in "@^~"


def _read_text_file(path: str) -> str:
    """Return the start of the regular file at `path`, or "" if there is none."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read(_MAX_FILE_BYTES))
    except OSError as error:
        _logger.debug("Could not read a file that the command names: %s", error)
        return ""
