"""The Python API: `with testcam.record() as recording:`."""

import contextlib
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from testcam.errors import Fault
from testcam.options.gather import collect_options
from testcam.options.table import OPTION_SPECS
from testcam.session.background import client
from testcam.session.background.client import Result
from testcam.session.background.registry import Session
from testcam.session.send_mark import send_mark

logger = logging.getLogger(__name__)

_OptionValue = str | float | bool | Path


class Recording:
    """A recording in progress. After the `with` block, `result` describes its output."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._result: Result | None = None
        #: The displays or devices that are being recorded.
        self.screens = session.screens

    def mark(
        self,
        title: str,
        status: Literal["passed", "failed", "skipped"] | None = None,
        message: str = "",
    ) -> None:
        """Start the chapter `title`, or end it with `status` if it is the current chapter.

        `message` is the error message of a failure.
        """
        self._send_mark(title, status, message, is_step=False)

    def step(self, title: str) -> None:
        """Add the step `title` to the current chapter."""
        self._send_mark(title, None, "", is_step=True)

    @property
    def result(self) -> Result:
        """The run directory, the video and the manifest."""
        if self._result is None:
            raise Fault("still-recording", "`result` is set when the `with` block ends")
        return self._result

    def _send_mark(self, title: str, status: str | None, message: str, *, is_step: bool) -> None:
        try:
            send_mark(title, status, message, self._session.id, is_step=is_step)
        except Fault as fault:
            # A recording that has reached its time or size limit must not fail the caller.
            logger.debug("the mark was not sent: %s", fault)


@contextlib.contextmanager
def record(
    *, config: str | Path | None = None, **options: _OptionValue | Sequence[_OptionValue]
) -> Iterator[Recording]:
    """Record while the `with` block runs. An exception that ends it is shown as the failure.

    `config` is the path of a file to read instead of `testcam.yaml`.

    `options` are those of `testcam start`, with underscores, and have values as in that file:
    `screen="1280x720"`, `trim=False`, `format=["mp4", "gif"]`. Inside the block, `os.environ`
    points at the recorded screen. A bad option or a missing screen raises `testcam.Fault`.
    """
    if unknown_names := options.keys() - OPTION_SPECS.keys():
        raise TypeError(f"record() has no option {', '.join(sorted(unknown_names))}")
    flags = {
        name: [str(item) for item in (value if isinstance(value, list | tuple) else [value])]
        for name, value in options.items()
    }
    session = client.start_session(collect_options(flags, str(config) if config else None))
    recording = Recording(session)
    previous_env = {name: os.environ.get(name) for name in session.env}
    try:
        _update_environment(session.env)
        yield recording
    except BaseException as error:
        if _is_test_failure(error):
            recording.mark("", "failed", f"{type(error).__name__}: {error}")
        raise
    finally:
        _update_environment(previous_env)
        recording._result = client.stop_session(session)


def _is_test_failure(error: BaseException) -> bool:
    # unittest's `SkipTest` derives from `Exception`, and pytest's `Failed` does not.
    type_name = type(error).__name__
    return type_name == "Failed" or (isinstance(error, Exception) and type_name != "SkipTest")


def _update_environment(env: dict[str, str | None]) -> None:
    """Set the variables of `env` in `os.environ`, and unset those whose value is None."""
    for name, value in env.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
