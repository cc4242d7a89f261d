"""The directory in which a run is built while its command runs.

Suites clear their output directories, so a run is moved to its `output_directory` only when the
command has exited. Until then that directory holds only a symbolic link to the raw recordings.
"""

import logging
import os
import shutil
import tempfile
from pathlib import Path

from testcam.log import suppress_and_log

_PREFIX = ".testcam-work-"
_RAW_RECORDINGS_NAME = "takes"

logger = logging.getLogger(__name__)


def create_work_directory(output_directory: Path, preferred_parents: list[Path]) -> Path:
    """Create a work directory, move the raw recordings of `output_directory` into it, and return it.

    A parent on the same device comes first, so that nothing is copied. Among those,
    `preferred_parents` come first.
    """
    cwd = Path.cwd()
    # In a container, only the last two may outlive it. `git clean` leaves `.git` alone.
    parents = [*preferred_parents, Path("/var/tmp"), Path(tempfile.gettempdir()), cwd / ".git", cwd]
    writable = [path for path in parents if path.is_dir() and os.access(path, os.W_OK | os.X_OK)]
    device = output_directory.stat().st_dev
    parent = min(
        writable, key=lambda path: path.stat().st_dev != device, default=output_directory.parent
    )
    work_directory = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    (work_directory / ".gitignore").write_text("*\n")
    link = output_directory / _RAW_RECORDINGS_NAME
    shutil.move(link, work_directory / _RAW_RECORDINGS_NAME)
    # Some network file systems have no links. The link is needed only if the cleaner is killed too.
    with suppress_and_log(logger, f"create the link {link}", OSError):
        target = work_directory.resolve() / _RAW_RECORDINGS_NAME
        link.symlink_to(os.path.relpath(target, output_directory.resolve()))
    return work_directory


def move_to_output(work_directory: Path, output_directory: Path) -> None:
    """Move a run to `output_directory`. After an error, such as a full disk, it can be retried."""
    # The manifest is moved last, since its presence means that the run is complete.
    entries = sorted(
        work_directory.iterdir(),
        key=lambda path: (path.suffix == ".json", path.name == _RAW_RECORDINGS_NAME),
    )
    output_directory.mkdir(parents=True, exist_ok=True)
    for entry in entries:
        target, partial = output_directory / entry.name, output_directory / f"{entry.name}.part"
        shutil.rmtree(partial, ignore_errors=True)
        shutil.move(entry, partial)
        if target.is_symlink():
            target.unlink()
        partial.rename(target)
    link = output_directory / _RAW_RECORDINGS_NAME
    if link.is_symlink():
        link.unlink()
    work_directory.rmdir()


def find_orphaned_work_directory(output_directory: Path) -> Path | None:
    """Return the work directory of a run that was never moved to `output_directory`."""
    link = output_directory / _RAW_RECORDINGS_NAME
    path = link.resolve().parent
    # A run that was downloaded could link anywhere.
    is_work_directory = path.name.startswith(_PREFIX) and path.is_dir() and os.access(path, os.W_OK)
    return path if link.is_symlink() and is_work_directory else None
