"""Receives all test events, and assigns each one its time, its owner and its attempt."""

import logging
import math
import threading
from pathlib import Path
from typing import Literal

from testcam.manifest import Location
from testcam.ownership import WorkerRegistry
from testcam.results.events.locations import FailureLocator
from testcam.results.events.marks import MarkLine, MarksFile, parse_mark_line
from testcam.results.events.scrubbed_journal import ScrubbedJournal
from testcam.results.mark_pairing import MarkPairer
from testcam.storage.directories import RunInfo
from testcam.storage.journal import CauseEvent, Journal, Mark, MarkWatermark, StepEvent, TestEvent

logger = logging.getLogger(__name__)

#: A line's timestamp is trusted if it is at most this long before the previous poll.
_MAX_TIMESTAMP_AGE_S = 5.0
#: A line is in the file within this long of its timestamp, unless its runner has stalled.
_MAX_WRITE_DELAY_S = 0.25
_UNTIMED_POLL_INTERVAL_S = 0.1
_MAX_CACHED_STEP_TIMES = 1000
_MAX_WORKER_ID_LENGTH = 40
_MAX_SCREEN_LENGTH = 80
_MAX_WARNING_LENGTH = 400
_UNSUPPORTED_RUNNER_MESSAGE = (
    "testcam has no hook for {}, so its tests are not chapters. "
    "Use a version that the docs list, or give --junit."
)


class TestEventReader:
    """Reads the marks file at `marks_path`, and accepts sources' events. It is thread-safe."""

    def __init__(
        self,
        marks_path: Path,
        run_info: RunInfo,
        workers: WorkerRegistry,
        journal: Journal,
        scrubbed_journal: ScrubbedJournal,
    ) -> None:
        #: How often to call `drain_marks`. A line with no timestamp is only as exact as this.
        self.poll_interval_s = math.inf
        self._marks_file: MarksFile | None = MarksFile(marks_path)
        self._run_info, self._workers = run_info, workers
        self._journal, self._scrubbed_journal = journal, scrubbed_journal
        self._pairer = MarkPairer()
        self._locator = FailureLocator(Path.cwd())
        self._step_t_by_epoch_time: dict[float, float] = {}
        self._last_poll_t = self._last_untimed_t = 0.0
        self._lock = threading.Lock()

    def drain_marks(self, *, is_final: bool = False) -> None:
        """Store the new lines of the marks file. With `is_final`, flush everything and close it."""
        with self._lock:
            if not self._marks_file:
                return
            # Exits are detected before the read, so that an exited worker's last lines are read
            # before its attempts are stopped.
            poll_t = self._run_info.get_run_time()
            exited_workers = self._workers.reap_exited_workers()
            for line in self._marks_file.read_new_lines(is_final=is_final):
                if isinstance(line, str):
                    logger.debug("%s", line)
                    self._journal.warn_once_per_code("bad-mark", line)
                else:
                    self._handle_line(line, self._resolve_time(line, self._marks_file))
            for worker_id, pid in exited_workers.items():
                for mark in self._pairer.stop_orphaned_attempts(worker_id, pid, poll_t):
                    self._scrubbed_journal.add_event(mark)
            self._last_poll_t = poll_t
            self._scrubbed_journal.flush_expired_details(math.inf if is_final else poll_t)
            if is_final:
                for mark in self._pairer.iter_open_titles(poll_t):
                    self._scrubbed_journal.add_event(mark)
            self._scrubbed_journal.redact_stored_marks(poll_t)
            self._journal.add_entry(MarkWatermark(poll_t - _MAX_WRITE_DELAY_S))
            if is_final:
                self._marks_file.close()
                self._marks_file = None

    def add_event(self, event: TestEvent) -> None:
        """Store `event` from a capture source, which has set its time and its owner."""
        with self._lock:
            if isinstance(event, Mark):
                self._add_mark(event)
            else:
                self._scrubbed_journal.add_event(event)

    def add_mark_line(self, data: bytes) -> None:
        """Store `data`, a line in the marks file's format that a capture source has received."""
        line, problems = parse_mark_line(data)
        if problems:
            logger.debug("A source's mark line has invalid fields: %s", "; ".join(problems))
        with self._lock:
            if line and self._marks_file:
                self._handle_line(line, self._resolve_time(line, self._marks_file))

    def _resolve_time(self, line: MarkLine, marks_file: MarksFile) -> float:
        """Return the run time of `line`: its timestamp if plausible, or else when it was written."""
        info = self._run_info
        # A runner may report a step or a log record long after it occurred.
        min_t = 0.0 if line.kind in ("step", "log") else self._last_poll_t - _MAX_TIMESTAMP_AGE_S
        if line.monotonic and (t := info.convert_monotonic_time(line.monotonic, min_t)) is not None:
            return t
        if line.time and (t := info.convert_epoch_time(line.time, min_t)) is not None:
            return t
        self.poll_interval_s = _UNTIMED_POLL_INTERVAL_S
        t = info.convert_epoch_time(marks_file.get_modification_time(), min_t)
        # Lines with the same modification time keep their order.
        self._last_untimed_t = max(
            self._last_untimed_t + 1e-6, info.get_run_time() if t is None else t
        )
        return self._last_untimed_t

    def _handle_line(self, line: MarkLine, t: float) -> None:
        for password in line.passwords:
            self._scrubbed_journal.register_password(password)
        worker_id, screen = self._workers.resolve_owner(
            line.worker_id[:_MAX_WORKER_ID_LENGTH], line.screen[:_MAX_SCREEN_LENGTH]
        )
        title, external_id, kind = line.title or "", str(line.id), line.kind
        if kind == "unsupported":
            code = "browser-unobserved" if line.category == "browser" else "runner-unsupported"
            message = line.message or _UNSUPPORTED_RUNNER_MESSAGE.format(title[:60])
            self._journal.add_warning(code, message[:_MAX_WARNING_LENGTH])
            return
        if kind in ("step", "log"):
            if start_mark := self._pairer.find_open_attempt(worker_id, external_id):
                self._handle_detail_line(line, t, start_mark)
            elif kind == "step" and not external_id:
                step = StepEvent(t, title, "mark", worker_id=worker_id, screen=screen)
                self._scrubbed_journal.add_event(step)
            else:
                logger.debug("A %s line at %.3f s belongs to no open attempt", kind, t)
            return
        mark = Mark(
            t,
            kind,
            title,
            status=line.verdict,
            message=line.message or "",
            attempt_number=line.attempt,
            failed_t=None if line.failed_ago is None else t - line.failed_ago,
            worker_id=worker_id,
            screen=screen,
            runner_id=line.runner_id,
            reports_failure_immediately=line.reports_failure_immediately,
            location=self._locate_failure(line) if line.verdict == "failed" else None,
            trace_path=self._locator.to_repository_path(line.trace or ""),
            uses_shared_browser=self._workers.uses_shared_browser(worker_id),
        )
        self._add_mark(mark, "" if kind == "chapter" else external_id)

    def _locate_failure(self, line: MarkLine) -> Location | None:
        stack = line.stack or line.message or ""
        return self._locator.locate_failure(stack, line.file or "", line.line)

    def _add_mark(self, mark: Mark, external_id: str = "") -> None:
        for paired_mark in self._pairer.assign_attempt_id(mark, external_id):
            self._scrubbed_journal.add_event(paired_mark)

    def _handle_detail_line(self, line: MarkLine, t: float, start_mark: Mark) -> None:
        """Store a step or a log record of the attempt that began with `start_mark`."""
        if line.time:
            # A step that fails is reported twice. Converting its epoch time again would give a
            # slightly different `t`, and the second report would not match the first.
            t = self._step_t_by_epoch_time.setdefault(line.time, t)
            if len(self._step_t_by_epoch_time) > _MAX_CACHED_STEP_TIMES:
                del self._step_t_by_epoch_time[next(iter(self._step_t_by_epoch_time))]
        attempt_id, worker_id = start_mark.attempt_id, start_mark.worker_id
        title, is_heading = line.title or "", line.category == "test.step"
        if line.kind == "log":
            self._scrubbed_journal.add_event(CauseEvent(t, "log", title, attempt_id, worker_id))
            return
        if line.category and not is_heading:
            from testcam.results.messages import format_step_title

            title = format_step_title(line.category, title, line.subtitle or "")
        if title.strip():
            origin: Literal["runner", "mark"] = "runner" if line.category else "mark"
            has_failed = line.verdict == "failed"
            self._scrubbed_journal.add_event(
                StepEvent(t, title, origin, attempt_id, worker_id, "", has_failed, is_heading)
            )
