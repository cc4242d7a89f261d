"""Finds run directories on disk."""

from pathlib import Path

from testcam import manifest
from testcam.errors import Fault


def find_run_directories(paths: list[Path]) -> list[Path]:
    """Return the absolute path of each run in `paths`, once. Raise `Fault` if a path has none."""
    directories = []
    for path in paths:
        if not (runs := list_run_directories(path)):
            raise Fault("no-runs", f"{path} holds no run of testcam")
        directories += runs
    return list(dict.fromkeys(directory.absolute() for directory in directories))


def list_run_directories(path: Path) -> list[Path]:
    """List the finished and unfinished runs among `path` and its direct subdirectories."""
    return [directory for directory in (path, *sorted(path.glob("*/"))) if _is_run(directory)]


def is_finished(run_directory: Path) -> bool:
    return (run_directory / manifest.FILE_NAME).is_file()


def _is_run(directory: Path) -> bool:
    return is_finished(directory) or (directory / "takes" / "run.json").exists()
