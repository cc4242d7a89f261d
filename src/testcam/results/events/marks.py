"""Reads the marks file, to which hooks, `testcam mark` and any other runner append lines.

A line is rejected only if it is not JSON or its meaning is unknown. An optional field that is null
or invalid gets its default value, so that the test's result is not lost.
"""

import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, cast, get_args

import msgspec

from testcam.manifest import Status

MAX_LINE_BYTES = 1 << 20

#: With `unsupported`, a hook reports a runner version that it does not support.
MarkLineKind = Literal["chapter", "start", "step", "log", "fail", "end", "unsupported"]
_STATUS_BY_NAME: dict[str, Status] = {
    **dict.fromkeys(("passed", "pass", "ok", "success", "succeeded"), "passed"),
    **dict.fromkeys(("failed", "fail", "failure", "error", "broken", "timedout"), "failed"),
    **dict.fromkeys(("skipped", "skip", "pending", "ignored", "disabled", "todo"), "skipped"),
}
#: In the year 5138. A greater `time` is in milliseconds, as from `Date.now()`.
_MAX_EPOCH_S = 1e11
_Count = Annotated[int, msgspec.Meta(ge=0, lt=1_000_000)]
#: The bounds also exclude NaN and infinity.
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e15)]


class MarkLine(
    msgspec.Struct, rename={"worker_id": "lane", "reports_failure_immediately": "prompt"}
):
    """One line of the marks file. docs/chapters.md describes the fields that any runner may use."""

    title: str | None = None
    event: str = "chapter"
    id: str | int = ""
    status: str | None = None
    message: str | None = None
    attempt: _Count = 0
    #: Seconds since the epoch.
    time: _Seconds | None = None
    #: Seconds on the monotonic clock, which suites do not fake.
    monotonic: _Seconds | None = None
    #: Seconds from the failure to this line.
    failed_ago: _Seconds | None = None
    runner: int | str = 0
    #: Where the test is defined, and the stack trace of its failure.
    file: str | None = None
    line: _Count = 0
    stack: str | None = None
    trace: str | None = None
    #: Our own hooks give their worker id and display, and say whether they send `fail` lines.
    worker_id: str = ""
    screen: str = ""
    reports_failure_immediately: bool = False
    #: Playwright's description of a step.
    category: str = ""
    subtitle: str | None = None
    #: Values that the test will use as passwords. They are registered as secrets, and not stored.
    passwords: list[str] = []

    @property
    def kind(self) -> MarkLineKind:
        return cast(MarkLineKind, self.event.strip().lower())

    @property
    def verdict(self) -> Status | None:
        """The status. An unknown one counts as failed, so that it cannot hide a failure."""
        name = (self.status or "").strip().lower()
        return _STATUS_BY_NAME.get(name, "failed") if name and self.kind != "start" else None

    @property
    def runner_id(self) -> int:
        """`runner` as a 31-bit number, which the journal can store."""
        return (self.runner if isinstance(self.runner, int) else _hash_name(self.runner)) % 2**31


_FIELDS_BY_KEY = {field.encode_name: field for field in msgspec.structs.fields(MarkLine)}
#: Any JSON value is accepted for these, since dropping one would change the result.
_TEXT_KEYS = {"title", "id", "status", "message", "stack", "event"}


def _hash_name(name: str) -> int:
    return int(name) if name.isdecimal() and len(name) < 20 else zlib.crc32(name.encode())


def parse_mark_line(data: bytes) -> tuple[MarkLine | None, list[str]]:
    """Parse `data`, which is a JSON object or the title of a chapter.

    Return the line, or None for a blank one, and a description of each invalid field.
    Raise `ValueError` if the line cannot be used.
    """
    text = data.decode("utf-8-sig", "replace").strip()
    if not text.startswith("{"):
        return MarkLine(text) if text else None, []
    line, problems = MarkLine(), []
    # Unlike msgspec, `json` accepts a lone surrogate, NaN and a raw control character.
    for key, value in json.loads(text, strict=False).items():
        field = _FIELDS_BY_KEY.get(key)
        if field is None or value is None:
            continue
        try:
            setattr(line, field.name, _convert_field(key, value, field.type))
        except (msgspec.ValidationError, UnicodeError) as error:
            if value != "":
                problems.append(f"`{key}` is invalid ({error}), and was ignored")
    if line.time and line.time > _MAX_EPOCH_S:
        line.time /= 1000
    if line.kind not in get_args(MarkLineKind):
        raise ValueError("`event` must be start, step, fail, end or chapter")
    if line.title is None and line.kind not in ("fail", "end"):
        if not (line.kind == "start" or (line.kind == "chapter" and line.verdict)):
            raise ValueError("it has no `title`")
        problems.append("`title` is missing")
    if line.verdict and (line.status or "").strip().lower() not in _STATUS_BY_NAME:
        problems.append("`status` must be passed, failed or skipped, and was read as failed")
    return line, problems


def _convert_field(key: str, value: object, field_type: object) -> object:
    if key in _TEXT_KEYS and not isinstance(value, str):
        is_list_of_lines = isinstance(value, list) and all(isinstance(v, str) for v in value)
        value = "\n".join(cast(list[str], value)) if is_list_of_lines else _format_json(value)
    if isinstance(value, str):
        # A string that was truncated inside an emoji ends in a lone surrogate.
        value = value.encode(errors="ignore").decode()
    return msgspec.convert(value, field_type, strict=False)


def _format_json(value: object) -> str:
    is_whole_number = isinstance(value, float) and value.is_integer()
    return f"{value:.0f}" if is_whole_number else json.dumps(value, ensure_ascii=False)


class MarksFile:
    """Follows the marks file at `path` as it grows."""

    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        self._file = path.open("rb")
        self._buffer = b""
        self._is_over_limit = False
        self._line_number = 0

    def get_modification_time(self) -> float:
        """Return when the last line was appended, in seconds since the epoch."""
        return os.fstat(self._file.fileno()).st_mtime

    def read_new_lines(self, *, is_final: bool = False) -> Iterator[MarkLine | str]:
        """Yield each new line, and a warning message for each problem.

        With `is_final`, also read a last line that has no line ending.
        """
        while chunk := self._file.readline(MAX_LINE_BYTES):
            self._buffer += chunk
            if len(self._buffer) >= MAX_LINE_BYTES:
                self._buffer, self._is_over_limit = b"", True
            if chunk.endswith(b"\n"):
                yield from self._parse_buffer()
        if is_final:
            yield from self._parse_buffer()

    def close(self) -> None:
        self._file.close()

    def _parse_buffer(self) -> Iterator[MarkLine | str]:
        data, is_over_limit = self._buffer, self._is_over_limit
        self._buffer, self._is_over_limit = b"", False
        self._line_number += 1
        source = f"Line {self._line_number} of TESTCAM_MARKS"
        try:
            if is_over_limit:
                raise ValueError("it is over the limit of 1 MiB")
            line, problems = parse_mark_line(data)
        except (ValueError, RecursionError) as error:
            yield f"{source} was ignored: {error}."
            return
        if problems:
            yield f"{source}: {'; '.join(problems)}."
        if line:
            yield line
