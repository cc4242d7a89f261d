"""Assigns each mark to an attempt.

The recorder does this before titles are scrubbed. The marks in a journal of version 1 have no
attempt ids, and get them here when they are read.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from testcam.storage.journal import Mark

_DEFAULT_TITLE = "recording"


class _Sequence(NamedTuple):
    """Identifies marks that have no runner's id. One attempt of a sequence is open at a time."""

    worker_id: str
    is_chapter: bool
    runner_id: int


#: The id that a runner gave to an attempt, or else the attempt's sequence.
_AttemptKey = str | _Sequence


class MarkPairer:
    def __init__(self) -> None:
        #: The first mark of each open attempt.
        self._start_marks: dict[_AttemptKey, Mark] = {}
        #: The open attempts that have had a `fail` mark.
        self._failed_keys: set[_AttemptKey] = set()
        self._test_numbers_by_title: dict[str, int] = {}
        self._attempt_counts_by_title: Counter[str] = Counter()
        self._attempt_count = 0

    def assign_attempt_id(self, mark: Mark, external_id: str = "") -> Iterator[Mark]:
        """Yield the marks that `mark` implies, and then `mark` with its attempt id.

        `external_id` is the runner's own id for the attempt, if it has one.
        """
        key = external_id or _Sequence(mark.worker_id, mark.event == "chapter", mark.runner_id)
        if mark.event == "start":
            # Two processes of one runner may both report a start.
            if not (external_id and key in self._start_marks):
                yield from self._start_attempt(key, mark)
            return
        if mark.event == "chapter":
            yield from self._handle_chapter(key, mark)
            return
        key = external_id or self._find_key_by_title(key, mark.title)
        start_mark = self._start_marks.get(key)
        if not (start_mark and (external_id or mark.title in ("", start_mark.title))):
            yield from self._start_attempt(key, replace(mark, event="start", status=None))
        if mark.event == "fail":
            self._failed_keys.add(key)
            yield self._attach_to_attempt(key, mark)
        else:
            yield self._end_attempt(key, mark)

    def find_open_attempt(self, worker_id: str, external_id: str = "") -> Mark | None:
        """Return the start mark of attempt `external_id`, or else of the newest in `worker_id`."""
        if external_id:
            return self._start_marks.get(external_id)
        marks = (mark for mark in self._start_marks.values() if mark.worker_id == worker_id)
        return max(marks, key=lambda mark: mark.attempt_id, default=None)

    def stop_orphaned_attempts(self, worker_id: str, pid: int, t: float) -> Iterator[Mark]:
        """Yield a `stop` mark at `t` for each attempt of the exited worker process `pid`.

        The attempts stay open here, because another process may still report their verdicts.
        """
        for key, start_mark in list(self._start_marks.items()):
            if start_mark.worker_id == worker_id and (
                start_mark.reports_failure_immediately or start_mark.runner_id == pid
            ):
                self._start_marks[key] = replace(start_mark, reports_failure_immediately=False)
                yield replace(start_mark, t=t, event="stop")

    def iter_open_titles(self, t: float) -> Iterator[Mark]:
        """Yield a `rename` mark at `t` with the full title of each open attempt."""
        for start_mark in self._start_marks.values():
            yield Mark(t, "rename", start_mark.title, attempt_id=start_mark.attempt_id)

    def _handle_chapter(self, key: _AttemptKey, mark: Mark) -> Iterator[Mark]:
        current = self._start_marks.get(key)
        if current and mark.status and not current.status and mark.title in ("", current.title):
            yield self._end_attempt(key, mark)
        elif mark.title:
            yield from self._start_attempt(key, mark)
        else:
            # A verdict with no chapter to apply to covers the recording so far.
            start_t = mark.t if current else 0.0
            yield from self._start_attempt(key, replace(mark, t=start_t, status=None))
            yield self._end_attempt(key, mark)

    def _find_key_by_title(self, sequence: _AttemptKey, title: str) -> _AttemptKey:
        """Return `sequence` if it has an open attempt, or else the key of one called `title`.

        When a worker crashes, another process reports the end of its test.
        """
        if sequence in self._start_marks:
            return sequence
        keys = (key for key, mark in reversed(self._start_marks.items()) if mark.title == title)
        return next(keys, sequence)

    def _start_attempt(self, key: _AttemptKey, mark: Mark) -> Iterator[Mark]:
        if previous := self._start_marks.pop(key, None):
            self._failed_keys.discard(key)
            yield replace(previous, t=mark.t, event="stop")
        title = mark.title or _DEFAULT_TITLE
        self._attempt_count += 1
        self._attempt_counts_by_title[title] += 1
        test_numbers = self._test_numbers_by_title
        self._start_marks[key] = replace(
            mark,
            title=title,
            attempt_id=self._attempt_count,
            test_number=test_numbers.setdefault(title, len(test_numbers) + 1),
            attempt_number=mark.attempt_number or self._attempt_counts_by_title[title],
        )
        yield self._start_marks[key]

    def _attach_to_attempt(self, key: _AttemptKey, mark: Mark) -> Mark:
        """Return `mark` with the id and the worker of the open attempt `key`.

        `mark` may come from another process than the start did, such as a runner's reporter.
        """
        start_mark = self._start_marks[key]
        return replace(
            mark,
            attempt_id=start_mark.attempt_id,
            worker_id=start_mark.worker_id,
            title=mark.title or start_mark.title,
        )

    def _end_attempt(self, key: _AttemptKey, mark: Mark) -> Mark:
        status = mark.status or ("failed" if key in self._failed_keys else "passed")
        end_mark = replace(self._attach_to_attempt(key, mark), event="end", status=status)
        del self._start_marks[key]
        self._failed_keys.discard(key)
        return end_mark
