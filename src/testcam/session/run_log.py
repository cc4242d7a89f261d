"""The log of one run or one `testcam render`, from its first record to its `testcam.log`."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

from testcam import console, log
from testcam.errors import Fault
from testcam.processes.log_collector import LogCollector
from testcam.scrub import Scrubber

logger = logging.getLogger(__name__)


class RunLog:
    """A context in which this process logs to a new raw log in `scratch_directory`.

    An exception that leaves the context is logged as a bug, unless it is a `Fault` or an `OSError`.
    """

    def __init__(self, scratch_directory: Path, scrubber: Scrubber, is_debug: bool) -> None:
        self.collector = LogCollector(scratch_directory, scrubber, is_debug)
        #: Returns the directory for `testcam.log`, or None while the run has none.
        self.get_directory: Callable[[], Path | None] = lambda: None
        #: What to change in the command's environment, for the hooks. None removes a variable.
        self.env = {
            log.PATH_VARIABLE: str(self.collector.raw_log_path),
            log.DEBUG_VARIABLE: "1" if is_debug else None,
        }
        self._is_debug = is_debug
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> "RunLog":
        self._stack.enter_context(log.redirect_records(self.collector.raw_log_path, self._is_debug))
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with self._stack:
            if isinstance(error, Fault | OSError):
                logger.debug("stopped by an error", exc_info=error)
            elif isinstance(error, Exception):
                logger.error("stopped by an unexpected error", exc_info=error)
            self.collector.stop_polling()
            if directory := self.get_directory():
                self.collector.finish_log(directory)


def print_log_path(directory: Path) -> None:
    """Name the log on stderr, if the run in `directory` has one."""
    if (path := directory / log.FILE_NAME).exists():
        console.print_message(f"log: {path}")
