"""The Python hooks' connection to testcam: the marks file and the control socket."""

import json
import os
import time

# Suites patch `socket` and `os`, but not the modules behind them.
from _socket import AF_UNIX, socket
from posix import getpid, write

from testcam_log import encode_json_line, log_debug, log_warning, suppress_errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType, TracebackType
    from typing import Any

# Every timeout of the Python hooks: how long each control request waits for its response.
#: testcam may have to start a recording for the worker.
JOIN_TIMEOUT_S = 40
#: testcam may have to capture a frame.
SYNC_TIMEOUT_S = 8
LEARN_TIMEOUT_S = 2

#: pytest sets it three times in each test, and it holds no secret.
_IGNORED_VARIABLE = "PYTEST_CURRENT_TEST"


class Channel:
    """Holds references to the functions it calls, since suites patch the network and the clock."""

    def __init__(self, marks_path: str, control_path: str) -> None:
        self._marks_path, self._control_path = marks_path, control_path
        self._decode_json = json.JSONDecoder().decode
        self._clock_gettime, self._original_putenv = time.clock_gettime, os.putenv
        self._environment = os.environ
        self._reported_variables: set[tuple[str, str]] = set()
        self._marks_descriptor = -1
        #: None until `register_worker` has been called.
        self._worker_id: str | None = None
        #: When the screen was captured for each assertion, by stack frame id, code and line number.
        self._assertion_times: dict[tuple[int, CodeType, int], float] = {}

    @classmethod
    def from_environment(cls) -> "Channel | None":
        """Return the channel of the current run, or None if nothing is being recorded."""
        marks_path = os.environ.get("TESTCAM_MARKS")
        control_path = os.environ.get("TESTCAM_CONTROL")
        return cls(marks_path, control_path) if marks_path and control_path else None

    def open_marks_file(self) -> bool:
        """Open the marks file and start to report new variables. Return whether that succeeded."""
        try:
            self._marks_descriptor = os.open(self._marks_path, os.O_WRONLY | os.O_APPEND)
        except OSError as error:
            log_debug(__name__, "Could not open the marks file", error)
            return False
        os.putenv = self._put_variable
        return True

    def close(self) -> None:
        if os.putenv == self._put_variable:
            os.putenv = self._original_putenv
        os.close(self._marks_descriptor)

    def get_time(self) -> float:
        """Read the monotonic clock, through the one function that freezegun does not patch."""
        return self._clock_gettime(time.CLOCK_MONOTONIC)

    def get_display(self) -> str:
        return self._environment.get("DISPLAY", "")

    def register_worker(self, is_parallel: bool = False) -> None:
        """Register this process, once, as one that runs tests.

        If `is_parallel`, testcam records its windows apart from those of other workers.
        """
        if self._worker_id is None:
            response = self._send_request(
                "join", JOIN_TIMEOUT_S, parallel=is_parallel, display=self.get_display()
            )
            self._environment.update(response.get("env", {}))
            self._worker_id = self._environment.get("TESTCAM_LANE", "")

    def sync_environment(self, **fields: object) -> None:
        """Send the environment, which may hold a new secret or display, with any other `fields`."""
        self._send_request("sync", SYNC_TIMEOUT_S, env=dict(self._environment), **fields)

    def capture_screen(self) -> float:
        """Block until testcam has stored the current frame. Return the time."""
        self.sync_environment(failing=self._worker_id or "")
        return self.get_time()

    def capture_assertion(self, stack_frame: "FrameType") -> None:
        """Capture the screen for the assertion that `stack_frame` is about to raise.

        A `finally` block may close the page before the runner reports the failure.
        """
        key = id(stack_frame), stack_frame.f_code, stack_frame.f_lineno
        self._assertion_times[key] = self.capture_screen()

    def get_assertion_time(self, traceback: "TracebackType | None") -> "float | None":
        """Return when `capture_assertion` ran for the error with `traceback`, if it did."""
        if traceback is None:
            return None
        while traceback.tb_next:
            traceback = traceback.tb_next
        stack_frame = traceback.tb_frame
        return self._assertion_times.get((id(stack_frame), stack_frame.f_code, traceback.tb_lineno))

    def write_mark(self, event: str, **fields: object) -> None:
        """Append a line with `event` and `fields` to the marks file."""
        if event == "start":
            self._assertion_times.clear()
        fields.update(
            event=event, runner=getpid(), lane=self._worker_id or "", screen=self.get_display()
        )
        if "time" not in fields:
            fields.setdefault("monotonic", self.get_time())
        try:
            write(self._marks_descriptor, encode_json_line(fields))
        except OSError as error:
            log_warning(__name__, "Could not write the %s mark" % event, error)

    def _put_variable(self, name: "Any", value: "Any") -> None:
        """Replace `os.putenv`, which `os.environ` calls for every assignment, in any thread."""
        self._original_putenv(name, value)
        self._report_variable(name, value)

    @suppress_errors
    def _report_variable(self, name: "Any", value: "Any") -> None:
        name, value = os.fsdecode(name), os.fsdecode(value)
        if name != _IGNORED_VARIABLE and (name, value) not in self._reported_variables:
            self._reported_variables.add((name, value))
            self._send_request("learn", LEARN_TIMEOUT_S, env={name: value})

    def _send_request(self, operation: str, timeout_s: float, **fields: object) -> "dict[str, Any]":
        """Send a control request and return the response, which is empty if the request failed."""
        request = encode_json_line(dict(fields, op=operation, pid=getpid()))
        try:
            connection = socket(AF_UNIX)
            try:
                connection.settimeout(timeout_s)
                connection.connect(self._control_path)
                connection.sendall(request)
                body = b"".join(iter(lambda: connection.recv(4096), b""))
            finally:
                connection.close()
            response: dict[str, Any] = self._decode_json(body.decode())
        except Exception as error:
            # Not only OSError: a suite's audit hook may block sockets with an error of any type.
            log_warning(__name__, "The %s request failed" % operation, error)
            return {}
        return response
