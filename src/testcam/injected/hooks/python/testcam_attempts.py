"""Reports the test attempts of one process, one at a time. Every Python runner's hook uses it."""

import os
from posix import getpid

from testcam_channel import Channel
from testcam_log import log_warning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import TracebackType

    #: A file and a line number.
    SourceLocation = tuple[object, int | None]

#: Set while a test runs. A runner that a test starts is part of that test, and reports nothing.
_IN_TEST_VARIABLE = "TESTCAM_IN_TEST"
_MAX_MESSAGE_LENGTH = 20000
_MAX_STACK_DEPTH = 200
#: testcam accepts a timestamp that is up to five seconds old.
_MAX_BACKDATE_S = 4.5

# A test may rebind `os.environ`.
_environment = os.environ


class Failure:
    """When the screen was captured for a failure, and the failure's stack, outermost call first."""

    def __init__(self, time: float, stack: "Sequence[SourceLocation]" = ()) -> None:
        self.time, self.stack = time, stack


class AttemptReporter:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        #: None between attempts.
        self.attempt_id: str | None = None
        self._attempt_count = 0
        #: The number of consecutive failures, by title.
        self._failure_counts: dict[str, int] = {}
        self._title = ""
        self._display: str | None = None
        self._idle_since = channel.get_time()

    def start_attempt(
        self,
        title: str,
        *,
        attempt_number: "int | None" = None,
        includes_setup: bool = False,
        reports_failure_immediately: bool = False,
        passwords: "list[str] | None" = None,
    ) -> None:
        """Report that an attempt of the test `title` starts.

        `attempt_number` defaults to one more than the test's consecutive failures in this process.
        With 0, testcam counts across processes. `includes_setup` backdates the start to the end of
        the previous attempt. `reports_failure_immediately` commits the caller to `report_failure`.
        `passwords` are values in `title` that testcam must treat as secrets.
        """
        _environment[_IN_TEST_VARIABLE] = "1"
        if self.channel.get_display() != self._display:
            self._display = self.channel.get_display()
            self.channel.sync_environment()
        self._attempt_count += 1
        self.attempt_id, self._title = "%d/%d" % (getpid(), self._attempt_count), title
        start_time = self.channel.get_time()
        if includes_setup:
            start_time = max(self._idle_since, start_time - _MAX_BACKDATE_S)
        if attempt_number is None:
            attempt_number = self._failure_counts.get(title, 0) + 1
        self.report_event(
            "start",
            title=title,
            attempt=attempt_number,
            prompt=reports_failure_immediately,
            monotonic=start_time,
            passwords=passwords,
        )

    def report_event(self, event: str, **fields: object) -> None:
        """Write a mark with `event` and `fields` for the running attempt."""
        self.channel.write_mark(event, id=self.attempt_id, **fields)

    def report_log_message(self, text: str, epoch_time: float) -> None:
        self.report_event("log", title=text[:_MAX_MESSAGE_LENGTH], time=epoch_time)

    def capture_failure(self, traceback: "TracebackType | None" = None) -> Failure:
        """Capture the screen for the error with `traceback`, unless its assertion already has.

        Call it before any teardown can close the page.
        """
        time = self.channel.get_assertion_time(traceback) or self.channel.capture_screen()
        return Failure(time, extract_stack(traceback))

    def report_failure(self, failure: Failure) -> None:
        """Report that the running attempt has failed, before its teardown runs."""
        self.report_event("fail", **self._get_timing_fields(failure))

    def end_attempt(
        self, status: str, message: str = "", failure: "Failure | None" = None, **fields: object
    ) -> None:
        """Report the `status` of the running attempt. `fields` has the test's `file` and `line`."""
        if status == "failed":
            failure = failure or self.capture_failure()
            stack_lines = ['  File "%s", line %s' % (file, line) for file, line in failure.stack]
            fields["stack"] = "\n".join(stack_lines[-_MAX_STACK_DEPTH:])
            fields["message"] = message[:_MAX_MESSAGE_LENGTH]
            fields.update(self._get_timing_fields(failure))
            self._failure_counts[self._title] = self._failure_counts.get(self._title, 0) + 1
        else:
            self._failure_counts.pop(self._title, None)
        self.report_event("end", status=status, **fields)
        self.attempt_id, self._idle_since = None, self.channel.get_time()
        _environment.pop(_IN_TEST_VARIABLE, None)

    def report_standalone_failure(self, title: str, message: str) -> None:
        """Report a failure that has no attempt in this process, such as a collection error."""
        self.channel.sync_environment()
        self.channel.write_mark(
            "end", title=title, status="failed", message=message[:_MAX_MESSAGE_LENGTH], attempt=1
        )

    def close(self) -> None:
        _environment.pop(_IN_TEST_VARIABLE, None)
        self.channel.close()

    def _get_timing_fields(self, failure: Failure) -> "dict[str, float]":
        now = self.channel.get_time()
        return {"monotonic": now, "failed_ago": now - failure.time}


def is_inside_test() -> bool:
    return bool(_environment.get(_IN_TEST_VARIABLE))


def find_channel() -> "Channel | None":
    """Return the run's channel, or None outside a run and in a runner that a test has started."""
    return None if is_inside_test() else Channel.from_environment()


def open_reporter(is_parallel: bool) -> "AttemptReporter | None":
    """Register this process as a worker and return its reporter, or None if it has no channel."""
    channel = find_channel()
    if not (channel and channel.open_marks_file()):
        return None
    channel.register_worker(is_parallel)
    return AttemptReporter(channel)


def report_unsupported_runner(name_and_version: str) -> None:
    """Make testcam warn that this version of a runner gets no hook."""
    log_warning(__name__, "There is no hook for " + name_and_version)
    channel = find_channel()
    if channel and channel.open_marks_file():
        channel.write_mark("unsupported", title=name_and_version)
        channel.close()


def extract_stack(traceback: "TracebackType | None") -> "list[SourceLocation]":
    """List the locations in `traceback`. Unlike `extract_tb`, it calls no `open` or `os.stat`."""
    stack: list[SourceLocation] = []
    while traceback:
        stack.append((traceback.tb_frame.f_code.co_filename, traceback.tb_lineno))
        traceback = traceback.tb_next
    return stack
