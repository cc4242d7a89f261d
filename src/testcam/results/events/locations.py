"""Finds the line of the user's own code at which a test failed."""

import itertools
import logging
import os
import re
import subprocess
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from testcam.manifest import Location

logger = logging.getLogger(__name__)

_DEPENDENCY_DIRECTORIES = {"node_modules", "site-packages", "dist-packages"}
_MAX_FRAME_COUNT = 200
_MAX_LINE_LENGTH = 2000
_GIT_TIMEOUT_S = 5
#: A JVM stack frame gives a path relative to an unknown source root.
_JVM_SUFFIXES = (".java", ".kt")
#: A line is not quoted if it types text, or may contain a password, a header or a query. The
#: scrubber cannot recognize a password that is only a positional argument.
_SENSITIVE_SOURCE = re.compile(
    r"(?i)fill|type|keys|press|insert|input|value|passw|secret|token|log[_ ]?in|sign[_ ]?in"
    r"|auth|bearer|cookie|session|header|key|cred|[?&]\w+=|://\S*@"
)


class FailureLocator:
    """Resolves file names against `working_directory`, to paths in the enclosing repository."""

    def __init__(self, working_directory: Path) -> None:
        self._working_directory = directory = working_directory.resolve()
        checkouts = (path for path in (directory, *directory.parents) if (path / ".git").exists())
        workspace = Path(os.environ.get("GITHUB_WORKSPACE") or directory).resolve()
        default_root = workspace if directory.is_relative_to(workspace) else directory
        self._repository_root = next(checkouts, default_root)

    def locate_failure(self, stack: str, test_file: str, test_line: int) -> Location | None:
        """Return the innermost frame of `stack` in `test_file`, or else in any of the user's files.

        `test_file` and `test_line` are where the test is defined, or "" and 0. They are the
        result if `stack` has no such frame.
        """
        from testcam.results.messages import parse_stack_frames

        test_path = self.to_repository_path(test_file)
        frames = [
            (path, line_number)
            for name, line_number in parse_stack_frames(stack)[:_MAX_FRAME_COUNT]
            if (path := self.to_repository_path(name))
        ]
        candidates = [frame for frame in frames if frame[0] == test_path] + frames
        if test_path and test_line > 0:
            candidates.append((test_path, test_line))
        if not candidates:
            return None
        path, line_number = candidates[0]
        return Location(path, line_number, self._read_source_line(path, line_number))

    def to_repository_path(self, name: str) -> str:
        """Return the path of file `name` in the repository, or "" if it is not the user's own."""
        if name.startswith("file://"):
            name = unquote(name.removeprefix("file://"))
        if not os.path.isfile(self._working_directory / name):
            return self._find_jvm_source(name) if name.endswith(_JVM_SUFFIXES) else ""
        path = (self._working_directory / name).resolve()
        if not path.is_relative_to(self._repository_root):
            return ""
        relative_path = path.relative_to(self._repository_root)
        if _DEPENDENCY_DIRECTORIES.intersection(relative_path.parts):
            return ""
        # A name that is not UTF-8 cannot be stored.
        return relative_path.as_posix().encode(errors="replace").decode()

    def _find_jvm_source(self, suffix: str) -> str:
        """Return the only tracked file whose path ends with `suffix`, or ""."""
        candidates = self._jvm_sources_by_name.get(suffix.rpartition("/")[2], [])
        matches = [path for path in candidates if f"/{path}".endswith(f"/{suffix}")]
        return matches[0] if len(matches) == 1 else ""

    @cached_property
    def _jvm_sources_by_name(self) -> dict[str, list[str]]:
        command = ["git", "ls-files", "-z", *(f"*{suffix}" for suffix in _JVM_SUFFIXES)]
        try:
            result = subprocess.run(
                command, cwd=self._repository_root, capture_output=True, timeout=_GIT_TIMEOUT_S
            )
        except (OSError, subprocess.SubprocessError) as error:
            logger.debug("Cannot list the repository's JVM sources: %s", error)
            return {}
        paths_by_name = defaultdict(list)
        for path in result.stdout.decode(errors="replace").split("\0"):
            paths_by_name[path.rpartition("/")[2]].append(path)
        return paths_by_name

    def _read_source_line(self, path: str, line_number: int) -> str:
        """Return a line of the file at `path`, or "" if it is unreadable, too long or sensitive."""
        try:
            with open(self._repository_root / path, encoding="utf-8-sig", errors="replace") as file:
                text = next(itertools.islice(file, line_number - 1, None), "").strip()
        except (OSError, ValueError) as error:
            logger.debug("Cannot read line %d of %s: %s", line_number, path, error)
            return ""
        return "" if len(text) > _MAX_LINE_LENGTH or _SENSITIVE_SOURCE.search(text) else text
