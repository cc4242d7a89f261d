"""Sends the `logging` records of a testcam process to its run's raw log.

The raw log is a private file to which every process and hook of a run appends one JSON line per
record. It is not scrubbed. `processes.log_collector` turns it into the run's `testcam.log`.
"""

import contextlib
import json
import logging
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

FILE_NAME = "testcam.log"
#: The path of the raw log, and "1" in a debug run.
PATH_VARIABLE, DEBUG_VARIABLE = "TESTCAM_LOG", "TESTCAM_DEBUG"
#: Ends each warning about a bug of ours. Log the bug at ERROR too, or the file is not kept.
REPORT_REQUEST = f"Please report it, with {FILE_NAME} from the run's directory."

#: In a module that runs with `python -m`, `__name__` is "__main__".
_PACKAGE_LOGGER, _MAIN_LOGGER = "testcam", "__main__"

logger = logging.getLogger(__name__)


class _RawLogHandler(logging.Handler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._fd = os.open(path, os.O_WRONLY | os.O_APPEND)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            level, message = record.levelname, self.format(record)
        except (TypeError, ValueError) as error:
            level, message = "ERROR", f"cannot format {record.msg!r}: {error!r}"
        line = {
            "time": record.created,
            "pid": record.process,
            "level": level,
            "logger": record.name,
            "message": message,
        }
        # One write keeps the line whole between processes. A full disk has nowhere to be logged.
        with contextlib.suppress(OSError):
            os.write(self._fd, json.dumps(line).encode() + b"\n")

    def close(self) -> None:
        with self.lock or contextlib.nullcontext():
            if self._fd >= 0:
                os.close(self._fd)
            self._fd = -1
        super().close()


def detach_logger() -> None:
    """Keep testcam's records from the root logger and from stderr. Every entry point calls this."""
    package_logger = logging.getLogger(_PACKAGE_LOGGER)
    package_logger.propagate = False
    if not package_logger.handlers:
        package_logger.addHandler(logging.NullHandler())


@contextlib.contextmanager
def redirect_records(path: Path, is_debug: bool) -> Iterator[None]:
    """Append this process's records to the raw log at `path`, DEBUG ones only if `is_debug`."""
    detach_logger()
    package_logger, handler = logging.getLogger(_PACKAGE_LOGGER), _RawLogHandler(path)
    previous_level = package_logger.level
    package_logger.setLevel(logging.DEBUG if is_debug else logging.WARNING)
    package_logger.addHandler(handler)
    try:
        yield
    finally:
        package_logger.removeHandler(handler)
        package_logger.setLevel(previous_level)
        handler.close()


def get_helper_variables() -> dict[str, str]:
    """Return the variables that make a helper process log where this process does.

    They replace those of an enclosing run, whose log a nested testcam must not write to.
    """
    package_logger = logging.getLogger(_PACKAGE_LOGGER)
    handlers = [each for each in package_logger.handlers if isinstance(each, _RawLogHandler)]
    return {
        PATH_VARIABLE: str(handlers[-1].path) if handlers else os.devnull,
        DEBUG_VARIABLE: "1" if package_logger.level == logging.DEBUG else "",
    }


def configure_helper_process() -> None:
    """Log to the raw log that the parent process named, for the rest of this process's life."""
    import faulthandler

    faulthandler.enable()
    log_thread_exceptions()
    detach_logger()
    package_logger = logging.getLogger(_PACKAGE_LOGGER)
    logging.getLogger(_MAIN_LOGGER).parent = package_logger
    is_debug = os.environ.get(DEBUG_VARIABLE) == "1"
    package_logger.setLevel(logging.DEBUG if is_debug else logging.WARNING)
    try:
        package_logger.addHandler(_RawLogHandler(Path(os.environ[PATH_VARIABLE])))
    except (KeyError, OSError) as error:
        # The parent collects a helper process's stderr too.
        print(f"cannot open the raw log: {error!r}", file=sys.stderr)


def has_only_log(directory: Path) -> bool:
    """Return whether the log is all that was kept in `directory`, as with `--keep failures`."""
    return {path.name for path in directory.glob("[!.]*")} == {FILE_NAME}


def log_thread_exceptions() -> None:
    """Log an exception that ends a thread, which Python would print. Only for our own processes."""

    def log_exception(arguments: threading.ExceptHookArgs) -> None:
        logger.error("an exception ended %s", arguments.thread, exc_info=arguments.exc_value)

    threading.excepthook = log_exception


@contextlib.contextmanager
def suppress_and_log(
    module_logger: logging.Logger, operation: str, *expected: type[BaseException]
) -> Iterator[None]:
    """Suppress the `expected` exception types, and log at DEBUG that `operation` failed."""
    try:
        yield
    except expected as error:
        module_logger.debug("cannot %s: %s: %s", operation, type(error).__name__, error)
