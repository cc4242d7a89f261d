"""Turns a run's raw log and its helper processes' output into a scrubbed, bounded `testcam.log`."""

import contextlib
import json
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from testcam import log
from testcam.scrub import Scrubber
from testcam.storage.directories import write_atomically
from testcam.version import __version__

MAX_LOG_BYTES = 2 << 20
#: In the scratch directory: the raw log, and the suffix of each helper process's stdout and stderr.
RAW_LOG_NAME, OUTPUT_SUFFIX = "log.jsonl", ".output"

#: Past `MAX_LOG_BYTES`, this much is kept of each: the first records, the first errors, the last.
_RETAINED_BYTES = MAX_LOG_BYTES // 8
#: An input file is emptied once this much of it has been read. A longer line is dropped.
_MAX_INPUT_BYTES = 1 << 20
_POLL_INTERVAL_S = 0.5
_ERROR_LEVELS = ("ERROR", "CRITICAL")
_LEVELS = ("DEBUG", "INFO", "WARNING", *_ERROR_LEVELS)
_CRASH_PATTERN = re.compile(r"^(Traceback \(most recent call last\)|Fatal Python error):", re.M)
_STACK_FRAME_PATTERN = re.compile(r'^ +(?:File ".*", line \d+,? in \S+|at .*:\d+:\d+\)?)$', re.M)

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class _Record:
    epoch_s: float
    pid: int
    level: str
    logger_name: str
    message: str

    @property
    def is_error(self) -> bool:
        return self.level in _ERROR_LEVELS

    def to_bytes(self) -> bytes:
        timestamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(self.epoch_s))
        prefix = f"{timestamp}.{int(self.epoch_s % 1 * 1000):03}Z {self.pid} {self.level}"
        # Only a record's first line starts in column 0, so a message cannot forge a record.
        message = "\n    ".join(self.message.splitlines())
        return f"{prefix} {self.logger_name}: {message}\n".encode(errors="replace")


def _parse_record(line: bytes) -> _Record | None:
    """Return the record in one `line` of the raw log, or None if it is malformed."""
    try:
        # Not msgspec, which refuses the unpaired surrogates that JavaScript strings can hold.
        fields = json.loads(line.decode(errors="replace"))
        record = _Record(
            float(fields["time"]),
            int(fields["pid"]),
            fields["level"],
            str(fields["logger"]),
            str(fields["message"]),
        )
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None
    is_in_range = 0 <= record.epoch_s < 1 << 35 and 0 <= record.pid < 1 << 32
    return record if is_in_range and record.level in _LEVELS else None


class _LineReader:
    """Follows a file that other processes append to, and keeps that file small."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("r+b")
        self._is_in_long_line = False

    def iter_new_lines(self, is_final: bool) -> Iterator[bytes]:
        """Yield the complete lines that were added. With `is_final`, an incomplete one too."""
        while line := self._file.readline(_MAX_INPUT_BYTES):
            is_complete = line.endswith(b"\n")
            if self._is_in_long_line or len(line) == _MAX_INPUT_BYTES:
                self._is_in_long_line = not is_complete
            elif is_complete or is_final:
                yield line
            else:
                self._file.seek(-len(line), os.SEEK_CUR)
                return
        if self._file.tell() > _MAX_INPUT_BYTES:
            self._file.seek(0)
            self._file.truncate()

    def close(self) -> None:
        self._file.close()


class LogCollector:
    """Collects the records in `scratch_directory`, and creates the raw log there.

    The log is kept if `is_debug`, or once a record is at ERROR. `scrubber` may go on learning
    secrets: earlier records are then scrubbed again.
    """

    def __init__(self, scratch_directory: Path, scrubber: Scrubber, is_debug: bool) -> None:
        self.raw_log_path = scratch_directory / RAW_LOG_NAME
        os.close(os.open(self.raw_log_path, os.O_WRONLY | os.O_CREAT, 0o600))
        self.has_error = False
        self._scratch_directory, self._scrubber = scratch_directory, scrubber
        self._is_debug = is_debug
        self._raw_log_reader = _LineReader(self.raw_log_path)
        self._output_readers: dict[Path, _LineReader] = {}
        self._records: list[_Record] = []
        self._byte_count = self._dropped_count = 0
        #: What `_records` were scrubbed of.
        self._secrets: frozenset[str] = frozenset()
        #: How many of `_records` are in the file, or None if the file must be written whole.
        self._written_count: int | None = None
        self._previous_text = b""
        self._stop_event = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def should_keep(self) -> bool:
        return self._is_debug or self.has_error

    def load_previous_log(self, directory: Path) -> None:
        """Continue the log in `directory`, if it has one."""
        path = directory / log.FILE_NAME
        # A run that was downloaded could link to any file.
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - MAX_LOG_BYTES // 2))
                self._previous_text = file.read()

    def start_polling(self, directory: Path) -> None:
        """Keep the log in `directory` up to date, so that it survives a crash of this process."""

        def poll_inputs() -> None:
            while not self._stop_event.wait(_POLL_INTERVAL_S):
                self.update_log(directory)
            self.update_log(directory)

        self._thread = threading.Thread(target=poll_inputs, daemon=True)
        self._thread.start()

    def stop_polling(self) -> None:
        self._stop_event.set()
        if self._thread:
            self._thread.join()

    def update_log(self, directory: Path) -> None:
        """Read the new records, and write the log in `directory` if it is to be kept."""
        self._add_records(self._iter_new_records(is_final=False))
        if self.should_keep:
            self._write_log(directory)

    def finish_log(self, directory: Path) -> Path | None:
        """Write the whole log in `directory`, which may be missing. Return its path if it is kept."""
        self.stop_polling()
        return self._finish_with_records(self._iter_new_records(is_final=True), directory)

    def recover_errors(self, directory: Path) -> None:
        """Add the errors to the log in `directory`, after the process that collected was killed.

        The secrets that it had learnt are lost with it, so only stack frames are kept of a message.
        """
        self.load_previous_log(directory)
        errors = [record for record in self._iter_new_records(is_final=True) if record.is_error]
        for record in errors:
            frames = _STACK_FRAME_PATTERN.findall(record.message)
            record.message = "\n".join(["(text withheld: the recorder was killed)", *frames])
        self._finish_with_records(errors, directory)

    def _finish_with_records(self, records: Iterable[_Record], directory: Path) -> Path | None:
        self._add_records(records)
        for reader in (self._raw_log_reader, *self._output_readers.values()):
            reader.close()
        if not self.should_keep:
            return None
        self._written_count = None
        # `_write_log` reports a directory that cannot be written.
        with contextlib.suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            (directory / ".gitignore").write_text("*\n")
        return directory / log.FILE_NAME if self._write_log(directory) else None

    def _iter_new_records(self, is_final: bool) -> Iterator[_Record]:
        for line in self._raw_log_reader.iter_new_lines(is_final):
            # A line that a full disk has cut may end inside a secret, so its text is not kept.
            malformed = f"dropped a malformed line of {len(line)} bytes"
            yield _parse_record(line) or _Record(time.time(), 0, "WARNING", __name__, malformed)
        for path in self._scratch_directory.glob(f"*{OUTPUT_SUFFIX}"):
            if path not in self._output_readers:
                self._output_readers[path] = _LineReader(path)
        for path, reader in self._output_readers.items():
            if text := b"".join(reader.iter_new_lines(is_final)).decode(errors="replace"):
                level = "ERROR" if _CRASH_PATTERN.search(text) else "WARNING"
                yield _Record(time.time(), 0, level, path.name, text)

    def _add_records(self, records: Iterable[_Record]) -> None:
        for record in records:
            self.has_error |= record.is_error
            if not self._records:
                self._secrets = self._scrubber.get_secret_values()
            self._scrub_record(record)
            self._records.append(record)
            self._byte_count += len(record.to_bytes())
            self._limit_log_size()

    def _scrub_record(self, record: _Record) -> None:
        record.logger_name = self._scrubber.scrub_title(record.logger_name)
        record.message = self._scrubber.scrub_message(record.message)

    def _limit_log_size(self) -> None:
        if len(self._format_header()) + self._byte_count <= MAX_LOG_BYTES:
            return
        retained = {
            *_limit_bytes(self._records),
            *_limit_bytes(record for record in self._records if record.is_error),
            *_limit_bytes(reversed(self._records)),
        }
        self._dropped_count += len(self._records) - len(retained)
        self._records = [record for record in self._records if record in retained]
        self._byte_count = sum(len(record.to_bytes()) for record in self._records)
        self._written_count = None

    def _format_header(self) -> bytes:
        header = f"testcam {__version__}, Python {sys.version.split()[0]}, {sys.platform}"
        if self._dropped_count:
            header += f". {self._dropped_count} records were dropped to limit this file's size"
        return self._previous_text + f"{header}\n".encode()

    def _write_log(self, directory: Path) -> bool:
        """Bring the file in `directory` up to date. Return whether that succeeded."""
        if (secrets := self._scrubber.get_secret_values()) != self._secrets:
            self._secrets, self._written_count = secrets, None
            for record in self._records:
                self._scrub_record(record)
            self._byte_count = sum(len(record.to_bytes()) for record in self._records)
            self._limit_log_size()
        path, start = directory / log.FILE_NAME, self._written_count
        text = b"".join(record.to_bytes() for record in self._records[start:])
        try:
            if start is None:
                write_atomically(path, self._format_header() + text)
            elif text:
                with path.open("ab") as file:
                    file.write(text)
        except OSError as error:
            logger.debug("cannot write %s: %s", path, error)
            self._written_count = None
            return False
        self._written_count = len(self._records)
        return True


def _limit_bytes(records: Iterable[_Record]) -> Iterator[_Record]:
    """Yield the leading `records` that fit in `_RETAINED_BYTES`."""
    byte_count = 0
    for record in records:
        byte_count += len(record.to_bytes())
        if byte_count > _RETAINED_BYTES:
            return
        yield record
