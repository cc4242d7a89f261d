"""The copy of the hooks that the command loads.

The package itself may be in a home directory that another user cannot enter, and Node would then
refuse to start. The copy is never removed, since a background process may start Node after the run.
"""

import contextlib
import logging
import os
import stat
import tempfile
import zlib
from pathlib import Path

HOOK_SOURCE_DIRECTORY = Path(__file__).resolve().parent / "hooks"
#: Suites and sandboxes often empty /tmp, and seldom /var/tmp.
_PARENT_DIRECTORIES = ("/var/tmp", "/tmp")
#: Node's coverage, and every tool that transforms or watches files, ignores `node_modules`.
_SUBDIRECTORY = "node_modules/testcam"
#: Files that only a type checker reads.
_DEVELOPMENT_SUFFIXES = (".d.ts", "tsconfig.json")

_logger = logging.getLogger(__name__)


def install_hooks(parent_directories: tuple[str, ...] = _PARENT_DIRECTORIES) -> Path:
    """Copy the hooks below the first usable one of `parent_directories`, and return the copy.

    Every user can read the copy, and only the current user can write to it. Runs may call this
    concurrently, and it restores any file that was removed or changed. If no directory is usable,
    the result is the package's own directory.
    """
    contents = _read_hook_files()
    checksum = zlib.crc32(b"\0".join(path.encode() + data for path, data in contents.items()))
    directories = {Path(name) for name in set(map(os.path.dirname, contents))}
    directories.update(*[directory.parents for directory in directories])
    for parent in parent_directories:
        try:
            # Node's permission model would refuse to follow a symbolic link in the path.
            root = Path(parent).resolve() / f"testcam-hooks-{os.geteuid()}-{checksum:08x}"
            copy = root / _SUBDIRECTORY
            for directory in (root, copy.parent, *(copy / name for name in sorted(directories))):
                _ensure_owned_directory(directory)
            for path, data in contents.items():
                _ensure_file(f"{copy}/{path}", data)
        except OSError as error:
            _logger.debug("Could not install the hooks in %s: %s", parent, error)
        else:
            return copy
    return HOOK_SOURCE_DIRECTORY


def _read_hook_files() -> dict[str, bytes]:
    """Return the content of each hook file by its relative path, in a stable order."""
    contents = {}
    for directory, subdirectories, names in os.walk(HOOK_SOURCE_DIRECTORY):
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        prefix = os.path.relpath(directory, HOOK_SOURCE_DIRECTORY)
        for name in sorted(names):
            if not name.endswith(_DEVELOPMENT_SUFFIXES):
                with open(f"{directory}/{name}", "rb") as file:
                    contents[f"{prefix}/{name}"] = file.read()
    return contents


def _ensure_file(path: str, data: bytes) -> None:
    """Atomically write `data` to `path`, unless it is there already. A script is made executable."""
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as existing_file:
        if existing_file.read() == data:
            return
    descriptor, temporary_path = tempfile.mkstemp(dir=os.path.dirname(path))
    with open(descriptor, "wb") as file:
        file.write(data)
        os.fchmod(descriptor, 0o755 if data.startswith(b"#!") else 0o644)
    os.replace(temporary_path, path)


def _ensure_owned_directory(path: Path) -> None:
    """Create `path` if needed. Raise `PermissionError` if another user could write to it."""
    with contextlib.suppress(FileExistsError):
        path.mkdir(0o755)
    status = path.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError(f"another user could write to {path}")
    if status.st_mode & 0o055 != 0o055:
        path.chmod(0o755)
