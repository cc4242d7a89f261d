"""Appends the hooks' log records to the file that TESTCAM_LOG names, one JSON line for each.

Nothing here raises, and nothing uses the `logging` module, which belongs to the suite. A message
must never contain typed text or the value of an environment variable.
"""

# Suites patch `os` and `time.time`, but not these.
import posix
from time import CLOCK_REALTIME, clock_gettime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import ParamSpec, TypeVar

    Parameters = ParamSpec("Parameters")
    Result = TypeVar("Result")

_MAX_MESSAGE_LENGTH = 8000
# Read once, since a test may clear the environment.
_LOG_PATH = posix.environ.get(b"TESTCAM_LOG")
_IS_DEBUG_ENABLED = posix.environ.get(b"TESTCAM_DEBUG") == b"1"
#: Created on first use, since every process that imports `subprocess` loads this module, and then
#: kept, since a test may patch `json`.
_encode_json: "Callable[[object], str] | None" = None


def log_debug(module_name: str, message: str, error: "BaseException | None" = None) -> None:
    """Log an expected condition."""
    write_record("DEBUG", module_name, message, error)


def log_warning(module_name: str, message: str, error: "BaseException | None" = None) -> None:
    """Log a loss of data whose cause is outside testcam."""
    write_record("WARNING", module_name, message, error)


def log_error(module_name: str, message: str, error: "BaseException | None" = None) -> None:
    """Log a bug in testcam. The run then keeps its log."""
    write_record("ERROR", module_name, message, error)


def suppress_errors(
    function: "Callable[Parameters, Result]",
) -> "Callable[Parameters, Result | None]":
    """Wrap `function` so that it logs an exception and returns None instead of raising it."""

    def call_function(*args: "Parameters.args", **kwargs: "Parameters.kwargs") -> "Result | None":
        try:
            return function(*args, **kwargs)
        except Exception as error:
            log_error(function.__module__, function.__qualname__ + " failed", error)
            return None

    return call_function


def write_record(level: str, module_name: str, message: str, error: "BaseException | None") -> None:
    """Append `message` and the traceback of `error` to the log, if the file exists."""
    if not _LOG_PATH or (level == "DEBUG" and not _IS_DEBUG_ENABLED):
        return
    try:
        if error is not None:
            message += "\n" + _format_traceback(error)
        record = {
            "time": clock_gettime(CLOCK_REALTIME),
            "pid": posix.getpid(),
            "level": level,
            "logger": "hooks.python." + module_name.replace("testcam_", "", 1),
            "message": message[:_MAX_MESSAGE_LENGTH],
        }
        line = encode_json_line(record)
        descriptor = posix.open(_LOG_PATH, posix.O_WRONLY | posix.O_APPEND)
        try:
            # A single write, so that the records of concurrent processes do not interleave.
            posix.write(descriptor, line)
        finally:
            posix.close(descriptor)
    except Exception:
        # The run has ended, or the disk is full. There is no other destination for this error.
        pass


def encode_json_line(value: object) -> bytes:
    """Encode `value` as one line of UTF-8 JSON, with U+FFFD for each lone surrogate.

    Python also represents an invalid byte in a path or a variable as a lone surrogate.
    """
    global _encode_json
    if _encode_json is None:
        from json import JSONEncoder

        _encode_json = JSONEncoder(ensure_ascii=False).encode
    text = _encode_json(value)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode() + b"\n"


def _format_traceback(error: BaseException) -> str:
    """Format `error` without source lines: the `traceback` module would call a patched `open`."""
    lines = ["Traceback (most recent call last):"]
    entry = error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        lines.append(
            '  File "%s", line %s, in %s' % (code.co_filename, entry.tb_lineno, code.co_name)
        )
        entry = entry.tb_next
    lines.append("%s: %s" % (type(error).__name__, error))
    return "\n".join(lines)
