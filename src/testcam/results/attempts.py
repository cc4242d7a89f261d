"""Builds a run's attempts from its marks and JUnit results."""

import signal
from collections import Counter
from typing import Literal, NamedTuple

from testcam.manifest import Status, Totals
from testcam.ownership import Owner
from testcam.results.attempt import Attempt
from testcam.results.causes import CauseFingerprint
from testcam.results.details import AttemptDetails
from testcam.results.junit_merge import merge_results
from testcam.results.mark_pairing import MarkPairer
from testcam.storage.journal import AttemptDetail, JunitResult, Mark, RunEnd

END_OF_RUN_TITLE = "End of the run"
#: A title may contain a password that its test has yet to type. So the "start" event waits for the
#: title that the test ends with, but for at most this long, since the video waits for the event.
MAX_TITLE_DELAY_S = 60.0
#: Only attempts that are open, or are this close in the list, can overlap in time.
_NEIGHBOR_COUNT = 64


class AttemptEvent(NamedTuple):
    """An attempt started, or failed for the first time."""

    kind: Literal["start", "failure"]
    t: float
    attempt: Attempt
    caption: str


class AttemptTracker:
    def __init__(self) -> None:
        self.all_attempts: list[Attempt] = []
        #: Those that have ended and failed, in the order in which they ended.
        self.failed_attempts: list[Attempt] = []
        #: In the order in which they became known. It only grows.
        self.events: list[AttemptEvent] = []
        #: Those whose "start" event is still waiting for the title.
        self.untitled_attempts: set[Attempt] = set()
        #: Set once marks may have been lost. An attempt with no verdict need not have failed then.
        self.has_lost_marks = False
        #: Set once a title has lost a secret after its caption was emitted.
        self.has_outdated_caption = False
        self._attempts_by_id: dict[int, Attempt] = {}
        self._open_attempts: dict[int, Attempt] = {}
        self._indices: dict[Attempt, int] = {}
        self._junit_results: list[JunitResult] = []
        self._pairer = MarkPairer()

    def add_entry(self, entry: Mark | JunitResult) -> None:
        if isinstance(entry, JunitResult):
            self._junit_results.append(entry)
            return
        for mark in [entry] if entry.attempt_id else self._pairer.assign_attempt_id(entry):
            attempt = self._attempts_by_id.get(mark.attempt_id)
            if mark.event in ("start", "chapter"):
                self._on_start(mark)
            elif attempt and mark.event == "fail":
                self._on_fail(attempt, mark)
            elif attempt and mark.event == "end":
                self._on_end(attempt, mark)
            elif attempt and mark.event == "rename":
                attempt.title = mark.title
                self.has_outdated_caption |= attempt not in self.untitled_attempts
            elif attempt:
                self._on_stop(attempt, mark)

    def add_detail(self, detail: AttemptDetail) -> None:
        """Add `detail` to the attempt that it names, or else to the one that was running there."""
        if not (attempt := self._attempts_by_id.get(detail.attempt_id)):
            recent = (*self._open_attempts.values(), *self.all_attempts[-_NEIGHBOR_COUNT:])
            running = [other for other in dict.fromkeys(recent) if other.is_running_at(detail.t)]
            # A plain chapter may be open around a runner's tests.
            tests = [other for other in running if not other.is_plain_chapter] or running
            owner = Owner(detail.worker_id, detail.screen)
            attempt = owner.find_owning_test([(test.owner, test) for test in tests])
        if attempt:
            attempt.details.add_detail(detail)

    def list_open_attempts(self) -> list[Attempt]:
        return [*self._open_attempts.values()]

    def list_neighbors(self, attempt: Attempt) -> list[Attempt]:
        """Return the other attempts that may have run at the same time as `attempt`."""
        index = self._indices.get(attempt, len(self.all_attempts))
        nearby = self.all_attempts[max(0, index - _NEIGHBOR_COUNT) : index + _NEIGHBOR_COUNT]
        return [other for other in nearby if other is not attempt]

    def collect_common_fingerprints(self, until_t: float) -> set[CauseFingerprint]:
        """Return the causes that occurred in tests that had passed by `until_t`."""
        passed = (
            a for a in self.all_attempts if a.status == "passed" and (a.end_t or 0) <= until_t
        )
        return {fingerprint for attempt in passed for fingerprint in attempt.details.index_causes()}

    def emit_overdue_captions(self, watermark_t: float) -> None:
        """Stop waiting for the titles of attempts that started long before `watermark_t`."""
        for attempt in [*self.untitled_attempts]:
            if watermark_t - (attempt.start_t or 0) > MAX_TITLE_DELAY_S:
                self._emit_start(attempt)

    def finish_run(self, run_end: RunEnd) -> None:
        """End the open attempts, merge the JUnit results, and give each test its id."""
        open_chapters = [
            a for a in self.list_open_attempts() if a.is_plain_chapter and not a.status
        ]
        how = "was cancelled" if run_end.is_cancelled else "ended"
        was_killed = run_end.is_cancelled or bool(get_exit_signal(run_end.exit_code))
        for attempt_id, attempt in [*self._open_attempts.items()]:
            self._close_attempt(attempt_id, run_end.t)
            message = f"This test was running when the run {how}."
            self._handle_missing_verdict(attempt, message, was_killed=was_killed)
        for attempt in merge_results(self.all_attempts, self._junit_results):
            self._append_attempt(attempt)
        listed = set(self.failed_attempts)
        self.failed_attempts += [
            a for a in self.all_attempts if a.status == "failed" and a not in listed
        ]
        if run_end.exit_code and not self.failed_attempts:
            self._add_exit_failure(run_end, open_chapters)
        self._assign_test_ids()

    def count_totals(self) -> Totals:
        """Count tests, not attempts, by outcome."""
        return Totals(**Counter(map(_get_outcome, self._group_by_test())))

    def _append_attempt(self, attempt: Attempt) -> None:
        self._indices[attempt] = len(self.all_attempts)
        self.all_attempts.append(attempt)

    def _on_start(self, mark: Mark) -> None:
        is_plain_chapter = mark.event == "chapter"
        attempt = Attempt(
            mark.title,
            mark.attempt_number,
            mark.t,
            status=mark.status,
            message=mark.message,
            owner=mark.owner,
            test_key=mark.test_number,
            is_plain_chapter=is_plain_chapter,
            reports_failure_immediately=mark.reports_failure_immediately or is_plain_chapter,
            uses_shared_browser=mark.uses_shared_browser,
        )
        self._attempts_by_id[mark.attempt_id] = self._open_attempts[mark.attempt_id] = attempt
        self._append_attempt(attempt)
        self.untitled_attempts.add(attempt)
        if is_plain_chapter and not mark.is_title_partial:
            self._emit_start(attempt)

    def _on_fail(self, attempt: Attempt, mark: Mark) -> None:
        _update_owner(attempt, mark)
        attempt.title = mark.title
        self._emit_start(attempt)
        self._record_failure(attempt, mark.t if mark.failed_t is None else mark.failed_t)

    def _on_end(self, attempt: Attempt, mark: Mark) -> None:
        _update_owner(attempt, mark)
        attempt.title, attempt.location = mark.title, mark.location
        attempt.trace_path = mark.trace_path
        self._close_attempt(mark.attempt_id, mark.t)
        if mark.status == "failed":
            self._record_failure(attempt, mark.t if mark.failed_t is None else mark.failed_t)
        self._set_verdict(attempt, mark.status or "passed", mark.message)

    def _on_stop(self, attempt: Attempt, mark: Mark) -> None:
        if mark.attempt_id in self._open_attempts:
            attempt.title = mark.title
            self._close_attempt(mark.attempt_id, mark.t)
            message = "The test stopped without a result."
            self._handle_missing_verdict(attempt, message, was_killed=False)

    def _emit_start(self, attempt: Attempt) -> None:
        if attempt in self.untitled_attempts:
            self.untitled_attempts.remove(attempt)
            self.events.append(
                AttemptEvent("start", attempt.start_t or 0, attempt, attempt.caption)
            )

    def _close_attempt(self, attempt_id: int, t: float) -> None:
        if attempt := self._open_attempts.pop(attempt_id, None):
            attempt.end_t = max(t, attempt.start_t or 0.0)
            self._emit_start(attempt)

    def _handle_missing_verdict(self, attempt: Attempt, message: str, was_killed: bool) -> None:
        """Give a verdict to `attempt`, which ended without an "end" mark."""
        if attempt.status:
            self._set_verdict(attempt, attempt.status, attempt.message)
        elif self.has_lost_marks and attempt.failed_t is None and not was_killed:
            self._set_verdict(attempt, "skipped", "Its result was lost, because the disk was full.")
        elif was_killed or not attempt.is_plain_chapter:
            self._set_verdict(attempt, "failed", message)
            attempt.is_interrupted = True

    def _set_verdict(self, attempt: Attempt, status: Status, message: str) -> None:
        if attempt.is_interrupted:
            # Another process has reported the real verdict after all.
            attempt.is_interrupted = False
            if status != "failed":
                self.failed_attempts.remove(attempt)
        elif status == "failed":
            self._record_failure(attempt, attempt.end_t or 0.0)
            self.failed_attempts.append(attempt)
        attempt.set_result(status, message)

    def _record_failure(self, attempt: Attempt, t: float) -> None:
        """Record a failure at `t`, unless `attempt` has already failed."""
        if attempt.failed_t is None:
            attempt.failed_t = max(t, attempt.start_t or 0.0)
            self.events.append(AttemptEvent("failure", attempt.failed_t, attempt, attempt.caption))

    def _add_exit_failure(self, run_end: RunEnd, open_chapters: list[Attempt]) -> None:
        """Attribute a failing exit status to the last of `open_chapters`, or to the run's end."""
        if open_chapters:
            attempt = open_chapters[-1]
        else:
            last_end_t = max((other.end_t or 0 for other in self.all_attempts), default=0.0)
            attempt = Attempt(END_OF_RUN_TITLE, 1, min(run_end.t, last_end_t), run_end.t)
            attempt.test_key, attempt.is_estimated = END_OF_RUN_TITLE, True
            self._append_attempt(attempt)
        attempt.is_interrupted = run_end.is_cancelled
        message = (
            "The run was cancelled." if run_end.is_cancelled else describe_exit_status(run_end)
        )
        attempt.set_result("failed", message)
        self.failed_attempts.append(attempt)

    def _group_by_test(self) -> list[list[Attempt]]:
        """Return the attempts of each test. An attempt numbered 1 always begins another test."""
        tests: list[list[Attempt]] = []
        latest_by_key: dict[int | str, list[Attempt]] = {}
        for attempt in self.all_attempts:
            attempts = latest_by_key.get(attempt.test_key)
            if not attempts or attempt.number == 1 or attempts[-1].status != "failed":
                attempts = latest_by_key[attempt.test_key] = []
                tests.append(attempts)
            attempts.append(attempt)
        return tests

    def _assign_test_ids(self) -> None:
        title_counts: Counter[str] = Counter()
        for attempts in self._group_by_test():
            # The newest title was scrubbed when the most secrets were known.
            title, is_flaky = attempts[-1].title, _get_outcome(attempts) == "flaky"
            title_counts[title] += 1
            test_id = title if title_counts[title] == 1 else f"{title} #{title_counts[title]}"
            for attempt in attempts:
                attempt.title, attempt.test_id = title, test_id
                attempt.is_flaky = is_flaky and attempt.status == "failed"


def _update_owner(attempt: Attempt, mark: Mark) -> None:
    """Follow `mark` if other workers have started since, or its worker has started a browser."""
    if attempt.failed_t is None and attempt.uses_shared_browser != mark.uses_shared_browser:
        attempt.uses_shared_browser = mark.uses_shared_browser
        if mark.uses_shared_browser:
            attempt.owner, attempt.details = mark.owner, AttemptDetails()
        else:
            attempt.owner = attempt.owner._replace(worker_id=mark.worker_id)


def _get_outcome(attempts: list[Attempt]) -> str:
    status = attempts[-1].status or "passed"
    return "flaky" if status == "passed" and len(attempts) > 1 else status


def get_exit_signal(exit_code: int | None) -> signal.Signals | None:
    """Return the signal that `exit_code` stands for, which a shell reports as 128 plus its number."""
    return next((number for number in signal.Signals if 128 + number == exit_code), None)


def describe_exit_status(run_end: RunEnd) -> str:
    if exit_signal := get_exit_signal(run_end.exit_code):
        return f"The command was ended by signal {exit_signal.name} (status {run_end.exit_code})."
    return f"The command exited with status {run_end.exit_code}."
